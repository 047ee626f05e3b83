//! The inputs, as one tree of sites with one quantity on it.
//!
//! A profile of pprof's family lends the dataset only its addresses, to be named. Its values are taken
//! as they were decoded, since they may have fractions and signs that a dataset does not keep.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use erprof_format::{Experiment, StackId, StackTotal};
use erprof_import_profiles::{self as profiles, Import, Profile};
use rustc_hash::FxHashMap;

use super::options::Options;
use super::quantity::Quantity;
use super::sites::{Site, Sites};
use super::stacks::copy_stack;
use crate::analysis::Analysis;
use crate::code::{Lines, SearchPath};
use crate::load::{Dataset, Input, Location, Part};
use crate::messages::warn;
use crate::profile::{Key, NodeId, ROOT, Tree, TreeBuilder};

/// Inputs are opened so many at a time, so that servers profile during the same seconds.
const OPENED_TOGETHER: usize = 64;

/// A profile of pprof's family.
pub struct Decoded {
    pub import: Import,
    /// The dataset's stack for each place.
    stacks: Vec<StackId>,
    /// The site of each place.
    pub sites: Vec<Key>,
}

/// A value on a stack. The base's are negated.
pub struct Row {
    pub stack: NodeId,
    /// `None` for all threads together.
    pub thread: Option<u32>,
    pub value: f64,
    /// What a mean divides by.
    pub count: f64,
}

#[derive(Default)]
pub struct Thread {
    pub name: String,
    /// The kernel's id, where that is not its number.
    pub tid: Option<u32>,
}

pub struct Model {
    pub analysis: Analysis,
    pub quantity: Quantity,
    /// For each experiment.
    pub decoded: Vec<Option<Decoded>>,
    pub sites: Sites,
    /// Its keys are sites.
    pub tree: Tree,
    pub rows: Vec<Row>,
    /// By number.
    pub threads: BTreeMap<u32, Thread>,
}

/// An input, with the decoded profile of each of its experiments that has one.
pub type Opened = (Input, Vec<Option<Decoded>>);

impl Decoded {
    /// Also gives the experiment that names its places.
    pub fn new(import: Import) -> Result<(Self, Experiment)> {
        let (experiment, stacks) = import.catalog()?;
        Ok((Self { import, stacks, sites: Vec::new() }, experiment))
    }
}

pub fn open(paths: &[&Path], options: &profiles::Options) -> Result<Vec<Opened>> {
    let open = |path: &Path| {
        let mut decoded = Vec::new();
        let input = Input::open_with(path, options, &mut |import| {
            Decoded::new(import).map(|(own, experiment)| {
                decoded.push(own);
                experiment
            })
        })?;
        let mut decoded = decoded.into_iter().peekable();
        let paired = input
            .experiments
            .iter()
            .map(|run| decoded.next_if(|own| own.import.path == run.path()))
            .collect();
        Ok((input, paired))
    };
    let together = |paths: &[&Path]| -> Vec<Result<Opened>> {
        std::thread::scope(|scope| {
            let others: Vec<_> = paths[1..].iter().map(|path| scope.spawn(|| open(path))).collect();
            let joined = others
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|_| Err(anyhow!("an input cannot be opened"))));
            [open(paths[0])].into_iter().chain(joined).collect()
        })
    };
    paths.chunks(OPENED_TOGETHER).flat_map(together).collect()
}

/// Experiments know their binaries, so the command line only tells where else to look for them.
fn search_path(dataset: &Dataset, reading: &profiles::Options, has_only_experiments: bool) -> SearchPath {
    let is_mapped =
        |program: &Path| dataset.objects.iter().any(|object| program.ends_with(object.record.name()));
    if let Some(program) =
        reading.program.as_ref().filter(|program| has_only_experiments && !is_mapped(program))
    {
        warn(&format!("{} is the wrong program, and is not used: no experiment ran it", program.display()));
    }
    let beside = reading.program.iter().chain(&reading.libraries).filter_map(|file| file.parent());
    let folders = beside.chain(reading.prefixes.iter().map(AsRef::as_ref));
    let mut search = SearchPath::default();
    search
        .folders
        .extend(folders.map(|folder| folder.display().to_string()).filter(|folder| !folder.is_empty()));
    search
}

