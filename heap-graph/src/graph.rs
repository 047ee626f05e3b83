//! The objects of one snapshot, and the references between them.

use std::iter::Sum;
use std::ops::AddAssign;
use std::sync::Arc;

use anyhow::{Result, ensure};

/// An object's position in its snapshot.
pub type ObjectId = u32;

/// Stands for no object.
pub(crate) const NONE: ObjectId = ObjectId::MAX;

/// Refuses more objects or references than 32 bits can number.
pub(crate) fn check_count(count: usize, what: &str) -> Result<()> {
    ensure!(count < NONE as usize, "a snapshot has more {what} than the limit of {}", NONE - 1);
    Ok(())
}

/// A number of objects, and their bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many.
    pub objects: u64,
    /// Their own sizes, summed.
    pub bytes: u64,
}

impl Tally {
    /// One object.
    pub fn one(bytes: u64) -> Self {
        Self { objects: 1, bytes }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.objects += other.objects;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut sum = Self::default();
        tallies.for_each(|tally| sum += tally);
        sum
    }
}

/// Objects counted by a name, such as their class's. No name is there twice, or without objects.
pub type Census<Figures = Tally> = Vec<(Arc<str>, Figures)>;

/// The objects of a snapshot, as columns.
#[derive(Debug, Default)]
pub struct Objects {
    /// Distinct. Some may have no object.
    pub class_names: Arc<[Arc<str>]>,
    /// Each object's class, in `class_names`.
    pub classes: Vec<u32>,
    /// Each object's own bytes.
    pub sizes: Vec<u64>,
    /// What its source knows each object by: an address, or a serial number.
    pub keys: Vec<u64>,
}

impl Objects {
    pub(crate) fn push(&mut self, key: u64, class: u32, size: u64) {
        self.keys.push(key);
        self.classes.push(class);
        self.sizes.push(size);
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.classes.len()
    }

    /// The name of an object's class.
    pub fn class_name(&self, object: ObjectId) -> &Arc<str> {
        &self.class_names[self.classes[object as usize] as usize]
    }

    /// An object alone.
    pub fn tally(&self, object: ObjectId) -> Tally {
        Tally::one(self.sizes[object as usize])
    }
}

/// The objects that each object refers to.
#[derive(Debug)]
pub struct Edges {
    /// Where each object's targets begin, and then where the last one's end.
    pub(crate) starts: Vec<u32>,
    pub(crate) targets: Vec<ObjectId>,
}

impl Edges {
    /// Gives the first `counts[0]` targets to the first object, and so on.
    pub fn new(counts: impl IntoIterator<Item = u32>, targets: Vec<ObjectId>) -> Result<Self> {
        check_count(targets.len(), "references")?;
        let ends = counts.into_iter().scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        Ok(Self { starts: [0].into_iter().chain(ends).collect(), targets })
    }

    /// How many objects there are.
    pub(crate) fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// What an object refers to, perhaps more than once.
    pub fn of(&self, object: ObjectId) -> &[ObjectId] {
        &self.targets[self.starts[object as usize] as usize..self.starts[object as usize + 1] as usize]
    }
}

/// A reference from outside the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root {
    /// Where it lies, in [`References::origins`].
    pub origin: u32,
    /// What it refers to.
    pub object: ObjectId,
}

/// All that refers to the objects of a snapshot.
#[derive(Debug)]
pub struct References {
    /// The references from other objects.
    pub edges: Edges,
    /// Distinct, and in order. Of two paths of one length, the one from the earlier root is shown.
    pub roots: Vec<Root>,
    /// The distinct names of the places that hold roots.
    pub origins: Vec<Arc<str>>,
}

impl References {
    /// Takes the roots in any order, and perhaps more than once.
    pub fn new(edges: Edges, mut roots: Vec<Root>, origins: Vec<Arc<str>>) -> Self {
        roots.sort_unstable();
        roots.dedup();
        Self { edges, roots, origins }
    }

    pub(crate) fn rooted(&self) -> impl Iterator<Item = ObjectId> {
        self.roots.iter().map(|root| root.object)
    }
}

/// Numbers distinct names, in order of arrival.
#[derive(Default)]
pub(crate) struct Names(indexmap::IndexSet<Arc<str>, rustc_hash::FxBuildHasher>);

impl Names {
    pub fn number(&mut self, name: &str) -> u32 {
        self.0.get_index_of(name).unwrap_or_else(|| self.0.insert_full(name.into()).0) as u32
    }

    pub fn finish<T: FromIterator<Arc<str>>>(self) -> T {
        self.0.into_iter().collect()
    }
}
