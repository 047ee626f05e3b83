//! Chains of functions as debug information gives them, before anything is demangled.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::names::Names;
use crate::symbols::Symbols;
use crate::{Frame, Function, Line, Symbolized, parallel};

/// Deeper inlining than this is cut off.
pub(crate) const MAX_INLINE_DEPTH: usize = 512;
const NAMES_PER_BATCH: usize = 128;

/// What debug information calls a function.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Description {
    /// The linkage name, or else the bare name.
    pub symbol: Option<String>,
    /// The names, where they do not follow from a symbol.
    pub spelled: Option<Names>,
    pub source: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Real { start: u64 },
    Inlined(Description),
}

#[derive(Default)]
pub(crate) struct Draft {
    functions: IndexSet<Key, FxBuildHasher>,
    real_descriptions: FxHashMap<u64, Description>,
    files: IndexSet<String, FxBuildHasher>,
    frames: Vec<Frame>,
    chains: FxHashMap<u64, Range<usize>>,
}

impl Draft {
    /// The index of the real function whose body begins at `start`.
    pub fn real(&mut self, start: u64) -> usize {
        self.functions.insert_full(Key::Real { start }).0
    }

    /// Whether the real function at `start` has yet to be described in full.
    pub fn lacks_source(&self, start: u64) -> bool {
        self.real_descriptions.get(&start).is_none_or(|description| description.source.is_none())
    }

    pub fn describe_real(&mut self, start: u64, description: Description) {
        if self.lacks_source(start) {
            self.real_descriptions.insert(start, description);
        }
    }

    pub fn inlined(&mut self, description: Description) -> usize {
        self.functions.insert_full(Key::Inlined(description)).0
    }

    pub fn file(&mut self, path: String) -> usize {
        self.files.insert_full(path).0
    }

    pub fn add_chain(&mut self, address: u64, outermost_first: impl IntoIterator<Item = Frame>) {
        let start = self.frames.len();
        self.frames.extend(outermost_first);
        self.chains.insert(address, start..self.frames.len());
    }

    pub fn absorb(&mut self, other: Self) {
        let functions: Vec<_> =
            other.functions.into_iter().map(|f| self.functions.insert_full(f).0).collect();
        let files: Vec<_> = other.files.into_iter().map(|file| self.file(file)).collect();
        for (start, description) in other.real_descriptions {
            self.describe_real(start, description);
        }
        let shift = self.frames.len();
        self.frames.extend(other.frames.into_iter().map(|frame| Frame {
            function: functions[frame.function],
            line: frame.line.map(|line| Line { file: files[line.file], ..line }),
        }));
        let chains = other.chains.into_iter();
        self.chains.extend(chains.map(|(address, chain)| (address, chain.start + shift..chain.end + shift)));
    }

    /// Names every function, and gives the addresses that have no chain yet their real function.
    pub fn finish(mut self, addresses: &[u64], symbols: &Symbols) -> Symbolized {
        let mut unnamed = (0..0, 0..0);
        let chains = addresses.iter().map(|&address| {
            if let Some(chain) = self.chains.get(&address) {
                return chain.clone();
            }
            // Nothing is nested in code without a name, so its neighbouring addresses need no search.
            if unnamed.0.contains(&address) {
                return unnamed.1.clone();
            }
            let body = symbols.body_at(address);
            let function = self.real(body.code.start);
            let chain = self.frames.len()..self.frames.len() + 1;
            self.frames.push(Frame { function, line: None });
            if !body.is_named() {
                unnamed = (body.code, chain.clone());
            }
            chain
        });
        let chains = chains.collect();
        let unknown = Description::default();
        let functions = parallel::map(&Vec::from_iter(self.functions), NAMES_PER_BATCH, |key| match key {
            Key::Real { start } => {
                real_function(*start, self.real_descriptions.get(start).unwrap_or(&unknown), symbols)
            }
            Key::Inlined(description) => described_function(description, symbols),
        });
        Symbolized { functions, files: Vec::from_iter(self.files), frames: self.frames, chains }
    }
}

fn real_function(start: u64, description: &Description, symbols: &Symbols) -> Function {
    let body = symbols.body_at(start);
    if !body.is_named() && description.symbol.is_some() {
        return Function { code: Some(body.code), ..described_function(description, symbols) };
    }
    let function = Function { source: description.source.clone(), ..symbols.function(&body) };
    match description.spelled.clone() {
        Some(names) => Function { name: names.long, short_name: names.short, ..function },
        None => function,
    }
}

fn described_function(description: &Description, symbols: &Symbols) -> Function {
    let symbol = description.symbol.as_deref().unwrap_or("<inlined>");
    let names = description.spelled.clone().unwrap_or_else(|| symbols.names_of_copy(symbol));
    Function { source: description.source.clone(), ..Function::new(names, symbol.to_owned(), None) }
}
