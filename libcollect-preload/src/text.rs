//! Text built without an allocator.

use core::ffi::CStr;
use core::fmt::{self, Write};

use crate::arch::PAGE;
use crate::sys::{self, system_call};

pub type Path = Text<{ libc::PATH_MAX as usize }>;

/// Up to `N - 1` bytes; what does not fit is cut off. All zeros is the empty text.
pub struct Text<const N: usize> {
    length: usize,
    bytes: [u8; N],
}

impl<const N: usize> Text<N> {
    pub const EMPTY: Self = Self { length: 0, bytes: [0; N] };

    pub fn format(arguments: fmt::Arguments<'_>) -> Self {
        let mut text = Self::EMPTY;
        text.append(arguments);
        text
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    pub fn c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }

    fn set_length(&mut self, length: usize) {
        self.length = length.min(N - 1);
        self.bytes[self.length] = 0;
    }

    pub fn clear(&mut self) {
        self.set_length(0);
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes[self.length..].iter_mut().zip(bytes).for_each(|(slot, &byte)| *slot = byte);
        self.set_length(self.length + bytes.len());
    }

    pub fn append(&mut self, arguments: fmt::Arguments<'_>) {
        let _ = self.write_fmt(arguments);
    }

    /// Appends as much of a program's C string as can be read, be the pointer good or bad.
    pub fn push_untrusted(&mut self, start: usize) {
        for address in (start..usize::MAX).take(N) {
            if (address == start || address.is_multiple_of(PAGE)) && !sys::is_readable(address) {
                return;
            }
            // SAFETY: its page was just found readable.
            match unsafe { *(address as *const u8) } {
                0 => return,
                byte => self.push(&[byte]),
            }
        }
    }

    /// Becomes the target of a symbolic link, or empty.
    pub fn read_link(&mut self, link: fmt::Arguments<'_>) -> bool {
        let link = Text::<64>::format(link);
        let call = [libc::AT_FDCWD as usize, link.c_str().as_ptr() as usize, &raw mut self.bytes as usize, N];
        // SAFETY: the link is a C string, and the buffer holds N bytes.
        let length = unsafe { system_call(libc::SYS_readlinkat, call) };
        self.set_length(length.max(0) as usize);
        length > 0
    }
}

impl<const N: usize> Write for Text<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}
