//! Folded stacks, as flame graph tools read them.

use std::io::{self, Write};

use crate::interner::Interner;
use crate::messages::printable;
use crate::profile::{NodeId, ROOT, Tree, TreeBuilder};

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

    /// Every node with its depth, each followed by all that it calls, in order of name.
    pub fn walk(&self) -> Vec<(NodeId, usize)> {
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
