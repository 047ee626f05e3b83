//! The account of a thread's time off the processor.
//!
//! A call that sleeps lasts until its thread runs again, so the queueing after a wake-up is part of it.
//! Looks cannot tell the two apart, since a brief sleep may end while we have its processor: they say
//! where the sum went, and the kernel how it divides. Queueing after a preemption goes where looks
//! found it, or else wherever the thread runs.

use super::{Pool, Sample, share, weight_of};

#[derive(Debug, Default)]
pub struct WaitAccount {
    pub blocked: Pool,
    pub queued: Pool,
    /// The queueing that has followed preemptions, if the engine can know.
    pub preempted: Option<u64>,
    /// Looks that found it woken, but yet to run. They are the likelier to stand for queueing.
    pub woken: Vec<Sample>,
    /// Looks that found it preempted.
    pub displaced: Vec<Sample>,
}

impl WaitAccount {
    /// Gives the samples of the time blocked, and of the time in the run queue. `running` are those of its
    /// CPU time in the same stretch.
    pub fn settle(&mut self, running: &[Sample], closing: Option<Sample>) -> [Vec<Sample>; 2] {
        let mut looks = self.blocked.take_samples();
        looks.append(&mut self.woken);
        let (blocked, queued) = (self.blocked.owed(), self.queued.owed());
        let after_waking = match self.preempted.as_mut().map(std::mem::take) {
            Some(preempted) => queued.saturating_sub(preempted),
            None => queued.min(weight_of(&looks).saturating_sub(blocked)),
        };
        share(&mut looks, blocked + after_waking);
        let [asleep, mut woken] = divide(&looks, blocked);
        share(&mut self.displaced, queued - after_waking);
        woken.append(&mut self.displaced);
        let mut in_queue = self.queued.charge(woken, None);
        in_queue.extend(self.queued.settle_like(if running.is_empty() { &looks } else { running }, closing));
        [self.blocked.charge(asleep, closing), in_queue]
    }
}

/// The first `amount` of the samples' weight, and the rest.
fn divide(samples: &[Sample], mut amount: u64) -> [Vec<Sample>; 2] {
    let parts = |&sample: &Sample| {
        let first = sample.weight.min(amount);
        amount -= first;
        (Sample { weight: first, ..sample }, Sample { weight: sample.weight - first, ..sample })
    };
    <(Vec<_>, Vec<_>)>::from_iter(samples.iter().map(parts)).into()
}
