//! GNU gprofng's experiments.

#![no_main]

use erprof_fuzz::{GPROFNG_FILES, file, report, sections};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for (name, contents) in GPROFNG_FILES.into_iter().zip(sections(bytes)) {
        file(&format!("gprofng.er/{name}"), contents);
    }
    report("gprofng.er");
});
