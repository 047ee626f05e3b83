//! What reaches the collector from a running target: trace records, perf's records, `/proc`, maps of JIT
//! code, a JVM's counters.

#![no_main]
// The collector keeps these parsers private, so their files are compiled here.
#![allow(dead_code)]

#[path = "../../collector/src/arch.rs"]
mod arch;
#[path = "../../collector/src/clock.rs"]
mod clock;
#[path = "../../collector/src/jit/formats.rs"]
mod formats;
#[path = "../../collector/src/procfs.rs"]
mod procfs;
#[path = "../../collector/src/perf/record.rs"]
mod record;

use std::fs::File;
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
    if let [kind, flags, body @ ..] = bytes {
        record::parse((*kind).into(), u32::from(*flags) << 8 | u32::from(*flags), body, 0);
    }
    procfs::Region::parse(bytes);
    // A thread chooses its name, which must not pass for the fields that follow it.
    let line = [b"7 (", &bytes[..bytes.len().min(15)], b") R", &b" 1".repeat(49)].concat();
    let stat = procfs::Stat::read(&File::open(erprof_fuzz::file("stat", &line)).unwrap()).unwrap();
    assert_eq!((stat.state, stat.parent, stat.cpu), ('R', 1, 1));
    Counters::parse(bytes);
    type_name(&String::from_utf8_lossy(bytes));
});
