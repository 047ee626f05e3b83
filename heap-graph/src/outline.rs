//! Trees of objects, merged by class so that people can read them.
//!
//! The children of a branch's objects form one branch for each class. An object whose class is
//! already on the way down joins that branch, so a list of any length is one row.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::breakdown::Counter;
use crate::{Forest, ObjectId, Objects, Retention, Selection, Tally};

/// What lies deeper counts only towards the weight of the branches above it.
const MAX_DEPTH: usize = 100;

const TOTAL: usize = 0;

/// A row of an outline. The first is the total, and each other comes after its parent.
#[derive(Clone, Debug, PartialEq)]
pub struct Branch {
    /// The position of the branch above.
    pub parent: usize,
    /// Its class or root.
    pub name: Arc<str>,
    /// Its objects, and for `retained` the weight of all that is at or below them.
    pub retention: Retention,
}

struct Node {
    parent: usize,
    depth: usize,
    class: Option<u32>,
    name: Arc<str>,
    counter: Counter,
}

struct Outline<'a> {
    objects: &'a Objects,
    forest: &'a Forest,
    nodes: Vec<Node>,
    /// Where an object of a class goes that is below an object of a branch.
    steps: FxHashMap<(usize, u32), usize>,
}

impl<'a> Outline<'a> {
    fn new(objects: &'a Objects, forest: &'a Forest) -> Self {
        let total = Node {
            parent: TOTAL,
            depth: 0,
            class: None,
            name: "<Total>".into(),
            counter: Counter::default(),
        };
        Self { objects, forest, nodes: vec![total], steps: FxHashMap::default() }
    }

    fn add(&mut self, parent: usize, class: Option<u32>, name: Arc<str>) -> usize {
        let depth = self.nodes[parent].depth + 1;
        self.nodes.push(Node { parent, depth, class, name, counter: Counter::default() });
        self.nodes.len() - 1
    }

    fn step(&mut self, from: usize, class: u32) -> Option<usize> {
        if let Some(&known) = self.steps.get(&(from, class)) {
            return Some(known);
        }
        let mut upwards =
            std::iter::successors(Some(from), |&node| (node != TOTAL).then(|| self.nodes[node].parent));
        let next = match upwards.find(|&node| self.nodes[node].class == Some(class)) {
            Some(ancestor) => ancestor,
            None if self.nodes[from].depth >= MAX_DEPTH => return None,
            None => self.add(from, Some(class), self.objects.class_names[class as usize].clone()),
        };
        self.steps.insert((from, class), next);
        Some(next)
    }

    /// Merges the subtree at `top` into a branch, but for the parts that weigh nothing.
    fn merge(&mut self, branch: usize, top: usize, weight: impl Fn(Range<usize>) -> Tally) {
        let whole = self.forest.subtree(top);
        // The branches of the objects above, each with the end of its object's subtree.
        let mut above: Vec<(u32, u32)> = Vec::new();
        let mut place = top;
        while place < whole.end {
            while above.pop_if(|&mut (_, end)| end as usize <= place).is_some() {}
            let from = above.last().map_or(branch, |&(node, _)| node as usize);
            let (object, subtree) = (self.forest.objects()[place], self.forest.subtree(place));
            let (own, weight) = (self.objects.tally(object), weight(subtree.clone()));
            let class = self.objects.classes[object as usize];
            let Some(node) = (weight.objects > 0).then(|| self.step(from, class)).flatten() else {
                place = subtree.end;
                continue;
            };
            if node != from {
                above.push((node as u32, subtree.end as u32));
            }
            for counted in [node, TOTAL].into_iter().chain((branch != TOTAL).then_some(branch)) {
                self.nodes[counted].counter.add(own, subtree.clone(), weight);
            }
            place += 1;
        }
    }

    fn finish(self) -> Vec<Branch> {
        let branch =
            |Node { parent, name, counter, .. }| Branch { parent, name, retention: counter.retention };
        self.nodes.into_iter().map(branch).collect()
    }
}

impl Selection<'_> {
    /// The dominator tree from the members down. A branch weighs what its objects retain.
    pub fn dominator_outline(self) -> Result<Vec<Branch>> {
        let (dominators, members) = (self.snapshot.dominators()?, self.members()?);
        let forest = &dominators.forest;
        let mut outline = Outline::new(self.snapshot.objects()?, forest);
        let mut place = 0;
        while let Some(&object) = forest.objects().get(place) {
            if members[object as usize] {
                outline.merge(TOTAL, place, |subtree| dominators.retained(subtree.start));
                place = forest.subtree(place).end;
            } else {
                place += 1;
            }
        }
        Ok(outline.finish())
    }

    /// A shortest path from a root to each member. A branch weighs the members that it leads to.
    pub fn path_outline(self) -> Result<Vec<Branch>> {
        let (objects, references) = (self.snapshot.objects()?, self.snapshot.references()?);
        let (forest, members) = (self.snapshot.paths()?, self.members()?);
        let is_member = |object: ObjectId| u64::from(members[object as usize]);
        let counts = forest.sums(is_member);
        let sizes = forest.sums(|object| is_member(object) * objects.sizes[object as usize]);
        let weight = |subtree: Range<usize>| Tally {
            objects: counts.over(subtree.clone()),
            bytes: sizes.over(subtree),
        };
        let origins: FxHashMap<_, _> =
            references.roots.iter().rev().map(|root| (root.object, root.origin)).collect();
        let mut outline = Outline::new(objects, forest);
        let mut branches = FxHashMap::default();
        let mut top = 0;
        while let Some(object) = forest.objects().get(top) {
            if weight(forest.subtree(top)).objects > 0 {
                let origin = origins.get(object).copied();
                let name = || {
                    origin.map_or(crate::LOST.into(), |origin| references.origins[origin as usize].clone())
                };
                let branch = *branches.entry(origin).or_insert_with(|| outline.add(TOTAL, None, name()));
                outline.merge(branch, top, weight);
            }
            top = forest.subtree(top).end;
        }
        Ok(outline.finish())
    }
}
