//! Names for the addresses of a dataset.

mod objects;
mod pairing;

use std::ops::Range;

use erprof_symbols::{Binary, Detail, Function as Body};
use rayon::prelude::*;

use crate::load::{Dataset, Location};
use crate::messages::warn;
use pairing::Pairing;

/// An index into [`Code::functions`].
pub type FunctionId = usize;

/// A function with all its clones and inlined copies, in every build; or a synthetic row.
#[derive(Clone, Debug)]
pub struct Function {
    /// The body that stands for it, from the first build that has it.
    pub body: Body,
    /// That body's load object.
    #[expect(dead_code)]
    pub object: Option<usize>,
}

/// The sampled addresses of one load object.
#[derive(Default)]
struct Sampled {
    locations: Vec<usize>,
    addresses: Vec<u64>,
}

/// The functions at every location of a dataset.
pub struct Code {
    pub functions: Vec<Function>,
    chains: Vec<Range<usize>>,
    levels: Vec<FunctionId>,
}

impl Code {
    /// Opens the objects that have samples, and warns of those that cannot be had.
    pub fn resolve(dataset: &Dataset) -> Self {
        let mut pairing = Pairing::default();
        let mut code =
            Self { functions: Vec::new(), chains: vec![0..0; dataset.locations.len()], levels: Vec::new() };
        let mut sampled: Vec<Sampled> = dataset.objects.iter().map(|_| Sampled::default()).collect();
        for (index, &location) in dataset.locations.iter().enumerate() {
            match location {
                Location::Code { object, address } => {
                    sampled[object].locations.push(index);
                    sampled[object].addresses.push(address);
                }
                Location::Synthetic(name) => code.set_chain(index, [pairing.synthetic(name, None)]),
            }
        }
        let symbolize = |(object, sampled): (&crate::load::Object, &Sampled)| {
            let symbolize = |binary: Binary| binary.symbolize(&sampled.addresses, Detail::Functions);
            (!sampled.addresses.is_empty())
                .then(|| objects::open(object, &dataset.runs, [&object.record.path]).map(symbolize))
        };
        let symbolized: Vec<_> = dataset.objects.par_iter().zip(&sampled).map(symbolize).collect();
        let families = pairing::families(&dataset.objects, dataset.runs.len() as u32);
        for (object, (symbolized, sampled)) in symbolized.into_iter().zip(&sampled).enumerate() {
            let record = &dataset.objects[object].record;
            match symbolized {
                Some(Ok(symbolized)) => {
                    let functions = pairing.add(object, families[object], &symbolized.functions);
                    for (&location, chain) in sampled.locations.iter().zip(symbolized.chains()) {
                        code.set_chain(location, chain.iter().map(|frame| functions[frame.function]));
                    }
                }
                Some(Err(reason)) => {
                    let name = format!("<{}>", record.name());
                    warn(&format!("{} is shown as one row, {name}: {reason}", record.path));
                    let row = pairing.synthetic(&name, Some(object));
                    sampled.locations.iter().for_each(|&location| code.set_chain(location, [row]));
                }
                None => {}
            }
        }
        code.functions = pairing.functions;
        code
    }

    /// The real function at a location, then each function inlined into the one before.
    pub fn chain(&self, location: usize) -> &[FunctionId] {
        &self.levels[self.chains[location].clone()]
    }

    fn set_chain(&mut self, location: usize, chain: impl IntoIterator<Item = FunctionId>) {
        let start = self.levels.len();
        self.levels.extend(chain);
        self.chains[location] = start..self.levels.len();
    }
}
