//! The two files in which runtimes name their code for perf. Both only grow, so each parser takes
//! the whole entries from the start of what has been read, and leaves the rest.

use std::ops::Range;

const DUMP_MAGIC: u64 = 0x4a69_5444;
const DUMP_HEADER_BYTES: usize = 40;
/// A flag of the header: times are not on `CLOCK_MONOTONIC`.
const OWN_CLOCK: u64 = 1;
const CODE_LOAD: u64 = 0;
const CODE_MOVE: u64 = 1;
const RECORD_HEADER_BYTES: usize = 16;
const LONGEST_NAME: usize = 1024;

/// What some addresses hold from some time on.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub code: Range<u64>,
    pub contents: Contents,
    /// On `CLOCK_MONOTONIC`, if it is known.
    pub time: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    Function(String),
    /// The function that was at this address.
    Moved(u64),
    /// The function that began here is gone.
    Nothing,
}

impl Entry {
    pub fn function(start: u64, size: u64, name: &[u8], time: Option<u64>) -> Self {
        let name = String::from_utf8_lossy(&name[..name.len().min(LONGEST_NAME)]);
        Self {
            code: start..start.saturating_add(size),
            contents: Contents::Function(without_tier(name.trim())),
            time,
        }
    }

    /// From `START SIZE NAME`, with both numbers in hexadecimal.
    pub fn of_line(line: &[u8]) -> Option<Self> {
        let mut words = line.splitn(3, |&byte| byte == b' ');
        let mut number =
            || u64::from_str_radix(str::from_utf8(words.next()?).ok()?.trim_start_matches("0x"), 16).ok();
        let (start, size) = (number()?, number()?);
        Some(Self::function(start, size, words.next()?, None))
    }
}

/// V8 marks each compilation of a function with its tier, as in `JS:*main`.
fn without_tier(name: &str) -> String {
    let marked = ["JS:", "LazyCompile:", "Function:"].iter().find_map(|kind| name.strip_prefix(kind));
    marked.map_or_else(
        || name.to_owned(),
        |rest| format!("JS:{}", rest.trim_start_matches(['~', '^', '+', '*', '\''])),
    )
}

pub enum Format {
    /// `perf-PID.map`
    Map,
    /// `jit-PID.dump`, and once its header has been read, whether its times are of use.
    Dump(Option<bool>),
}

fn number(bytes: &[u8], at: usize, width: usize) -> Option<u64> {
    Some(bytes.get(at..at + width)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
}

impl Format {
    /// The same, at the start of a file.
    pub fn anew(&self) -> Self {
        if let Self::Map = self { Self::Map } else { Self::Dump(None) }
    }

    /// Takes the next line or record, if that is whole. It may be of no interest.
    pub fn take(&mut self, bytes: &mut &[u8]) -> Option<Option<Entry>> {
        match *self {
            Self::Map => {
                Some(Entry::of_line(bytes.split_off(..=bytes.iter().position(|&byte| byte == b'\n')?)?))
            }
            Self::Dump(None) => {
                (number(bytes, 0, 4)? == DUMP_MAGIC).then_some(())?;
                let header = bytes.split_off(..DUMP_HEADER_BYTES.max(number(bytes, 8, 4)? as usize))?;
                *self = Self::Dump(Some(number(header, 32, 8)? & OWN_CLOCK == 0));
                Some(None)
            }
            Self::Dump(Some(is_timed)) => {
                let length =
                    Some(number(bytes, 4, 4)? as usize).filter(|&length| length >= RECORD_HEADER_BYTES)?;
                Some(dump_entry(bytes.split_off(..length)?, is_timed))
            }
        }
    }
}

fn dump_entry(record: &[u8], is_timed: bool) -> Option<Entry> {
    let word = |index: usize| number(record, 8 * index, 8);
    let time = word(1).filter(|_| is_timed);
    match number(record, 0, 4)? {
        CODE_LOAD => Some(Entry::function(
            word(4)?,
            word(5)?,
            record.get(56..)?.split(|&byte| byte == 0).next()?,
            time,
        )),
        CODE_MOVE => Some(Entry {
            code: word(5)?..word(5)?.saturating_add(word(6)?),
            contents: Contents::Moved(word(4)?),
            time,
        }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn entries(mut format: Format, mut bytes: &[u8]) -> Vec<Entry> {
        std::iter::from_fn(|| format.take(&mut bytes)).flatten().collect()
    }

    fn dump() -> Vec<u8> {
        let header = [DUMP_MAGIC | 1 << 32, 40, 0, 0, 0];
        let load =
            [CODE_LOAD | 72 << 32, 7, 0, 0x1000, 0x1000, 8, 0, u64::from_le_bytes(*b"JS:^f a\0"), 0xc3];
        let other = [4 | 16 << 32, 8];
        let moved = [CODE_MOVE | 64 << 32, 9, 0, 0x2000, 0x1000, 0x2000, 8, 0];
        [&header[..], &load, &other, &moved].concat().into_iter().flat_map(u64::to_le_bytes).collect()
    }

    #[test]
    fn a_map_gives_its_whole_lines() {
        let found =
            entries(Format::Map, b"10 8 py::f:/a b.py\r\nnonsense\n0x20 0x4 JS:*g x.js:1:2\n30 4 unfinish");
        assert_eq!(
            found,
            [Entry::function(16, 8, b"py::f:/a b.py", None), Entry::function(32, 4, b"JS:g x.js:1:2", None)]
        );
    }

    #[test]
    fn a_dump_gives_its_loads_and_moves() {
        let moved = Entry { code: 0x2000..0x2008, contents: Contents::Moved(0x1000), time: Some(9) };
        assert_eq!(
            entries(Format::Dump(None), &dump()),
            [Entry::function(0x1000, 8, b"JS:f a", Some(7)), moved]
        );
    }

    proptest! {
        #[test]
        fn a_cut_dump_gives_a_start_of_its_entries(length in 0..192usize) {
            let whole = entries(Format::Dump(None), &dump());
            prop_assert!(whole.starts_with(&entries(Format::Dump(None), &dump()[..length])));
        }

        #[test]
        fn altered_files_give_sound_ranges(at in 0..192usize, byte: u8, text in "[0-9a-fx \n]{0,80}") {
            let mut bytes = dump();
            bytes[at] = byte;
            let found = [entries(Format::Dump(None), &bytes), entries(Format::Map, text.as_bytes())].concat();
            prop_assert!(found.iter().all(|entry| entry.code.start <= entry.code.end));
        }
    }
}
