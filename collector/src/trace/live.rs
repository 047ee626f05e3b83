//! A table of live blocks by address. It is far larger than the caches, so unlike a standard map
//! it can be told which address comes next.

use erprof_format::{Event, StackId, ThreadId};
use erprof_trace_protocol::arch::prefetch;
use nix::sys::mman::{MmapAdvise, madvise};

const FIRST_SLOTS: usize = 256;
const HUGE_PAGE: usize = 2 << 20;

#[derive(Clone, Copy, Default)]
pub struct Block {
    /// Never 0.
    pub address: u64,
    /// Differs from that of every other block of the process.
    pub time: u64,
    pub bytes: u64,
    /// How many blocks it stands for.
    pub count: u32,
    pub stack: StackId,
    pub thread: ThreadId,
    pub cpu: u32,
}

impl Block {
    #[inline]
    pub fn event(&self) -> Event {
        let Self { address, time, bytes, count, stack, thread, cpu } = *self;
        Event { time, thread, cpu, stack, values: [bytes, count.into(), address, 0] }
    }
}

/// Open addressing with linear probing, at most half full. An empty slot has address 0.
pub struct Live {
    slots: Vec<Block>,
    used: usize,
}

impl Default for Live {
    fn default() -> Self {
        Self::with_slots(FIRST_SLOTS)
    }
}

impl Live {
    fn with_slots(count: usize) -> Self {
        let mut slots = Vec::<Block>::with_capacity(count);
        let (start, bytes) = (slots.as_mut_ptr().cast::<u8>(), count * size_of::<Block>());
        if let Some(rest) = bytes.checked_sub(start.align_offset(HUGE_PAGE))
            && let Some(aligned) = std::ptr::NonNull::new(start.wrapping_add(bytes - rest).cast())
        {
            // SAFETY: the range lies within the vector, and this advice changes no contents.
            let _ = unsafe { madvise(aligned, rest - rest % HUGE_PAGE, MmapAdvise::MADV_HUGEPAGE) };
        }
        slots.resize(count, Block::default());
        Self { slots, used: 0 }
    }

    /// The upper bits of the hash, so that growing the table keeps the blocks in order.
    #[inline]
    fn home(&self, address: u64) -> usize {
        let hash = address.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((hash ^ hash >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93)
            >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    #[inline]
    fn after(&self, index: usize) -> usize {
        (index + 1) & (self.slots.len() - 1)
    }

    /// Starts to fetch what a coming call for this address will need.
    #[inline]
    pub fn expect(&self, address: u64) {
        let slot = self.slots.as_ptr().wrapping_add(self.home(address));
        prefetch(slot);
        prefetch(slot.wrapping_byte_add(64));
    }

    /// The slot that holds `address`, or else the one that would.
    #[inline]
    fn find(&self, address: u64) -> usize {
        let mut index = self.home(address);
        while ![0, address].contains(&self.slots[index].address) {
            index = self.after(index);
        }
        index
    }

    /// Returns the block that had the same address.
    #[inline]
    pub fn insert(&mut self, block: Block) -> Option<Block> {
        if 2 * self.used >= self.slots.len() {
            self.grow();
        }
        let index = self.find(block.address);
        let old = Some(std::mem::replace(&mut self.slots[index], block)).filter(|old| old.address != 0);
        self.used += usize::from(old.is_none());
        old
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::replace(self, Self::with_slots(2 * self.slots.len()));
        old.blocks().for_each(|&block| _ = self.insert(block));
    }

    #[inline]
    pub fn remove(&mut self, address: u64) -> Option<Block> {
        let mut hole = self.find(address);
        let block = Some(self.slots[hole]).filter(|block| block.address != 0)?;
        let mask = self.slots.len() - 1;
        let mut index = self.after(hole);
        // A later block moves into the hole, unless that would put it before its home.
        while self.slots[index].address != 0 {
            if index.wrapping_sub(self.home(self.slots[index].address)) & mask
                >= index.wrapping_sub(hole) & mask
            {
                self.slots[hole] = self.slots[index];
                hole = index;
            }
            index = self.after(index);
        }
        self.slots[hole].address = 0;
        self.used -= 1;
        Some(block)
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.slots.iter().filter(|block| block.address != 0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::*;

    #[test]
    fn it_behaves_as_a_standard_map_does() {
        let (mut live, mut model) = (Live::default(), HashMap::new());
        for time in 0..200_000_u64 {
            let random = BuildHasherDefault::<DefaultHasher>::new().hash_one(time);
            let address = 16 * (1 + (random >> 8) % (10 + time / 20));
            let (ours, expected) = match random % 2 {
                0 => (live.insert(Block { address, time, ..Block::default() }), model.insert(address, time)),
                _ => (live.remove(address), model.remove(&address)),
            };
            assert_eq!(ours.map(|block| block.time), expected);
        }
        assert_eq!(live.blocks().map(|block| (block.address, block.time)).collect::<HashMap<_, _>>(), model);
    }
}
