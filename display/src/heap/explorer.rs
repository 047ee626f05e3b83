//! The operations on the sets of one input, by the names that users give them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use erprof_heap_graph::{Condition, Owner, Selection, SetId, Sets, Snapshot, StackId};
use serde::Deserialize;

use super::report::{self, Request, bytes};
use super::{classes, input, names, objects, trees};
use crate::analysis::Analysis;
use crate::load::Dataset;
use crate::lookup::Pattern;
use crate::messages::warn;
use crate::table::{Cell, Layout, Place, Row, Table};

/// Which members of a set go into a new one: a [`Condition`], as a user gives it.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "of")]
pub enum Filter {
    Class(String),
    Referencing(String),
    ReferencedBy(String),
    ReferencingSet(String),
    ReferencedBySet(String),
    Intersect(String),
    RetainedBy(String),
    AllocatedBy(String),
    AllocatedUnder(String),
    Stack(String),
    Lost,
}

/// A table of a set, of its snapshot, or of an object in that snapshot.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind", content = "of")]
pub enum View {
    Classes,
    Functions,
    Stacks,
    Retained,
    Dominators,
    Paths,
    Roots,
    /// Since this snapshot, or else since the one before.
    Growth(Option<String>),
    Objects,
    Dominated(String),
    Object(String),
    Path(String),
}

/// An input with at least one snapshot, and the sets that have been made in it.
pub struct Explorer {
    sets: Sets,
    /// What it reads.
    pub(super) files: Vec<PathBuf>,
}

impl Explorer {
    /// Opens a Mono log or an experiment. What `wrappers` allocate counts as their callers'.
    pub fn open(path: &Path, wrappers: Option<Pattern>) -> Result<Self> {
        let (heap, files) = input::open(path, wrappers)?;
        Ok(Self { sets: Sets::new(heap), files })
    }

    /// The snapshots of what is loaded, if it has any. They are read apart from it, on first use.
    pub fn of(analysis: &Analysis) -> Result<Option<Self>> {
        let dataset = &analysis.dataset;
        if dataset.parts.iter().all(|part| part.recording.snapshots().next().is_none()) {
            return Ok(None);
        }
        let own = Analysis::new(Dataset::load(dataset.inputs.clone())?, analysis.binaries.search.clone());
        let (heap, files) = input::of(own, None);
        input::warn_of_faults(&heap);
        Ok((!heap.summaries().is_empty()).then(|| Self { sets: Sets::new(heap), files }))
    }

    /// The last snapshot of the process whose heap grew largest. The very last is often a shell's.
    pub fn last_snapshot(&self) -> String {
        let summaries = self.sets.heap.summaries();
        let process =
            summaries.iter().max_by_key(|summary| summary.total.bytes).map(|summary| summary.process);
        self.number(
            summaries.iter().rposition(|summary| Some(summary.process) == process).unwrap_or_default(),
        )
    }

    /// The position of the snapshot that has this number.
    pub fn snapshot(&self, word: &str) -> Result<usize> {
        let count = self.sets.heap.summaries().len();
        let number = word.parse().ok().filter(|number| (1..=count).contains(number));
        Ok(number.with_context(|| format!("there is no snapshot `{word}`; choose from 1 to {count}"))? - 1)
    }

    fn set(&self, label: &str) -> Result<SetId> {
        self.sets.find(label).with_context(|| format!("there is no set `{label}`; `sets` lists them"))
    }

    fn number(&self, set: SetId) -> String {
        self.sets[set].number.clone()
    }

    /// A set's number, which stays when its name changes.
    pub fn number_of(&self, label: &str) -> Result<String> {
        self.set(label).map(|set| self.number(set))
    }

    /// The set that one refines, unless it is a snapshot.
    pub fn parent(&self, label: &str) -> Result<Option<String>> {
        Ok(self.sets[self.set(label)?].origin.as_ref().map(|&(parent, _)| self.number(parent)))
    }

    fn noun(&self, set: SetId) -> String {
        let set = &self.sets[set];
        format!("{} {}", if set.origin.is_none() { "snapshot" } else { "set" }, set.label())
    }

