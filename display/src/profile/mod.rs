//! The one profile type: interned stacks, with a value for each metric.

mod metric;
mod tree;

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};

pub use metric::{Flavour, Metric, Schema, Side};
pub use tree::{Key, NodeId, ROOT, Tree, TreeBuilder};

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
}

impl Profile {
    pub fn new(schema: Arc<Schema>, tree: Arc<Tree>, samples: Vec<Vec<Sample>>) -> Result<Self> {
        for (metric, samples) in schema.metrics.iter().zip(&samples) {
            let add = |sum: i64, sample: &Sample| sum.checked_add_unsigned(sample.value);
            let total = samples.iter().try_fold(0, add);
            total.with_context(|| format!("the total of `{}` is too large to be true", metric.name))?;
        }
        Ok(Self { schema, tree, samples })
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

    /// The same values on another tree, in which `images` gives the place of each stack.
    pub fn moved(&self, tree: Tree, images: &[NodeId]) -> Self {
        let moved = |sample: &Sample| Sample { stack: images[sample.stack], ..*sample };
        let samples = self.samples.iter().map(|samples| samples.iter().map(moved).collect()).collect();
        Self { schema: self.schema.clone(), tree: Arc::new(tree), samples }
    }
}
