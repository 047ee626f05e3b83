//! Reads experiments into a profile whose frames are addresses.

mod inputs;
mod notices;
mod streams;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use erprof_format::{Experiment, Frame, Identity, LoadObject, Marker, Recording, StackId};
use rayon::prelude::*;

pub use inputs::Input;
use streams::Amount;

use crate::interner::Interner;
use crate::profile::{NodeId, Profile, ROOT, Sample, Schema, Side, Tree};

const UNNAMED_CODE: &str = "<Unnamed JIT code>";

/// What a frame of [`Dataset::tree`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// An address in one of [`Dataset::objects`].
    Code { object: usize, address: u64 },
    /// A named row for what has no address.
    Synthetic(&'static str),
}

/// One build of an executable or library, however many experiments mapped it.
#[derive(Debug)]
pub struct Object {
    pub record: LoadObject,
    /// The experiments that mapped it.
    pub runs: Vec<u32>,
    /// Whether it was the main executable of a process.
    pub is_executable: bool,
}

/// A recording, and its place in the dataset.
pub struct Part {
    pub recording: Recording,
    /// Its experiment, in [`Dataset::runs`].
    pub run: u32,
    /// For each stream, the metrics that it adds to.
    amounts: Vec<Vec<(usize, Amount)>>,
    /// Its stacks follow this node in the dataset's tree, which stands for its empty stack.
    first_node: NodeId,
}

impl Part {
    /// The node of one of its stacks.
    pub fn node(&self, stack: StackId) -> NodeId {
        self.first_node + stack.index()
    }
}

/// Everything that was loaded.
pub struct Dataset {
    pub inputs: Vec<Input>,
    /// The experiments of all inputs, in order.
    pub runs: Vec<Experiment>,
    pub parts: Vec<Part>,
    pub objects: Vec<Object>,
    pub locations: Vec<Location>,
    pub schema: Arc<Schema>,
    /// Every stack. Its keys index `locations`.
    pub tree: Arc<Tree>,
}

impl Dataset {
    /// Loads experiments and groups, and warns of whatever is amiss with them.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        Self::load(paths.iter().map(|path| Input::open(path)).collect::<Result<_>>()?)
    }

    pub fn load(inputs: Vec<Input>) -> Result<Self> {
        let runs: Vec<Experiment> = inputs.iter().flat_map(|input| input.experiments.clone()).collect();
        let recordings: Vec<_> = runs.par_iter().map(Experiment::recordings).collect();
        let mut loader = Loader::default();
        for input in &inputs {
            let first = loader.schema.runs().end;
            let runs = first..first + input.experiments.len() as u32;
            loader.schema.sides.push(Side { name: input.path.display().to_string(), runs });
        }
        let mut parts = Vec::new();
        for (run, recordings) in (0..).zip(recordings) {
            parts.extend(recordings?.into_iter().map(|recording| loader.add(recording, run)));
        }
        streams::add_quotients(&mut loader.schema);
        notices::announce(&runs, &parts);
        let Loader { objects, locations, schema, tree, .. } = loader;
        Ok(Self {
            inputs,
            runs,
            parts,
            objects,
            locations: locations.values,
            schema: schema.into(),
            tree: tree.into(),
        })
    }

    /// The profile of all events, from the stored totals.
    pub fn totals(&self) -> Result<Profile> {
        let mut samples = vec![Vec::new(); self.schema.metrics.len()];
        for part in &self.parts {
            for (totals, amounts) in part.recording.totals()?.iter().zip(&part.amounts) {
                for &(metric, amount) in amounts {
                    samples[metric].extend(totals.iter().map(|total| Sample {
                        stack: part.node(total.stack),
                        run: part.run,
                        value: amount(total),
                        events: total.events,
                    }));
                }
            }
        }
        Profile::new(self.schema.clone(), self.tree.clone(), samples)
    }

    /// The files outside the experiments that no output may replace.
    pub fn input_files(&self) -> impl Iterator<Item = &Path> {
        let binaries = self.objects.iter().map(|object| Path::new(&object.record.path));
        self.inputs.iter().map(|input| input.path.as_path()).chain(binaries)
    }
}

#[derive(Default)]
struct Loader {
    builds: Interner<(String, Identity)>,
    objects: Vec<Object>,
    locations: Interner<Location>,
    schema: Schema,
    tree: Tree,
}

impl Loader {
    fn add(&mut self, recording: Recording, run: u32) -> Part {
        let objects: Vec<usize> = recording.objects.iter().map(|record| self.object(record, run)).collect();
        for executable in recording.processes.iter().filter_map(|process| process.executable) {
            self.objects[objects[executable.index()]].is_executable = true;
        }
        let locate = |frame: &Frame| match *frame {
            Frame::Code { object, address } => Location::Code { object: objects[object.index()], address },
            Frame::Anonymous { .. } => Location::Synthetic(UNNAMED_CODE),
            Frame::Marker(marker) => Location::Synthetic(marker.name()),
        };
        let keys: Vec<_> =
            recording.frames.iter().map(|frame| self.locations.intern(locate(frame))).collect();
        let first_node =
            self.tree.push(ROOT, self.locations.intern(Location::Synthetic(Marker::Unknown.name())));
        for node in recording.stacks.iter().skip(1) {
            let parent = if node.parent == StackId::EMPTY { ROOT } else { first_node + node.parent.index() };
            self.tree.push(parent, keys[node.frame.index()]);
        }
        let meanings = recording.streams.iter().map(|kind| streams::meaning(kind, &recording.streams));
        let amounts = meanings.map(|meaning| self.amounts(meaning)).collect();
        Part { recording, run, amounts, first_node }
    }

    fn object(&mut self, record: &LoadObject, run: u32) -> usize {
        let index = self.builds.intern((record.name().to_owned(), record.identity.clone()));
        if index == self.objects.len() {
            self.objects.push(Object { record: record.clone(), runs: Vec::new(), is_executable: false });
        }
        if self.objects[index].runs.last() != Some(&run) {
            self.objects[index].runs.push(run);
        }
        index
    }

    fn amounts(&mut self, meaning: streams::Meaning) -> Vec<(usize, Amount)> {
        let mut amounts = Vec::new();
        for (metric, amount) in meaning.metrics {
            let sampled = metric.sampled;
            let index = self.schema.position(&metric.name).unwrap_or_else(|| {
                self.schema.metrics.push(metric);
                self.schema.metrics.len() - 1
            });
            self.schema.metrics[index].sampled |= sampled;
            amounts.push((index, amount));
        }
        amounts
    }
}
