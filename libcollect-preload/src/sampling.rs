//! Chooses which blocks to record under `-H sample`, and recognises them when they are freed.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicUsize};

use crate::session::Session;

const BUCKET_BITS: u32 = 16;
const BUCKET_BLOCKS: usize = 4;
/// Marks a bucket that once had no room, so that any block may be in it.
const OVERFLOWED: u8 = 0x80;

/// Samples fall on the bytes that a thread allocates as a Poisson process.
pub struct Sampler {
    /// The bytes before the next sample. Always 0 when every block is recorded.
    countdown: Cell<usize>,
    /// What that was after the last sample.
    drawn: Cell<usize>,
    random: Cell<u64>,
}

impl Sampler {
    /// Counts a block in, unless a sample falls on it.
    #[inline(always)]
    pub fn passes_over(&self, size: usize) -> bool {
        let passes = size < self.countdown.get();
        if passes {
            self.countdown.set(self.countdown.get() - size - 1);
        }
        passes
    }

    /// Changes with each block counted.
    #[inline]
    pub fn progress(&self) -> usize {
        self.countdown.get()
    }

    /// Whether no block has been counted since the last one recorded.
    #[inline]
    pub fn just_sampled(&self) -> bool {
        self.countdown.get() == self.drawn.get()
    }

    /// Counts a block in, and says whether to record it.
    pub fn takes(&self, session: &Session, interval: u64, size: usize) -> bool {
        if self.random.get() == 0 {
            self.reseed(session, interval);
        }
        let taken = !self.passes_over(size);
        if taken {
            self.draw(interval);
        }
        taken
    }

    /// Makes the next samples independent of any other thread's or process's.
    pub fn reseed(&self, session: &Session, interval: u64) {
        self.random.set(session.settings.clock.now().ticks ^ u64::from(crate::sys::tid()) << 40 | 1);
        self.draw(interval);
    }

    /// Draws from the exponential distribution, with SplitMix64.
    fn draw(&self, interval: u64) {
        self.random.set(self.random.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mix = |bits: u64, shift: u32, factor: u64| (bits ^ bits >> shift).wrapping_mul(factor);
        let bits =
            mix(mix(mix(self.random.get(), 30, 0xbf58_476d_1ce4_e5b9), 27, 0x94d0_49bb_1331_11eb), 31, 1);
        self.countdown.set((negative_log(bits | 1) * interval as f64) as usize);
        self.drawn.set(self.countdown.get());
    }
}

/// `-ln(bits / 2^64)`, to nine digits. The target may not have libm.
fn negative_log(bits: u64) -> f64 {
    let halvings = bits.leading_zeros();
    let mantissa = (bits << halvings) as f64 / u64::MAX as f64;
    let ratio = (1.0 - mantissa) / (1.0 + mantissa);
    let series = (0..9).rev().fold(0.0, |sum, term| sum * ratio * ratio + 1.0 / f64::from(2 * term + 1));
    f64::from(halvings) * core::f64::consts::LN_2 + 2.0 * ratio * series
}

/// The sampled blocks that are alive. It may claim a few others, whose frees the collector ignores.
pub struct Sampled {
    /// Nearly every `free` reads just one of these.
    counts: [AtomicU8; 1 << BUCKET_BITS],
    buckets: [[AtomicUsize; BUCKET_BLOCKS]; 1 << BUCKET_BITS],
}

// SAFETY: it consists of atomics, for which zeros are valid.
pub static SAMPLED: Sampled = unsafe { core::mem::zeroed() };

impl Sampled {
    /// Neighbouring blocks share a cache line of counts, and large aligned ones are spread out.
    #[inline(always)]
    fn index(block: usize) -> usize {
        (block >> 6 ^ block >> (6 + BUCKET_BITS)) % (1 << BUCKET_BITS)
    }

    #[inline(always)]
    pub fn may_hold(&self, block: usize) -> bool {
        self.counts[Self::index(block)].load(Relaxed) != 0
    }

    /// Swaps one entry of a block's bucket. Blocks are stored complemented, as in `Local`.
    fn exchange(&self, block: usize, old: usize, new: usize) -> bool {
        let swap = |slot: &AtomicUsize| {
            slot.load(Relaxed) == old && slot.compare_exchange(old, new, Relaxed, Relaxed).is_ok()
        };
        self.buckets[Self::index(block)].iter().any(swap)
    }

    pub fn insert(&self, block: usize) {
        let count = &self.counts[Self::index(block)];
        if self.exchange(block, 0, !block) {
            count.fetch_add(1, Relaxed)
        } else {
            count.fetch_or(OVERFLOWED, Relaxed)
        };
    }

    /// Whether the block may have been in the set.
    #[inline]
    pub fn remove(&self, block: usize) -> bool {
        let count = &self.counts[Self::index(block)];
        if self.may_hold(block) && self.exchange(block, !block, 0) {
            count.fetch_sub(1, Relaxed);
            return true;
        }
        count.load(Relaxed) & OVERFLOWED != 0
    }
}
