//! A mapped ELF file, as far as unwinding needs it.

use std::cell::OnceCell;
use std::fs::File;
use std::ops::Range;

use erprof_unwind::{FrameSection, GoTable, IndexEntry, Module, Section};
use memmap2::{Mmap, MmapMut};
use object::read::elf::{ElfFile64, ElfSymbol64, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, elf};

pub type Elf<'a> = ElfFile64<'a>;

pub fn map(file: &File) -> Option<Mmap> {
    // SAFETY: the bytes are only parsed, with bounds checks. Linkers replace a file rather than
    // rewrite it, and whoever shortens a library in use crashes the target as well.
    unsafe { Mmap::map(file) }.ok()
}

/// The vDSO is the kernel's, so ours is the same as the target's.
pub fn own_vdso() -> Option<Mmap> {
    let regions = crate::procfs::executable_regions(crate::procfs::TaskId::main(std::process::id() as i32));
    let vdso = regions.iter().find(|region| region.path.as_os_str() == "[vdso]")?;
    // SAFETY: the kernel keeps this mapping readable and unchanged for as long as we run.
    let bytes =
        unsafe { std::slice::from_raw_parts(vdso.start as *const u8, (vdso.end - vdso.start) as usize) };
    let mut copy = MmapMut::map_anon(bytes.len()).ok()?;
    copy.copy_from_slice(bytes);
    copy.make_read_only().ok()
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

pub struct Binary {
    bytes: Mmap,
    entry: u64,
    pub build_id: Option<Vec<u8>>,
    code: Vec<Span>,
    has_leak_checker: OnceCell<bool>,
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
            has_leak_checker: OnceCell::new(),
            tables: OnceCell::new(),
            debug_frame: OnceCell::new(),
            bytes,
        })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn has_dynamic_symbol(&self, wanted: impl Fn(&[u8], bool) -> bool) -> bool {
        let is_wanted = |symbol: ElfSymbol64<'_, '_>| {
            wanted(symbol.name_bytes().unwrap_or_default(), symbol.is_undefined())
        };
        Elf::parse(&*self.bytes).is_ok_and(|elf| elf.dynamic_symbols().any(is_wanted))
    }

    /// Whether it expects a library to define the collector API.
    pub fn imports_api(&self) -> bool {
        self.has_dynamic_symbol(|name, is_import| is_import && name.starts_with(b"collector_"))
    }

    /// Whether it is built with LeakSanitizer, which traces the program's threads at its exit.
    pub fn has_leak_checker(&self) -> bool {
        *self.has_leak_checker.get_or_init(|| {
            self.has_dynamic_symbol(|name, _| matches!(name, b"__asan_init" | b"__lsan_init"))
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
    pub fn load_debug_frame(&self) {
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
