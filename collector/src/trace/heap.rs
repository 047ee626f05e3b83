//! The live blocks of one process, and what follows from them: leaks, the peak, the curve.

use erprof_format::{Blocks, Event, StackId, ThreadId};
use erprof_trace_protocol::Release;
use rustc_hash::FxHashMap;

use super::sink::{Sink, Stream};
use super::table::{Item, Table};
use crate::clock::MILLISECOND;
use crate::procfs::{self, Pid, Stat};

/// The curve has two points for each such stretch in which the heap changed: its highest and its last.
const BUSY_STEP: u64 = 10 * MILLISECOND;
/// How many changes wait while their part of the table is fetched.
const QUEUE: usize = 64;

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

impl Item for Block {
    #[inline]
    fn key(&self) -> u64 {
        self.address
    }
}

/// What happens to a block. Of one that is freed, only the address, time and thread are given.
#[derive(Clone, Copy)]
pub enum Change {
    Allocate,
    Free(Release),
    /// Takes back the free that a failed `realloc` announced.
    Restore,
}

/// The heap's size at a moment.
#[derive(Clone, Copy, Default, PartialEq)]
struct Level {
    bytes: u64,
    time: u64,
}

/// Gives sampled blocks their weights.
#[derive(Default)]
pub struct Scale {
    /// The mean bytes between samples, or 0.
    interval: u64,
    /// Rounds weights up or down, in proportion.
    dither: f64,
}

impl Scale {
    pub fn new(pid: Pid, interval: u64) -> Self {
        Self { interval, dither: f64::from(pid) * std::f64::consts::SQRT_2 }
    }

    /// A sampled block stands for as many as, on average, the inverse of its chance.
    #[inline]
    pub fn weigh(&mut self, block: Block) -> Block {
        if self.interval == 0 {
            return block;
        }
        let chance = -(-(block.bytes as f64 + 1.) / self.interval as f64).exp_m1();
        self.dither = (self.dither + std::f64::consts::GOLDEN_RATIO).fract();
        let count = (chance.recip() + self.dither) as u32;
        Block { count, bytes: block.bytes.wrapping_mul(count.into()), ..block }
    }
}

#[derive(Default)]
pub struct Heap {
    pid: Pid,
    /// The thread to which the curve is booked.
    first_thread: ThreadId,
    scale: Scale,
    queue: Vec<(Change, Block)>,
    live: Table<Block>,
    /// For each thread, the block of its `realloc` in progress.
    resizing: FxHashMap<ThreadId, Block>,
    now: Level,
    peak: Level,
    /// With the live blocks from before the peak, these made it up.
    freed_since_peak: Vec<Block>,
    /// The highest level since the last point.
    crest: Option<Level>,
    last_point: u64,
    resident: u64,
}

impl Heap {
    pub fn new(pid: Pid, first_thread: ThreadId, interval: u64) -> Self {
        Self { pid, first_thread, scale: Scale::new(pid, interval), ..Self::default() }
    }

    #[inline]
    pub fn change(&mut self, change: Change, block: Block, sink: &mut Sink) {
        self.live.expect(block.address);
        self.queue.push((change, block));
        if self.queue.len() == QUEUE {
            self.catch_up(sink);
        }
    }

    fn catch_up(&mut self, sink: &mut Sink) {
        let mut queue = std::mem::take(&mut self.queue);
        let mut changes = queue.iter().filter(|(_, block)| block.address != 0).peekable();
        while let Some(&(change, block)) = changes.next() {
            if block.time >= self.last_point + BUSY_STEP {
                self.plot(block.time, sink);
            }
            self.now.time = block.time.max(self.now.time + 1);
            match change {
                Change::Allocate => {
                    if !self.resizing.is_empty() {
                        self.resizing.remove(&block.thread);
                    }
                    let block = self.scale.weigh(Block { time: self.now.time, ..block });
                    sink.put(Stream::Heap(Blocks::Allocated), block.event());
                    self.grow(block.bytes);
                    // Many blocks are freed at once, and need never enter the table.
                    match changes.peek() {
                        Some(&&(Change::Free(release), next)) if next.address == block.address => {
                            self.release(block, release, next.thread, sink);
                            changes.next();
                        }
                        _ => self.keep(block),
                    }
                }
                // A block that is not known was inherited over a fork, or allocated during a pause.
                Change::Free(release) => {
                    if let Some(freed) = self.live.remove(block.address) {
                        self.release(freed, release, block.thread, sink);
                    }
                }
                Change::Restore => self.restore(block),
            }
        }
        queue.clear();
        self.queue = queue;
    }

