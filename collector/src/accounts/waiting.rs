//! The account of a thread's time in the run queue.
//!
//! A thread queues after it was preempted, which strikes wherever it runs, and after it was woken,
//! which belongs to the call that it slept in.

use super::{Pool, Sample, scale};

#[derive(Debug, Default)]
pub struct QueueAccount {
    pub pool: Pool,
    /// How much of what is owed is known to have followed preemptions.
    pub preempted: u64,
    /// Where probes found it queueing. They stand for the rest.
    pub found: Vec<Sample>,
}

impl QueueAccount {
    /// `running` and `blocked` are the thread's other samples of the same stretch.
    pub fn settle(&mut self, running: &[Sample], blocked: &[Sample], closing: Option<Sample>) -> Vec<Sample> {
        let (preempted, found) = (std::mem::take(&mut self.preempted), std::mem::take(&mut self.found));
        let scaled = |likeliest: [&[Sample]; 3], amount| {
            let mut samples =
                likeliest.into_iter().find(|samples| !samples.is_empty()).unwrap_or_default().to_vec();
            scale(&mut samples, amount);
            samples
        };
        let pattern = [
            scaled([running, &found, blocked], preempted),
            scaled([&found, blocked, running], self.pool.owed().saturating_sub(preempted)),
        ];
        self.pool.settle_like(&pattern.concat(), closing)
    }
}
