//! The snapshots of one input. Each part of one is read or worked out when it is first needed.

use std::cell::{OnceCell, RefCell};
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::graph::NONE;
use crate::{Allocations, Census, Dominators, Forest, Members, ObjectId, Objects, References, Tally, reach};

/// What is known of a snapshot without reading it.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// Nanoseconds since the recording began.
    pub time: u64,
    /// Tells processes apart. No object is in the snapshots of two.
    pub process: usize,
    /// That process, as users know it.
    pub process_name: String,
    /// Why it was taken.
    pub trigger: String,
    /// For how long the process was stopped, in nanoseconds.
    pub pause: u64,
    /// All its objects.
    pub total: Tally,
    /// The same by class, if the source had to count them anyway.
    pub census: Option<Census>,
}

/// Reads snapshots, which it knows by their position. Those of one process are in order of time.
pub trait Source: Send {
    /// The objects of a snapshot.
    fn objects(&self, snapshot: usize) -> Result<Objects>;

    /// What refers to them.
    fn references(&self, snapshot: usize, objects: &Objects) -> Result<References>;

    /// Where they were allocated. Fails if that was not recorded.
    fn allocations(&self, snapshot: usize, objects: &Objects) -> Result<Allocations>;

    /// For each object of a later snapshot, its id in an earlier one of its process, or `u32::MAX`.
    fn counterparts(&self, earlier: (usize, &Objects), later: (usize, &Objects)) -> Result<Vec<ObjectId>>;
}

#[derive(Default)]
struct Parts {
    objects: OnceCell<Objects>,
    references: OnceCell<References>,
    allocations: OnceCell<Allocations>,
    reachable: OnceCell<Members>,
    dominators: OnceCell<Dominators>,
    paths: OnceCell<Forest>,
}

fn cached<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

/// Two snapshots, and the [`Source::counterparts`] of the second in the first.
type Pairing = ([usize; 2], Arc<Vec<ObjectId>>);

/// The snapshots of one input.
pub struct Heap {
    summaries: Vec<Summary>,
    parts: Vec<Parts>,
    source: Box<dyn Source>,
    last_pairing: RefCell<Option<Pairing>>,
    /// What is wrong with the input. Snapshots that are not whole are left out.
    pub faults: Vec<String>,
    /// Why objects may be mistaken for one another between snapshots, if they may.
    pub identity_warning: Option<&'static str>,
}

impl Heap {
    /// The snapshots that `source` reads.
    pub fn new(summaries: Vec<Summary>, source: impl Source + 'static) -> Self {
        Self {
            parts: summaries.iter().map(|_| Parts::default()).collect(),
            summaries,
            source: Box::new(source),
            last_pairing: RefCell::default(),
            faults: Vec::new(),
            identity_warning: None,
        }
    }

    /// One for each snapshot.
    pub fn summaries(&self) -> &[Summary] {
        &self.summaries
    }

    /// The snapshot at a position of [`summaries`](Self::summaries).
    pub fn snapshot(&self, index: usize) -> Snapshot<'_> {
        Snapshot { heap: self, index }
    }

    /// The objects of snapshot `to` that are `members` of snapshot `from`.
    pub(crate) fn carry(&self, members: Members, from: usize, to: usize) -> Result<Members> {
        if from == to {
            return Ok(members);
        }
        let mut carried = Members::with_capacity(self.snapshot(to).objects()?.count());
        if self.summaries[from].process != self.summaries[to].process {
            return Ok(carried);
        }
        let counterparts = self.counterparts([from.min(to), from.max(to)])?;
        for (later, &earlier) in counterparts.iter().enumerate().filter(|(_, earlier)| **earlier != NONE) {
            let (source, target) =
                if from < to { (earlier as usize, later) } else { (later, earlier as usize) };
            if members[source] {
                carried.insert(target);
            }
        }
        Ok(carried)
    }

    fn counterparts(&self, pair: [usize; 2]) -> Result<Arc<Vec<ObjectId>>> {
        let counterparts = match self.last_pairing.take().filter(|(last, _)| *last == pair) {
            Some((_, counterparts)) => counterparts,
            None => {
                let [earlier, later] =
                    pair.map(|index| self.snapshot(index).objects().map(|all| (index, all)));
                self.source.counterparts(earlier?, later?)?.into()
            }
        };
        self.last_pairing.replace(Some((pair, counterparts.clone())));
        Ok(counterparts)
    }
}

/// One snapshot of a heap.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    heap: &'a Heap,
    index: usize,
}

impl<'a> Snapshot<'a> {
    fn parts(self) -> &'a Parts {
        &self.heap.parts[self.index]
    }

    /// The parts are read at different times, and must still be of the same objects.
    fn checked<T>(self, part: T, count: impl Fn(&T) -> usize) -> Result<T> {
        let is_same = count(&part) as u64 == self.summary().total.objects;
        ensure!(is_same, "snapshot {} has changed since the input was opened", self.index + 1);
        Ok(part)
    }

    /// What is known without reading it.
    pub fn summary(self) -> &'a Summary {
        &self.heap.summaries[self.index]
    }

    /// Its objects.
    pub fn objects(self) -> Result<&'a Objects> {
        cached(&self.parts().objects, || self.checked(self.heap.source.objects(self.index)?, Objects::count))
    }

    /// What refers to them.
    pub fn references(self) -> Result<&'a References> {
        cached(&self.parts().references, || {
            self.checked(self.heap.source.references(self.index, self.objects()?)?, |all| all.edges.count())
        })
    }

    /// Where they were allocated.
    pub fn allocations(self) -> Result<&'a Allocations> {
        cached(&self.parts().allocations, || {
            self.checked(self.heap.source.allocations(self.index, self.objects()?)?, |all| {
                all.of_objects.len()
            })
        })
    }

    /// The objects that a path from a root leads to.
    pub fn reachable(self) -> Result<&'a Members> {
        cached(&self.parts().reachable, || Ok(reach::reachable(self.references()?)))
    }

    /// Its dominator tree.
    pub fn dominators(self) -> Result<&'a Dominators> {
        cached(&self.parts().dominators, || Ok(Dominators::new(self.references()?, &self.objects()?.sizes)))
    }

    /// The tree of shortest paths from the roots. Each lost structure is a tree of its own.
    pub fn paths(self) -> Result<&'a Forest> {
        cached(&self.parts().paths, || Ok(reach::shortest_paths(self.references()?)))
    }

    /// Its objects by class. They are not kept for this, so a run over many snapshots holds only one.
    pub fn census(self) -> Result<Census> {
        match (&self.summary().census, self.parts().objects.get()) {
            (Some(census), _) => Ok(census.clone()),
            (None, Some(objects)) => Ok(objects.by_class(0..objects.count())),
            (None, None) => self.heap.source.objects(self.index).map(|all| all.by_class(0..all.count())),
        }
    }
}