    #[inline]
    fn keep(&mut self, block: Block) {
        // The old one was freed through some function of the allocator that has no hook.
        if let Some(old) = self.live.insert(block) {
            self.shrink(old);
        }
    }

    #[inline]
    fn grow(&mut self, bytes: u64) {
        self.now.bytes = self.now.bytes.wrapping_add(bytes);
        if self.crest.is_none_or(|crest| self.now.bytes > crest.bytes) {
            self.crest = Some(self.now);
            if self.now.bytes > self.peak.bytes {
                self.peak = self.now;
                self.freed_since_peak.clear();
            }
        }
    }

    #[inline]
    fn shrink(&mut self, block: Block) {
        self.now.bytes = self.now.bytes.wrapping_sub(block.bytes);
        self.crest.get_or_insert(self.now);
        if block.time <= self.peak.time {
            self.freed_since_peak.push(block);
        }
    }

    #[inline(always)]
    fn release(&mut self, block: Block, release: Release, thread: ThreadId, sink: &mut Sink) {
        self.shrink(block);
        match release {
            Release::Temporary if block.thread == thread => {
                sink.put(Stream::Heap(Blocks::Temporary), block.event())
            }
            Release::Resize => drop(self.resizing.insert(thread, block)),
            _ => {}
        }
    }

    fn restore(&mut self, at: Block) {
        let Some(block) = self.resizing.remove(&at.thread).filter(|old| old.address == at.address) else {
            return;
        };
        if block.time <= self.peak.time
            && let Some(index) = self.freed_since_peak.iter().rposition(|freed| freed.time == block.time)
        {
            self.freed_since_peak.swap_remove(index);
        }
        self.grow(block.bytes);
        self.keep(block);
    }

    /// The live blocks. Until a `realloc` returns, the old block is the one that holds the data.
    pub fn census(&mut self, sink: &mut Sink) -> Vec<Block> {
        self.catch_up(sink);
        let resizing = self.resizing.values().filter(|block| self.live.get(block.address).is_none());
        self.live.items().chain(resizing).copied().collect()
    }

    /// Catches up, and adds to the curve if it is time to. An idle heap has a point every `idle_step`.
    pub fn tick(&mut self, time: u64, idle_step: u64, sink: &mut Sink) {
        self.catch_up(sink);
        if time >= self.last_point + if self.crest.is_some() { BUSY_STEP } else { idle_step } {
            self.plot(time, sink);
        }
    }

    #[cold]
    fn plot(&mut self, time: u64, sink: &mut Sink) {
        let stat = Stat::of_process(self.pid).filter(|stat| stat.resident_pages != 0);
        self.resident = stat.map_or(self.resident, |stat| stat.resident_pages * procfs::page_size());
        let last = if self.crest.is_some() { self.now } else { Level { time, ..self.now } };
        for Level { bytes, time } in
            self.crest.take().filter(|&crest| crest != last).into_iter().chain([last])
        {
            let values = [bytes, self.resident, 0, 0];
            sink.put(Stream::HeapSize, Event { time, thread: self.first_thread, values, ..Event::default() });
        }
        self.last_point = time;
    }

    /// The process has ended, or the recording has.
    pub fn close(mut self, sink: &mut Sink) {
        self.catch_up(sink);
        if self.crest.is_some() {
            self.plot(self.now.time, sink);
        }
        for block in self.live.items() {
            sink.put(Stream::Heap(Blocks::Leaked), block.event());
            if block.time <= self.peak.time {
                sink.put(Stream::Heap(Blocks::AtPeak), block.event());
            }
        }
        for block in &self.freed_since_peak {
            sink.put(Stream::Heap(Blocks::AtPeak), block.event());
        }
    }
}