    /// What tells a set from its parent.
    fn describe(&self, set: SetId) -> String {
        let Some((_, condition)) = &self.sets[set].origin else {
            return format!("snapshot {}", self.number(set));
        };
        match condition {
            Condition::Class(class) => format!("of class {class}"),
            Condition::ReferencingClass(class) => format!("referencing class {class}"),
            Condition::ReferencedByClass(class) => format!("referenced by class {class}"),
            &Condition::Referencing(other) => format!("referencing {}", self.noun(other)),
            &Condition::ReferencedBy(other) => format!("referenced by {}", self.noun(other)),
            &Condition::RetainedBy(other) => format!("retained by {}", self.noun(other)),
            &Condition::In(other) => format!("also in {}", self.noun(other)),
            &Condition::NotIn(other) => format!("not in {}", self.noun(other)),
            Condition::AllocatedBy(function) => format!("allocated by {function}"),
            Condition::AllocatedUnder(function) => format!("allocated under {function}"),
            Condition::Stack(stack) => format!("allocated by stack {stack}"),
            Condition::Lost => "lost".into(),
        }
    }

    fn has_many_processes(&self) -> bool {
        self.sets.heap.summaries().windows(2).any(|pair| pair[0].process != pair[1].process)
    }

    fn subject(&self, set: SetId) -> String {
        match self.sets[set].origin {
            Some((parent, _)) => {
                format!("{} ({}, {})", self.noun(set), self.noun(parent), self.describe(set))
            }
            None if self.has_many_processes() => {
                format!("{}, of {}", self.noun(set), self.sets.select(set).snapshot.summary().process_name)
            }
            None => self.noun(set),
        }
    }

    /// One line on what a set is and holds.
    pub fn summary(&self, label: &str) -> Result<String> {
        let set = self.set(label)?;
        let total = self.sets[set].total;
        let plural = if total.objects == 1 { "" } else { "s" };
        Ok(format!("{}: {} object{plural}, {} bytes", self.subject(set), total.objects, total.bytes))
    }

    pub fn snapshots(&self) -> Table {
        let headings = ["Snapshot", "Time", "Objects", "Bytes", "Pause", "Process", "Trigger"];
        let mut table = Table::new(Layout::Plain, &headings);
        for (number, summary) in (1..).zip(self.sets.heap.summaries()) {
            table.rows.push(Row::item([
                Cell::count(number),
                Cell::time(summary.time),
                Cell::count(summary.total.objects),
                bytes(summary.total.bytes),
                Cell::time(summary.pause),
                Cell::text(&summary.process_name),
                Cell::text(&summary.trigger),
            ]));
        }
        table
    }

    pub fn sets(&self) -> Table {
        let mut table = report::table(Layout::Tree, "Sets".into(), &["Objects", "Bytes", "Set"]);
        for (id, depth, has_next_sibling) in self.sets.walk() {
            let set = &self.sets[id];
            let figures = [Cell::count(set.total.objects), bytes(set.total.bytes)];
            let cells = [figures, [Cell::text(set.label()), Cell::text(self.describe(id))]].concat();
            table.rows.push(Row { place: Place::Node { depth, has_next_sibling }, cells });
        }
        table
    }

    /// Without a `limit`, lists are whole, but for those of single objects, and trees are cut.
    pub fn view(&self, label: &str, view: &View, limit: Option<usize>) -> Result<Table> {
        let set = self.set(label)?;
        let request = &Request { selection: self.sets.select(set), subject: self.subject(set), limit };
        match view {
            View::Classes => classes::classes(request),
            View::Functions => classes::functions(request),
            View::Stacks => classes::stacks(request),
            View::Retained => classes::retained(request),
            View::Roots => classes::roots(request),
            View::Dominators => trees::dominators(request),
            View::Paths => trees::paths(request),
            View::Growth(since) => self.growth(since.as_deref(), set, limit),
            View::Objects => objects::members(request),
            View::Dominated(object) => objects::dominated(request, object),
            View::Object(object) => objects::references(request, object),
            View::Path(object) => objects::path(request, object),
        }
    }

    fn growth(&self, since: Option<&str>, set: SetId, limit: Option<usize>) -> Result<Table> {
        let (summaries, after) = (self.sets.heap.summaries(), self.sets[set].snapshot);
        let previous = summaries[..after].iter().rposition(|other| other.process == summaries[after].process);
        let before = match (since, previous) {
            (Some(word), _) => self.snapshot(word)?,
            (None, Some(previous)) => previous,
            (None, None) => bail!("snapshot {} is the first of its process, so it has not grown", after + 1),
        };
        let title = format!("Growth by class of {} since snapshot {}", self.subject(set), before + 1);
        Ok(classes::growth(
            title,
            self.sets.census_in(set, before)?,
            self.sets.select(set).by_class()?,
            limit,
        ))
    }

