//! The one pass over a whole log. It finds the snapshots, counts their classes, and notes which
//! buffers to come back to.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::events::{Note, RootRange, Visitor};
use super::log::{Buffer, Fault, Log};
use crate::graph::Names;
use crate::{Census, Tally};

const UNKNOWN_CLASS: &str = "<Unknown class>";
const BATCH_BUFFERS: usize = 16;

/// From one time to another, by the log's clock.
pub type Period = RangeInclusive<u64>;

/// The times of the first and the last of some events in a buffer.
#[derive(Clone, Copy, Default)]
pub struct Times(Option<(u64, u64)>);

impl Times {
    fn add(&mut self, time: u64) {
        self.0 = Some((self.0.map_or(time, |(first, _)| first), time));
    }

    /// The first, if any may be in the period.
    pub fn first_if_in(self, period: &Period) -> Option<u64> {
        self.0.filter(|(first, last)| first <= period.end() && last >= period.start()).map(|(first, _)| first)
    }
}

/// What a buffer holds.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    /// Objects of snapshots, and roots.
    pub graph: Times,
    /// Moves and allocations.
    pub changes: Times,
}

/// The objects between two marks of one buffer, by vtable.
struct Run {
    time: u64,
    tallies: Vec<(u64, Tally)>,
}

/// What one buffer adds to the survey.
#[derive(Default)]
struct Digest {
    contents: Contents,
    notes: Vec<(u64, Note)>,
    runs: Vec<Run>,
    /// The run that is being counted.
    tallies: FxHashMap<u64, Tally>,
    last_object_time: u64,
    has_moves: bool,
    has_stacks: bool,
    broken_at: Option<u64>,
}

impl Digest {
    fn end_run(&mut self) {
        if !self.tallies.is_empty() {
            let time = self.last_object_time;
            self.runs.push(Run { time, tallies: std::mem::take(&mut self.tallies).into_iter().collect() });
            self.contents.graph.add(time);
        }
    }
}

impl Visitor for Digest {
    #[inline(always)]
    fn object(&mut self, time: u64, _: u64, vtable: u64, size: u64) {
        self.last_object_time = time;
        let tally = Tally { objects: u64::from(size > 0), bytes: size };
        match self.tallies.get_mut(&vtable) {
            Some(sum) => *sum += tally,
            None => {
                self.contents.graph.add(time);
                self.tallies.insert(vtable, tally);
            }
        }
    }

    fn root(&mut self, time: u64, _: u64, _: u64) {
        self.contents.graph.add(time);
    }

    #[inline(always)]
    fn moved(&mut self, time: u64, _: u64, _: u64) {
        self.contents.changes.add(time);
        self.has_moves = true;
    }

    fn allocated(&mut self, time: u64, _: u64, methods: &[u64]) {
        self.contents.changes.add(time);
        self.has_stacks |= !methods.is_empty();
    }

    fn note(&mut self, time: u64, note: Note) {
        if matches!(note, Note::SnapshotStart | Note::SnapshotEnd) {
            self.end_run();
        }
        self.notes.push((time, note));
    }
}

/// What each pointer stood for, and since when: unloading a domain frees them for other uses.
#[derive(Default)]
struct Meanings<T>(FxHashMap<u64, Vec<(u64, T)>>);

impl<T: Copy> Meanings<T> {
    fn add(&mut self, pointer: u64, time: u64, meaning: T) {
        self.0.entry(pointer).or_default().push((time, meaning));
    }

    fn at(&self, pointer: u64, time: u64) -> Option<T> {
        let meanings = self.0.get(&pointer)?;
        Some(meanings[meanings.partition_point(|&(since, _)| since <= time).saturating_sub(1)].1)
    }
}

/// A whole snapshot.
pub struct Shot {
    pub period: Period,
    pub thread: u64,
    pub total: Tally,
    pub census: Census,
}

#[derive(Default)]
pub struct Survey {
    /// In order of time.
    pub shots: Vec<Shot>,
    /// In the order of the file.
    pub buffers: Vec<(Buffer, Contents)>,
    pub class_names: Arc<[Arc<str>]>,
    classes: Meanings<u32>,
    vtables: Meanings<u64>,
    pub methods: FxHashMap<u64, String>,
    /// In order of time: ranges by their start, or `None` where one is removed.
    pub root_ranges: Vec<(u64, u64, Option<RootRange>)>,
    /// When each collection began, in order.
    pub collections: Vec<u64>,
    pub has_moves: bool,
    pub has_stacks: bool,
    pub faults: Vec<String>,
}

