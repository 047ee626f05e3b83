//! How far a value may be off: by the luck of sampling, and from one run to the next.

use anyhow::Result;
use erprof_format::StackTotal;

use crate::analysis::Analysis;
use crate::load::streams::Sampling;
use crate::profile::NodeId;

/// The lengths of the blocks of samples that are compared with their neighbours.
const BLOCK_LENGTHS: [usize; 5] = [1, 4, 16, 64, 256];
/// Fewer blocks than this could agree by luck.
const MIN_BLOCKS: usize = 24;
/// The assumed drift counts as much as this many repeated runs.
const ASSUMED_RUNS: f64 = 2.;
/// Of one degree of freedom, whose mean is 1.
const MEDIAN_OF_CHI_SQUARE: f64 = 0.455;

/// Whether slow swings in a function's share are believed.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    Full,
    Wary,
}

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
    pub fn variance(&self, count: &[bool], trust: Trust) -> f64 {
        let random = self.random.iter().filter(|draw| count[draw.0]).map(|draw| draw.1.powi(2));
        let in_phases = variance_in_phases(&self.periodic, count);
        let in_step = if trust == Trust::Wary { variance_in_step(&self.periodic, count) } else { 0. };
        // Nothing is known to better than one sample.
        let one_sample =
            self.periodic.iter().map(|draw| draw.1).sum::<f64>() / self.periodic.len().max(1) as f64;
        random.sum::<f64>() + in_phases.max(in_step) + one_sample.powi(2)
    }
}

/// The steps in the counted share from each block of samples to the next, as weights.
fn steps(draws: &[Draw], count: &[bool], length: usize) -> Vec<f64> {
    let blocks = draws.chunks(length).map(|block| {
        let weight: f64 = block.iter().map(|draw| draw.1).sum();
        (block.iter().filter(|draw| count[draw.0]).map(|draw| draw.1).sum::<f64>() / weight, weight)
    });
    let pairs = blocks.clone().zip(blocks.skip(1));
    pairs
        .map(|((share, weight), (next_share, next_weight))| {
            (next_share - share) * (weight * next_weight).sqrt()
        })
        .collect()
}

/// The block lengths that cut the samples into at least so many blocks.
fn lengths(draws: &[Draw], blocks: usize) -> impl Iterator<Item = usize> {
    BLOCK_LENGTHS.into_iter().filter(move |&length| length == 1 || draws.len() >= length * blocks)
}

/// Periodic samples are not independent: a function that runs for a second at a stretch is measured
/// to within one sample, while one that flickers is measured as if by lot. A step that is taken back
/// at once tells flicker from a change of phase. For blocks drawn by lot, a step's square averages
/// twice their variance and its reversal once, so the two terms sum to that variance.
fn variance_in_phases(draws: &[Draw], count: &[bool]) -> f64 {
    let from_steps = |length| {
        let steps = steps(draws, count, length);
        let reversals: f64 = steps.array_windows().map(|[step, next]| -step * next).sum();
        steps.iter().map(|step| step * step).sum::<f64>() / 6. + reversals.max(0.) * 2. / 3.
    };
    // Whatever else makes blocks differ only adds to an estimate, so the least is the best.
    lengths(draws, MIN_BLOCKS).map(from_steps).fold(f64::INFINITY, f64::min)
}

/// A loop that runs almost in step with the samples is seen as by a stroboscope: its functions seem
/// to swell and shrink slowly. This takes all such swings for noise. The median spares a few true
/// changes of phase.
fn variance_in_step(draws: &[Draw], count: &[bool]) -> f64 {
    let from_median = |length| {
        let mut variances: Vec<f64> =
            steps(draws, count, length).iter().map(|step| step * step / 2.).collect();
        variances.sort_by(f64::total_cmp);
        variances
            .get(variances.len() / 2)
            .map_or(0., |median| median / MEDIAN_OF_CHI_SQUARE * variances.len() as f64)
    };
    lengths(draws, MIN_BLOCKS / 3).map(from_median).fold(0., f64::max)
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