impl Model {
    /// With `--base`, that is the last input.
    pub fn new(
        inputs: Vec<Opened>,
        options: &Options,
        reading: &profiles::Options,
        needs_lines: bool,
    ) -> Result<Self> {
        let base = options.base.as_ref().map(|_| inputs.len() - 1);
        let (inputs, decoded): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        let mut decoded: Vec<_> = decoded.into_iter().flatten().collect();
        let dataset = Dataset::load(inputs)?;
        let search = search_path(&dataset, reading, decoded.iter().all(Option::is_none));
        let analysis = Analysis::new(dataset, search);
        let profiles: Vec<_> =
            decoded.iter().map(|own| own.as_ref().map(|own| &own.import.profile)).collect();
        let quantity = Quantity::choose(options, &analysis.dataset.schema, &profiles)?;
        analysis.dataset.warn_of(&[quantity.metric]);
        let lines = needs_lines.then(|| analysis.lines());
        let mut builder = Builder {
            analysis: &analysis,
            lines: lines.as_ref(),
            quantity: &quantity,
            needs_threads: options.thread.is_some(),
            sites: Sites::default(),
            location_sites: FxHashMap::default(),
            tree: TreeBuilder::default(),
            rows: Vec::new(),
            threads: BTreeMap::new(),
        };
        let mut images = vec![ROOT; analysis.dataset.tree.len()];
        for part in &analysis.dataset.parts {
            let first_row = builder.rows.len();
            let added = match &mut decoded[part.run as usize] {
                Some(decoded) => builder.add_decoded(part, decoded),
                None => builder.add_recorded(part, &mut images),
            };
            added.with_context(|| format!("cannot use {:?}", analysis.dataset.path_of(part)))?;
            for row in builder.rows[first_row..].iter_mut().filter(|_| Some(part.side) == base) {
                (row.value, row.count) = (-row.value, -row.count);
            }
        }
        let Builder { mut sites, tree, rows, threads, .. } = builder;
        sites.files = lines.map(|lines| lines.files.values).unwrap_or_default();
        Ok(Self { analysis, quantity, decoded, sites, tree: tree.finish(), rows, threads })
    }

    /// The program, as far as the first input tells.
    pub fn program(&self) -> &str {
        let first =
            self.analysis.dataset.parts.first().and_then(|part| part.recording.header.command.first());
        first.map_or("(unknown)", String::as_str)
    }
}

struct Builder<'a> {
    analysis: &'a Analysis,
    lines: Option<&'a Lines<'a>>,
    quantity: &'a Quantity,
    needs_threads: bool,
    sites: Sites,
    location_sites: FxHashMap<usize, Key>,
    tree: TreeBuilder,
    rows: Vec<Row>,
    threads: BTreeMap<u32, Thread>,
}

