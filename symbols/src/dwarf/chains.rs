//! The chains of inlined functions at the addresses of one unit.

use std::cell::LazyCell;

use gimli::{AttributeValue, UnitOffset};
use rustc_hash::FxHashMap;

use super::describe::Describer;
use super::entry::Entry;
use super::lines::Lines;
use super::session::Session;
use super::tree::Tree;
use super::unit::{Origin, Unit};
use crate::draft::{Description, Draft};
use crate::symbols::Symbols;
use crate::{Detail, Frame, Line, paths};

/// Where in its function's source a frame is.
#[derive(Clone, Copy)]
enum Place {
    /// Wherever the line table puts this address.
    Address(u64),
    Call {
        file: u64,
        number: u32,
    },
    Unknown,
}

#[derive(Clone, Copy)]
struct Call {
    function: usize,
    site: Place,
    /// If a function seems to call itself at its own name, that line. gcc describes so a part that it
    /// split off and inlined again. In a function of one line, as a macro's is, it may be a true call.
    own_line: Option<u32>,
}

#[derive(Clone, Copy)]
struct Callee {
    function: usize,
    /// The line and the column of its name.
    declared_at: [Option<u64>; 2],
}

/// `addresses` are sorted.
pub(super) fn draft<'a>(
    session: &Session<'a>,
    unit: Unit<'a>,
    addresses: &[u64],
    detail: Detail,
    symbols: &Symbols,
) -> Draft {
    let unit = session.debug.split.complete(&session.debug.main, unit);
    let tree = Tree::find(&unit, addresses, session.debug.first_code_address);
    let lines = LazyCell::new(|| Lines::new(unit.with_lines()));
    let mut drafter = Drafter {
        describer: Describer { session, unit: &unit, symbols },
        line_at: &|address| lines.as_ref()?.at(address),
        detail,
        draft: Draft::default(),
        functions: FxHashMap::default(),
        call_files: FxHashMap::default(),
        line_files: FxHashMap::default(),
    };
    let mut calls = vec![None; tree.nodes.len()];
    let mut frames = Vec::new();
    for (&address, &innermost) in addresses.iter().zip(&tree.innermost) {
        let (mut node, mut place) = (innermost, Place::Address(address));
        while let Some(index) = node
            && let Some(parent) = tree.nodes[index].parent
            && let Some(call) = *calls[index]
                .get_or_insert_with(|| drafter.call(tree.nodes[index].entry, tree.nodes[parent].entry, place))
        {
            if call.own_line.is_none_or(|line| drafter.line_number(place) == Some(line)) {
                frames.push(drafter.frame(call.function, place));
                place = call.site;
            }
            node = Some(parent);
        }
        let function = drafter.real(address, node.map(|index| tree.nodes[index].entry), place);
        frames.push(drafter.frame(function, place));
        drafter.draft.add_chain(address, frames.drain(..).rev());
    }
    drafter.draft
}

struct Drafter<'s, 'a> {
    describer: Describer<'s, 'a>,
    /// Runs the line program when it is first called.
    line_at: &'s dyn Fn(u64) -> Option<(&'s str, u32)>,
    detail: Detail,
    draft: Draft,
    /// Indices into the draft, by what the unit knows the same things by.
    functions: FxHashMap<(Origin, usize), Callee>,
    call_files: FxHashMap<u64, Option<usize>>,
    line_files: FxHashMap<&'s str, usize>,
}

impl Drafter<'_, '_> {
    fn frame(&mut self, function: usize, place: Place) -> Frame {
        Frame { function, line: if self.detail == Detail::Lines { self.line(place) } else { None } }
    }

    fn line_number(&self, place: Place) -> Option<u32> {
        match place {
            Place::Address(address) => (self.line_at)(address).map(|(_, number)| number),
            Place::Call { number, .. } => Some(number),
            Place::Unknown => None,
        }
    }

    fn line(&mut self, place: Place) -> Option<Line> {
        let Self { describer, draft, .. } = self;
        match place {
            Place::Address(address) => {
                let (path, number) = (self.line_at)(address)?;
                let file = self.line_files.entry(path).or_insert_with(|| draft.file(paths::join(&[path])));
                Some(Line { file: *file, number })
            }
            Place::Call { file, number: number @ 1.. } => {
                let intern = || describer.unit.file(file).map(|path| draft.file(path));
                self.call_files.entry(file).or_insert_with(intern).map(|file| Line { file, number })
            }
            _ => None,
        }
    }

    /// Assembly, and code built with line tables only, declare no file: they get that of their lines.
    fn with_source(&self, description: Description, place: Place) -> Description {
        let source = description.source.or_else(|| match place {
            Place::Address(address) => (self.line_at)(address).map(|(path, _)| paths::join(&[path])),
            Place::Call { file, .. } => self.describer.unit.file(file),
            Place::Unknown => None,
        });
        Description { source, ..description }
    }

    fn real(&mut self, address: u64, entry: Option<UnitOffset>, place: Place) -> usize {
        let start = self.describer.symbols.body_at(address).code.start;
        if self.draft.lacks_source(start) {
            let entry = entry.and_then(|entry| Entry::read(self.describer.unit, entry));
            let description = entry.map(|entry| self.describer.real(entry)).unwrap_or_default();
            self.draft.describe_real(start, self.with_source(description, place));
        }
        self.draft.real(start)
    }

    /// `within` is a place in the function that is called.
    fn call(&mut self, offset: UnitOffset, caller: UnitOffset, within: Place) -> Option<Call> {
        let Describer { unit, session, .. } = self.describer;
        let entry = Entry::read(unit, offset)?;
        let called_at = [gimli::DW_AT_call_line, gimli::DW_AT_call_column].map(|part| entry.number(part));
        let site = match entry.value(gimli::DW_AT_call_file) {
            Some(AttributeValue::FileIndex(file)) => {
                Place::Call { file, number: called_at[0].unwrap_or(0) as u32 }
            }
            _ => Place::Unknown,
        };
        let origin = unit
            .locate(entry.value(gimli::DW_AT_abstract_origin).unwrap_or(AttributeValue::UnitRef(offset)))?;
        if !self.functions.contains_key(&origin) {
            let declared_at = [gimli::DW_AT_decl_line, gimli::DW_AT_decl_column]
                .map(|part| entry.clone().with_origins(session).find_map(|entry| entry.number(part)));
            let description = self.with_source(self.describer.inlined(entry.clone(), origin), within);
            self.functions.insert(origin, Callee { function: self.draft.inlined(description), declared_at });
        }
        let Callee { function, declared_at } = self.functions[&origin];
        let is_at_own_name = called_at == declared_at
            && Entry::read(unit, caller).is_some_and(|caller| caller.is_same_function(&entry, session));
        Some(Call { function, site, own_line: self.line_number(site).filter(|_| is_at_own_name) })
    }
}
