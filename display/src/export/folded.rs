//! Folded stacks, as flame graph tools read them.

use std::io::{self, Write};

use erprof_import_profiles::{self as imported, Kind};

use crate::interner::Interner;
use crate::messages::printable;
use crate::profile::{Key, NodeId, ROOT, Tree, TreeBuilder};

/// Up to here, sums of whole numbers are exact in floating point.
const MAX_PLAIN_TOTAL: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Stacks of names, in which those that read the same are one.
pub struct Named {
    pub tree: Tree,
    /// By the tree's keys.
    pub names: Vec<String>,
    /// On each node.
    pub weights: Vec<i64>,
}

impl Named {
    /// `names` holds the name of each key of `tree`.
    pub fn new(tree: &Tree, weights: &[i64], names: impl Iterator<Item = String>) -> Self {
        let (mut distinct, mut builder) = (Interner::default(), TreeBuilder::default());
        let keys: Vec<_> = names.map(|name| distinct.intern(name)).collect();
        let images = tree.inherit(ROOT, |caller, node| builder.call(caller, keys[tree.key(node)]));
        let tree = builder.finish();
        let mut merged = vec![0i64; tree.len()];
        for (image, &weight) in images.into_iter().zip(weights) {
            merged[image] = merged[image].saturating_add(weight);
        }
        Self { tree, names: distinct.values, weights: merged }
    }

    /// The stacks of a profile that was read from folded stacks, unless a report on it would have to
    /// remark on anything. They need no analysis, which would take several times as long as the reading.
    pub fn of_plain(profile: &imported::Profile) -> Option<Self> {
        let imported::Profile { kind, samples, places, notices, .. } = profile;
        let is_plain = |sample: &imported::Sample| sample.values[0] >= 0. && !sample.stack.is_empty();
        let total = || samples.iter().map(|sample| sample.values[0]).sum::<f64>();
        let is_plain = *kind == Kind::Folded && notices.is_empty() && samples.iter().all(is_plain);
        (is_plain && total() < MAX_PLAIN_TOTAL).then_some(())?;
        let mut builder = TreeBuilder::default();
        let leaf = |sample: &imported::Sample| {
            sample.stack.iter().rev().fold(ROOT, |caller, &place| builder.call(caller, place as Key))
        };
        let leaves: Vec<_> = samples.iter().map(leaf).collect();
        let tree = builder.finish();
        let mut weights = vec![0; tree.len()];
        leaves.into_iter().zip(samples).for_each(|(leaf, sample)| weights[leaf] += sample.values[0] as i64);
        let names = places.iter().map(|place| place.levels[0].function.name.to_string()).collect();
        Some(Self { tree, names, weights })
    }

    /// Every node with its depth, each followed by all that it calls, in order of name.
    fn walk(&self) -> Vec<(NodeId, usize)> {
        let mut children = self.tree.children();
        children.sort_by(|a, b| self.names[self.tree.key(a)].cmp(&self.names[self.tree.key(b)]));
        children.walk().collect()
    }
}

/// Writes a line for each distinct stack that has a weight, sorted by its names.
pub fn write_tree(tree: &Tree, weights: &[i64], names: &[String], out: &mut impl Write) -> io::Result<()> {
    let named = Named::new(tree, weights, names.iter().map(|name| printable(name).replace(';', ":")));
    let Named { tree, names, weights } = &named;
    let mut line = String::new();
    let mut ends = vec![0; tree.len()];
    for (node, _) in named.walk().into_iter().filter(|&(node, _)| node != ROOT) {
        line.truncate(ends[tree.parent(node)]);
        line.push_str(&names[tree.key(node)]);
        if weights[node] != 0 {
            writeln!(out, "{line} {}", weights[node])?;
        }
        line.push(';');
        ends[node] = line.len();
    }
    Ok(())
}
