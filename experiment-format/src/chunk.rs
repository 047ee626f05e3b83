//! Checksummed, compressed chunks: the unit in which both files of a recording grow.
//!
//! ```text
//! u32 stored length | u32 raw length | u32 CRC-32 of both lengths and the data | LZ4 block
//! ```

use std::io;

use crate::store::Medium;

const HEADER_BYTES: usize = 12;
const MAX_RAW_BYTES: usize = 2 * crate::codec::MAX_RECORD_BYTES;

fn checksum(lengths: &[u8], stored: &[u8]) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(lengths);
    crc.update(stored);
    crc.finalize().to_le_bytes()
}

/// Appends `raw` as one chunk, and returns the bytes written.
pub(crate) fn append(file: &mut Medium, raw: &[u8]) -> io::Result<u64> {
    let stored = lz4_flex::block::compress(raw);
    let lengths = [stored.len() as u32, raw.len() as u32].map(u32::to_le_bytes).concat();
    let chunk = [&lengths[..], &checksum(&lengths, &stored), &stored].concat();
    file.append(&chunk)?;
    Ok(chunk.len() as u64)
}

/// Where a chunk lies in its file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    offset: u64,
    header: [[u8; 4]; 3],
}

impl Span {
    /// The chunk that starts at `offset`, if all of it lies before `end`.
    pub(crate) fn at(file: &Medium, offset: u64, end: u64) -> Option<Self> {
        let mut span = Self { offset, header: Default::default() };
        file.read_exact_at(span.header.as_flattened_mut(), offset).ok()?;
        let plausible = span.raw_length() <= MAX_RAW_BYTES
            && span.stored_length() <= lz4_flex::block::get_maximum_output_size(span.raw_length());
        (plausible && span.end() <= end).then_some(span)
    }

    fn stored_length(&self) -> usize {
        u32::from_le_bytes(self.header[0]) as usize
    }

    fn raw_length(&self) -> usize {
        u32::from_le_bytes(self.header[1]) as usize
    }

    pub(crate) fn end(&self) -> u64 {
        self.offset + (HEADER_BYTES + self.stored_length()) as u64
    }

    /// The chunk's contents, unless they are damaged.
    pub(crate) fn read(&self, file: &Medium) -> Option<Vec<u8>> {
        let mut stored = vec![0; self.stored_length()];
        file.read_exact_at(&mut stored, self.offset + HEADER_BYTES as u64).ok()?;
        if checksum(self.header[..2].as_flattened(), &stored) != self.header[2] {
            return None;
        }
        lz4_flex::block::decompress(&stored, self.raw_length()).ok()
    }
}

/// The whole chunks in the first `end` bytes of a file.
pub(crate) fn spans(file: &Medium, end: u64) -> impl Iterator<Item = Span> {
    std::iter::successors(Span::at(file, 0, end), move |span| Span::at(file, span.end(), end))
}
