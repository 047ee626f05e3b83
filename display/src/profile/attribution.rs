//! Splits a subject's inclusive value among its callers, and among itself and its callees.
//!
//! Only the subject's deepest occurrence in a stack counts, so each split sums to the inclusive
//! value under recursion too. An occurrence is credited with everything beneath it, and gives back
//! whatever lies beneath the next occurrence.

use super::recursion::repeats;
use super::{Key, NodeId, ROOT, Tree};
use crate::interner::Interner;

/// A part of a subject's inclusive value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Share {
    Whole,
    Caller(Key),
    Own,
    Callee(Key),
}

#[derive(Clone, Copy)]
enum Term {
    Weight(NodeId),
    Subtree(NodeId),
    LessSubtree(NodeId),
}

/// The shares of some subjects, ready to be valued for any metric.
pub struct Attribution {
    shares: Interner<(Key, Share)>,
    terms: Vec<(usize, Term)>,
}

impl Attribution {
    /// Every key is a subject, the root's too.
    pub fn of_keys(tree: &Tree) -> Self {
        Self::new(tree, |node| Some(tree.key(node)), 1)
    }

    /// The one subject, number 0, is a run of calls, outermost first.
    pub fn of_fragment(tree: &Tree, fragment: &[Key]) -> Self {
        let ends_here = |node| {
            let keys = tree.keys_of(node).chain([tree.key(ROOT)]);
            keys.take(fragment.len()).eq(fragment.iter().rev().copied())
        };
        let mut attribution = Self::new(tree, |node| ends_here(node).then_some(0), fragment.len());
        // A fragment that never occurs still has a value.
        attribution.shares.intern((0, Share::Whole));
        attribution.shares.intern((0, Share::Own));
        attribution
    }

    /// `subject` names what ends at a node, and is `length` frames long.
    fn new(tree: &Tree, subject: impl Fn(NodeId) -> Option<Key>, length: usize) -> Self {
        let mut shares = Interner::default();
        let mut terms = Vec::new();
        let mut add = |subject, share, term| terms.push((shares.intern((subject, share)), term));
        let caller = |end| {
            let start = (1..length).fold(end, |node, _| tree.parent(node));
            (start != ROOT).then(|| Share::Caller(tree.key(tree.parent(start))))
        };
        for (node, repeat) in repeats(tree, &subject).into_iter().enumerate() {
            if let Some(subject) = subject(tree.parent(node)).filter(|_| node != ROOT) {
                add(subject, Share::Callee(tree.key(node)), Term::Subtree(node));
            }
            let Some(subject) = subject(node) else { continue };
            add(subject, Share::Own, Term::Weight(node));
            if let Some(caller) = caller(node) {
                add(subject, caller, Term::Subtree(node));
            }
            match repeat {
                None => add(subject, Share::Whole, Term::Subtree(node)),
                Some(repeat) => {
                    for share in caller(repeat.outer).into_iter().chain([Share::Callee(tree.key(repeat.via))])
                    {
                        add(subject, share, Term::LessSubtree(node));
                    }
                }
            }
        }
        Self { shares, terms }
    }

    /// Each subject with each of its shares.
    pub fn shares(&self) -> &[(Key, Share)] {
        &self.shares.values
    }

    /// The value of each share, from the weights on the tree that it was made of.
    pub fn values(&self, tree: &Tree, weights: &[u64]) -> Vec<u64> {
        let sums = tree.cumulative(weights);
        let mut values = vec![0u64; self.shares().len()];
        // The terms are in no order, so a value may wrap on the way to its result.
        for &(share, term) in &self.terms {
            values[share] = match term {
                Term::Weight(node) => values[share].wrapping_add(weights[node]),
                Term::Subtree(node) => values[share].wrapping_add(sums[node]),
                Term::LessSubtree(node) => values[share].wrapping_sub(sums[node]),
            };
        }
        values
    }
}
