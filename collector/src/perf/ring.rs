//! The kernel's ring of records for one processor.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

use super::event::{Description, Event};
use super::record::{self, Record};

const HEADER_BYTES: usize = 8;

pub struct Ring {
    pub cpu: u32,
    /// An idle event of our own, so that the ring outlives any one thread of the target.
    pub owner: Event,
    /// A page of control words, then the data.
    memory: MmapRaw,
    data_bytes: usize,
}

impl Ring {
    /// `data_bytes` is a power of two.
    pub fn open(cpu: u32, data_bytes: usize) -> io::Result<Self> {
        let owner = Description::ring(data_bytes as u32 / 4).open(0, cpu)?;
        let memory =
            MmapOptions::new().len(crate::procfs::page_size() as usize + data_bytes).map_raw(&owner.0)?;
        Ok(Self { cpu, owner, memory, data_bytes })
    }

    /// How far the kernel has written, and how far we have read.
    fn positions(&self) -> (&AtomicU64, &AtomicU64) {
        let control = self.memory.as_mut_ptr().cast::<perf_event_mmap_page>();
        // SAFETY: the first page has this layout, and both words are aligned and shared atomically.
        unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*control).data_head),
                AtomicU64::from_ptr(&raw mut (*control).data_tail),
            )
        }
    }

    /// Moves all published records to `records`.
    pub fn drain(&self, records: &mut Vec<Record>) {
        let (head, tail) = self.positions();
        let (end, start) = (head.load(Ordering::Acquire), tail.load(Ordering::Relaxed));
        let (offset, length) =
            (start as usize % self.data_bytes, (end.wrapping_sub(start) as usize).min(self.data_bytes));
        let before_wrap = length.min(self.data_bytes - offset);
        // SAFETY: both lie in the data area, between tail and head, which the kernel leaves alone
        // until the tail moves.
        let (first, second) = unsafe {
            let data = self.memory.as_ptr().add(self.memory.len() - self.data_bytes);
            (
                std::slice::from_raw_parts(data.add(offset), before_wrap),
                std::slice::from_raw_parts(data, length - before_wrap),
            )
        };
        // Records are aligned to their header's size, so only a body can wrap.
        let cut = self.parse_whole(first, records);
        let (rest_of_cut, second) =
            second.split_at(length_of(cut).saturating_sub(cut.len()).min(second.len()));
        self.parse_whole(&[cut, rest_of_cut].concat(), records);
        self.parse_whole(second, records);
        tail.store(end, Ordering::Release);
    }

    /// Returns what follows the last whole record.
    fn parse_whole<'a>(&self, mut bytes: &'a [u8], records: &mut Vec<Record>) -> &'a [u8] {
        while let Some((whole, rest)) = bytes.split_at_checked(length_of(bytes))
            && let Some((&[k0, k1, k2, k3, f0, f1, _, _], body)) = whole.split_first_chunk::<HEADER_BYTES>()
        {
            let (kind, flags) = (u32::from_ne_bytes([k0, k1, k2, k3]), u16::from_ne_bytes([f0, f1]));
            records.extend(record::parse(kind, flags.into(), body, self.cpu));
            bytes = rest;
        }
        bytes
    }
}

fn length_of(record: &[u8]) -> usize {
    record.first_chunk::<HEADER_BYTES>().map_or(0, |&[.., low, high]| u16::from_ne_bytes([low, high]).into())
}
