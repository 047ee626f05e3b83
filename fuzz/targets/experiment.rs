//! Our own experiments, beneath their checksums.

#![no_main]

use erprof_fuzz::{display, own_format, pack_if_asked, report};

libfuzzer_sys::fuzz_target!(init: pack_if_asked(), |bytes: &[u8]| {
    own_format::write("own.er", bytes);
    if report("own.er") {
        display(&["text", "-heapstat", "-heapsize", "-leaks", "own.er"]);
        display(&["text", "-iodetail", "-iostat", "-locks", "-gcevents", "own.er"]);
        display(&["heap", "-snapshots", "-classes", "-dominators", "-paths", "-growth", "own.er"]);
    }
});