impl Builder<'_> {
    fn lacks(&self, metric: usize) -> String {
        format!("it has no `{}`, unlike the other inputs", self.analysis.dataset.schema.metrics[metric].name)
    }

    fn location_site(&mut self, location: usize) -> Key {
        *self.location_sites.entry(location).or_insert_with(|| {
            let site = Site::of(&[location], self.analysis, self.lines);
            let address = site.offset;
            self.sites.add(site, address)
        })
    }

    fn add_decoded(&mut self, part: &Part, decoded: &mut Decoded) -> Result<()> {
        let dataset = &self.analysis.dataset;
        let profile: &Profile = &decoded.import.profile;
        let column = |metric: usize| {
            let name = &dataset.schema.metrics[metric].name;
            let position =
                profile.measures.iter().position(|measure| measure.name.eq_ignore_ascii_case(name));
            position.with_context(|| self.lacks(metric))
        };
        let (value, count) = (column(self.quantity.metric)?, self.quantity.divisor.map(column).transpose()?);
        for (place, &stack) in profile.places.iter().zip(&decoded.stacks) {
            let mut locations: Vec<_> = dataset.tree.keys_of(part.node(stack)).collect();
            locations.reverse();
            let mut site = Site::of(&locations, self.analysis, self.lines);
            if let Location::Named { .. } = dataset.locations.values[locations[0]] {
                site.offset = profile
                    .mapping_of(place)
                    .map_or(place.address, |mapping| mapping.file_offset(place.address));
                site.levels.truncate(place.levels.len());
            }
            decoded.sites.push(self.sites.add(site, place.address));
        }
        let unknown = self.location_site(dataset.tree.key(part.node(StackId::EMPTY)));
        for sample in &profile.samples {
            let sites = sample.stack.iter().rev().map(|&place| decoded.sites[place as usize]);
            let sites = sites.chain(sample.stack.is_empty().then_some(unknown));
            let stack = sites.fold(ROOT, |caller, site| self.tree.call(caller, site));
            let row = |thread, values: &[f64]| Row {
                stack,
                thread,
                value: values[value],
                count: count.map_or(0., |count| values[count]),
            };
            self.rows.push(row(None, &sample.values));
            let shares = sample.shares.iter().filter(|_| self.needs_threads);
            self.rows
                .extend(shares.map(|(thread, values)| row(Some(profile.threads[*thread].number), values)));
        }
        for thread in &profile.threads {
            self.threads
                .entry(thread.number)
                .or_insert_with(|| Thread { name: thread.name.clone(), tid: None });
        }
        Ok(())
    }

    /// `images` remembers the stack here of each of the dataset's.
    fn add_recorded(&mut self, part: &Part, images: &mut [NodeId]) -> Result<()> {
        let Quantity { metric, divisor, .. } = *self.quantity;
        let amount = |stream: usize, metric| {
            part.streams[stream].amounts.iter().find(|own| Some(own.0) == metric).map(|own| own.1)
        };
        let streams = 0..part.streams.len();
        streams
            .clone()
            .find_map(|stream| amount(stream, Some(metric)))
            .with_context(|| self.lacks(metric))?;
        let mut totals = Vec::new();
        for (stream, own) in part.recording.totals()?.iter().enumerate() {
            totals.extend(own.iter().map(|total| (stream, None, *total)));
        }
        if self.needs_threads {
            totals.extend(self.totals_by_thread(part)?);
        }
        for (stream, thread, total) in totals {
            let [value, count] = [Some(metric), divisor]
                .map(|metric| amount(stream, metric).map_or(0., |amount| amount(&total) as f64));
            if value > 0. || count > 0. {
                let viewed = self.analysis.dataset.images.of(part.node(total.stack), Default::default());
                let stack = copy_stack(&self.analysis.dataset.tree, viewed, images, |caller, location| {
                    let site = self.location_site(location);
                    self.tree.call(caller, site)
                });
                self.rows.push(Row { stack, thread, value, count });
            }
        }
        Ok(())
    }

    /// Threads go by their numbers in `display text`, which are the same in every run.
    fn totals_by_thread(&mut self, part: &Part) -> Result<Vec<(usize, Option<u32>, StackTotal)>> {
        for (thread, &number) in part.recording.threads.iter().zip(&part.thread_numbers) {
            self.threads
                .entry(number as u32)
                .or_insert_with(|| Thread { name: thread.name.clone(), tid: Some(thread.tid) });
        }
        let sums = self.analysis.events().scan(part, |sums: &mut FxHashMap<_, StackTotal>, batch| {
            for event in batch.events {
                let number = part.thread_numbers[event.thread.index()] as u32;
                let total = sums.entry((batch.stream, number, event.stack)).or_default();
                (total.stack, total.events) = (event.stack, total.events + 1);
                total
                    .sums
                    .iter_mut()
                    .zip(event.values)
                    .for_each(|(sum, value)| *sum = sum.saturating_add(value));
            }
        })?;
        Ok(sums
            .into_iter()
            .flatten()
            .map(|((stream, thread, _), total)| (stream, Some(thread), total))
            .collect())
    }
}
