//! Follows objects from one snapshot to the next.
//!
//! An address is no identity: the collector moves survivors, and gives their room to others. So the
//! moves and allocations between two snapshots are replayed in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Mono;
use super::addresses::{AddressIndex, page_of};
use super::events::Visitor;
use super::survey::Period;
use crate::graph::NONE;
use crate::{Allocations, Frame, ObjectId, Objects, Owner, StackId, Stacks};

/// The runtime's own frames at the end of a stack. They would split its objects by fast and slow paths.
const ALLOCATOR_PREFIXES: [&str; 2] = ["(wrapper alloc)", "(wrapper managed-to-native)"];

/// What is known of an object's past.
#[derive(Clone, Copy, PartialEq)]
struct Past {
    /// Its id in the snapshot before.
    earlier: ObjectId,
    /// Where it was allocated, if that was since then.
    stack: StackId,
}

const NO_PAST: Past = Past { earlier: NONE, stack: Stacks::EMPTY };

#[derive(Clone, Copy)]
enum Change {
    Move { from: u64, to: u64 },
    Birth { address: u64, stack: StackId },
}

/// Gives backtraces their ids.
struct StackNamer<'a> {
    names: &'a FxHashMap<u64, String>,
    stacks: Stacks,
    frames: FxHashMap<u64, u32>,
    /// The methods of the last backtrace, each with the stack that ends in it.
    last: Vec<(u64, StackId)>,
}

impl StackNamer<'_> {
    fn stack(&mut self, methods: &[u64]) -> StackId {
        let shared = self.last.iter().zip(methods).take_while(|((last, _), method)| last == *method).count();
        self.last.truncate(shared);
        let mut stack = self.last.last().map_or(Stacks::EMPTY, |&(_, stack)| stack);
        for &method in &methods[shared..] {
            let frame = *self.frames.entry(method).or_insert_with(|| {
                let name = self.names.get(&method).map_or("<Unknown method>", String::as_str);
                let is_allocator = ALLOCATOR_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
                let owner = if is_allocator { Owner::Allocator } else { Owner::Program };
                self.stacks.frame(Frame { function: name.into(), place: name.into(), owner })
            });
            stack = self.stacks.call(stack, frame);
            self.last.push((method, stack));
        }
        self.stacks.up_to_site(stack)
    }
}

struct ChangeReader<'a, S> {
    period: &'a Period,
    name_stack: &'a mut S,
    changes: Vec<(u64, Change)>,
}

impl<S: FnMut(&[u64]) -> StackId> Visitor for ChangeReader<'_, S> {
    fn moved(&mut self, time: u64, from: u64, to: u64) {
        if self.period.contains(&time) {
            self.changes.push((time, Change::Move { from, to }));
        }
    }

    fn allocated(&mut self, time: u64, address: u64, methods: &[u64]) {
        if self.period.contains(&time) {
            self.changes.push((time, Change::Birth { address, stack: (self.name_stack)(methods) }));
        }
    }
}

/// The past of whatever is at each address: that of the earlier snapshot, but for the `changed`.
struct Occupants {
    earlier: AddressIndex,
    changed: FxHashMap<u64, Past>,
    /// The pages of the `changed`. They are few enough to stay in the cache.
    pages: FxHashSet<u64>,
}

impl Occupants {
    fn at(&self, address: u64) -> Past {
        let unchanged = || Past { earlier: self.earlier.find(address).unwrap_or(NONE), ..NO_PAST };
        let changed = self.pages.contains(&page_of(address)).then(|| self.changed.get(&address));
        changed.flatten().copied().unwrap_or_else(unchanged)
    }

    fn put(&mut self, address: u64, past: Past) {
        if past == NO_PAST && self.earlier.find(address).is_none() {
            self.changed.remove(&address);
        } else {
            self.changed.insert(address, past);
            self.pages.insert(page_of(address));
        }
    }

    /// Maps the past of each object of the later snapshot to a number.
    fn trace(&self, earlier: &Objects, later: &Objects, map: impl Fn(Past) -> u32 + Sync) -> Vec<u32> {
        // Without allocations in the log, only class and size tell an object from one that died in its place.
        let could_be = |old: usize, new: usize| {
            let has_moved = earlier.keys[old] != later.keys[new];
            earlier.classes[old] == later.classes[new]
                && (has_moved || earlier.sizes[old] == later.sizes[new])
        };
        let past_of = |(object, &address): (usize, &u64)| match self.at(address) {
            past if past.earlier == NONE || could_be(past.earlier as usize, object) => map(past),
            past => map(Past { earlier: NONE, ..past }),
        };
        later.keys.par_iter().enumerate().map(past_of).collect()
    }
}

