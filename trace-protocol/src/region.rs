//! The layout of the shared memory. Any bytes are valid in it, since a target may write anything.

use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use crate::{Clock, JVM_OPTION_BYTES, MAX_RECORD_WORDS, futex};

/// How many threads can be traced at once, where no limit shortens the region.
pub const LANES: usize = 16_384;
/// The most banks in a region.
pub const BANKS: usize = 128;
/// The lanes to which busy threads move.
pub const LARGE_LANES: Range<usize> = 0..BANKS;
/// The lanes on which threads begin.
pub const SMALL_LANES: Range<usize> = LARGE_LANES.end..LANES;

/// How many words ahead both sides fetch a ring, whose lines are in the other's cache.
pub const LOOK_AHEAD: usize = 192;

const LARGE_WORDS: usize = 1 << 17;
const SMALL_WORDS: usize = 1 << 10;
const SMALL_IN_BANK: usize = (LANES - BANKS) / BANKS;

/// The start of the shared memory, which [`Bank`]s follow. Only the pages in use take memory.
#[repr(C, align(4096))]
pub struct Region {
    /// What concerns all threads.
    pub header: Header,
    /// For each lane, 0 while it is free. A thread claims one; the collector gives it back.
    pub claims: [AtomicU32; LANES],
    /// The options of `-J`, each of which ends in a null.
    pub jvm_option_bytes: [AtomicU8; JVM_OPTION_BYTES],
}

/// Lanes of both sizes with their words. A process maps only the banks that its threads use, so that it
/// keeps its address space.
#[repr(C, align(4096))]
pub struct Bank {
    lanes: [Lane; 1 + SMALL_IN_BANK],
    large: [AtomicU64; LARGE_WORDS + MAX_RECORD_WORDS],
    small: [[AtomicU64; SMALL_WORDS + MAX_RECORD_WORDS]; SMALL_IN_BANK],
}

impl Bank {
    /// The number of the bank that holds a lane.
    #[inline]
    pub fn holding(index: usize) -> usize {
        index.checked_sub(SMALL_LANES.start).map_or(index, |small| small / SMALL_IN_BANK)
    }

    /// A lane that it holds.
    #[inline]
    pub fn ring(&self, index: usize) -> Ring<'_> {
        match index.checked_sub(SMALL_LANES.start).map(|small| small % SMALL_IN_BANK) {
            None => Ring { lane: &self.lanes[0], words: &self.large },
            Some(place) => Ring { lane: &self.lanes[1 + place], words: &self.small[place] },
        }
    }
}

impl Region {
    /// The size of shared memory with so many banks.
    pub const fn bytes_with(banks: usize) -> u64 {
        (size_of::<Self>() + banks * size_of::<Bank>()) as u64
    }

    /// How many banks shared memory of at most this size has.
    pub fn banks_within(bytes: u64) -> usize {
        ((bytes as usize).saturating_sub(size_of::<Self>()) / size_of::<Bank>()).min(BANKS)
    }

    /// The address of each option of `-J`.
    pub fn jvm_options(&self) -> impl Iterator<Item = usize> + Clone {
        let options = self.jvm_option_bytes.split(|byte| byte.load(Relaxed) == 0);
        options.take_while(|option| !option.is_empty()).map(|option| option.as_ptr() as usize)
    }

    /// Claims the first free lane among `lanes`, in a region of so many banks.
    pub fn claim(&self, lanes: Range<usize>, banks: usize) -> Option<usize> {
        let take = |claim: &AtomicU32| claim.load(Relaxed) == 0 && claim.swap(1, SeqCst) == 0;
        let index = lanes
            .take_while(|&index| Bank::holding(index) < banks)
            .find(|&index| take(&self.claims[index]))?;
        self.header.lanes_used.fetch_max(index as u32 + 1, SeqCst);
        Some(index)
    }
}

/// The start of the region.
#[repr(C, align(128))]
pub struct Header {
    /// The id of the collector's reading thread, as a robust futex: the kernel clears it if that
    /// thread dies.
    pub reader: AtomicU32,
    /// Not 0 while recording is paused.
    pub paused: AtomicU32,
    settings: [AtomicU64; 8],
    /// Keeps the words that change away from those that every hook reads.
    _gap: [AtomicU64; 7],
    /// Not 0 while the collector sleeps.
    pub asleep: AtomicU32,
    /// No lane from this index on has been claimed.
    pub lanes_used: AtomicU32,
    /// Numbers the program images.
    pub images: AtomicU32,
    /// Not 0 once a library has been loaded with `RTLD_DEEPBIND`, and so passes the hooks by.
    pub deep_bound: AtomicU32,
    /// How many events could not be recorded, for want of a lane or of memory.
    pub lost: AtomicU64,
}

