//! What is alive in a heap, and what keeps it so.
//!
//! A [`Source`] reads the snapshots of one input: [`mono`] those in a log of Mono's profiler, and
//! [`native`] those in an experiment. A [`Heap`] asks it for each part of a snapshot when that part
//! is first needed, and [`Sets`] holds the sets of objects that a user has made from them.
//!
//! A snapshot may hold a list of ten million objects, so objects are indexes into columns, and no
//! walk recurses.

mod breakdown;
mod dominators;
mod forest;
mod graph;
mod heap;
pub mod mono;
pub mod native;
mod outline;
mod reach;
mod sets;
mod stacks;

pub use breakdown::{Growth, Retention};
pub use dominators::Dominators;
pub use fixedbitset::FixedBitSet as Members;
pub use forest::Forest;
pub use graph::{Census, Edges, ObjectId, Objects, References, Root, Tally};
pub use heap::{Heap, Snapshot, Source, Summary};
pub use outline::Branch;
pub use sets::{Condition, Selection, Set, SetId, Sets};
pub use stacks::{Allocations, Frame, Owner, StackId, Stacks};

/// Stands in place of a root above the objects that none leads to.
pub const LOST: &str = "<Lost>";
