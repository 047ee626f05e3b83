//! Exclusive and inclusive values for each key.

use super::{Flavour, NodeId, TOTAL, Tree};

/// Sums the weights of a tree by key.
pub struct Flat<'a> {
    tree: &'a Tree,
    keys: usize,
}

impl<'a> Flat<'a> {
    /// `keys` exceeds every key of the tree.
    pub fn new(tree: &'a Tree, keys: usize) -> Self {
        Self { tree, keys }
    }

    /// A value for each key. A stack counts once towards an inclusive value, however often the key
    /// recurs in it. Both values of [`TOTAL`] are the total.
    pub fn values(&self, weights: &[u64], flavour: Flavour) -> Vec<u64> {
        let mut values = vec![0; self.keys];
        if flavour == Flavour::Exclusive {
            self.tree.frames().for_each(|node| values[self.tree.key(node)] += weights[node]);
        } else {
            self.add_inclusive(weights.to_vec(), &mut values);
        }
        values[TOTAL] = weights.iter().sum();
        values
    }

    /// The same from only the nodes that have weights.
    pub fn sparse_values(&self, weights: &[(NodeId, u64)], flavour: Flavour) -> Vec<u64> {
        let mut values = vec![0; self.keys];
        if flavour == Flavour::Exclusive || weights.is_empty() {
            weights.iter().for_each(|&(node, weight)| values[self.tree.key(node)] += weight);
        } else {
            let mut all = vec![0; self.tree.len()];
            weights.iter().for_each(|&(node, weight)| all[node] += weight);
            self.add_inclusive(all, &mut values);
        }
        values[TOTAL] = weights.iter().map(|(_, weight)| weight).sum();
        values
    }

    fn add_inclusive(&self, weights: Vec<u64>, values: &mut [u64]) {
        let (sums, outermost) = (self.tree.accumulate(weights), self.tree.outermost());
        for node in self.tree.frames() {
            values[self.tree.key(node)] += if outermost[node] { sums[node] } else { 0 };
        }
    }
}
