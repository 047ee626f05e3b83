//! perf's recordings, and the lists of functions that they rely on.

#![no_main]

#[path = "../../import-recordings/src/perf/names.rs"]
mod names;

use erprof_fuzz::{file, report};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    file("perf.data", bytes);
    report("perf.data");
    let (text, address) = (String::from_utf8_lossy(bytes), bytes.len() as u64);
    names::jit_functions(&text);
    if let Some(kernel) =
        names::Kernel::parse(text.into(), &names::Landmark { name: "_text".into(), address })
    {
        kernel.function_at(address + 16);
    }
});
