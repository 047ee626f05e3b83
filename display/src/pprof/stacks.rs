//! Signed values on a tree, and their sums by key.

use std::hash::Hash;
use std::ops::{Add, AddAssign};

use crate::graph::Signed;
use crate::interner::Interner;
use crate::profile::{Flat, Flavour, Key, NodeId, ROOT, Tree, TreeBuilder};

/// A value in fixed point, so that sums are exact in any order; and what a mean divides it by.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub ticks: i64,
    pub count: i64,
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { ticks: self.ticks + other.ticks, count: self.count + other.count }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Builds a stack of `tree` elsewhere. `call` makes each frame that is still [`ROOT`] in `copies`.
pub fn copy_stack(
    tree: &Tree,
    stack: NodeId,
    copies: &mut [NodeId],
    mut call: impl FnMut(NodeId, Key) -> NodeId,
) -> NodeId {
    let outwards = std::iter::successors(Some(stack), |&node| Some(tree.parent(node)));
    let missing: Vec<_> = outwards.take_while(|&node| node != ROOT && copies[node] == ROOT).collect();
    for node in missing.into_iter().rev() {
        copies[node] = call(copies[tree.parent(node)], tree.key(node));
    }
    copies[stack]
}

/// What belongs to one key.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Sums {
    /// On the stacks that end in it.
    pub flat: Amount,
    /// On those that hold it, each counted once.
    pub cumulative: Amount,
}

#[derive(Clone)]
pub struct Stacks {
    pub tree: Tree,
    /// On each node. Their sizes sum to less than 2^63.
    pub amounts: Vec<Amount>,
}

impl Default for Stacks {
    fn default() -> Self {
        Self { tree: Tree::default(), amounts: vec![Amount::default()] }
    }
}

impl Stacks {
    /// Adds a value on a stack of another tree. `copies` remembers the node here of each node there.
    pub fn add(&mut self, other: &Tree, stack: NodeId, amount: Amount, copies: &mut [NodeId]) {
        let copy = copy_stack(other, stack, copies, |caller, key| self.tree.push(caller, key));
        self.amounts.resize(self.tree.len(), Amount::default());
        self.amounts[copy] += amount;
    }

    pub fn total(&self) -> Amount {
        self.amounts.iter().copied().fold(Amount::default(), Add::add)
    }

    pub fn ticks(&self) -> Vec<i64> {
        self.amounts.iter().map(|amount| amount.ticks).collect()
    }

    pub fn counts(&self) -> Vec<i64> {
        self.amounts.iter().map(|amount| amount.count).collect()
    }

    /// The stacks that have a value.
    pub fn valued(&self) -> impl Iterator<Item = (NodeId, Amount)> {
        self.amounts.iter().copied().enumerate().filter(|(_, amount)| amount.ticks != 0)
    }

    /// The same values on another tree. Those of a stack without an image are lost.
    pub fn moved(amounts: &[Amount], tree: Tree, images: impl IntoIterator<Item = Option<NodeId>>) -> Self {
        let mut moved = vec![Amount::default(); tree.len()];
        for (&amount, image) in amounts.iter().zip(images) {
            if let Some(image) = image {
                moved[image] += amount;
            }
        }
        Self { tree, amounts: moved }
    }

    /// Whether each node is part of a stack that has a value.
    pub fn live(&self) -> Vec<bool> {
        let mut live: Vec<_> = self.amounts.iter().map(|amount| *amount != Amount::default()).collect();
        self.tree.frames().rev().for_each(|node| live[self.tree.parent(node)] |= live[node]);
        live
    }

    /// Puts the frames that `expand` gives, outermost first, in the place of each key. The new keys
    /// are positions in the list that comes with them, whose first entry stands for the root.
    pub fn relabelled<T: Clone + Default + Eq + Hash, I: IntoIterator<Item = T>>(
        &self,
        mut expand: impl FnMut(Key) -> I,
    ) -> (Self, Vec<T>) {
        let (mut labels, mut builder) = (Interner::default(), TreeBuilder::default());
        labels.intern(None);
        let mut chains: Vec<Option<Vec<Key>>> = Vec::new();
        let live = self.live();
        let images = self.tree.inherit(ROOT, |caller, node| {
            let key = self.tree.key(node);
            if !live[node] {
                return caller;
            }
            chains.resize(chains.len().max(key + 1), None);
            let chain = chains[key].get_or_insert_with(|| {
                expand(key).into_iter().map(|label| labels.intern(Some(label))).collect()
            });
            chain.iter().fold(caller, |caller, &label| builder.call(caller, label))
        });
        let labels = labels.values.into_iter().map(Option::unwrap_or_default).collect();
        (Self::moved(&self.amounts, builder.finish(), images.into_iter().map(Some)), labels)
    }

    /// For each of so many keys, of which the first is the root's.
    pub fn sums(&self, keys: usize) -> Vec<Sums> {
        let flat = Flat::new(&self.tree, keys);
        let (ticks, counts) = (Signed::new(&self.ticks()), Signed::new(&self.counts()));
        let [own, cumulative] = [Flavour::Exclusive, Flavour::Inclusive].map(|flavour| {
            let pairs = ticks.by_key(&flat, flavour).into_iter().zip(counts.by_key(&flat, flavour));
            pairs.map(|(ticks, count)| Amount { ticks, count })
        });
        own.zip(cumulative).map(|(flat, cumulative)| Sums { flat, cumulative }).collect()
    }
}
