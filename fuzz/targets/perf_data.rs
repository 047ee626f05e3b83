//! perf's recordings.

#![no_main]

use erprof_fuzz::{file, report};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    file("perf.data", bytes);
    report("perf.data");
});
