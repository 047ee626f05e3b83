//! Turns the ticks that stamp records into nanoseconds.

use erprof_trace_protocol::{Clock, arch, monotonic_ns};

use crate::clock::MICROSECOND;

const CLOCK_SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
/// Long enough to learn the rate to a thousandth.
const FIRST_BASELINE: u64 = 100 * MICROSECOND;
const FRACTION_BITS: u32 = 32;

#[derive(Clone, Copy)]
struct Reading {
    ticks: u64,
    ns: u64,
}

impl Reading {
    /// The tightest of a few tries, in case one is interrupted.
    fn take(clock: Clock) -> Self {
        let bracket = |_| (clock.now().ticks, monotonic_ns(), clock.now().ticks);
        let tightest = (0..3).map(bracket).min_by_key(|(before, _, after)| after.wrapping_sub(*before));
        let (before, ns, after) = tightest.unwrap_or_default();
        Self { ticks: before.midpoint(after), ns }
    }
}

#[derive(Clone, Copy)]
pub struct Timebase {
    pub clock: Clock,
    /// When the recording began, on `CLOCK_MONOTONIC`.
    origin: u64,
    first: Reading,
    latest: Reading,
    previous_ns: u64,
    /// Nanoseconds a tick, in fixed point.
    rate: u64,
}

impl Timebase {
    pub fn new() -> Self {
        let source = std::fs::read_to_string(CLOCK_SOURCE).unwrap_or_default();
        let clock = match source.trim() {
            arch::CYCLE_SOURCE if arch::has_early_cycles() => Clock::QuickCycles,
            arch::CYCLE_SOURCE if arch::has_cycles() => Clock::Cycles,
            _ => Clock::Monotonic,
        };
        let first = Reading::take(clock);
        let mut timebase =
            Self { clock, origin: 0, first, latest: first, previous_ns: 0, rate: 1 << FRACTION_BITS };
        while timebase.latest.ns - first.ns < FIRST_BASELINE {
            timebase.update();
        }
        timebase
    }

    pub fn counting_from(self, origin: u64) -> Self {
        Self { origin, ..self }
    }

    /// Takes a new reading, from which nearby times are then counted, and returns its ticks.
    pub fn update(&mut self) -> u64 {
        self.previous_ns = std::mem::replace(&mut self.latest, Reading::take(self.clock)).ns;
        let elapsed = u128::from(self.latest.ns - self.first.ns) << FRACTION_BITS;
        match self.latest.ticks.checked_sub(self.first.ticks) {
            Some(ticks @ 1..) => self.rate = ((elapsed / u128::from(ticks)) as u64).max(1),
            // The counter starts again after the machine has slept.
            _ => self.first = self.latest,
        }
        self.latest.ticks
    }

    #[inline]
    pub fn duration(&self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.rate)) >> FRACTION_BITS) as u64
    }

    pub fn ticks(&self, ns: u64) -> u64 {
        ((u128::from(ns) << FRACTION_BITS) / u128::from(self.rate)) as u64
    }

    /// The time in the recording of the latest reading.
    #[inline]
    pub fn now(&self) -> u64 {
        self.latest.ns.saturating_sub(self.origin)
    }

    /// The time in the recording of the reading before that.
    #[inline]
    pub fn before(&self) -> u64 {
        self.previous_ns.saturating_sub(self.origin)
    }

    /// The time in the recording of a stamp from before the latest reading.
    #[inline]
    pub fn time(&self, ticks: u64) -> u64 {
        self.now().saturating_sub(self.duration(self.latest.ticks.saturating_sub(ticks)))
    }
}
