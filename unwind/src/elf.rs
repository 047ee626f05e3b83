//! A mapped ELF file, as far as unwinding needs it.

use std::cell::{OnceCell, RefCell};
use std::fs::File;
use std::ops::Range;

use memmap2::Mmap;
use object::read::elf::{ElfFile64, ElfSymbol64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, elf};
use rustc_hash::FxHashMap;

use crate::{FrameSection, GoTable, IndexEntry, Module, Pc, Rule, Scratch, Section, Site};

/// The only class of file that is unwound.
pub type Elf<'a> = ElfFile64<'a>;

/// Maps a file for reading.
pub fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the bytes are only parsed, with bounds checks. Linkers replace a file rather than
    // rewrite it, and whoever shortens a library in use crashes the target as well.
    unsafe { Mmap::map(file) }.ok()
}

/// Part of the file, and the address that it is linked at.
#[derive(Clone, Debug)]
struct Span {
    address: u64,
    bytes: Range<usize>,
}

impl Span {
    fn new(address: u64, (offset, size): (u64, u64)) -> Option<Self> {
        Some(Self { address, bytes: offset as usize..offset.checked_add(size)? as usize })
    }

    /// Its end, from `address` on.
    fn from(&self, address: u64) -> Option<Self> {
        let start = self.bytes.start.checked_add(address.checked_sub(self.address)? as usize)?;
        self.bytes.contains(&start).then_some(Self { address, bytes: start..self.bytes.end })
    }
}

#[derive(Default)]
struct Tables {
    eh_frame: Option<Span>,
    eh_frame_header: Option<Span>,
    /// Built only where the header is missing, as in static executables.
    eh_frame_index: Vec<IndexEntry>,
    /// Go's function table, and the address of `.text`.
    go: Option<(Span, u64)>,
}

/// An executable or library.
pub struct Binary {
    bytes: Mmap,
    entry: u64,
    /// The linker's build id.
    pub build_id: Option<Vec<u8>>,
    code: Vec<Span>,
    sites: RefCell<FxHashMap<Pc, Site>>,
    /// Most libraries are never sampled, so tables are found on first use.
    tables: OnceCell<Tables>,
    /// Often compressed, so read only when the other tables lack an address.
    debug_frame: OnceCell<(Vec<u8>, Vec<IndexEntry>)>,
}

fn segments(elf: &Elf<'_>, wanted: impl Fn(&elf::ProgramHeader64<Endianness>) -> bool) -> Vec<Span> {
    let headers = elf.elf_program_headers().iter().filter(|header| wanted(header));
    headers
        .filter_map(|header| Span::new(header.p_vaddr(elf.endian()), header.file_range(elf.endian())))
        .collect()
}

fn index(section: FrameSection<'_>) -> Vec<IndexEntry> {
    let mut entries = Vec::new();
    section.entries(|entry| entries.push(entry));
    entries.sort_unstable();
    entries
}

