// build: rustc -O -g words.rs
//! Formats, hashes and sorts strings in two threads: deep generic code, mostly inlined.

use std::collections::{BTreeMap, HashMap};

fn tally(seed: u64) -> usize {
    let mut counts: HashMap<String, u32> = HashMap::new();
    for n in 0..3_000_000 {
        *counts.entry(format!("word-{:x}", (n * 2_654_435_761 + seed) % 200_003)).or_default() += 1;
    }
    counts.into_iter().collect::<BTreeMap<_, _>>().len()
}

fn main() {
    let other = std::thread::spawn(|| tally(1));
    println!("{} {:?}", tally(2), other.join());
}
