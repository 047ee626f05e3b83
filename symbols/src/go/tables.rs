//! The layout of Go's `pclntab`, as the runtime's `moduledata` leads to it.

use std::ops::Range;

use gimli::{EndianSlice, LittleEndian, Reader};

use crate::elf::{Elf, c_string};

/// Positions of pointers in `moduledata`, in words. A table's length follows its pointer.
const NAMES: usize = 1;
const UNIT_FILES: usize = 4;
const FILE_NAMES: usize = 7;
const RUNS: usize = 10;
const RECORDS: usize = 13;
const INDEX: usize = 16;
const FIRST_ADDRESS: usize = 20;
const END_ADDRESS: usize = 21;
const TEXT: usize = 22;
/// The pointer to the data of functions is among these words, further on in each release.
const FUNCTION_DATA: Range<usize> = 38..48;

/// Offsets in a function's record.
const NAME: usize = 4;
const FILES: usize = 20;
const LINES: usize = 24;
const RUN_COUNT: usize = 28;
const UNIT: usize = 32;
/// Which of a function's further runs, and of its data, describe inlining.
const INLINE_RUNS: usize = 2;
const INLINE_TREE: usize = 3;

struct Version {
    magic: u32,
    record_size: usize,
    call_size: usize,
    /// The offset of the name in an inlined call. The call site follows it.
    call_name: usize,
}

const VERSIONS: [Version; 2] = [
    // Go 1.18 and 1.19.
    Version { magic: 0xffff_fff0, record_size: 40, call_size: 20, call_name: 12 },
    Version { magic: 0xffff_fff1, record_size: 44, call_size: 16, call_name: 4 },
];

pub(super) struct Layout {
    pub code: Range<u64>,
    version: &'static Version,
    module: [u64; FUNCTION_DATA.end],
    function_data: u64,
}

pub(super) struct Tables<'a> {
    layout: &'a Layout,
    names: &'a [u8],
    unit_files: &'a [u8],
    file_names: &'a [u8],
    runs: &'a [u8],
    records: &'a [u8],
    /// Each function's start and record, and a last entry for the end of the code.
    index: &'a [[u8; 8]],
    function_data: &'a [u8],
}

pub(super) struct Func<'a> {
    pub code: Range<u64>,
    tables: &'a Tables<'a>,
    record: &'a [u8],
}

/// A value for each stretch of a function's code, with the address at which the stretch ends.
#[derive(Default)]
pub(super) struct Runs(Vec<(u64, i32)>);

fn word(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

/// The string at `offset`, if one starts there.
fn string(table: &[u8], offset: usize) -> Option<String> {
    let (before, from) = table.split_at_checked(offset)?;
    let text = c_string(from).filter(|_| before.last().is_none_or(|&byte| byte == 0))?;
    Some(String::from_utf8_lossy(text).into_owned())
}

impl Layout {
    /// No symbol marks `moduledata` in a stripped file, so it is recognised by its first words.
    pub fn find(elf: &Elf) -> Option<Self> {
        let data = elf.section_data(".go.module").or_else(|| elf.section_data(".noptrdata"))?;
        data.as_chunks()
            .0
            .array_windows()
            .find_map(|words: &[[u8; 8]; FUNCTION_DATA.end]| {
                let [header, names, length, capacity] =
                    [0, 1, 2, 3].map(|index| u64::from_le_bytes(words[index]));
                if !(1..4096).contains(&names.wrapping_sub(header)) || length != capacity {
                    return None;
                }
                let magic = word(elf.loaded_from(header)?, 0)?;
                let version = VERSIONS.iter().find(|version| version.magic as usize == magic)?;
                Some((version, words.map(u64::from_le_bytes)))
            })
            .and_then(|(version, module)| {
                let code = module[FIRST_ADDRESS]..module[END_ADDRESS];
                let layout = |&function_data| Self { code: code.clone(), version, module, function_data };
                module[FUNCTION_DATA]
                    .iter()
                    .map(layout)
                    .find(|layout| Tables::new(elf, layout).has_sound_inlining())
            })
    }
}

impl<'a> Tables<'a> {
    pub fn new(elf: &'a Elf, layout: &'a Layout) -> Self {
        let from = |address| elf.loaded_from(address).unwrap_or_default();
        let table = |field: usize, item_size: usize| {
            let length = (layout.module[field + 1] as usize).saturating_mul(item_size);
            from(layout.module[field]).get(..length).unwrap_or_default()
        };
        Self {
            layout,
            names: table(NAMES, 1),
            unit_files: from(layout.module[UNIT_FILES]),
            file_names: table(FILE_NAMES, 1),
            runs: table(RUNS, 1),
            records: table(RECORDS, 1),
            index: table(INDEX, 8).as_chunks().0,
            function_data: from(layout.function_data),
        }
    }

    /// Whether the first inlined calls lead to whole names and to their own functions.
    fn has_sound_inlining(&self) -> bool {
        const SAMPLE: usize = 16;
        let inlining =
            self.functions().filter(|function| function.inline_tree_offset().is_some()).take(SAMPLE);
        let calls: Option<Vec<_>> = inlining.map(|function| function.inlined_call(0)).collect();
        calls.is_some_and(|calls| calls.is_empty() || calls.iter().any(|call| call.0 != calls[0].0))
    }

    fn start(&self, entry: &[u8; 8]) -> u64 {
        self.layout.module[TEXT].saturating_add(word(entry, 0).unwrap_or_default() as u64)
    }

    pub fn functions(&self) -> impl Iterator<Item = Func<'_>> {
        self.functions_within(&self.layout.code)
    }

    pub fn functions_within(&self, code: &Range<u64>) -> impl Iterator<Item = Func<'_>> + use<'_, 'a> {
        let first = self.index.partition_point(|entry| self.start(entry) <= code.start).saturating_sub(1);
        let functions = self.index[first..].array_windows().map_while(|[entry, next]| {
            let record = self.records.get(word(entry, 4)?..)?;
            Some(Func { code: self.start(entry)..self.start(next), tables: self, record })
        });
        let end = code.end;
        functions.take_while(move |function| function.code.start < end)
    }

    pub fn function_at(&self, address: u64) -> Option<Func<'_>> {
        self.functions_within(&(address..u64::MAX)).next().filter(|function| function.code.contains(&address))
    }

    pub fn files(&self) -> impl Iterator<Item = String> {
        let names = self.file_names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        names.map(|name| String::from_utf8_lossy(name).into_owned())
    }
}

