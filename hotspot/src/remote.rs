//! The memory of another process.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

const PAGE: u64 = 4096;
/// No table or text of a JVM's is longer, so a longer one was misread.
const LONGEST_READ: u64 = 16 << 20;
const LONGEST_C_STRING: u64 = 200;

/// The JVM's memory.
pub trait Remote {
    /// Fills `buffer` with the stretches that these addresses and lengths give, or fails.
    fn gather(&self, stretches: &[(u64, usize)], buffer: &mut [u8]) -> Option<()>;
}

/// An integer in a structure.
#[derive(Clone, Copy, Debug, Default)]
pub struct Field {
    /// For a static, its address.
    pub offset: u64,
    pub width: usize,
}

impl Field {
    pub const fn at(offset: u64, width: usize) -> Self {
        Self { offset, width }
    }

    /// Its value in a copy of the structure, or 0 if the copy is too short.
    pub fn of(self, structure: &[u8]) -> u64 {
        let bytes = structure.get(self.offset as usize..).and_then(|rest| rest.get(..self.width));
        bytes.unwrap_or_default().iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    /// The same, where a negative value means none.
    pub fn unless_negative(self, structure: &[u8]) -> Option<u64> {
        Some(self.of(structure)).filter(|value| value.leading_zeros() as usize + 8 * self.width > 64)
    }

    /// Where it is in the structure at `base`, and how long.
    pub fn stretch(self, base: u64) -> (u64, usize) {
        (base.wrapping_add(self.offset), self.width)
    }
}

impl dyn Remote + '_ {
    pub(crate) fn bytes(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (length <= LONGEST_READ).then_some(length)? as usize];
        self.gather(&[(address, bytes.len())], &mut bytes).map(|()| bytes)
    }

    pub(crate) fn field(&self, base: u64, field: Field) -> Option<u64> {
        let mut bytes = [0; 8];
        self.gather(&[field.stretch(base)], bytes.get_mut(..field.width)?)?;
        Some(u64::from_le_bytes(bytes))
    }

    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        self.field(address, Field::at(0, 8))
    }

    /// The start of a C string. It may end just before memory that is not there.
    pub(crate) fn c_string(&self, address: u64) -> Option<String> {
        let in_page = LONGEST_C_STRING.min(PAGE - address % PAGE);
        let bytes = self.bytes(address, LONGEST_C_STRING).or_else(|| self.bytes(address, in_page))?;
        Some(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?).into_owned())
    }
}

/// Reads memory in pieces of `SIZE`, which divides a page, and each piece once. A read costs far
/// more than its bytes do, and what belongs together lies together.
pub struct Paged<'a, const SIZE: u64> {
    memory: &'a dyn Remote,
    pages: RefCell<FxHashMap<u64, Option<Vec<u8>>>>,
}

impl<'a, const SIZE: u64> Paged<'a, SIZE> {
    pub fn new(memory: &'a dyn Remote) -> Self {
        Self { memory, pages: RefCell::default() }
    }
}

impl<const SIZE: u64> Remote for Paged<'_, SIZE> {
    fn gather(&self, stretches: &[(u64, usize)], mut buffer: &mut [u8]) -> Option<()> {
        if buffer.len() as u64 > SIZE / 2 {
            return self.memory.gather(stretches, buffer);
        }
        let mut pages = self.pages.borrow_mut();
        for &(mut address, mut length) in stretches {
            while length > 0 {
                let start = address - address % SIZE;
                let page = pages.entry(start).or_insert_with(|| self.memory.bytes(start, SIZE)).as_ref()?;
                let rest = &page[(address - start) as usize..];
                let count = length.min(rest.len());
                buffer.split_off_mut(..count)?.copy_from_slice(&rest[..count]);
                (address, length) = (address.wrapping_add(count as u64), length - count);
            }
        }
        Some(())
    }
}