impl Survey {
    pub fn of(log: &Log) -> Result<Self> {
        let digest = |scratch: &mut Vec<u8>, buffer: io::Result<Buffer>| {
            let (buffer, mut digest) = (buffer?, Digest::default());
            digest.broken_at = log.visit(&buffer, scratch, &mut digest)?;
            digest.end_run();
            Ok((buffer, digest))
        };
        let mut buffers = log.buffers();
        // One thread finds a batch, which may mean unpacking it, while the others digest theirs.
        let batches = std::iter::from_fn(|| {
            Some(Vec::from_iter(buffers.by_ref().take(BATCH_BUFFERS))).filter(|batch| !batch.is_empty())
        });
        let digests = batches.par_bridge().flatten_iter().map_init(Vec::new, digest);
        let mut digests = digests.collect::<Result<Vec<_>>>()?;
        digests.sort_by_cached_key(|(buffer, _)| buffer.offset);
        let mut survey = Self::default();
        let (mut notes, mut runs, mut breaks) = (Vec::new(), Vec::new(), Vec::new());
        for (buffer, digest) in digests {
            survey.buffers.push((buffer, digest.contents));
            survey.has_moves |= digest.has_moves;
            survey.has_stacks |= digest.has_stacks;
            notes.extend(digest.notes.into_iter().map(|(time, note)| (time, buffer.thread, note)));
            runs.extend(digest.runs);
            breaks.extend(digest.broken_at.map(|time| (time, buffer)));
        }
        // Only the buffers of one thread are in order.
        notes.sort_by_key(|&(time, ..)| time);
        let starts = survey.read_notes(notes);
        for &(time, buffer) in &breaks {
            if let Some(shot) =
                survey.shot_at(time).filter(|&shot| survey.shots[shot].thread == buffer.thread)
                && time < *survey.shots[shot].period.end()
            {
                survey.shots.remove(shot);
            }
        }
        survey.count(runs);
        let last = survey
            .buffers
            .last()
            .filter(|_| buffers.fault == Some(Fault::Truncated))
            .map(|last| last.0.offset);
        let damaged: Vec<_> =
            breaks.iter().map(|(_, buffer)| buffer.offset).filter(|&at| Some(at) != last).collect();
        survey.faults = faults(buffers.fault, &damaged, starts > survey.shots.len());
        Ok(survey)
    }

    /// Gives the number of snapshots that were begun.
    fn read_notes(&mut self, notes: Vec<(u64, u64, Note)>) -> usize {
        let (mut names, mut open, mut starts) = (Names::default(), None, 0);
        names.number(UNKNOWN_CLASS);
        for (time, thread, note) in notes {
            match note {
                Note::SnapshotStart => (open, starts) = (Some(time), starts + 1),
                Note::SnapshotEnd => {
                    let shot = |start| Shot {
                        period: start..=time,
                        thread,
                        total: Tally::default(),
                        census: vec![],
                    };
                    self.shots.extend(open.take().map(shot));
                }
                Note::CollectionStart => self.collections.push(time),
                Note::Class { class, name } => self.classes.add(class, time, names.number(&name)),
                Note::Vtable { vtable, class } => self.vtables.add(vtable, time, class),
                Note::Method { method, name } => drop(self.methods.insert(method, name)),
                Note::RootsAdded { start, range } => self.root_ranges.push((time, start, Some(range))),
                Note::RootsRemoved { start } => self.root_ranges.push((time, start, None)),
            }
        }
        self.class_names = names.finish();
        starts
    }

    fn shot_at(&self, time: u64) -> Option<usize> {
        let shot = self.shots.partition_point(|shot| *shot.period.end() < time);
        self.shots.get(shot).filter(|shot| shot.period.contains(&time)).map(|_| shot)
    }

    fn count(&mut self, runs: Vec<Run>) {
        let mut classes = vec![FxHashMap::<u32, Tally>::default(); self.shots.len()];
        for run in runs {
            let Some(shot) = self.shot_at(run.time) else { continue };
            for (vtable, tally) in run.tallies.into_iter().filter(|(_, tally)| tally.objects > 0) {
                *classes[shot].entry(self.class_of(vtable, &self.shots[shot])).or_default() += tally;
            }
        }
        for (shot, classes) in self.shots.iter_mut().zip(classes) {
            shot.total = classes.values().copied().sum();
            let named = |(class, tally): (u32, Tally)| (self.class_names[class as usize].clone(), tally);
            shot.census = classes.into_iter().map(named).collect();
        }
    }

    /// The class of a vtable, in [`class_names`](Self::class_names).
    pub fn class_of(&self, vtable: u64, shot: &Shot) -> u32 {
        let time = *shot.period.end();
        self.vtables.at(vtable, time).and_then(|class| self.classes.at(class, time)).unwrap_or_default()
    }
}

/// Takes the offsets of the buffers that could not be read to their end.
fn faults(fault: Option<Fault>, damaged: &[u64], has_partial_shots: bool) -> Vec<String> {
    let hidden = |first| {
        let count = damaged.len();
        format!(
            "an unknown or damaged event hides the rest of {count} of the log's buffers, the first at byte {first}"
        )
    };
    // Nothing marks the end of a log, so a cut between two buffers shows only by what it leaves open.
    let fault = fault.or((has_partial_shots && damaged.is_empty()).then_some(Fault::Truncated));
    let ending = |fault| match fault {
        Fault::Truncated => "the log is truncated".into(),
        Fault::DamagedAt(offset) => format!("the log is damaged at byte {offset}, and is read no further"),
    };
    damaged.first().map(hidden).into_iter().chain(fault.map(ending)).collect()
}