impl Func<'_> {
    pub fn name(&self) -> Option<String> {
        string(self.tables.names, word(self.record, NAME)?)
    }

    /// Indices for [`Self::file`].
    pub fn files(&self) -> Runs {
        self.runs(FILES)
    }

    pub fn lines(&self) -> Runs {
        self.runs(LINES)
    }

    /// Indices for [`Self::inlined_call`].
    pub fn inlined_calls(&self) -> Runs {
        match word(self.record, RUN_COUNT) {
            Some(count) if count > INLINE_RUNS => {
                self.runs(self.tables.layout.version.record_size + 4 * INLINE_RUNS)
            }
            _ => Runs::default(),
        }
    }

    pub fn file(&self, index: i32) -> Option<String> {
        let slot = word(self.record, UNIT)? + usize::try_from(index).ok()?;
        string(self.tables.file_names, word(self.tables.unit_files, 4 * slot)?)
    }

    fn inline_tree_offset(&self) -> Option<usize> {
        let record_size = self.tables.layout.version.record_size;
        let data_count = usize::from(*self.record.get(record_size - 1)?);
        let offset = word(self.record, record_size + 4 * (word(self.record, RUN_COUNT)? + INLINE_TREE))?;
        (data_count > INLINE_TREE && offset != u32::MAX as usize).then_some(offset)
    }

    /// The name of the function called, and the address that stands for the call.
    pub fn inlined_call(&self, index: i32) -> Option<(String, u64)> {
        let Version { call_size, call_name, .. } = self.tables.layout.version;
        let name = self.inline_tree_offset()? + usize::try_from(index).ok()? * call_size + call_name;
        let call_site = self.code.start.checked_add(word(self.tables.function_data, name + 4)? as u64)?;
        let name = string(self.tables.names, word(self.tables.function_data, name)?)?;
        self.code.contains(&call_site).then_some((name, call_site))
    }

    /// Decodes pairs of a zigzag change of value and a length, up to a change of zero.
    fn runs(&self, field: usize) -> Runs {
        let bytes =
            word(self.record, field).filter(|&offset| offset != 0).and_then(|at| self.tables.runs.get(at..));
        let mut bytes = EndianSlice::new(bytes.unwrap_or_default(), LittleEndian);
        let (mut end, mut value) = (self.code.start, -1i32);
        let mut runs = Vec::new();
        while end < self.code.end
            && let Ok(change) = bytes.read_uleb128_u32()
            && (change != 0 || runs.is_empty())
            && let Ok(length) = bytes.read_uleb128()
        {
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end = end.saturating_add(length.saturating_mul(crate::arch::INSTRUCTION_ALIGNMENT));
            runs.push((end, value));
        }
        Runs(runs)
    }
}

impl Runs {
    pub fn at(&self, address: u64) -> Option<i32> {
        self.0.get(self.0.partition_point(|&(end, _)| end <= address)).map(|&(_, value)| value)
    }

    pub fn ends(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|&(end, _)| end)
    }

    pub fn values(&self) -> impl Iterator<Item = i32> {
        self.0.iter().map(|&(_, value)| value)
    }
}
