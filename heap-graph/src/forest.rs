//! Trees over the objects of a snapshot.

use std::ops::Range;

use crate::ObjectId;

/// Every object once, each followed by all that is below it. So a subtree is a range of *places*.
#[derive(Debug)]
pub struct Forest {
    objects: Vec<ObjectId>,
    /// The size of each place's subtree.
    extents: Vec<u32>,
}

impl Forest {
    /// Takes nodes, each an object with the position of an earlier node for its parent. Node 0 is
    /// no object, and is the parent of the tops.
    pub(crate) fn new(objects: &[ObjectId], parents: &[u32]) -> Self {
        let count = objects.len() - 1;
        let mut sizes = vec![1_u32; count + 1];
        (1..=count).rev().for_each(|node| sizes[parents[node] as usize] += sizes[node]);
        let mut forest = Self { objects: vec![0; count], extents: vec![0; count] };
        // Once a node is placed, its size gives way to the place of its next child.
        sizes[0] = 0;
        for node in 1..=count {
            let (parent, extent) = (parents[node] as usize, sizes[node]);
            let place = sizes[parent];
            sizes[parent] += extent;
            sizes[node] = place + 1;
            (forest.objects[place as usize], forest.extents[place as usize]) = (objects[node], extent);
        }
        forest
    }

    /// The object at each place.
    pub fn objects(&self) -> &[ObjectId] {
        &self.objects
    }

    /// The place of an object. This is a search.
    pub fn place_of(&self, object: ObjectId) -> usize {
        self.objects.iter().position(|&own| own == object).unwrap_or_default()
    }

    /// A place, and all below it.
    pub fn subtree(&self, place: usize) -> Range<usize> {
        place..place + self.extents[place] as usize
    }

    /// The places just below one.
    pub fn children(&self, place: usize) -> impl Iterator<Item = usize> {
        let end = self.subtree(place).end;
        let within = move |child: usize| (child < end).then_some(child);
        std::iter::successors(within(place + 1), move |&child| within(self.subtree(child).end))
    }

    /// The places from a top down to this one.
    pub fn descent(&self, place: usize) -> impl Iterator<Item = usize> {
        (0..=place).filter(move |&above| self.subtree(above).contains(&place))
    }

    /// Sums a value of each object, so that any subtree's sum is one subtraction.
    pub(crate) fn sums(&self, value: impl Fn(ObjectId) -> u64) -> Sums {
        let mut sum = 0_u64;
        let running = self.objects.iter().map(|&object| {
            sum = sum.saturating_add(value(object));
            sum
        });
        Sums([0].into_iter().chain(running).collect())
    }
}

#[derive(Debug)]
pub(crate) struct Sums(Vec<u64>);

impl Sums {
    pub fn over(&self, places: Range<usize>) -> u64 {
        self.0[places.end] - self.0[places.start]
    }
}
