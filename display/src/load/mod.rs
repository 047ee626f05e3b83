//! Reads experiments into a profile whose frames are addresses.

mod inputs;
mod notices;
mod part;
pub mod streams;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use erprof_format::{
    Experiment, Frame, Identity, JAVA_METHODS, LoadObject, Marker, ObjectId, Recording, StackId, StackNode,
    Symbol,
};
use erprof_symbols::Binary;

pub use inputs::{Input, Single};
use notices::Caveats;
pub use notices::{warnings, was_always_paused};
pub use part::{Part, Stream};

use crate::interner::Interner;
use crate::java::Images;
use crate::messages::warn;
use crate::parallel::in_batches;
use crate::profile::{Key, Metric, NodeId, ROOT, Schema, Side, Tree, TreeBuilder};
use crate::progress;

pub const UNNAMED_CODE: &str = "<Unnamed JIT code>";

/// Beyond this many experiments, time is spent so that memory follows only their distinct stacks.
const FEW_RUNS: usize = 16;

/// What a frame of [`Dataset::tree`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// An address in one of [`Dataset::objects`].
    Code { object: usize, address: u64 },
    /// A line, or 0, in one of [`Dataset::symbols`].
    Named { object: usize, symbol: usize, line: u32, address: u64, is_inlined: bool },
    /// A named row for what has no address.
    Synthetic(&'static str),
}

impl Location {
    /// Its place in [`Dataset::objects`].
    pub fn object(self) -> Option<usize> {
        match self {
            Self::Code { object, .. } | Self::Named { object, .. } => Some(object),
            Self::Synthetic(_) => None,
        }
    }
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

/// Everything that was loaded.
#[derive(Default)]
pub struct Dataset {
    pub inputs: Vec<Input>,
    /// The experiments of all inputs, in order.
    pub runs: Vec<Experiment>,
    pub parts: Vec<Part>,
    pub objects: Vec<Object>,
    /// The functions that are known by name. Their `object` is a place in `objects`.
    pub symbols: Interner<Symbol>,
    pub locations: Interner<Location>,
    pub schema: Arc<Schema>,
    /// Every stack. Its keys number `locations`.
    pub tree: Arc<Tree>,
    /// Samples lie on recorded stacks. These are what the view modes show of them.
    pub images: Images,
    pub caveats: Caveats,
}

impl Dataset {
    /// Loads experiments and groups.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        Self::load(paths.iter().map(|path| Input::open(path)).collect::<Result<_>>()?)
    }

    /// Reads the inputs' logs, and warns of whatever is amiss with them.
    pub fn load(inputs: Vec<Input>) -> Result<Self> {
        let runs: Vec<Experiment> = inputs.iter().flat_map(|input| input.experiments.clone()).collect();
        let mut loader = Loader { is_crowd: runs.len() > FEW_RUNS, ..Loader::default() };
        let mut caveats = Caveats::default();
        let mut read = (0..).zip(&runs).zip(in_batches(&runs, Experiment::recordings));
        progress::track("Loading", runs.len(), |bar| {
            for input in &inputs {
                let first = loader.schema.runs().end;
                let runs = first..first + input.experiments.len() as u32;
                loader.schema.sides.push(Side { name: input.path.display().to_string(), runs });
                for ((run, experiment), recordings) in read.by_ref().take(input.experiments.len()) {
                    for recording in recordings? {
                        bar.suspend(|| caveats.add(experiment.path(), &recording));
                        loader.add(recording, run);
                    }
                    bar.inc(1);
                }
            }
            anyhow::Ok(())
        })?;
        drop(read);
        if loader.schema.metrics.is_empty() && !runs.is_empty() {
            warn(
                "no metric was recorded, so only `header`, `overview` and `statistics` have anything to show",
            );
        }
        streams::add_quotients(&mut loader.schema);
        let Loader { parts, objects, symbols, locations, schema, tree, images, .. } = loader;
        Ok(Self {
            inputs,
            runs,
            parts,
            objects,
            symbols,
            locations,
            schema: schema.into(),
            tree: tree.finish().into(),
            images,
            caveats,
        })
    }

    /// A binary alone, without any recording.
    pub fn of_binary(path: &Path) -> Result<Self> {
        let binary = Binary::open(path, path).with_context(|| format!("cannot read {path:?}"))?;
        let identity = Identity::of(binary.build_id(), binary.metadata());
        let record = LoadObject { path: path.display().to_string(), identity };
        Ok(Self {
            objects: vec![Object { record, runs: Vec::new(), is_executable: true }],
            ..Self::default()
        })
    }

    /// Whether its experiments are too many to keep the tables of each in memory.
    pub fn is_crowd(&self) -> bool {
        self.runs.len() > FEW_RUNS
    }

