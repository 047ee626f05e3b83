//! Reads gzip files as people keep them: joined, or with padding at the end.

use std::io::{self, BufRead, Read};

use sirocco::Format;
use sirocco::inflate::Reader;

/// Whether a file that begins so is gzipped.
pub fn is_gzip(start: &[u8]) -> bool {
    start.starts_with(&[0x1f, 0x8b])
}

/// The contents of all the members of a gzip file.
pub struct Gunzip<R>(Option<Reader<R>>);

impl<R: BufRead> Gunzip<R> {
    /// A file that is cut short fails with [`io::ErrorKind::UnexpectedEof`].
    pub fn new(packed: R) -> Self {
        Self(Some(Reader::new(Format::Gzip, packed)))
    }
}

fn is_padding(byte: &u8) -> bool {
    *byte == 0 || byte.is_ascii_whitespace()
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(into)?;
            if length > 0 || into.is_empty() || member.get_mut().fill_buf()?.iter().all(is_padding) {
                return Ok(length);
            }
            self.0 = self.0.take().map(|member| Reader::new(Format::Gzip, member.into_inner()));
        }
        Ok(0)
    }
}
