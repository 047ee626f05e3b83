//! A hash table for what outgrows the caches. Unlike a standard map it finds an item in one cache
//! line, lies in huge pages, and can be told which key comes next.

use erprof_trace_protocol::arch::prefetch;
use nix::sys::mman::{MmapAdvise, madvise};

const FIRST_SLOTS: usize = 16;
/// Up to this size, memory matters less than short searches, which the processor can predict.
const SPARSE_SLOTS: usize = 1 << 16;
const HUGE_PAGE: usize = 2 << 20;

pub trait Item: Copy + Default {
    /// 0 only in the default item.
    fn key(&self) -> u64;
}

/// Open addressing with linear probing.
pub struct Table<T> {
    slots: Vec<T>,
    used: usize,
}

impl<T: Item> Default for Table<T> {
    fn default() -> Self {
        Self::with_slots(FIRST_SLOTS)
    }
}

impl<T: Item> Table<T> {
    fn with_slots(count: usize) -> Self {
        let mut slots = Vec::<T>::with_capacity(count);
        let (start, bytes) = (slots.as_mut_ptr().cast::<u8>(), count * size_of::<T>());
        if let Some(rest @ HUGE_PAGE..) = bytes.checked_sub(start.align_offset(HUGE_PAGE))
            && let Some(aligned) = std::ptr::NonNull::new(start.wrapping_add(bytes - rest).cast())
        {
            // SAFETY: the range lies within the vector, and this advice changes no contents.
            let _ = unsafe { madvise(aligned, rest - rest % HUGE_PAGE, MmapAdvise::MADV_HUGEPAGE) };
        }
        slots.resize(count, T::default());
        Self { slots, used: 0 }
    }

    pub fn len(&self) -> usize {
        self.used
    }

    /// The upper bits of the hash, so that growing the table keeps the items in order.
    #[inline]
    fn home(&self, key: u64) -> usize {
        let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = (hash ^ hash >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
        (hash >> (u64::BITS - self.slots.len().trailing_zeros())) as usize
    }

    #[inline]
    fn after(&self, index: usize) -> usize {
        (index + 1) & (self.slots.len() - 1)
    }

    /// Starts to fetch what a coming call for this key will need.
    #[inline]
    pub fn expect(&self, key: u64) {
        let slot = self.slots.as_ptr().wrapping_add(self.home(key));
        prefetch(slot);
        prefetch(slot.wrapping_byte_add(64));
    }

    /// The slot that holds `key`, or else the one that would.
    #[inline]
    fn find(&self, key: u64) -> usize {
        let mut index = self.home(key);
        while ![0, key].contains(&self.slots[index].key()) {
            index = self.after(index);
        }
        index
    }

    #[inline]
    fn at(&self, index: usize) -> Option<T> {
        Some(&self.slots[index]).filter(|item| item.key() != 0).copied()
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<T> {
        self.at(self.find(key))
    }

    /// Returns the item that had the same key.
    #[inline]
    pub fn insert(&mut self, item: T) -> Option<T> {
        if self.used * if self.slots.len() < SPARSE_SLOTS { 6 } else { 2 } >= self.slots.len() {
            self.grow();
        }
        let index = self.find(item.key());
        let old = self.at(index);
        self.slots[index] = item;
        self.used += usize::from(old.is_none());
        old
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::replace(self, Self::with_slots(2 * self.slots.len()));
        old.items().for_each(|&item| _ = self.insert(item));
    }

    #[inline]
    pub fn remove(&mut self, key: u64) -> Option<T> {
        let mut hole = self.find(key);
        let item = self.at(hole)?;
        let mask = self.slots.len() - 1;
        let mut index = self.after(hole);
        // A later item moves into the hole, unless that would put it before its home.
        while let key @ 1.. = self.slots[index].key() {
            if index.wrapping_sub(self.home(key)) & mask >= index.wrapping_sub(hole) & mask {
                (self.slots[hole], hole) = (self.slots[index], index);
            }
            index = self.after(index);
        }
        self.slots[hole] = T::default();
        self.used -= 1;
        Some(item)
    }

    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.slots.iter().filter(|item| item.key() != 0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    use super::*;

    impl Item for (u64, u64) {
        fn key(&self) -> u64 {
            self.0
        }
    }

    #[test]
    fn it_behaves_as_a_standard_map_does() {
        let (mut table, mut model) = (Table::default(), HashMap::new());
        for step in 0..400_000_u64 {
            let random = BuildHasherDefault::<DefaultHasher>::new().hash_one(step);
            let key = 16 * (1 + (random >> 8) % (10 + step / 4));
            let (ours, expected) = match random % 3 {
                0 => (table.insert((key, step)), model.insert(key, step)),
                1 => (table.get(key), model.get(&key).copied()),
                _ => (table.remove(key), model.remove(&key)),
            };
            assert_eq!(ours.map(|item| item.1), expected);
        }
        assert_eq!(table.items().copied().collect::<HashMap<_, _>>(), model);
    }
}
