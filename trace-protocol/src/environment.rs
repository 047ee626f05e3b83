//! How a new program finds the library and the region.

use core::fmt;

/// The variable that holds the [`Address`].
pub const ADDRESS_VARIABLE: &str = "ERPROF_TRACE";

/// The variables that tracing needs. Each is a list joined by colons, of which this must be the
/// first item.
pub fn variables<'a>(library: &'a [u8], address: &'a [u8]) -> [(&'static str, &'a [u8]); 3] {
    [
        ("LD_PRELOAD", library),
        (ADDRESS_VARIABLE, address),
        // AddressSanitizer would refuse to start behind any other library.
        ("ASAN_OPTIONS", b"verify_asan_link_order=0"),
    ]
}

/// Whether a program that begins with these bytes has a loader that would complain of the library,
/// or refuse to run with it.
pub fn is_foreign(start: &[u8]) -> bool {
    let musl = |word: &[u8]| word == b"/ld-musl";
    matches!(start, [0x7f, b'E', b'L', b'F', class, ..] if *class != libc::ELFCLASS64 || start.windows(8).take(1024).any(musl))
}

/// Where the region is: a descriptor of the collector, which only its user can open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// The collector's process id.
    pub pid: u32,
    /// Its descriptor.
    pub descriptor: u32,
    /// The region's inode, by which to notice that the process id has passed to another.
    pub inode: u64,
}

impl Address {
    /// Reads what [`Display`](fmt::Display) wrote.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut parts = str::from_utf8(text).ok()?.split(',');
        Some(Self {
            pid: parts.next()?.parse().ok()?,
            descriptor: parts.next()?.parse().ok()?,
            inode: parts.next()?.parse().ok()?,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{},{},{}", self.pid, self.descriptor, self.inode)
    }
}
