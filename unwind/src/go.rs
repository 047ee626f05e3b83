//! Reads the Go runtime's own table of frames, `.gopclntab` (Go 1.18 and later).
//!
//! Go's `.debug_frame` gives the same frame sizes, but it can be stripped, and it tells neither
//! where a goroutine begins nor where the runtime moves to another stack.

use crate::arch::WORD;
use crate::{Rule, Step};

const TOP_FRAME: u8 = 1;
const WRITES_SP: u8 = 2;
/// These leave their goroutine behind, so nothing is waiting for them to return.
const NEVER_RETURN: [&[u8]; 3] = [b"runtime.mcall\0", b"runtime.morestack\0", b"runtime.clone\0"];

/// A parsed `.gopclntab`.
#[derive(Clone, Copy, Debug)]
pub struct GoTable<'a> {
    text: u64,
    names: &'a [u8],
    tables: &'a [u8],
    functions: &'a [u8],
    /// Pairs of a function's start and its place in `functions`; the last only marks the end.
    index: &'a [[u8; 8]],
    flags_at: usize,
}

fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn varint(bytes: &mut &[u8]) -> Option<u32> {
    let length = bytes.iter().take(5).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..length)?.iter().rfold(0, |value, byte| value << 7 | u32::from(byte & 0x7f)))
}

impl<'a> GoTable<'a> {
    /// `text` is the address of `.text`, for tables that do not record it.
    pub fn parse(bytes: &'a [u8], text: u64) -> Option<Self> {
        let flags_at = match u32_at(bytes, 0)? {
            0xffff_fff0 => 37,
            0xffff_fff1 => 41,
            _ => return None,
        };
        let word = |index: usize| Some(u64::from_le_bytes(*bytes.get(8 + 8 * index..)?.first_chunk()?));
        let part = |index| bytes.get(usize::try_from(word(index)?).ok()?..);
        let functions = part(7)?;
        Some(Self {
            text: word(2).filter(|&recorded| recorded != 0).unwrap_or(text),
            names: part(3)?,
            tables: part(6)?,
            functions,
            index: functions.as_chunks().0.get(..=usize::try_from(word(0)?).ok()?)?,
            flags_at,
        })
    }

    pub(crate) fn rule(&self, address: u64) -> Option<Rule> {
        let offset = u32::try_from(address.checked_sub(self.text)?).ok()?;
        let next = self.index.partition_point(|pair| u32_at(pair, 0) <= Some(offset));
        self.index.get(next)?;
        let pair = self.index[..next].last()?;
        let (start, function) = (u32_at(pair, 0)?, self.functions.get(u32_at(pair, 4)? as usize..)?);
        let flags = *function.get(self.flags_at)?;
        let name = self.names.get(u32_at(function, 4)? as usize..)?;
        if flags & TOP_FRAME != 0 || NEVER_RETURN.iter().any(|known| name.starts_with(known)) {
            return Some(Rule::Outermost);
        }
        let size = self.frame_size(u32_at(function, 16)?, offset.checked_sub(start)?)?;
        Some(match (flags & WRITES_SP != 0, size) {
            (true, 0) => Rule::StackSwitch(self.text.wrapping_add(start.into())),
            (true, _) => Rule::FramePointer,
            (false, _) => {
                let mut step = Step::plain(size.checked_add(WORD as i32)?);
                // Any frame begins with the caller's frame pointer.
                step.saved[0] = if size == 0 { 0 } else { -2 * WORD as i16 };
                Rule::Step(step)
            }
        })
    }

    /// Walks a table of (change in size, length of code) pairs up to `offset` in the function.
    fn frame_size(&self, table: u32, mut offset: u32) -> Option<i32> {
        let mut bytes = self.tables.get(table as usize..).filter(|_| table != 0)?;
        let mut size = -1i32;
        loop {
            let zigzag = varint(&mut bytes).filter(|&change| change != 0)?;
            size = size.wrapping_add(((zigzag >> 1) ^ (zigzag & 1).wrapping_neg()) as i32);
            match offset.checked_sub(varint(&mut bytes)?) {
                Some(rest) => offset = rest,
                None => return Some(size),
            }
        }
    }
}
