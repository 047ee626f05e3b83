//! Weighs samples against the kernel's own counts.
//!
//! The kernel says *how much* a thread used; samples say *where*. A few times a second each
//! thread's account is settled: what it owes is shared among its samples, and what they cannot
//! fairly stand for goes to a named row. So totals are the kernel's, whatever the sampler missed.

mod cpu;
mod pool;
mod waiting;

use erprof_format::{Marker, StackId};

pub use cpu::{CpuAccount, Source, Terms};
pub use pool::Pool;
pub use waiting::WaitAccount;

/// No sample stands for more than this many times its nominal weight.
const MAX_STRETCH: u64 = 3;

/// Where an amount is charged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Stack(StackId),
    Row(Marker),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub time: u64,
    pub cpu: u32,
    pub place: Place,
    /// Nominal until the sample is settled.
    pub weight: u64,
}

impl Sample {
    fn named(self, row: Marker, weight: u64) -> Self {
        Self { place: Place::Row(row), weight, ..self }
    }
}

fn weight_of(samples: &[Sample]) -> u64 {
    samples.iter().map(|sample| sample.weight).sum()
}

/// Scales the weights so that they add up to `amount` exactly.
fn scale(samples: &mut [Sample], mut amount: u64) {
    let mut nominal = weight_of(samples);
    for sample in samples {
        let share =
            (u128::from(amount) * u128::from(sample.weight)).checked_div(nominal.into()).unwrap_or(0) as u64;
        nominal -= sample.weight;
        amount -= share;
        sample.weight = share;
    }
}

/// Shares out as much of `amount` as the samples can stand for, and tells how much that was.
fn share(samples: &mut [Sample], amount: u64) -> u64 {
    let amount = amount.min(MAX_STRETCH * weight_of(samples));
    scale(samples, amount);
    amount
}
