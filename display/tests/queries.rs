//! The browser's queries, whole, cut and altered.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::Value;

const EXPERIMENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/version-1.er");
const QUERIES: &str = include_str!("../../tests/fixtures/queries.jsonl");
const NUMBERS: [&str; 8] = ["0", "3", "30", "4294967296", "18446744073709551615", "-1", "1e308", "null"];

/// The error in the reply to each query. Any other reply must hold an answer.
fn errors(queries: &[Vec<u8>]) -> Vec<Option<String>> {
    let error = |reply: &Vec<u8>| {
        let reply: Value = serde_json::from_slice(reply).unwrap();
        assert_ne!(reply.get("answer").is_some(), reply.get("error").is_some(), "{reply}");
        reply["error"].as_str().map(str::to_owned)
    };
    erprof_display::replies(EXPERIMENT.as_ref(), queries.iter().map(Vec::as_slice))
        .unwrap()
        .iter()
        .map(error)
        .collect()
}

/// A query with one of its numbers replaced, with one byte replaced, or cut short.
fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let query = || select(Vec::from_iter(QUERIES.lines().filter(|query| query.contains(char::is_numeric))));
    let renumber = |(query, which, number): (&str, Index, &str)| {
        let numbers = Vec::from_iter(regex::Regex::new("[0-9.]+").unwrap().find_iter(query));
        let old = which.get(&numbers);
        [&query[..old.start()], number, &query[old.end()..]].concat().into_bytes()
    };
    let alter = |(query, at, byte): (&str, Index, u8)| {
        let mut query = query.as_bytes().to_vec();
        *at.get_mut(&mut query) = byte;
        query
    };
    prop_oneof![
        4 => (query(), any::<Index>(), select(&NUMBERS[..])).prop_map(renumber),
        1 => (query(), any::<Index>(), any::<u8>()).prop_map(alter),
        1 => (query(), any::<Index>()).prop_map(|(query, at)| query[..at.index(query.len())].into()),
    ]
}

#[test]
fn the_whole_queries_are_understood() {
    let errors = errors(&Vec::from_iter(QUERIES.lines().map(Vec::from)));
    // Which function has which number depends on the libraries of this machine, and not all can be listed.
    for (query, error) in QUERIES.lines().zip(errors) {
        let is_listing = query.contains("source") || query.contains("disassembly");
        assert!(
            error.as_ref().is_none_or(|error| is_listing && !error.contains("names no view")),
            "{query}: {error:?}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_query_gets_an_answer_or_an_error(queries in vec(damaged(), 100)) {
        prop_assert!(errors(&queries).contains(&None));
    }
}
