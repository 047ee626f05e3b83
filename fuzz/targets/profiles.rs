//! The profiles of pprof, jeprof and their kin.

#![no_main]

use erprof_fuzz::{display, file, report};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if erprof_import_profiles::decode(bytes).is_ok() {
        file("profile", bytes);
        report("profile");
        display(&["pprof", "--raw", "./profile"]);
    }
});
