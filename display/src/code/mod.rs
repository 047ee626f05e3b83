//! Names for the addresses of a dataset.

mod binaries;
mod lines;
mod named;
mod pairing;
mod search;
mod shared;
mod sources;

use std::ops::Range;

use erprof_symbols::{Detail, Function as Body, Symbolized};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use binaries::Binaries;
pub use lines::{Line, Lines};
use pairing::Pairing;
pub use search::SearchPath;
pub use shared::SharedSources;
pub use sources::{Source, has_source_extension};

use crate::load::{Dataset, Location};
use crate::messages::warn;
use crate::progress;

/// An index into [`Code::functions`]. The first is `<Total>`.
pub type FunctionId = usize;

/// A function with all its clones and inlined copies, in every build; or a synthetic row.
#[derive(Clone, Debug)]
pub struct Function {
    /// The body that stands for it, from the first build that has it.
    pub body: Body,
    /// That body's load object.
    pub object: Option<usize>,
    /// The real functions that hold its code, as load object and addresses.
    pub hosts: Vec<(usize, Range<u64>)>,
}

impl Function {
    /// Whether it is a row such as `<Total>`, and no code.
    pub fn is_synthetic(&self) -> bool {
        self.hosts.is_empty() && self.body.name.starts_with('<')
    }
}

/// What one load object says of some of its locations.
pub struct Answer {
    object: usize,
    locations: Vec<usize>,
    symbolized: Result<Symbolized, String>,
}

/// Looks up the wanted locations, in only the objects that have any.
pub fn symbolize(
    dataset: &Dataset,
    binaries: &Binaries,
    detail: Detail,
    wanted: impl Fn(usize) -> bool,
) -> Vec<Answer> {
    let mut batches: Vec<(Vec<usize>, Vec<u64>)> = vec![Default::default(); dataset.objects.len()];
    for (index, &location) in dataset.locations.values.iter().enumerate().filter(|(index, _)| wanted(*index))
    {
        if let Location::Code { object, address } = location {
            batches[object].0.push(index);
            batches[object].1.push(address);
        }
    }
    let batches: Vec<_> = batches.into_iter().enumerate().filter(|(_, batch)| !batch.0.is_empty()).collect();
    let mut answers: Vec<_> = progress::track("Reading symbols", batches.len(), |bar| {
        let answer = |(object, (locations, addresses)): (usize, (_, Vec<u64>))| {
            let found = binaries.get(dataset, object).map_err(str::to_owned);
            Answer {
                object,
                locations,
                symbolized: found.map(|found| tell_apart(found.binary.symbolize(&addresses, detail))),
            }
        };
        if batches.len() < 2 {
            return batches.into_iter().map(answer).collect();
        }
        batches.into_par_iter().with_max_len(1).map(answer).inspect(|_| bar.inc(1)).collect()
    });
    for &Answer { object, .. } in &answers {
        if binaries.get(dataset, object).is_ok_and(|found| found.binary.lacks_debug_section()) {
            let path = &dataset.objects[object].record.path;
            warn(&format!(
                "{path} may lack lines and inlined functions: its debug information is damaged or too large"
            ));
        }
    }
    answers.extend(named::answers(dataset, wanted));
    answers
}

/// With line tables alone, rustc gives an inlined function no path, and dozens are called `next`.
fn tell_apart(mut symbolized: Symbolized) -> Symbolized {
    for body in symbolized.functions.iter_mut().filter(|body| body.is_inlined() && body.mangled == body.name)
    {
        if let Some(source) = body.source.as_deref().filter(|source| source.ends_with(".rs")) {
            let start = source.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
            body.name = format!("{} ({})", body.name, &source[start..]);
        }
    }
    symbolized
}

/// The functions at every location of a dataset.
#[derive(Default)]
pub struct Code {
    pub functions: Vec<Function>,
    /// For each load object, the row that stands for all of it.
    pub object_rows: Vec<FunctionId>,
    chains: Vec<Range<usize>>,
    levels: Vec<FunctionId>,
    /// Whether each location is in a part that was split off its function.
    in_parts: Vec<bool>,
}

impl Code {
    /// Takes the answers for every location, and warns of the objects that could not be had.
    pub fn new(dataset: &Dataset, answers: &[Answer]) -> Self {
        let mut pairing = Pairing::default();
        pairing.synthetic("<Total>", None);
        let locations = dataset.locations.values.len();
        let mut code =
            Self { chains: vec![0..0; locations], in_parts: vec![false; locations], ..Self::default() };
        for (index, location) in dataset.locations.values.iter().enumerate() {
            if let Location::Synthetic(name) = location {
                code.set_chain(index, [pairing.synthetic(name, None)]);
            }
        }
        let families = pairing::families(&dataset.objects, dataset.runs.len() as u32);
        let mut rows = FxHashMap::default();
        for (object, family) in families.iter().enumerate() {
            let name = format!("<{}>", dataset.objects[object].record.name());
            code.object_rows
                .push(*rows.entry(family).or_insert_with(|| pairing.synthetic(&name, Some(object))));
        }
        for answer in answers {
            match &answer.symbolized {
                Ok(symbolized) => code.add(answer, symbolized, families[answer.object], &mut pairing),
                Err(reason) => {
                    let row = code.object_rows[answer.object];
                    let path = &dataset.objects[answer.object].record.path;
                    warn(&format!(
                        "{path} is shown as one row, {}: {reason}",
                        pairing.functions[row].body.name
                    ));
                    answer.locations.iter().for_each(|&location| code.set_chain(location, [row]));
                }
            }
        }
        Self { functions: pairing.functions, ..code }
    }

    /// The real function at a location, then each function inlined into the one before.
    pub fn chain(&self, location: usize) -> &[FunctionId] {
        &self.levels[self.chains[location].clone()]
    }

    /// Whether a call between these locations only leads from the start of a function to the rest of it.
    /// From the rest itself, it is recursion.
    pub fn continues(&self, caller: usize, callee: usize) -> bool {
        self.in_parts[callee]
            && self.chain(caller).last() == self.chain(callee).first()
            && !(self.in_parts[caller] && self.chain(caller).len() == 1)
    }

    fn add(&mut self, answer: &Answer, symbolized: &Symbolized, family: usize, pairing: &mut Pairing) {
        let functions = pairing.add(answer.object, family, &symbolized.functions);
        let mut hosted = FxHashSet::default();
        for (&location, chain) in answer.locations.iter().zip(symbolized.chains()) {
            self.set_chain(location, chain.iter().map(|frame| functions[frame.function]));
            let host = chain[0].function;
            self.in_parts[location] = symbolized.functions[host].is_split_off();
            for function in chain.iter().map(|frame| functions[frame.function]) {
                if hosted.insert((function, host)) {
                    let code = symbolized.functions[host].code.clone();
                    pairing.functions[function].hosts.extend(code.map(|code| (answer.object, code)));
                }
            }
        }
    }

    fn set_chain(&mut self, location: usize, chain: impl IntoIterator<Item = FunctionId>) {
        let start = self.levels.len();
        self.levels.extend(chain);
        self.chains[location] = start..self.levels.len();
    }
}
