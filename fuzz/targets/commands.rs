//! Scripts of `display text` and `display heap`, with their filters and metric lists, and experiment groups.

#![no_main]

use erprof_fuzz::{display, file, fixture};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    // Without a slash, `outfile` can name nothing outside the scratch folder. Only a filter needs one.
    if text.contains(&b'/') {
        return display(&["text", "-filters", &String::from_utf8_lossy(text), "-functions", fixture()]);
    }
    file("script", text);
    if text.starts_with(b"#") {
        file("group.erg", text);
        display(&["text", "-header", "group.erg"]);
    }
    display(&[if text.len().is_multiple_of(4) { "heap" } else { "text" }, "-script", "script", fixture()]);
});
