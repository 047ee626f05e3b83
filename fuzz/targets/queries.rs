//! What a browser sends to `display gui`: a query on each line, or a host or a URL.

#![no_main]

#[path = "../../display/src/web/request.rs"]
mod request;

use std::net::Ipv4Addr;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"{") {
        erprof_display::replies(erprof_fuzz::fixture().as_ref(), bytes.split(|&byte| byte == b'\n')).unwrap();
    }
    let text = String::from_utf8_lossy(bytes);
    request::is_own_host(&text, Ipv4Addr::LOCALHOST.into());
    assert!(!request::split_path(&text).0.contains(['/', '?']));
});
