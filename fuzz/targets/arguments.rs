//! Single words: the options of `collect` and pprof, the limits of `display check`, a server's address, a symbol.
//! They are only read, so nothing is run or fetched.

#![no_main]

use erprof_fuzz::{display, fixture};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let command_line = ["collect", "app"].into_iter().chain(text.split('\n')).chain(["true"]);
    let _ = erprof_collector::definition().try_get_matches_from(command_line);
    if let Some(counters) = text.strip_prefix("count ") {
        erprof_collector::main(["app", "-n", &format!("-h={counters}"), "true"].map(Into::into).into());
    }
    // The words are respelled, and then the first is refused.
    display(&Vec::from_iter(["pprof", "--absent"].into_iter().chain(text.split('\n'))));
    if let Some((metric, limit)) = text.split_once(" <= ") {
        let options = [format!("--metric={metric}"), format!("--max-increase={limit}")];
        display(&["check", &options[0], &options[1], fixture(), fixture()]);
    }
    erprof_import_profiles::Remote::parse(text).map(|server| server.name());
    erprof_trace_protocol::Address::parse(text.as_bytes());
    erprof_symbols::names_of(text);
});
