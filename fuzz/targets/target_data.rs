//! What a running target hands to the collector: trace records, maps of JIT code, a JVM's counters.

#![no_main]

#[allow(dead_code)]
#[path = "../../collector/src/jit/formats.rs"]
mod formats;

use std::sync::atomic::AtomicU64;

use erprof_hotspot::{Counters, type_name};
use erprof_trace_protocol::Entry;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let word = |index| bytes.as_chunks().0.get(index).copied().map_or(0, u64::from_ne_bytes);
    Entry::decode(&std::array::from_fn(|index| AtomicU64::new(word(index))))
        .map(|entry| entry.text().count());
    for mut format in [formats::Format::Map, formats::Format::Dump(None)] {
        let mut rest = bytes;
        while format.take(&mut rest).is_some() {}
    }
    Counters::parse(bytes);
    type_name(&String::from_utf8_lossy(bytes));
});