    /// Makes a set below another, and gives its number.
    pub fn refine(&mut self, label: &str, filter: &Filter) -> Result<String> {
        let set = self.set(label)?;
        let snapshot = self.sets.select(set).snapshot;
        let other = |label: &str| self.set(label).inspect(|&other| self.warn_of_identity(set, other));
        let condition = match filter {
            Filter::Class(class) => Condition::Class(find_class(snapshot, class)?),
            Filter::Referencing(class) => Condition::ReferencingClass(find_class(snapshot, class)?),
            Filter::ReferencedBy(class) => Condition::ReferencedByClass(find_class(snapshot, class)?),
            Filter::ReferencingSet(label) => Condition::Referencing(other(label)?),
            Filter::ReferencedBySet(label) => Condition::ReferencedBy(other(label)?),
            Filter::Intersect(label) => Condition::In(other(label)?),
            Filter::RetainedBy(label) => Condition::RetainedBy(other(label)?),
            Filter::AllocatedBy(function) => {
                Condition::AllocatedBy(find_site(self.sets.select(self.sets[set].snapshot), function)?)
            }
            Filter::AllocatedUnder(function) => Condition::AllocatedUnder(find_function(snapshot, function)?),
            Filter::Stack(number) => Condition::Stack(find_stack(snapshot, number)?),
            Filter::Lost => Condition::Lost,
        };
        self.sets.refine(set, condition).map(|set| self.number(set))
    }

    /// Makes A - B below A and B - A below B, and gives their numbers.
    pub fn compare(&mut self, a: &str, b: &str) -> Result<[String; 2]> {
        let (a, b) = (self.set(a)?, self.set(b)?);
        self.warn_of_identity(a, b);
        Ok(self.sets.compare(a, b)?.map(|set| self.number(set)))
    }

    /// The classes of the two sets that [`compare`](Self::compare) made.
    pub fn comparison(&self, [a, b]: &[String; 2], limit: Option<usize>) -> Result<Table> {
        let sets = [self.set(a)?, self.set(b)?];
        let title = format!("Classes in {} and in {}", self.subject(sets[0]), self.subject(sets[1]));
        let [a, b] = sets.map(|set| self.sets.select(set).by_class());
        Ok(classes::side_by_side(title, sets.map(|set| self.noun(set)), [a?, b?], limit))
    }

    fn warn_of_identity(&self, a: SetId, b: SetId) {
        let (heap, [a, b]) = (&self.sets.heap, [a, b].map(|set| self.sets[set].snapshot));
        if heap.summaries()[a].process != heap.summaries()[b].process {
            let [a, b] = [a.min(b) + 1, a.max(b) + 1];
            warn(&format!("snapshots {a} and {b} are of different processes, so they share no object"));
        } else if let Some(warning) = heap.identity_warning.filter(|_| a != b) {
            warn(warning);
        }
    }

    pub fn rename(&mut self, label: &str, name: &str) -> Result<()> {
        self.sets.rename(self.set(label)?, name)
    }

    /// Removes a set with its refinements.
    pub fn remove(&mut self, label: &str) -> Result<()> {
        self.sets.remove(self.set(label)?)
    }
}

/// A class that has lost its last object is still known by its exact name.
fn find_class(snapshot: Snapshot, text: &str) -> Result<String> {
    if snapshot.objects()?.class_names.iter().any(|name| **name == *text) {
        return Ok(text.to_owned());
    }
    names::find("object of class", text, snapshot.census()?.iter().map(|(name, _)| &**name))
        .map(str::to_owned)
}

fn find_function(snapshot: Snapshot, text: &str) -> Result<String> {
    let functions = snapshot.allocations()?.stacks.frames().map(|frame| &*frame.function);
    names::find("allocation in a function", text, functions).map(str::to_owned)
}

fn find_site(everything: Selection, text: &str) -> Result<String> {
    let function = find_function(everything.snapshot, text)?;
    let mut frames = everything.snapshot.allocations()?.stacks.frames();
    ensure!(
        frames.any(|frame| *frame.function == function && frame.owner == Owner::Program)
            || everything.by_function()?.iter().any(|(name, _)| **name == function),
        "what `{function}` allocates counts as its callers'; use `allocated_under`"
    );
    Ok(function)
}

fn find_stack(snapshot: Snapshot, word: &str) -> Result<StackId> {
    let count = snapshot.allocations()?.stacks.count();
    let stack = word.parse().ok().filter(|&stack: &StackId| (stack as usize) < count);
    stack.with_context(|| format!("there is no stack `{word}`; `stacks` lists them"))
}
