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
        self.values_on(weights.iter().copied().enumerate(), flavour)
    }

    /// The same from the weights of only some nodes.
    pub fn values_on(
        &self,
        weights: impl ExactSizeIterator<Item = (NodeId, u64)>,
        flavour: Flavour,
    ) -> Vec<u64> {
        let (tree, mut values, mut total) = (self.tree, vec![0; self.keys], 0);
        let weights = weights.inspect(|(_, weight)| total += weight);
        if flavour == Flavour::Exclusive || weights.len() == 0 {
            weights.for_each(|(node, weight)| values[tree.key(node)] += weight);
        } else {
            let mut own = vec![0; tree.len()];
            weights.for_each(|(node, weight)| own[node] += weight);
            let (sums, outermost) = (tree.accumulate(own), tree.outermost());
            for node in tree.frames() {
                values[tree.key(node)] += if outermost[node] { sums[node] } else { 0 };
            }
        }
        values[TOTAL] = total;
        values
    }
}
