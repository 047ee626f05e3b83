//! Our own experiments, beneath their checksums.

#![no_main]

use erprof_fuzz::{display, file, own_format, pack_if_asked, report};

libfuzzer_sys::fuzz_target!(init: pack_if_asked(), |bytes: &[u8]| {
    file("own.er/experiment", b"erprof experiment format 1\n");
    for (name, contents) in own_format::files(bytes) {
        file(&format!("own.er/{name}"), &contents);
    }
    if report("own.er") {
        display(&["text", "-heapstat", "-heapsize", "-leaks", "own.er"]);
        display(&["text", "-iodetail", "-iostat", "-locks", "-gcevents", "own.er"]);
        display(&["heap", "-snapshots", "-classes", "-dominators", "-paths", "-growth", "own.er"]);
    }
});
