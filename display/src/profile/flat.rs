//! Exclusive and inclusive values for each key.

use std::cell::OnceCell;

use super::recursion::repeats;
use super::{Flavour, NodeId, TOTAL, Tree};

/// Sums the weights of a tree by key.
pub struct Flat<'a> {
    tree: &'a Tree,
    keys: usize,
    /// The nodes whose key none of their callers has.
    outermost: OnceCell<Vec<NodeId>>,
}

impl<'a> Flat<'a> {
    /// `keys` exceeds every key of the tree.
    pub fn new(tree: &'a Tree, keys: usize) -> Self {
        Self { tree, keys, outermost: OnceCell::new() }
    }

    /// A value for each key. A stack counts once towards an inclusive value, however often the key
    /// recurs in it. Both values of [`TOTAL`] are the total.
    pub fn values(&self, weights: &[u64], flavour: Flavour) -> Vec<u64> {
        let mut values = vec![0; self.keys];
        if flavour == Flavour::Exclusive {
            self.tree.frames().for_each(|node| values[self.tree.key(node)] += weights[node]);
        } else {
            let sums = self.tree.cumulative(weights);
            self.outermost().iter().for_each(|&node| values[self.tree.key(node)] += sums[node]);
        }
        values[TOTAL] = weights.iter().sum();
        values
    }

    fn outermost(&self) -> &[NodeId] {
        self.outermost.get_or_init(|| {
            let repeats = repeats(self.tree, |node| Some(self.tree.key(node)));
            self.tree.frames().filter(|&node| repeats[node].is_none()).collect()
        })
    }
}