impl Header {
    /// Whether a collector still reads the lanes.
    #[inline]
    pub fn is_read(&self) -> bool {
        self.reader.load(Relaxed) & libc::FUTEX_TID_MASK != 0
    }

    /// Wakes the collector.
    pub fn ring_bell(&self) {
        if self.asleep.swap(0, SeqCst) != 0 {
            futex::wake(&self.asleep);
        }
    }

    /// Stores what is to be traced.
    pub fn configure(&self, settings: Settings) {
        let Settings { clock, heap_interval, io, wait_threshold, pid_namespace, snapshots, .. } = settings;
        let optional = |value: Option<u64>| value.map_or(0, |value| value.saturating_add(1));

        let words = [
            clock as u64,
            optional(heap_interval),
            io.into(),
            optional(wait_threshold),
            pid_namespace,
            snapshots as u64,
            optional(settings.java_heap_interval),
            optional(settings.java_wait_threshold),
        ];
        self.settings.iter().zip(words).for_each(|(slot, word)| slot.store(word, Relaxed));
    }

    /// What is to be traced.
    pub fn settings(&self) -> Settings {
        let [clock, heap, io, waits, pid_namespace, snapshots, java_heap, java_waits] =
            self.settings.each_ref().map(|slot| slot.load(Relaxed));
        Settings {
            clock: [Clock::Cycles, Clock::QuickCycles]
                .into_iter()
                .find(|&own| own as u64 == clock)
                .unwrap_or(Clock::Monotonic),
            heap_interval: heap.checked_sub(1),
            io: io != 0,
            wait_threshold: waits.checked_sub(1),
            java_heap_interval: java_heap.checked_sub(1),
            java_wait_threshold: java_waits.checked_sub(1),
            pid_namespace,
            snapshots: [Snapshots::On, Snapshots::AtExit]
                .into_iter()
                .find(|&own| own as u64 == snapshots)
                .unwrap_or_default(),
        }
    }
}

/// What is to be traced, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// What stamps the records.
    pub clock: Clock,
    /// For heap tracing, the mean bytes between samples; 0 records every block. A block is
    /// sampled as if it had one byte more, so that empty blocks have a chance.
    pub heap_interval: Option<u64>,
    /// Whether I/O is traced.
    pub io: bool,
    /// For lock tracing, the shortest wait to record, in ticks. With 0, taking a free lock counts.
    pub wait_threshold: Option<u64>,
    /// The inode of the collector's pid namespace. Processes in another are not traced.
    pub pid_namespace: u64,
    /// Whether the heap will be scanned for pointers.
    pub snapshots: Snapshots,
    /// The mean bytes between samples of Java objects.
    pub java_heap_interval: Option<u64>,
    /// The shortest wait in Java code to record, in ticks.
    pub java_wait_threshold: Option<u64>,
}

impl Settings {
    /// Whether the Java agent has anything to record.
    pub fn traces_java(&self) -> bool {
        self.java_heap_interval.or(self.java_wait_threshold).is_some()
    }
}

/// What a target does for the sake of heap snapshots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Snapshots {
    /// Nothing.
    #[default]
    Off,
    /// It clears new blocks of the pointers that earlier ones left there.
    On,
    /// It also asks for a snapshot as it exits.
    AtExit,
}

/// How far a lane has been written and read, in words. Both positions wrap.
#[repr(C, align(64))]
pub struct Lane {
    /// The end of the last whole record.
    pub head: AtomicU32,
    /// The end of the last record read.
    pub tail: AtomicU32,
    /// Not 0 while the writer sleeps on `tail`, for room.
    pub waiting: AtomicU32,
}

/// A lane and its words. A record that begins near the end runs on into spare words, and so is
/// never in two pieces.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    /// Its positions.
    pub lane: &'a Lane,
    words: &'a [AtomicU64],
}

impl<'a> Ring<'a> {
    /// How many unread words it can hold.
    #[inline]
    pub fn capacity(&self) -> u32 {
        (self.words.len() - MAX_RECORD_WORDS) as u32
    }

    /// Whether a busy thread would do better on another.
    pub fn is_small(&self) -> bool {
        self.capacity() as usize == SMALL_WORDS
    }

    /// The words of the record at a position, and some more.
    #[inline]
    pub fn at(&self, position: u32) -> &'a [AtomicU64; MAX_RECORD_WORDS] {
        let start = (position & (self.capacity() - 1)) as usize;
        self.words[start..].first_chunk().expect("spare words follow the ring")
    }
}
