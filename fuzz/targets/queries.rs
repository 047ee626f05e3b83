//! What a browser sends to `display gui`: a query on each line, or the head of a request.

#![no_main]

#[path = "../../display/src/web/request.rs"]
mod request;

use std::net::Ipv4Addr;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(b"{") {
        erprof_display::replies(erprof_fuzz::fixture().as_ref(), bytes.split(|&byte| byte == b'\n')).unwrap();
    }
    if let Some(head) = request::Head::read(bytes) {
        assert!(!head.method.is_empty() && !head.path().0.contains(['/', '?']));
        let _ = (head.length, head.is_for(Ipv4Addr::LOCALHOST.into()));
    }
});
