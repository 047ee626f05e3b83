//! Sets of objects, in a tree: each snapshot is a set, and every other set refines one.

use std::borrow::Cow;

use anyhow::{Result, ensure};

use crate::{Census, Heap, Members, ObjectId, Snapshot, StackId, Tally, reach};

/// A set's position. The first sets are the snapshots, in their order.
pub type SetId = usize;

/// What the members of a new set have in common. Other sets may be of any snapshot.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// They are of this class.
    Class(String),
    /// They refer to an object of this class.
    ReferencingClass(String),
    /// An object of this class refers to them.
    ReferencedByClass(String),
    /// They refer to a member of this set.
    Referencing(SetId),
    /// A member of this set refers to them.
    ReferencedBy(SetId),
    /// They would be freed if the members of this set were.
    RetainedBy(SetId),
    /// They are in this set.
    In(SetId),
    /// They are not in this set.
    NotIn(SetId),
    /// This function allocated them.
    AllocatedBy(String),
    /// This function was on the stack that allocated them.
    AllocatedUnder(String),
    /// This stack allocated them.
    Stack(StackId),
    /// No path from a root leads to them.
    Lost,
}

/// Some objects of one snapshot.
#[derive(Debug)]
pub struct Set {
    /// `2` for the second snapshot, and `2.1`, `2.2`... for the sets within it.
    pub number: String,
    /// What the user has called it. A script may reach one set by two routes, and name it on each.
    names: Vec<String>,
    /// Its snapshot.
    pub snapshot: usize,
    /// The set that it refines, and by what. A snapshot has none.
    pub origin: Option<(SetId, Condition)>,
    /// Its members, counted.
    pub total: Tally,
    children: Vec<SetId>,
    /// A snapshot has none, so that it need not be read.
    members: Option<Members>,
    is_removed: bool,
}

impl Set {
    /// What it is best called.
    pub fn label(&self) -> &str {
        self.names.last().unwrap_or(&self.number)
    }
}

/// A set with its snapshot, which is all that a breakdown needs.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    /// The snapshot.
    pub snapshot: Snapshot<'a>,
    /// Its members, unless it is the whole snapshot.
    pub(crate) part: Option<&'a Members>,
}

impl<'a> Selection<'a> {
    /// A bit for each object of the snapshot.
    pub fn members(self) -> Result<Cow<'a, Members>> {
        if let Some(part) = self.part {
            return Ok(Cow::Borrowed(part));
        }
        let mut all = Members::with_capacity(self.snapshot.objects()?.count());
        all.insert_range(..);
        Ok(Cow::Owned(all))
    }
}

/// A heap, and the sets that have been made in it.
pub struct Sets {
    /// The heap.
    pub heap: Heap,
    sets: Vec<Set>,
    /// How many have been made in each snapshot.
    made: Vec<usize>,
}

impl std::ops::Index<SetId> for Sets {
    type Output = Set;

    fn index(&self, set: SetId) -> &Set {
        &self.sets[set]
    }
}

impl Sets {
    /// Begins with the snapshots.
    pub fn new(heap: Heap) -> Self {
        let whole = |(snapshot, summary): (usize, &crate::Summary)| Set {
            number: (snapshot + 1).to_string(),
            names: Vec::new(),
            snapshot,
            origin: None,
            total: summary.total,
            children: Vec::new(),
            members: None,
            is_removed: false,
        };
        let sets: Vec<_> = heap.summaries().iter().enumerate().map(whole).collect();
        Self { heap, made: vec![0; sets.len()], sets }
    }

