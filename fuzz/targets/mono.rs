//! The logs of Mono's profiler.

#![no_main]

use erprof_fuzz::{display, file};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    file("log.mlpd", bytes);
    display(&["heap", "-snapshots", "-classes", "-stacks", "-growth", "-dominators", "-paths", "log.mlpd"]);
});