    /// Gives the warnings that bear on these metrics, before they are shown.
    pub fn warn_of(&self, metrics: &[usize]) {
        metrics.iter().for_each(|&metric| self.caveats.warn_of(&self.schema.metrics[metric].name));
    }

    /// Where a recording's experiment is.
    pub fn path_of(&self, part: &Part) -> &Path {
        self.runs[part.run as usize].path()
    }

    /// The files outside the experiments that no output may replace.
    pub fn input_files(&self) -> impl Iterator<Item = &Path> {
        let binaries = self.objects.iter().map(|object| Path::new(&object.record.path));
        let inputs = self.inputs.iter().map(|input| input.path.as_path());
        inputs.chain(self.runs.iter().map(Experiment::path)).chain(binaries)
    }
}

#[derive(Default)]
struct Loader {
    is_crowd: bool,
    parts: Vec<Part>,
    builds: Interner<(String, Identity)>,
    objects: Vec<Object>,
    symbols: Interner<Symbol>,
    locations: Interner<Location>,
    schema: Schema,
    tree: TreeBuilder,
    images: Images,
}

impl Loader {
    /// Adds a recording to the last side.
    fn add(&mut self, mut recording: Recording, run: u32) {
        let objects: Vec<usize> = recording.objects.iter().map(|record| self.object(record, run)).collect();
        for executable in recording.processes.iter().filter_map(|process| process.executable) {
            self.objects[objects[executable.index()]].is_executable = true;
        }
        self.symbols.make_room(recording.symbols.len());
        self.locations.make_room(recording.frames.len() + 1);
        let share = |symbol: &Symbol| {
            let object = objects[symbol.object.index()];
            (object, self.symbols.intern(Symbol { object: ObjectId(object as u32), ..symbol.clone() }))
        };
        let symbols: Vec<_> = recording.symbols.iter().map(share).collect();
        let locate = |frame: &Frame| match *frame {
            Frame::Code { object, address } => Location::Code { object: objects[object.index()], address },
            Frame::Named { symbol, line, address, is_inlined } => {
                let (object, symbol) = symbols[symbol.index()];
                Location::Named { object, symbol, line, address, is_inlined }
            }
            Frame::Anonymous { .. } => Location::Synthetic(UNNAMED_CODE),
            Frame::Marker(marker) => Location::Synthetic(marker.name()),
        };
        let keys: Vec<_> =
            recording.frames.iter().map(|frame| self.locations.intern(locate(frame))).collect();
        let nodes = self.stacks(&recording, &keys);
        if self.is_crowd {
            recording.shed();
        }
        let streams =
            recording.streams.iter().map(|kind| self.stream(streams::meaning(kind, &recording))).collect();
        let side = self.schema.sides.len() - 1;
        let previous = self.parts.last();
        let first_id = previous.map_or(1, |part| part.ids().end);
        let earlier_sides = match previous {
            Some(part) if part.side == side => part.first_id - part.first_id_in_side,
            _ => first_id - 1,
        };
        let (thread_numbers, threads_by_number) = part::number_threads(&recording);
        self.parts.push(Part {
            thread_numbers,
            threads_by_number,
            first_id_in_side: first_id - earlier_sides,
            recording,
            run,
            side,
            streams,
            first_id,
            nodes,
        });
    }

    /// Adds a recording's stacks, whose frames have these keys, and gives the node of each.
    fn stacks(&mut self, recording: &Recording, keys: &[Key]) -> Vec<u32> {
        let is_java = recording.objects.iter().any(|object| object.path == JAVA_METHODS);
        // The view modes need a JVM's stacks in a row.
        let call = if self.is_crowd && !is_java { TreeBuilder::call } else { TreeBuilder::push };
        let unknown = self.locations.intern(Location::Synthetic(Marker::Unknown.name()));
        let mut nodes = Vec::with_capacity(recording.stacks.len());
        nodes.push(call(&mut self.tree, ROOT, unknown) as u32);
        for StackNode { parent, frame } in recording.stacks.iter().skip(1) {
            let parent = if *parent == StackId::EMPTY { ROOT } else { nodes[parent.index()] as NodeId };
            nodes.push(call(&mut self.tree, parent, keys[frame.index()]) as u32);
        }
        if is_java {
            let (first, names) = (nodes[0] as NodeId, (&self.objects[..], &self.symbols.values[..]));
            self.images.add(first..first + nodes.len(), self.tree.tree(), &mut self.locations, names);
        }
        nodes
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

    fn stream(&mut self, streams::Meaning { metrics, properties, sampling }: streams::Meaning) -> Stream {
        let amounts = metrics.into_iter().map(|(metric, amount)| (self.metric(metric), amount)).collect();
        Stream { amounts, properties, sampling }
    }

    fn metric(&mut self, metric: Metric) -> usize {
        self.schema.position(&metric.name).unwrap_or_else(|| {
            self.schema.metrics.push(metric);
            self.schema.metrics.len() - 1
        })
    }
}
