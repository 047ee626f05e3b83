//! How far a value may be off: by the luck of sampling, and from one run to the next.

use anyhow::Result;
use erprof_format::StackTotal;

use crate::analysis::Analysis;
use crate::load::streams::Sampling;
use crate::profile::NodeId;

/// The lengths of the blocks of samples that are compared with their neighbours.
const BLOCK_LENGTHS: [usize; 4] = [1, 4, 16, 64];
/// Fewer blocks than this could agree by luck.
const MIN_BLOCKS: usize = 24;
/// The assumed drift counts as much as this many repeated runs.
const ASSUMED_RUNS: f64 = 2.;

/// A sampled event: its stack in the dataset's tree, and its weight.
type Draw = (NodeId, f64);

/// The sampled events of one metric in one experiment. Exact events add no noise and are left out.
#[derive(Default)]
pub struct Draws {
    /// Thread after thread, each in order of time.
    periodic: Vec<Draw>,
    random: Vec<Draw>,
}

impl Draws {
    /// The draws of each experiment that sampled the metric.
    pub fn read(analysis: &Analysis, metric: usize) -> Result<Vec<Option<Self>>> {
        let mut runs: Vec<Option<Self>> = analysis.dataset.runs.iter().map(|_| None).collect();
        for part in &analysis.dataset.parts {
            let amount = |stream: usize| {
                let amounts = part.streams[stream]
                    .amounts
                    .iter()
                    .filter(|_| part.streams[stream].sampling != Sampling::Exact);
                amounts.copied().find_map(|(own, amount)| (own == metric).then_some(amount))
            };
            if (0..part.streams.len()).all(|stream| amount(stream).is_none()) {
                continue;
            }
            let threads = analysis.events().scan(part, |events: &mut Vec<_>, batch| {
                let Some(amount) = amount(batch.stream) else { return };
                events.extend(batch.events.iter().map(|event| {
                    let weight = amount(&StackTotal { stack: event.stack, events: 1, sums: event.values });
                    (batch.stream as u32, event.thread, event.time, event.stack, weight)
                }));
            })?;
            let mut events = threads.concat();
            events.sort_unstable();
            let Self { periodic, random } = runs[part.run as usize].get_or_insert_default();
            for (stream, _, _, stack, weight) in events.into_iter().filter(|event| event.4 > 0) {
                let draws = if part.streams[stream as usize].sampling == Sampling::Random {
                    &mut *random
                } else {
                    &mut *periodic
                };
                draws.push((part.node(stack), weight as f64));
            }
        }
        Ok(runs)
    }

    /// The variance of the summed weight of the stacks that `count`.
    pub fn variance(&self, count: &[bool]) -> f64 {
        let random = self.random.iter().filter(|draw| count[draw.0]).map(|draw| draw.1.powi(2));
        random.sum::<f64>() + periodic_variance(&self.periodic, count)
    }
}

/// Periodic samples are not independent: a function that runs for a second at a stretch is measured
/// to within one sample, while one that flickers is measured as if by lot. The differences between
/// neighbouring blocks of samples tell which it is. Whatever else makes neighbours differ only adds
/// to the estimate, so the least over several block lengths is the best.
fn periodic_variance(draws: &[Draw], count: &[bool]) -> f64 {
    let between_neighbours = |length: usize| {
        let blocks = draws.chunks(length).map(|block| {
            let weight: f64 = block.iter().map(|draw| draw.1).sum();
            (block.iter().filter(|draw| count[draw.0]).map(|draw| draw.1).sum::<f64>() / weight, weight)
        });
        let pairs = blocks.clone().zip(blocks.skip(1));
        pairs
            .map(|((share, weight), (next_share, next_weight))| {
                (share - next_share).powi(2) * weight * next_weight / 2.
            })
            .sum()
    };
    let lengths =
        BLOCK_LENGTHS.into_iter().filter(|&length| length == 1 || draws.len() >= length * MIN_BLOCKS);
    let mean_weight = draws.iter().map(|draw| draw.1).sum::<f64>() / draws.len().max(1) as f64;
    // Nothing is known to better than one sample.
    lengths.map(between_neighbours).fold(f64::INFINITY, f64::min) + mean_weight.powi(2)
}

/// The mean of a value over the runs of one side, and how uncertain it is.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The variance of the mean that is due to sampling alone.
    pub sampling: f64,
    /// Its whole variance.
    pub variance: f64,
    /// How many runs beyond the first there were.
    pub repeats: usize,
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

impl Estimate {
    /// Takes the value and the sampling variance of each run. The spread that the runs show is
    /// blended with the assumed `drift`, since two or three may agree by luck.
    pub fn new(values: &[f64], variances: &[f64], drift: f64) -> Self {
        let (centre, sampling, runs) = (mean(values), mean(variances), values.len() as f64);
        let assumed = sampling + (drift * centre).powi(2);
        let scatter: f64 = values.iter().map(|value| (value - centre).powi(2)).sum();
        let blended = (ASSUMED_RUNS * assumed + scatter) / (ASSUMED_RUNS + runs - 1.);
        Self { sampling: sampling / runs, variance: blended / runs, repeats: values.len() - 1 }
    }
}

/// How many standard deviations a difference of two estimates exceeds with this `chance`.
pub fn deviations(chance: f64, base: Estimate, new: Estimate) -> f64 {
    // The normal quantile, from Abramowitz and Stegun's 26.2.22, is good to 0.003.
    let t = (-2. * chance.ln()).sqrt();
    let z = t - (2.30753 + 0.27061 * t) / (1. + 0.99229 * t + 0.04481 * t * t);
    match base.repeats + new.repeats {
        0 => z,
        // A spread that was measured is itself uncertain: this is Student's t, to the first order.
        repeats => z + (z.powi(3) + z) / (4. * (2. * ASSUMED_RUNS + repeats as f64)),
    }
}
