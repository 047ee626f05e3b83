//! Functions, inlining and lines from the tables that every Go program keeps for its own tracebacks.
//!
//! They survive stripping, and unlike Go's DWARF they are not compressed.

mod tables;

use std::ops::Range;
use std::sync::Arc;

use crate::draft::{Description, Draft, MAX_INLINE_DEPTH};
use crate::elf::Elf;
use crate::symbols::Symbols;
use crate::{Detail, Frame, Line, paths};
use tables::{Func, Layout, Tables};

pub(crate) struct GoProgram {
    elf: Arc<Elf>,
    layout: Layout,
}

impl GoProgram {
    /// `None` unless it was built by Go 1.18 or later.
    pub fn new(elf: Arc<Elf>) -> Option<Self> {
        Some(Self { layout: Layout::find(&elf)?, elf })
    }

    fn tables(&self) -> Tables<'_> {
        Tables::new(&self.elf, &self.layout)
    }

    pub fn holds(&self, address: u64) -> bool {
        self.layout.code.contains(&address)
    }

    /// All the addresses on the same side of the Go code as `address`.
    pub fn side_of(&self, address: u64) -> Range<u64> {
        match &self.layout.code {
            code if address < code.start => 0..code.start,
            code if address >= code.end => code.end..u64::MAX,
            _ => address..address + 1,
        }
    }

    pub fn function_at(&self, address: u64) -> Option<(Range<u64>, String)> {
        let tables = self.tables();
        let function = tables.function_at(address)?;
        Some((function.code.clone(), function.name()?))
    }

    pub fn starts(&self) -> Vec<u64> {
        self.tables().functions().map(|function| function.code.start).collect()
    }

    /// The chains at the sorted `addresses`.
    pub fn draft(&self, addresses: &[u64], detail: Detail, symbols: &Symbols) -> Draft {
        let tables = self.tables();
        let mut draft = Draft::default();
        let mut rest = addresses;
        while let Some(&first) = rest.first() {
            let function = tables.function_at(first);
            let count =
                function.as_ref().map_or(1, |f| rest.partition_point(|&address| address < f.code.end));
            let (within, after) = rest.split_at(count);
            if let Some(function) = function {
                add_chains(&function, within, detail, symbols, &mut draft);
            }
            rest = after;
        }
        draft
    }

    pub fn rows_of_code(&self, code: &Range<u64>) -> Vec<Range<u64>> {
        let tables = self.tables();
        let rows = tables.functions_within(code).flat_map(|function| rows(&function));
        rows.map(|row| row.start.max(code.start)..row.end.min(code.end))
            .filter(|row| !row.is_empty())
            .collect()
    }

    /// The rows of every function that has code from `source`.
    pub fn rows_near_source(&self, source: &str) -> Vec<Range<u64>> {
        let tables = self.tables();
        let uses_source = |function: &Func| {
            function.files().values().any(|index| path(function, index).as_deref() == Some(source))
        };
        tables.functions().filter(uses_source).flat_map(|function| rows(&function)).collect()
    }

    pub fn source_files(&self) -> Vec<String> {
        self.tables().files().map(|file| paths::join(&[&file])).collect()
    }
}

fn path(function: &Func, file: i32) -> Option<String> {
    Some(paths::join(&[&function.file(file)?]))
}

fn add_chains(function: &Func, addresses: &[u64], detail: Detail, symbols: &Symbols, draft: &mut Draft) {
    let (files, lines, calls) = (function.files(), function.lines(), function.inlined_calls());
    let mut frames = Vec::new();
    for &address in addresses {
        // Each inlined call names an instruction of its caller that stands for the call.
        let mut position = address;
        loop {
            let source = files.at(position).and_then(|index| path(function, index));
            let number = lines.at(position).and_then(|number| u32::try_from(number).ok());
            let line =
                source.as_ref().zip(number).filter(|&(_, number)| detail == Detail::Lines && number > 0);
            let line = line.map(|(path, number)| Line { file: draft.file(path.clone()), number });
            let description = Description { source, ..Description::default() };
            let call = calls.at(position).and_then(|index| function.inlined_call(index));
            let Some((name, call_site)) = call.filter(|_| frames.len() < MAX_INLINE_DEPTH) else {
                let start = symbols.body_at(address).code.start;
                draft.describe_real(start, description);
                frames.push(Frame { function: draft.real(start), line });
                break;
            };
            frames.push(Frame {
                function: draft.inlined(Description { symbol: Some(name), ..description }),
                line,
            });
            position = call_site;
        }
        draft.add_chain(address, frames.drain(..).rev());
    }
}

fn rows(function: &Func) -> Vec<Range<u64>> {
    let mut bounds = vec![function.code.start];
    for runs in [function.files(), function.lines(), function.inlined_calls()] {
        bounds.extend(runs.ends());
    }
    bounds.sort_unstable();
    bounds.dedup();
    bounds.array_windows().map(|&[start, end]| start..end).collect()
}
