//! For property tests: files that were cut and altered.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 3000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// `whole` with a few of its first `busy` bytes replaced, and perhaps cut.
pub fn damaged(whole: Vec<u8>, busy: usize) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0xff)];
    (vec((0..busy, byte), 0..6), proptest::option::weighted(0.2, any::<Index>())).prop_map(
        move |(changes, cut)| {
            let mut bytes = whole.clone();
            changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
            bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(busy)));
            bytes
        },
    )
}

/// Numbers as a file holds them.
pub fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
