//! An ELF file in memory: its sections, segments and build id.

use std::fs::{File, Metadata};
use std::io;
use std::ops::{Deref, Range};
use std::path::Path;

use memmap2::Mmap;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable};
use object::{LittleEndian, ReadRef};

use crate::arch;

pub(crate) const LE: LittleEndian = LittleEndian;
pub(crate) type Header = FileHeader64<LittleEndian>;
pub(crate) type Section = SectionHeader64<LittleEndian>;
type Segment = ProgramHeader64<LittleEndian>;

/// Why a file could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is a directory, a pipe or a device.
    #[error("not a regular file")]
    NotRegular,
    /// It is something else, or for another processor.
    #[error("not an {} ELF file", arch::NAME)]
    Foreign,
}

pub(crate) struct Elf {
    bytes: Box<dyn Deref<Target = [u8]> + Send + Sync>,
}

impl Elf {
    /// Opens nothing but a regular file: a pipe could block, and opening a device can have effects.
    pub fn open(path: &Path) -> Result<(Self, Metadata), Error> {
        if !path.metadata()?.is_file() {
            return Err(Error::NotRegular);
        }
        let file = File::open(path)?;
        Ok((Self::map(&file)?, file.metadata()?))
    }

    pub fn map(file: &File) -> Result<Self, Error> {
        // SAFETY: the mapping is only read, and every read is bounds-checked. Linkers and package
        // managers replace a binary with a new file, which leaves this one as it is.
        Self::new(unsafe { Mmap::map(file)? })
    }

    pub fn new(bytes: impl Deref<Target = [u8]> + Send + Sync + 'static) -> Result<Self, Error> {
        match Header::parse(&*bytes) {
            Ok(header) if header.is_little_endian() && header.e_machine(LE) == arch::MACHINE => {
                Ok(Self { bytes: Box::new(bytes) })
            }
            _ => Err(Error::Foreign),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn sections(&self) -> SectionTable<'_, Header> {
        Header::parse(self.bytes()).and_then(|header| header.sections(LE, self.bytes())).unwrap_or_default()
    }

    fn segments(&self) -> &[Segment] {
        let header = Header::parse(self.bytes());
        header.and_then(|header| header.program_headers(LE, self.bytes())).unwrap_or_default()
    }

    pub fn entry_point(&self) -> u64 {
        Header::parse(self.bytes()).map_or(0, |header| header.e_entry(LE))
    }

    /// The section of this name, unless its contents were stripped.
    pub fn section(&self, name: &str) -> Option<&Section> {
        let (_, section) = self.sections().section_by_name(LE, name.as_bytes())?;
        (!self.data(section).is_empty()).then_some(section)
    }

    pub fn data(&self, section: &Section) -> &[u8] {
        section.data(LE, self.bytes()).unwrap_or_default()
    }

    pub fn section_data(&self, name: &str) -> Option<&[u8]> {
        self.section(name).map(|section| self.data(section))
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        let in_sections = self.sections().iter().map(|section| section.notes(LE, self.bytes()));
        let in_segments = self.segments().iter().map(|segment| segment.notes(LE, self.bytes()));
        let notes = in_sections.chain(in_segments).flatten().flatten();
        notes
            .flat_map(|notes| notes.map_while(Result::ok))
            .find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID)
            .map(|note| note.desc())
    }

    /// What the loader maps from `address` to the end of its segment.
    pub fn loaded_from(&self, address: u64) -> Option<&[u8]> {
        self.segments().iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD).find_map(|segment| {
            let skipped = address.checked_sub(segment.p_vaddr(LE))?;
            let length = segment.p_filesz(LE).checked_sub(skipped).filter(|&length| length > 0)?;
            self.bytes().read_bytes_at(segment.p_offset(LE).checked_add(skipped)?, length).ok()
        })
    }

    pub fn eh_frame_header_address(&self) -> Option<u64> {
        let segment = self.segments().iter().find(|segment| segment.p_type(LE) == elf::PT_GNU_EH_FRAME)?;
        Some(segment.p_vaddr(LE))
    }

    /// The executable sections, or the executable segments of a file that lists no sections.
    pub fn code_ranges(&self) -> Vec<Range<u64>> {
        let sections = self.sections();
        if !sections.is_empty() {
            return sections.iter().filter(|section| is_code(section)).map(addresses).collect();
        }
        let executable = self.segments().iter().filter(|segment| segment.p_flags(LE).contains(elf::PF_X));
        executable.map(|segment| span(segment.p_vaddr(LE), segment.p_memsz(LE))).collect()
    }
}

pub(crate) fn is_code(section: &Section) -> bool {
    section.sh_flags(LE).contains(elf::SHF_EXECINSTR)
}

pub(crate) fn addresses(section: &Section) -> Range<u64> {
    span(section.sh_addr(LE), section.sh_size(LE))
}

pub(crate) fn span(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

/// The bytes before the first NUL.
pub(crate) fn c_string(bytes: &[u8]) -> Option<&[u8]> {
    memchr::memchr(0, bytes).map(|end| &bytes[..end])
}
