//! How often to sample.
//!
//! A thread's last, unfinished interval is never sampled, so a program that is made of brief threads
//! or processes would go mostly unseen. While they keep coming, sampling runs up to ten times faster.

use crate::options::values::HIGH_RATE;

/// A task that ends within this many intervals is brief.
const BRIEF: u64 = 10;
/// Fine sampling lasts while unfinished intervals would be more than one part in this many.
const TOLERATED_LOSS: u64 = 20;
const MOST_CREDIT: u64 = 50;

/// A little over `interval`. Programs loop and wake at round intervals, and a sampler in step with
/// one would see only a part of its cycle. The golden ratio's digits keep in step with nothing.
pub const fn off_beat(interval: u64) -> u64 {
    interval * 10_618 / 10_007
}

#[derive(Debug)]
pub struct Pace {
    /// What the user asked for, [`off_beat`].
    pub interval: u64,
    /// The faster interval, unless the user's is short already.
    pub fine: Option<u64>,
    /// The CPU time for which to go on sampling finely.
    credit: u64,
    /// Earned by brief tasks, but of use only if more are to come.
    earned: u64,
}

impl Pace {
    pub fn new(interval: u64) -> Self {
        let fine = Some((interval / 10).max(HIGH_RATE)).filter(|fine| 2 * fine <= interval);
        Self { interval: off_beat(interval), fine: fine.map(off_beat), earned: 0, credit: 0 }
    }

    pub fn current(&self) -> u64 {
        self.fine.filter(|_| self.credit > 0).unwrap_or(self.interval)
    }

    pub fn spend(&mut self, cpu_time: u64) {
        self.credit = self.credit.saturating_sub(cpu_time);
    }

    pub fn task_ended(&mut self, cpu_time: u64) {
        if cpu_time < BRIEF * self.interval {
            let loss = cpu_time.clamp(self.interval / 8, self.interval / 2);
            self.earned += TOLERATED_LOSS * loss;
        }
    }

    pub fn task_began(&mut self) {
        self.credit = (self.credit + std::mem::take(&mut self.earned)).min(MOST_CREDIT * self.interval);
    }
}
