//! The debug sections of a file, each decompressed only when and as far as it is needed.

use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use memmap2::{Advice, MmapMut};
use object::elf;
use object::read::elf::{CompressionHeader, SectionHeader};
use ruzstd::decoding::StreamingDecoder;
use sirocco::inflate::Decoder;

use crate::elf::{Elf, LE, Section};

/// Deflate cannot do better. A section that claims more is treated as damaged.
const MAX_COMPRESSION_RATIO: usize = 1032;
const MAX_DECOMPRESSED_BYTES: usize = 4 << 30;
const HUGE_PAGE_BYTES: usize = 2 << 20;

pub(crate) struct DebugSections {
    elf: Arc<Elf>,
    sections: Vec<DebugSection>,
}

struct DebugSection {
    /// What follows `.debug` or `.zdebug`.
    suffix: Vec<u8>,
    stored: Range<usize>,
    packing: Option<Packing>,
    prefix: OnceLock<Option<Unpacked>>,
    whole: OnceLock<Option<Unpacked>>,
}

#[derive(Clone, Copy)]
struct Packing {
    format: elf::CompressionType,
    size: usize,
}

struct Unpacked {
    memory: MmapMut,
    length: usize,
}

impl DebugSections {
    pub fn new(elf: Arc<Elf>) -> Self {
        let table = elf.sections();
        let read = |section| DebugSection::new(&elf, section, table.section_name(LE, section).ok()?);
        Self { sections: table.iter().filter_map(read).collect(), elf }
    }

    /// The sections called `name`: an object file has one for each type unit.
    fn find(&self, name: &str) -> impl Iterator<Item = &DebugSection> {
        let suffix = name.strip_prefix(".debug").map(str::as_bytes);
        self.sections.iter().filter(move |section| Some(&section.suffix[..]) == suffix)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).next().is_some()
    }

    pub fn is_compressed(&self, name: &str) -> bool {
        self.find(name).any(|section| section.packing.is_some())
    }

    /// Whether a section was needed, and could not be decompressed.
    pub fn has_failed(&self) -> bool {
        self.sections.iter().any(|section| matches!(section.whole.get(), Some(None)))
    }

    /// Empty if the section is missing or damaged.
    pub fn whole(&self, name: &str) -> &[u8] {
        self.prefix(name, usize::MAX)
    }

    /// At least the first `length` bytes, if the section has so many.
    pub fn prefix(&self, name: &str, length: usize) -> &[u8] {
        self.find(name).next().and_then(|section| section.prefix(&self.elf, length)).unwrap_or_default()
    }

    pub fn each(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.find(name).filter_map(|section| section.prefix(&self.elf, usize::MAX))
    }
}

impl DebugSection {
    fn new(elf: &Elf, section: &Section, name: &[u8]) -> Option<Self> {
        let suffix = name.strip_prefix(b".debug").or_else(|| name.strip_prefix(b".zdebug"))?.to_vec();
        let data = Some(elf.data(section)).filter(|data| !data.is_empty())?;
        let (header_size, packing) = match section.compression(LE, elf.bytes()).ok()? {
            Some((header, ..)) => (
                size_of_val(header),
                Some(Packing { format: header.ch_type(LE), size: header.ch_size(LE) as usize }),
            ),
            None if name.starts_with(b".z") => {
                let size = usize::from_be_bytes(*data.strip_prefix(b"ZLIB")?.first_chunk()?);
                (12, Some(Packing { format: elf::ELFCOMPRESS_ZLIB, size }))
            }
            None => (0, None),
        };
        let start = section.sh_offset(LE) as usize;
        let stored = start + header_size..start + data.len();
        Some(Self { suffix, stored, packing, prefix: OnceLock::new(), whole: OnceLock::new() })
    }

    /// The first request gets just its prefix. One for more gets everything, so no byte is
    /// decompressed more than twice.
    fn prefix<'a>(&'a self, elf: &'a Elf, length: usize) -> Option<&'a [u8]> {
        let stored = elf.bytes().get(self.stored.clone())?;
        let Some(packing) = self.packing else { return Some(stored) };
        let prefix = (length < packing.size && self.whole.get().is_none())
            .then(|| self.prefix.get_or_init(|| packing.unpack(stored, length)).as_ref())
            .flatten()
            .filter(|prefix| prefix.length >= length);
        let unpacked =
            prefix.or_else(|| self.whole.get_or_init(|| packing.unpack(stored, packing.size)).as_ref())?;
        unpacked.memory.get(..unpacked.length)
    }
}

impl Packing {
    fn unpack(self, mut stored: &[u8], wanted: usize) -> Option<Unpacked> {
        if self.size > MAX_DECOMPRESSED_BYTES.min(stored.len().saturating_mul(MAX_COMPRESSION_RATIO)) {
            return None;
        }
        let mut memory = allocate(wanted)?;
        let output = &mut memory[..wanted];
        let mut length = 0;
        match self.format {
            elf::ELFCOMPRESS_ZLIB => {
                length =
                    Decoder::new(sirocco::Format::Zlib).decompress(stored, output, true).ok()?.output.len();
            }
            // Linkers that compress in parallel write several frames.
            elf::ELFCOMPRESS_ZSTD => {
                while length < wanted {
                    let frame = StreamingDecoder::new(&mut stored).ok()?;
                    length +=
                        std::io::copy(&mut frame.take((wanted - length) as u64), &mut &mut output[length..])
                            .ok()? as usize;
                }
            }
            _ => return None,
        }
        Some(Unpacked { memory, length })
    }
}

/// Faulting in small pages would take as long as decompressing into them.
fn allocate(size: usize) -> Option<MmapMut> {
    if size < HUGE_PAGE_BYTES / 8 {
        return MmapMut::map_anon(size).ok();
    }
    let memory = MmapMut::map_anon(size.next_multiple_of(HUGE_PAGE_BYTES)).ok()?;
    let _ = memory.advise(Advice::HugePage);
    Some(memory)
}
