//! HotSpot's compressed numbers: one to five bytes, each of which but the last is 192 or more.

const CONTINUES: u8 = 192;
const BITS_PER_BYTE: u32 = 6;

pub struct Numbers<'a> {
    pub bytes: &'a [u8],
    /// What was added to each byte.
    pub excess: u8,
}

impl Numbers<'_> {
    pub fn byte(&mut self) -> Option<u8> {
        self.bytes.split_off_first().copied()
    }

    pub fn unsigned(&mut self) -> Option<u32> {
        let mut sum = 0u32;
        for position in 0..5 {
            let byte = self.byte()?;
            sum = sum.wrapping_add(u32::from(byte.checked_sub(self.excess)?) << (BITS_PER_BYTE * position));
            if byte < CONTINUES {
                break;
            }
        }
        Some(sum)
    }

    /// The sign is the lowest bit.
    pub fn signed(&mut self) -> Option<i32> {
        self.unsigned().map(|value| (value >> 1) as i32 ^ -((value & 1) as i32))
    }
}
