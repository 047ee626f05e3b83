//! The one profile type: interned stacks, with a value for each metric.

mod attribution;
mod flat;
#[cfg(test)]
mod identities;
mod metric;
mod outline;
mod recursion;
mod tree;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};

pub use attribution::{Attribution, Share};
pub use flat::Flat;
pub use metric::{Flavour, Metric, Schema, Side};
pub use outline::{REST, Reach};
pub use recursion::repeats;
pub use tree::{Children, Key, NodeId, ROOT, TOTAL, Tree, TreeBuilder};

/// What one experiment measured of one metric on one stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    pub stack: NodeId,
    /// The experiment's position among those loaded.
    pub run: u32,
    pub value: u64,
    /// How many events make up the value.
    pub events: u64,
}

/// Values on stacks. The stacks' keys may stand for addresses, functions, lines or anything else.
///
/// The values of each metric sum to less than 2^63, so no sum or difference of them overflows.
#[derive(Clone, Debug)]
pub struct Profile {
    pub schema: Arc<Schema>,
    pub tree: Arc<Tree>,
    /// For each metric of the schema. No sample is on the root.
    samples: Vec<Vec<Sample>>,
    /// If it was regrouped, what became of each stack that it had at first.
    images: Option<Arc<[u32]>>,
}

impl Profile {
    pub fn new(schema: Arc<Schema>, tree: Arc<Tree>, samples: Vec<Vec<Sample>>) -> Result<Self> {
        for (metric, samples) in schema.metrics.iter().zip(&samples) {
            let add = |sum: i64, sample: &Sample| sum.checked_add_unsigned(sample.value);
            let total = samples.iter().try_fold(0, add);
            total.with_context(|| format!("the total of `{}` is too large to be true", metric.name))?;
        }
        Ok(Self { schema, tree, samples, images: None })
    }

    /// The samples of a metric in a range of experiments.
    pub fn samples(&self, metric: usize, runs: Range<u32>) -> impl Iterator<Item = &Sample> {
        self.samples[metric].iter().filter(move |sample| runs.contains(&sample.run))
    }

    /// The value on each stack, without the stacks that it calls.
    pub fn weights(&self, metric: usize, runs: Range<u32>) -> Vec<u64> {
        let mut weights = vec![0; self.tree.len()];
        for sample in self.samples(metric, runs) {
            weights[sample.stack] += sample.value;
        }
        weights
    }

    /// The values of some metrics on other stacks. `step` builds the image of a frame on the image
    /// of its caller, and may carry a state down each stack. Stacks without those values are left out.
    pub fn regrouped<S: Copy + Default>(
        &self,
        metrics: &[usize],
        mut step: impl FnMut(&mut TreeBuilder, (NodeId, S), Key) -> (NodeId, S),
    ) -> Self {
        let kept = |metric| {
            let samples: &[Sample] = if metrics.contains(&metric) { &self.samples[metric] } else { &[] };
            samples.iter().filter(|sample| sample.value > 0)
        };
        let mut live = vec![false; self.tree.len()];
        metrics.iter().flat_map(|&metric| kept(metric)).for_each(|sample| live[sample.stack] = true);
        self.tree.frames().rev().for_each(|node| live[self.tree.parent(node)] |= live[node]);
        let mut builder = TreeBuilder::default();
        let images = self.tree.inherit((ROOT as u32, S::default()), |(caller, state), node| {
            if !live[node] {
                return (caller, state);
            }
            let (image, state) = step(&mut builder, (caller as NodeId, state), self.tree.key(node));
            (image as u32, state)
        });
        let image = |node: NodeId| images[node].0;
        let moved = |sample: &Sample| Sample { stack: image(sample.stack) as NodeId, ..*sample };
        let samples = (0..self.samples.len()).map(|metric| kept(metric).map(moved).collect()).collect();
        let images = match &self.images {
            Some(earlier) => earlier.iter().map(|&node| image(node as NodeId)).collect(),
            None => (0..self.tree.len()).map(image).collect(),
        };
        Self { schema: self.schema.clone(), tree: Arc::new(builder.finish()), samples, images: Some(images) }
    }

    /// These stacks with other values: those of a `part` of the profile that they were regrouped
    /// from. It costs nothing for each frame, as regrouping the part would.
    pub fn narrowed(&self, part: &Self) -> Self {
        let image = |stack: NodeId| self.images.as_ref().map_or(stack, |images| images[stack] as NodeId);
        let moved = |sample: &Sample| Sample { stack: image(sample.stack), ..*sample };
        let samples = part.samples.iter().map(|samples| samples.iter().map(moved).collect()).collect();
        Self { schema: self.schema.clone(), tree: self.tree.clone(), samples, images: self.images.clone() }
    }

    /// The sum of a metric in a range of experiments.
    pub fn total(&self, metric: usize, runs: Range<u32>) -> u64 {
        self.samples(metric, runs).map(|sample| sample.value).sum()
    }

    /// The same values with every stack reversed, and then cut to `depth` frames.
    pub fn inverted(&self, depth: usize) -> Self {
        let mut builder = TreeBuilder::default();
        let mut images = vec![None; self.tree.len()];
        let mut samples = self.samples.clone();
        for sample in samples.iter_mut().flatten() {
            let reverse = || {
                self.tree
                    .keys_of(sample.stack)
                    .take(depth)
                    .fold(ROOT, |callee, key| builder.call(callee, key))
            };
            sample.stack = *images[sample.stack].get_or_insert_with(reverse);
        }
        Self { schema: self.schema.clone(), tree: Arc::new(builder.finish()), samples, images: None }
    }
}
