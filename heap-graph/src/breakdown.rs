//! The members of a set, counted in various ways. Results are in no order.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use crate::{Census, Members, ObjectId, Objects, Selection, Snapshot, StackId, Tally};

/// Some objects, and what they keep alive.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Retention {
    /// The objects themselves.
    pub own: Tally,
    /// Those, and all that any one of them dominates, each counted once.
    pub retained: Tally,
}

/// Counts the subtrees of a forest that it is shown in order, but for those within an earlier one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counter {
    pub retention: Retention,
    covered_until: usize,
}

impl Counter {
    pub fn add(&mut self, own: Tally, subtree: std::ops::Range<usize>, weight: Tally) {
        self.retention.own += own;
        if subtree.start >= self.covered_until {
            self.retention.retained += weight;
            self.covered_until = subtree.end;
        }
    }
}

/// A class in two censuses.
#[derive(Clone, Debug, PartialEq)]
pub struct Growth {
    /// Its name.
    pub class: Arc<str>,
    /// In the first.
    pub before: Tally,
    /// In the second.
    pub after: Tally,
}

impl Growth {
    /// Every class that is in either.
    pub fn between(before: Census, after: Census) -> Vec<Self> {
        let mut classes: FxHashMap<_, [Tally; 2]> = FxHashMap::default();
        for (side, census) in [before, after].into_iter().enumerate() {
            census.into_iter().for_each(|(class, tally)| classes.entry(class).or_default()[side] = tally);
        }
        classes.into_iter().map(|(class, [before, after])| Self { class, before, after }).collect()
    }
}

pub(crate) fn census(names: &[Arc<str>], tallies: Vec<Tally>) -> Census {
    names
        .iter()
        .zip(tallies)
        .filter(|(_, tally)| tally.objects > 0)
        .map(|(name, tally)| (name.clone(), tally))
        .collect()
}

impl Objects {
    /// Sums the members into `count` groups.
    fn by_group(&self, members: impl Iterator<Item = usize>, groups: &[u32], count: usize) -> Vec<Tally> {
        let mut tallies = vec![Tally::default(); count];
        members.for_each(|object| tallies[groups[object] as usize] += self.tally(object as ObjectId));
        tallies
    }

    pub(crate) fn by_class(&self, members: impl Iterator<Item = usize>) -> Census {
        census(&self.class_names, self.by_group(members, &self.classes, self.class_names.len()))
    }
}

impl Selection<'_> {
    /// By class.
    pub fn by_class(self) -> Result<Census> {
        match self.part {
            Some(part) => Ok(self.snapshot.objects()?.by_class(part.ones())),
            None => self.snapshot.census(),
        }
    }

    /// By the stack that allocated them.
    pub fn by_stack(self) -> Result<Vec<(StackId, Tally)>> {
        let (objects, allocations) = (self.snapshot.objects()?, self.snapshot.allocations()?);
        let tallies =
            objects.by_group(self.members()?.ones(), &allocations.of_objects, allocations.stacks.count());
        Ok((0..).zip(tallies).filter(|(_, tally)| tally.objects > 0).collect())
    }

    /// By the function that allocated them.
    pub fn by_function(self) -> Result<Census> {
        let stacks = &self.snapshot.allocations()?.stacks;
        let mut functions: FxHashMap<_, Tally> = FxHashMap::default();
        for (stack, tally) in self.by_stack()? {
            *functions.entry(stacks.site(stack).function.clone()).or_default() += tally;
        }
        Ok(functions.into_iter().collect())
    }

    /// Those that roots refer to, and the same by where the root lies. One object may have several.
    pub fn by_root(self) -> Result<(Tally, Census)> {
        let (objects, references) = (self.snapshot.objects()?, self.snapshot.references()?);
        let members = self.members()?;
        let mut rooted = Members::with_capacity(objects.count());
        let mut tallies = vec![Tally::default(); references.origins.len()];
        for root in references.roots.iter().filter(|root| members[root.object as usize]) {
            tallies[root.origin as usize] += objects.tally(root.object);
            rooted.insert(root.object as usize);
        }
        let total = rooted.ones().map(|object| objects.tally(object as ObjectId)).sum();
        Ok((total, census(&references.origins, tallies)))
    }

    /// What they retain: all together, and by class.
    pub fn retention(self) -> Result<(Retention, Census<Retention>)> {
        let (objects, dominators) = (self.snapshot.objects()?, self.snapshot.dominators()?);
        let members = self.members()?;
        let mut total = Counter::default();
        let mut classes = vec![total; objects.class_names.len()];
        for (place, &object) in dominators.forest.objects().iter().enumerate() {
            if members[object as usize] {
                for counter in [&mut total, &mut classes[objects.classes[object as usize] as usize]] {
                    counter.add(
                        objects.tally(object),
                        dominators.forest.subtree(place),
                        dominators.retained(place),
                    );
                }
            }
        }
        let classes =
            objects.class_names.iter().zip(classes).filter(|(_, counter)| counter.retention.own.objects > 0);
        Ok((total.retention, classes.map(|(name, counter)| (name.clone(), counter.retention)).collect()))
    }
}

impl Snapshot<'_> {
    /// The objects that refer to one.
    pub fn referrers(self, target: ObjectId) -> Result<Members> {
        let edges = &self.references()?.edges;
        Ok((0..edges.count()).filter(|&object| edges.of(object as ObjectId).contains(&target)).collect())
    }

    /// The `most` members that retain most, in that order, as places in the dominator tree.
    pub fn heaviest(self, members: &Members, most: usize) -> Result<Vec<usize>> {
        let dominators = self.dominators()?;
        let objects = dominators.forest.objects();
        let mut best = std::collections::BinaryHeap::new();
        for (place, &object) in
            objects.iter().enumerate().filter(|(_, object)| members.contains(**object as usize))
        {
            let rank = (std::cmp::Reverse(dominators.retained(place).bytes), object, place);
            if best.len() < most {
                best.push(rank);
            } else if let Some(mut worst) = best.peek_mut().filter(|worst| rank < **worst) {
                *worst = rank;
            }
        }
        Ok(best.into_sorted_vec().into_iter().map(|(_, _, place)| place).collect())
    }
}
