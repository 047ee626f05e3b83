//! The clock by which records are stamped.

use crate::arch;

/// When and where something happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    /// In the units of the region's [`Clock`].
    pub ticks: u64,
    /// The processor.
    pub cpu: u16,
}

/// A clock that all processors agree on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    Monotonic,
    /// The cycle counter: cheaper, but fit only where the kernel itself relies on it.
    Cycles,
    /// The same counter, on a processor that also has a cheaper way to read it.
    QuickCycles,
}

impl Clock {
    /// Reads it.
    #[inline]
    pub fn now(self) -> Stamp {
        let (ticks, cpu) = match self {
            Self::Cycles | Self::QuickCycles => arch::cycles(),
            // SAFETY: sched_getcpu has no preconditions.
            Self::Monotonic => (monotonic_ns(), unsafe { libc::sched_getcpu() } as u16),
        };
        Stamp { ticks, cpu }
    }

    /// Reads it, perhaps a moment too early to tell the order of two threads' records.
    #[inline]
    pub fn roughly_now(self) -> Stamp {
        if self != Self::QuickCycles {
            return self.now();
        }
        let (ticks, cpu) = arch::early_cycles();
        Stamp { ticks, cpu }
    }
}

/// `CLOCK_MONOTONIC`.
pub fn monotonic_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
