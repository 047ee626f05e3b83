//! Time, in nanoseconds.

use nix::time::{ClockId, clock_getres, clock_gettime};

pub const MICROSECOND: u64 = 1000;
pub const MILLISECOND: u64 = 1000 * MICROSECOND;
pub const SECOND: u64 = 1000 * MILLISECOND;

fn nanoseconds(time: nix::sys::time::TimeSpec) -> u64 {
    std::time::Duration::from(time).as_nanos() as u64
}

/// Reads a kernel clock, unless it belongs to a process that is gone.
pub fn read(clock: ClockId) -> Option<u64> {
    clock_gettime(clock).ok().map(nanoseconds)
}

/// The scheduler's tick: how far the kernel's count of a running thread's CPU time can lag.
pub fn kernel_tick() -> u64 {
    clock_getres(ClockId::CLOCK_MONOTONIC_COARSE).map_or(10 * MILLISECOND, nanoseconds)
}

/// Counts from the start of the recording.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// The start, on `CLOCK_MONOTONIC`.
    pub origin: u64,
}

impl Clock {
    pub fn start() -> Self {
        Self { origin: Self { origin: 0 }.now() }
    }

    pub fn now(self) -> u64 {
        read(ClockId::CLOCK_MONOTONIC).unwrap_or(0).saturating_sub(self.origin)
    }
}

/// Spaces out a chore so that it takes one part in so many of a processor.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    parts: u64,
    /// How long to leave it, given what it last cost.
    pub rest: u64,
    last: u64,
}

impl Budget {
    pub fn one_part_in(parts: u64) -> Self {
        Self { parts, rest: 0, last: 0 }
    }

    pub fn allows(&self, now: u64) -> bool {
        now >= self.last + self.rest
    }

    pub fn spend_on<T>(&mut self, now: u64, chore: impl FnOnce() -> T) -> T {
        let own_time = || read(ClockId::CLOCK_THREAD_CPUTIME_ID).unwrap_or(0);
        let (start, result) = (own_time(), chore());
        (self.last, self.rest) = (now, self.parts * own_time().saturating_sub(start));
        result
    }
}

/// Something done at a regular interval.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer {
    pub deadline: u64,
}

impl Timer {
    /// Whether the deadline has passed; if so, sets the next. Lateness does not shift the grid.
    pub fn fires(&mut self, now: u64, interval: u64) -> bool {
        let Some(late) = now.checked_sub(self.deadline) else { return false };
        self.deadline = now.saturating_add(interval - late % interval);
        true
    }
}