impl Mono {
    /// Goes through the moves and allocations of a period in order of time, merging the threads'.
    fn replay(
        &self,
        period: &Period,
        mut name_stack: impl FnMut(&[u64]) -> StackId,
        mut apply: impl FnMut(u64, Change),
    ) -> Result<()> {
        // Each buffer by the time of its next change. It is read when its turn first comes.
        let waiting = self.survey.buffers.iter().enumerate();
        let mut turns: BinaryHeap<_> = waiting
            .filter_map(|(buffer, (_, contents))| {
                Some(Reverse((contents.changes.first_if_in(period)?, buffer, None)))
            })
            .collect();
        let (mut read, mut scratch) = (Vec::new(), Vec::new());
        while let Some(mut turn) = turns.peek_mut() {
            let Reverse((due, buffer, position)) = &mut *turn;
            if position.is_none() {
                let mut reader = ChangeReader { period, name_stack: &mut name_stack, changes: Vec::new() };
                self.log.visit(&self.survey.buffers[*buffer].0, &mut scratch, &mut reader)?;
                read.push(reader.changes.into_iter().peekable());
            }
            let position = *position.get_or_insert(read.len() - 1);
            let changes = &mut read[position];
            while let Some((time, change)) = changes.next_if(|(time, _)| time <= due) {
                apply(time, change);
            }
            match changes.peek() {
                Some(&(time, _)) => *due = time,
                None => {
                    *changes = Vec::new().into_iter().peekable();
                    PeekMut::pop(turn);
                }
            }
        }
        Ok(())
    }

    /// Works out the past of whatever is at each address by the end of a snapshot.
    fn occupants(
        &self,
        snapshot: usize,
        earlier: &Objects,
        name_stack: impl FnMut(&[u64]) -> StackId,
    ) -> Result<Occupants> {
        let end_of = |snapshot: usize| *self.survey.shots[snapshot].period.end();
        let period =
            snapshot.checked_sub(1).map_or(0, |before| end_of(before).saturating_add(1))..=end_of(snapshot);
        let collections = &self.survey.collections;
        let next_collection = collections.get(collections.partition_point(|time| time < period.start()));
        let (changed, pages) = Default::default();
        let mut occupants = Occupants { earlier: AddressIndex::new(&earlier.keys), changed, pages };
        self.replay(&period, name_stack, |time, change| match change {
            Change::Move { from, to } => {
                let past = occupants.at(from);
                occupants.put(from, NO_PAST);
                occupants.put(to, past);
            }
            // Only a collection frees an address. Until then, this is a thread that the snapshot
            // stopped between making an object and logging it.
            Change::Birth { address, stack } if next_collection.is_some_and(|&next| time < next) => {
                occupants.put(address, Past { stack, ..occupants.at(address) });
            }
            Change::Birth { address, stack } => occupants.put(address, Past { stack, ..NO_PAST }),
        })?;
        Ok(occupants)
    }

    /// Hands a value of each object on from snapshot to snapshot, from before `first` until `last`.
    fn hand_on(
        &self,
        (first, before): (usize, &Objects),
        (last, objects): (usize, &Objects),
        mut name_stack: impl FnMut(&[u64]) -> StackId + Send,
        value: impl Fn(Past, Option<&[u32]>) -> u32 + Sync,
    ) -> Result<Vec<u32>> {
        let (mut between, mut values): (Option<Objects>, Option<Vec<u32>>) = (None, None);
        let mut spare = Objects::default();
        for snapshot in first..=last {
            let earlier = between.as_ref().unwrap_or(before);
            let read_next = || (snapshot < last).then(|| self.read_objects(snapshot, spare)).transpose();
            let (next, occupants) =
                rayon::join(read_next, || self.occupants(snapshot, earlier, &mut name_stack));
            let (next, handed_on) = (next?, |past| value(past, values.as_deref()));
            values = Some(occupants?.trace(earlier, next.as_ref().unwrap_or(objects), handed_on));
            spare = std::mem::replace(&mut between, next).unwrap_or_default();
        }
        Ok(values.unwrap_or_default())
    }

    pub(super) fn follow(
        &self,
        (index, earlier): (usize, &Objects),
        later: (usize, &Objects),
    ) -> Result<Vec<ObjectId>> {
        let original = |past: Past, originals: Option<&[u32]>| match originals {
            Some(originals) if past.earlier != NONE => originals[past.earlier as usize],
            _ => past.earlier,
        };
        self.hand_on((index + 1, earlier), later, |_| Stacks::EMPTY, original)
    }

    pub(super) fn find_allocations(&self, snapshot: usize, objects: &Objects) -> Result<Allocations> {
        let names = &self.survey.methods;
        let mut namer =
            StackNamer { names, stacks: Stacks::default(), frames: FxHashMap::default(), last: vec![] };
        let stack = |past: Past, stacks: Option<&[u32]>| match stacks {
            Some(stacks) if past.stack == Stacks::EMPTY && past.earlier != NONE => {
                stacks[past.earlier as usize]
            }
            _ => past.stack,
        };
        let of_objects = self.hand_on(
            (0, &Objects::default()),
            (snapshot, objects),
            |methods| namer.stack(methods),
            stack,
        )?;
        Ok(Allocations { stacks: namer.stacks.into(), of_objects })
    }
}
