//! The extents of functions as `.eh_frame` gives them, which stripping does not remove.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, EndianSlice, LittleEndian, ParsedEhFrameHdr, UnwindSection,
};

use crate::elf::{Elf, addresses, span};

type Slice<'a> = EndianSlice<'a, LittleEndian>;

pub(super) struct UnwindEntries {
    elf: Arc<Elf>,
    all: OnceLock<Vec<Range<u64>>>,
}

impl UnwindEntries {
    pub fn new(elf: Arc<Elf>) -> Self {
        Self { elf, all: OnceLock::new() }
    }

    /// The entry that holds `address`, or else the space between entries that does.
    pub fn around(&self, address: u64) -> Range<u64> {
        self.indexed(address).unwrap_or_else(|| {
            let (before, after) =
                self.all().split_at(self.all().partition_point(|entry| entry.start <= address));
            match before.last() {
                Some(entry) if entry.contains(&address) => entry.clone(),
                last => {
                    last.map_or(0, |entry| entry.end)..after.first().map_or(u64::MAX, |entry| entry.start)
                }
            }
        })
    }

    /// Sorted by start.
    pub fn all(&self) -> &[Range<u64>] {
        self.all.get_or_init(|| self.read_all().unwrap_or_default())
    }

    /// The linker's index, and the address of the entries that it points to.
    fn header(&self) -> Option<(ParsedEhFrameHdr<Slice<'_>>, u64)> {
        let address = self.elf.eh_frame_header_address()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(address);
        let header = EhFrameHdr::new(self.elf.loaded_from(address)?, LittleEndian).parse(&bases, 8).ok()?;
        let entries = header.eh_frame_ptr().direct().ok()?;
        Some((header, entries))
    }

    fn indexed(&self, address: u64) -> Option<Range<u64>> {
        let (header, start) = self.header()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(self.elf.eh_frame_header_address()?);
        let bases = bases.set_eh_frame(start);
        let frames = EhFrame::new(self.elf.loaded_from(start)?, LittleEndian);
        let offset = header.table()?.lookup(address, &bases).ok()?.direct().ok()?.checked_sub(start)?;
        let entry =
            frames.fde_from_offset(&bases, (offset as usize).into(), EhFrame::cie_from_offset).ok()?;
        Some(span(entry.initial_address(), entry.len())).filter(|code| code.contains(&address))
    }

    fn read_all(&self) -> Option<Vec<Range<u64>>> {
        let (start, bytes) = match self.elf.section(".eh_frame") {
            Some(section) => (addresses(section).start, self.elf.data(section)),
            None => self.header().and_then(|(_, start)| Some((start, self.elf.loaded_from(start)?)))?,
        };
        let bases = BaseAddresses::default().set_eh_frame(start);
        let frames = EhFrame::new(bytes, LittleEndian);
        let mut entries = frames.entries(&bases);
        let mut all = Vec::new();
        while let Ok(Some(entry)) = entries.next() {
            if let CieOrFde::Fde(entry) = entry
                && let Ok(entry) = entry.parse(EhFrame::cie_from_offset)
                && entry.len() > 0
            {
                all.push(span(entry.initial_address(), entry.len()));
            }
        }
        all.sort_unstable_by_key(|entry| entry.start);
        Some(all)
    }
}
