//! The account of an amount that one kind of sample stands for: waiting time, or context switches.

use erprof_format::Marker;

use super::{Sample, scale, share, weight_of};

#[derive(Debug, Default)]
pub struct Pool {
    /// Negative when too much was charged, because the kernel's count lagged.
    owed: i64,
    samples: Vec<Sample>,
}

impl Pool {
    pub fn owe(&mut self, amount: i64) {
        self.owed += amount;
    }

    pub(super) fn owed(&self) -> u64 {
        self.owed.max(0) as u64
    }

    pub fn add(&mut self, sample: Sample) {
        match self.samples.last_mut() {
            Some(last) if last.place == sample.place => last.weight += sample.weight,
            _ => self.samples.push(sample),
        }
    }

    pub(super) fn take_samples(&mut self) -> Vec<Sample> {
        std::mem::take(&mut self.samples)
    }

    /// Weighs the samples. What they cannot stand for is carried, or named if `closing` is given.
    pub fn settle(&mut self, closing: Option<Sample>) -> Vec<Sample> {
        let mut samples = self.take_samples();
        share(&mut samples, self.owed());
        self.charge(samples, closing)
    }

    /// Like [`settle`](Self::settle), for an amount that strikes a thread wherever it is, as
    /// preemption does, and so follows another account's samples.
    pub fn settle_like(&mut self, pattern: &[Sample], closing: Option<Sample>) -> Vec<Sample> {
        let mut samples = pattern.to_vec();
        scale(&mut samples, self.owed());
        self.charge(samples, closing)
    }

    pub(super) fn charge(&mut self, mut samples: Vec<Sample>, closing: Option<Sample>) -> Vec<Sample> {
        self.owed -= weight_of(&samples) as i64;
        samples.extend(
            closing.map(|now| now.named(Marker::Unsampled, std::mem::take(&mut self.owed).max(0) as u64)),
        );
        samples
    }
}