    /// A set, ready to be broken down.
    pub fn select(&self, set: SetId) -> Selection<'_> {
        Selection { snapshot: self.heap.snapshot(self[set].snapshot), part: self[set].members.as_ref() }
    }

    /// The set that has this number or name.
    pub fn find(&self, label: &str) -> Option<SetId> {
        let is_it = |set: &Set| set.number == label || set.names.iter().any(|name| name == label);
        self.sets.iter().position(|set| !set.is_removed && is_it(set))
    }

    /// Every set, each followed by its refinements, with its depth and whether a sibling follows.
    pub fn walk(&self) -> impl Iterator<Item = (SetId, usize, bool)> {
        let level = |sets: &[SetId], depth| {
            Vec::from_iter(sets.iter().rev().enumerate().map(|(later, &set)| (set, depth, later > 0)))
        };
        let mut pending = level(&Vec::from_iter(0..self.made.len()), 0);
        std::iter::from_fn(move || {
            let next @ (set, depth, _) = pending.pop()?;
            pending.extend(level(&self[set].children, depth + 1));
            Some(next)
        })
    }

    /// Gives a set a further name. A name begins with a letter, so that it is never another set's number.
    pub fn rename(&mut self, set: SetId, name: &str) -> Result<()> {
        ensure!(name.starts_with(char::is_alphabetic), "a set's name begins with a letter, unlike `{name}`");
        ensure!(self.find(name).is_none_or(|other| other == set), "another set is named `{name}`");
        self.sets[set].names.push(name.to_owned());
        Ok(())
    }

    /// Removes a set with its refinements.
    pub fn remove(&mut self, set: SetId) -> Result<()> {
        let Some((parent, _)) = self[set].origin else { anyhow::bail!("a snapshot cannot be dropped") };
        self.sets[parent].children.retain(|&child| child != set);
        let mut pending = vec![set];
        while let Some(set) = pending.pop().map(|set| &mut self.sets[set]) {
            (set.is_removed, set.members) = (true, None);
            pending.append(&mut set.children);
        }
        Ok(())
    }

    /// The members of a set that meet a condition, as a set below it. If there is one already, that one.
    pub fn refine(&mut self, parent: SetId, condition: Condition) -> Result<SetId> {
        let is_same = |&child: &SetId| self[child].origin.as_ref().is_some_and(|(_, own)| *own == condition);
        if let Some(known) = self[parent].children.iter().copied().find(is_same) {
            return Ok(known);
        }
        let (snapshot, selection) = (self[parent].snapshot, self.select(parent));
        let mut members = self.meeting(snapshot, &condition)?;
        members.intersect_with(&*selection.members()?);
        let objects = selection.snapshot.objects()?;
        let total = members.ones().map(|object| objects.tally(object as ObjectId)).sum();
        self.made[snapshot] += 1;
        let set = self.sets.len();
        self.sets.push(Set {
            number: format!("{}.{}", snapshot + 1, self.made[snapshot]),
            names: Vec::new(),
            snapshot,
            origin: Some((parent, condition)),
            total,
            children: Vec::new(),
            members: Some(members),
            is_removed: false,
        });
        self.sets[parent].children.push(set);
        Ok(set)
    }

    /// A - B below A, and B - A below B.
    pub fn compare(&mut self, a: SetId, b: SetId) -> Result<[SetId; 2]> {
        Ok([self.refine(a, Condition::NotIn(b))?, self.refine(b, Condition::NotIn(a))?])
    }

    /// By class, what the conditions that made a set select in any snapshot.
    pub fn census_in(&self, set: SetId, snapshot: usize) -> Result<Census> {
        let origins =
            std::iter::successors(self[set].origin.as_ref(), |(parent, _)| self[*parent].origin.as_ref());
        let mut part: Option<Members> = None;
        for (_, condition) in origins {
            let meeting = self.meeting(snapshot, condition)?;
            part = Some(part.map(|part| &part & &meeting).unwrap_or(meeting));
        }
        Selection { snapshot: self.heap.snapshot(snapshot), part: part.as_ref() }.by_class()
    }

    /// All the objects of a snapshot that meet a condition.
    fn meeting(&self, index: usize, condition: &Condition) -> Result<Members> {
        let snapshot = self.heap.snapshot(index);
        let carried = |&set: &SetId| {
            self.heap.carry(self.select(set).members()?.into_owned(), self[set].snapshot, index)
        };
        let allocated = |wanted: &dyn Fn(&crate::Stacks) -> Vec<bool>| {
            let allocations = snapshot.allocations()?;
            let is_wanted = wanted(&allocations.stacks);
            Ok(those(&allocations.of_objects, |&stack| is_wanted[stack as usize]))
        };
        match condition {
            Condition::Class(name) => of_class(snapshot, name),
            Condition::ReferencingClass(name) => referencing(snapshot, &of_class(snapshot, name)?),
            Condition::ReferencedByClass(name) => referenced_by(snapshot, &of_class(snapshot, name)?),
            Condition::Referencing(set) => referencing(snapshot, &carried(set)?),
            Condition::ReferencedBy(set) => referenced_by(snapshot, &carried(set)?),
            Condition::RetainedBy(set) => {
                Ok(reach::retained(snapshot.references()?, snapshot.reachable()?, &carried(set)?))
            }
            Condition::In(set) => carried(set),
            Condition::NotIn(set) => carried(set).map(complement),
            Condition::AllocatedBy(function) => allocated(&|stacks| stacks.ending_in(function)),
            Condition::AllocatedUnder(function) => allocated(&|stacks| stacks.passing_through(function)),
            Condition::Stack(wanted) => {
                Ok(those(&snapshot.allocations()?.of_objects, |stack| stack == wanted))
            }
            Condition::Lost => snapshot.reachable().cloned().map(complement),
        }
    }
}

fn complement(mut members: Members) -> Members {
    members.toggle_range(..);
    members
}

/// The objects whose value in a column passes a test.
fn those<T>(column: &[T], test: impl Fn(&T) -> bool) -> Members {
    let word = |values: &[T]| values.iter().rev().fold(0, |bits, value| bits << 1 | usize::from(test(value)));
    Members::with_capacity_and_blocks(column.len(), column.chunks(usize::BITS as usize).map(word))
}

fn of_class(snapshot: Snapshot, name: &str) -> Result<Members> {
    let objects = snapshot.objects()?;
    let wanted = objects.class_names.iter().position(|own| **own == *name);
    Ok(those(&objects.classes, |&class| Some(class as usize) == wanted))
}

fn referencing(snapshot: Snapshot, targets: &Members) -> Result<Members> {
    let edges = &snapshot.references()?.edges;
    let refers =
        |&object: &usize| edges.of(object as ObjectId).iter().any(|&target| targets[target as usize]);
    let mut members = Members::with_capacity(edges.count());
    members.extend((0..edges.count()).filter(refers));
    Ok(members)
}

fn referenced_by(snapshot: Snapshot, sources: &Members) -> Result<Members> {
    let edges = &snapshot.references()?.edges;
    let mut members = Members::with_capacity(edges.count());
    members.extend(
        sources.ones().flat_map(|source| edges.of(source as ObjectId)).map(|&target| target as usize),
    );
    Ok(members)
}
