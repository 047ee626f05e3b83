//! The live blocks of one process, and what follows from them: leaks, the peak, the curve.

use erprof_format::{Blocks, Event, StackId, ThreadId};
use erprof_trace_protocol::Release;
use rustc_hash::FxHashMap;

use super::sink::{Sink, Stream};
use crate::clock::{MILLISECOND, SECOND};
use crate::procfs::{self, Pid, Stat};

/// The curve has two points for each such stretch in which the heap changed: its highest and its last.
const BUSY_STEP: u64 = 10 * MILLISECOND;
/// How often the resident memory of an idle heap is looked at.
const IDLE_STEP: u64 = SECOND;

#[derive(Clone, Copy)]
struct Block {
    /// Differs from that of every other block of the process.
    time: u64,
    bytes: u64,
    /// How many blocks it stands for.
    count: u32,
    stack: StackId,
    thread: ThreadId,
    cpu: u32,
}

impl Block {
    #[inline]
    fn event(&self, address: u64) -> Event {
        let Self { time, bytes, count, stack, thread, cpu } = *self;
        Event { time, thread, cpu, stack, values: [bytes, count.into(), address, 0] }
    }
}

/// The heap's size at a moment.
#[derive(Clone, Copy, Default, PartialEq)]
struct Level {
    bytes: u64,
    time: u64,
}

#[derive(Default)]
pub struct Heap {
    pid: Pid,
    /// The thread to which the curve is booked.
    first_thread: ThreadId,
    /// The mean bytes between samples, or 0.
    interval: u64,
    /// Rounds weights up or down, in proportion.
    dither: f64,
    live: FxHashMap<u64, Block>,
    /// For each thread, the block that it last passed to `realloc`.
    resizing: FxHashMap<ThreadId, (u64, Block)>,
    now: Level,
    peak: Level,
    /// With the live blocks from before the peak, these made it up.
    freed_since_peak: Vec<(u64, Block)>,
    /// The highest level since the last point.
    crest: Option<Level>,
    last_point: u64,
    resident: u64,
}

impl Heap {
    pub fn new(pid: Pid, first_thread: ThreadId, interval: u64) -> Self {
        Self {
            pid,
            first_thread,
            interval,
            dither: f64::from(pid) * std::f64::consts::SQRT_2,
            ..Self::default()
        }
    }

    /// How many blocks of this size a sampled one stands for: on average, the inverse of its chance.
    fn weight(&mut self, size: u64) -> u32 {
        let chance = -(-(size as f64 + 1.) / self.interval as f64).exp_m1();
        self.dither = (self.dither + std::f64::consts::GOLDEN_RATIO).fract();
        (chance.recip() + self.dither) as u32
    }

    #[inline]
    fn advance(&mut self, time: u64, sink: &mut Sink) {
        if time >= self.last_point + BUSY_STEP {
            self.plot(time, sink);
        }
        self.now.time = time.max(self.now.time + 1);
    }

    #[inline]
    fn grow(&mut self, address: u64, block: Block) {
        // Its free went through some other function of the allocator.
        if let Some(old) = self.live.insert(address, block) {
            self.shrink(address, old);
        }
        self.now.bytes = self.now.bytes.wrapping_add(block.bytes);
        if self.crest.is_none_or(|crest| self.now.bytes > crest.bytes) {
            self.crest = Some(self.now);
            if self.now.bytes > self.peak.bytes {
                self.peak = self.now;
                self.freed_since_peak.clear();
            }
        }
    }

    #[inline]
    fn shrink(&mut self, address: u64, block: Block) {
        self.now.bytes = self.now.bytes.wrapping_sub(block.bytes);
        self.crest.get_or_insert(self.now);
        if block.time <= self.peak.time {
            self.freed_since_peak.push((address, block));
        }
    }

    /// `at` gives the time, thread, processor and stack.
    #[inline]
    pub fn allocate(&mut self, at: Event, address: u64, size: u64, sink: &mut Sink) {
        self.advance(at.time, sink);
        let count = if self.interval == 0 { 1 } else { self.weight(size) };
        let Event { thread, cpu, stack, .. } = at;
        let block =
            Block { time: self.now.time, bytes: size.wrapping_mul(count.into()), count, stack, thread, cpu };
        sink.put(Stream::Heap(Blocks::Allocated), block.event(address));
        self.grow(address, block);
    }

    /// A block that is not known was inherited over a fork, or allocated during a pause.
    #[inline]
    pub fn free(&mut self, at: Event, address: u64, release: Release, sink: &mut Sink) {
        let Some(block) = self.live.remove(&address) else {
            if release == Release::Resize {
                self.resizing.remove(&at.thread);
            }
            return;
        };
        self.advance(at.time, sink);
        self.shrink(address, block);
        match release {
            Release::Temporary if block.thread == at.thread => {
                sink.put(Stream::Heap(Blocks::Temporary), block.event(address))
            }
            Release::Resize => drop(self.resizing.insert(at.thread, (address, block))),
            _ => {}
        }
    }

    /// Takes back the free that a failed `realloc` announced.
    pub fn restore(&mut self, at: Event, address: u64, sink: &mut Sink) {
        let Some((_, block)) = self.resizing.remove(&at.thread).filter(|(old, _)| *old == address) else {
            return;
        };
        self.advance(at.time, sink);
        if block.time <= self.peak.time
            && let Some(index) = self.freed_since_peak.iter().rposition(|(_, freed)| freed.time == block.time)
        {
            self.freed_since_peak.swap_remove(index);
        }
        self.grow(address, block);
    }

    /// Adds to the curve, if it is time to.
    pub fn tick(&mut self, time: u64, sink: &mut Sink) {
        if time >= self.last_point + if self.crest.is_some() { BUSY_STEP } else { IDLE_STEP } {
            self.plot(time, sink);
        }
    }

    #[cold]
    fn plot(&mut self, time: u64, sink: &mut Sink) {
        self.resident = Stat::of_process(self.pid)
            .filter(|stat| stat.resident_pages != 0)
            .map_or(self.resident, |stat| stat.resident_pages * procfs::page_size());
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
        if self.crest.is_some() {
            self.plot(self.now.time, sink);
        }
        for (&address, block) in &self.live {
            sink.put(Stream::Heap(Blocks::Leaked), block.event(address));
            if block.time <= self.peak.time {
                sink.put(Stream::Heap(Blocks::AtPeak), block.event(address));
            }
        }
        for (address, block) in &self.freed_since_peak {
            sink.put(Stream::Heap(Blocks::AtPeak), block.event(*address));
        }
    }
}
