//! `overview`: the kernel's account of each process, against which its clock samples are checked.

use anyhow::{Result, ensure};
use erprof_format::{SamplePoint, Usage};

use super::log::Log;
use crate::bytes::u64_at;

const RECORD_BYTES: usize = 504;
const SECOND: u64 = 1_000_000_000;
/// By how many of its intervals, and also what share, the clock may be out.
const TOLERANCE: (u64, f64) = (3, 0.1);

/// A time on the clock of packets, and what was used since the point before.
pub struct Step {
    pub time: u64,
    /// In the order of [`Usage`]'s fields.
    used: [u64; 8],
}

pub fn parse(file: &[u8]) -> Result<Vec<Step>> {
    ensure!(file.len().is_multiple_of(RECORD_BYTES), "it is cut short");
    let mut before = None;
    let step = |record: &[u8]| {
        let word = |offset| u64_at(record, offset).unwrap_or(0);
        let time = |offset| word(offset).saturating_mul(SECOND).saturating_add(word(offset + 8));
        let now = [time(72), time(88), word(328), word(336), word(352), word(360), word(392), word(400)];
        let earlier = before.replace(now).unwrap_or(now);
        Step { time: time(8), used: std::array::from_fn(|index| now[index].saturating_sub(earlier[index])) }
    };
    Ok(file.chunks(RECORD_BYTES).map(step).collect())
}

pub fn cpu_time(steps: &[Step]) -> u64 {
    steps.iter().flat_map(|step| &step.used[..2]).fold(0, |sum, &time| sum.saturating_add(time))
}

/// The points of the first process, at `times`, with what all had used by then.
pub fn sample_points(founder: &Log, times: &[u64], mut steps: Vec<Step>) -> Vec<SamplePoint> {
    steps.sort_by_key(|step| step.time);
    let (mut steps, mut sums) = (steps.into_iter().peekable(), [0u64; 8]);
    let point = |(index, &time): (usize, &u64)| {
        while let Some(step) = steps.next_if(|step| step.time <= time || index + 1 == times.len()) {
            sums.iter_mut().zip(step.used).for_each(|(sum, used)| *sum = sum.saturating_add(used));
        }
        SamplePoint {
            time: time.saturating_sub(founder.start),
            label: founder.sample_labels.get(index).cloned().unwrap_or_default(),
            usage: Usage::of_counts(sums, 0),
        }
    };
    times.iter().enumerate().map(point).collect()
}

/// CPU time by both accounts, over the processes that have both.
#[derive(Default)]
pub struct ClockCheck {
    sampled: u64,
    used: u64,
    interval: u64,
    has_lost_its_timer: bool,
    is_unchecked: bool,
}

impl ClockCheck {
    pub fn add(&mut self, log: &Log, sampled: u64, steps: &[Step]) {
        self.interval = self.interval.max(log.clock_interval_ns);
        self.has_lost_its_timer |= log.has_lost_its_timer;
        if log.end.is_some() && steps.len() > 1 && log.pauses.iter().all(|&(_, stops)| !stops) {
            self.sampled = self.sampled.saturating_add(sampled);
            self.used = self.used.saturating_add(cpu_time(steps));
        } else {
            self.is_unchecked |= sampled > 0;
        }
    }

    pub fn notice(&self) -> Option<String> {
        let (difference, (intervals, share)) = (self.sampled.abs_diff(self.used), TOLERANCE);
        if self.interval > 0
            && difference > intervals * self.interval
            && difference as f64 > share * self.used as f64
        {
            let [sampled, used] = [self.sampled, self.used].map(|time| time as f64 / SECOND as f64);
            return Some(format!(
                "gprofng's clock samples add up to {sampled:.3} s, but its own resource totals show {used:.3} s \
                 of CPU time, so the CPU times are wrong and threads may be missing"
            ));
        }
        (self.is_unchecked && self.has_lost_its_timer).then(|| {
            "gprofng reported that its timer was changed, so the CPU times may be far too low".into()
        })
    }
}