impl Binary {
    /// Reads the headers, and leaves the tables for later.
    pub fn parse(bytes: Mmap) -> Option<Self> {
        let elf = Elf::parse(&*bytes).ok()?;
        let endian = elf.endian();
        let code = segments(&elf, |header| {
            header.p_type(endian) == elf::PT_LOAD && header.p_flags(endian).contains(elf::PF_X)
        });
        let build_id = elf.build_id().ok().flatten().filter(|id| !id.is_empty()).map(<[u8]>::to_vec);
        Some(Self {
            entry: elf.entry(),
            build_id,
            code,
            sites: RefCell::default(),
            tables: OnceCell::new(),
            debug_frame: OnceCell::new(),
            bytes,
        })
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether it has a dynamic symbol that is `wanted`, given its name and whether it is an import.
    pub fn has_dynamic_symbol(&self, wanted: impl Fn(&[u8], bool) -> bool) -> bool {
        let is_wanted = |symbol: ElfSymbol64<'_, '_>| {
            wanted(symbol.name_bytes().unwrap_or_default(), symbol.is_undefined())
        };
        Elf::parse(&*self.bytes).is_ok_and(|elf| elf.dynamic_symbols().any(is_wanted))
    }

    /// How to step out of the code at a linked address. The answer is cached.
    pub fn site(&self, pc: Pc, scratch: &mut Scratch) -> Site {
        *self.sites.borrow_mut().entry(pc).or_insert_with(|| {
            let site = self.module(pc.within()).site(pc, scratch);
            if site.rule != Rule::FramePointer {
                return site;
            }
            self.load_debug_frame();
            self.module(pc.within()).site(pc, scratch)
        })
    }

    /// The address at which a byte of code is linked. Segments can share a page of the file, as
    /// lld lays them out, so this goes by the byte and not by the start of its mapping.
    pub fn address_of(&self, file_offset: u64) -> Option<u64> {
        let segment = self.code.iter().find(|segment| segment.bytes.contains(&(file_offset as usize)))?;
        Some(segment.address.wrapping_add(file_offset - segment.bytes.start as u64))
    }

    fn section(&self, span: &Span) -> Section<'_> {
        Section { address: span.address, bytes: self.bytes.get(span.bytes.clone()).unwrap_or_default() }
    }

    fn find_tables(&self) -> Option<Tables> {
        let elf = Elf::parse(&*self.bytes).ok()?;
        let of_type = |kind| segments(&elf, |header| header.p_type(elf.endian()) == kind);
        let named = |name| {
            elf.section_by_name(name).and_then(|section| Span::new(section.address(), section.file_range()?))
        };
        let go = named(".gopclntab").or_else(|| named(".data.rel.ro.gopclntab"));
        let mut tables = Tables { go: go.zip(named(".text").map(|text| text.address)), ..Tables::default() };
        if let Some(header) = of_type(elf::PT_GNU_EH_FRAME).pop()
            && let Some(address) = FrameSection::eh_frame_address(self.section(&header))
        {
            tables.eh_frame = of_type(elf::PT_LOAD).iter().find_map(|segment| segment.from(address));
            tables.eh_frame_header = Some(header);
        } else if let Some(frames) = named(".eh_frame") {
            tables.eh_frame_index = index(FrameSection::EhFrame(self.section(&frames), &[]));
            tables.eh_frame = Some(frames);
        }
        Some(tables)
    }

    /// Adds `.debug_frame` to what [`module`](Self::module) gives.
    fn load_debug_frame(&self) {
        let read = || {
            Some(
                Elf::parse(&*self.bytes)
                    .ok()?
                    .section_by_name(".debug_frame")?
                    .uncompressed_data()
                    .ok()?
                    .into_owned(),
            )
        };
        self.debug_frame.get_or_init(|| {
            let bytes = read().unwrap_or_default();
            let entries = index(FrameSection::DebugFrame(&bytes, &[]));
            (bytes, entries)
        });
    }

    /// What the walker needs for the code at `address`.
    pub fn module(&self, address: u64) -> Module<'_> {
        let tables = self.tables.get_or_init(|| self.find_tables().unwrap_or_default());
        let eh_frame = tables.eh_frame.as_ref().map(|frames| match &tables.eh_frame_header {
            Some(header) => FrameSection::WithHeader(self.section(frames), self.section(header)),
            None => FrameSection::EhFrame(self.section(frames), &tables.eh_frame_index),
        });
        let segment = self.code.iter().find(|segment| segment.from(address).is_some());
        Module {
            code: segment.map(|segment| self.section(segment)).unwrap_or_default(),
            entry: self.entry,
            frames: [
                eh_frame,
                self.debug_frame.get().map(|(bytes, entries)| FrameSection::DebugFrame(bytes, entries)),
            ],
            go: tables.go.as_ref().and_then(|(table, text)| GoTable::parse(self.section(table).bytes, *text)),
        }
    }
}
