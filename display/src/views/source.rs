//! A function or a file, line by line.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow};
use erprof_symbols::LineTable;

use super::grid::{Grid, Label};
use super::lists::flat_grid;
use super::{Subject, listing_title};
use crate::analysis::{Analysis, Level};
use crate::code::{Function, Source};
use crate::interner::Interner;
use crate::profile::{Key, TOTAL};
use crate::settings::Settings;
use crate::table::{Entry, Layout, Place, Row, Table};

const TAB_STOP: usize = 8;
const MAX_DECLARATION_LINES: usize = 10;

/// What the line tables say of a line that has code.
#[derive(Default)]
struct Remarks {
    /// The functions whose first line it is.
    begins: BTreeSet<String>,
    /// The functions that were inlined where it calls them.
    inlines: BTreeSet<String>,
}

pub fn source(analysis: &Analysis, settings: &Settings, subject: &Subject) -> Result<Table> {
    let (object, path, function) = match subject {
        Subject::File { object, path } => (*object, path, None),
        Subject::Function(function) => {
            let function = &analysis.code().functions[*function];
            let known = function.object.zip(function.body.source.as_ref());
            let (object, path) = known.with_context(|| no_lines(function))?;
            (object, path, Some(function))
        }
    };
    let text = Source::read(&analysis.dataset, &analysis.binaries, object, path)?;
    let remarks = remarks(analysis, object, path, function)?;
    let lines = if function.is_some() {
        analysis.lines_in(|other| other.body.source.as_ref() == Some(path))
    } else {
        analysis.lines()
    };
    let file = lines.files.values.iter().position(|file| file == path);
    let mut keys = Interner::default();
    let [_total, elsewhere, unsampled] = [Err(0), Err(1), Err(2)].map(|special| keys.intern(special));
    let profile = analysis.by_level(settings, |Level { place, .. }| {
        let line = place.and_then(|(location, depth)| lines.chain(location)[depth]);
        line.filter(|line| Some(line.file) == file).map_or(elsewhere, |line| keys.intern(Ok(line.number)))
    })?;
    let grid = flat_grid(&profile, keys.values.len(), settings, None).with_names_last();

    let mut rows: BTreeMap<u32, Key> = remarks.keys().map(|&number| (number, unsampled)).collect();
    let span = match (function, rows.keys().next().zip(rows.keys().last())) {
        (None, _) => 1..=u32::MAX,
        (Some(function), Some((&first, &last))) => declaration(&text, function, first)..=last,
        (Some(function), None) => return Err(anyhow!(no_lines(function))),
    };
    let sampled = keys.values.iter().enumerate().filter_map(|(key, number)| Some((number.ok()?, key)));
    rows.extend(sampled.filter(|(number, _)| span.contains(number)));
    let is_hot = grid.heat(rows.values().copied(), settings.source_threshold);
    // Lines that the file no longer has keep their values.
    let last = (*span.end()).min(text.lines.len() as u32);
    let numbers =
        (*span.start()..=last).chain(rows.range(last.saturating_add(1)..).map(|(&number, _)| number));

    let mut table = grid.table(Layout::Listing, listing_title(analysis, object, text.path.to_str()));
    table.rows.extend(function.map(|function| note(&grid, format!("<Function: {}>", function.body.name))));
    let none = Remarks::default();
    for number in numbers {
        let Remarks { begins, inlines } = remarks.get(&number).unwrap_or(&none);
        let key = rows.get(&number).copied();
        let begins = begins.iter().filter(|_| function.is_none());
        table.rows.extend(begins.map(|name| note(&grid, format!("<Function: {name}>"))));
        table.rows.push(source_row(&grid, &text, number, key, key.is_some_and(&is_hot)));
        table.rows.extend(inlines.iter().map(|name| note(&grid, format!("<Inlined: {name}>"))));
    }
    Ok(table)
}

/// The line that names a function, if that is shortly before its `first` line of code.
fn declaration(text: &Source, function: &Function, first: u32) -> u32 {
    let name = function.body.short_name.rsplit([':', '.']).next().unwrap_or_default();
    let names_it = |&number: &u32| {
        text.line(number).split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
    };
    (1..=first).rev().take(MAX_DECLARATION_LINES).find(names_it).unwrap_or(first)
}

fn no_lines(function: &Function) -> String {
    format!("`{}` has no line numbers; build it with -g, or use `disasm`", function.body.name)
}

/// The lines of a file that have code: all of them, or those of one function.
fn remarks(
    analysis: &Analysis,
    object: usize,
    path: &str,
    function: Option<&Function>,
) -> Result<BTreeMap<u32, Remarks>> {
    let binary =
        &analysis.binaries.get(&analysis.dataset, object).map_err(|reason| anyhow!("{reason}"))?.binary;
    let tables: Vec<LineTable> = match function {
        None => vec![binary.lines_of_source(path)],
        Some(function) => {
            let hosts = function.hosts.iter().filter(|(own, _)| *own == object);
            hosts.map(|(_, code)| binary.lines_of_code(code.clone())).collect()
        }
    };
    let mut remarks: BTreeMap<u32, Remarks> = BTreeMap::new();
    let mut first_lines = BTreeMap::new();
    for LineTable { symbolized, .. } in &tables {
        let name = |frame: &erprof_symbols::Frame| &symbolized.functions[frame.function].name;
        for chain in symbolized.chains() {
            for (depth, frame) in chain.iter().enumerate() {
                let is_wanted = function.is_none_or(|function| function.body.name == *name(frame));
                let Some(line) = frame.line.filter(|line| is_wanted && symbolized.files[line.file] == path)
                else {
                    continue;
                };
                remarks
                    .entry(line.number)
                    .or_default()
                    .inlines
                    .extend(chain.get(depth + 1).map(name).cloned());
                let first = first_lines.entry(name(frame)).or_insert(line.number);
                *first = line.number.min(*first);
            }
        }
    }
    for (name, number) in first_lines {
        remarks.entry(number).or_default().begins.insert(name.clone());
    }
    Ok(remarks)
}

pub(super) fn note(grid: &Grid, text: String) -> Row {
    Row {
        place: Place::Listing { entry: Entry::Note, is_hot: false },
        cells: grid.cells(None, TOTAL, &Label::new(text)),
    }
}

pub(super) fn source_row(grid: &Grid, text: &Source, line: u32, key: Option<Key>, is_hot: bool) -> Row {
    let label = Label::new(expand_tabs(text.line(line)));
    Row {
        place: Place::Listing { entry: Entry::Source { line }, is_hot },
        cells: grid.cells(key, TOTAL, &label),
    }
}

fn expand_tabs(line: &str) -> String {
    let mut expanded = String::new();
    for (index, piece) in line.split('\t').enumerate() {
        let blanks = if index == 0 { 0 } else { TAB_STOP - expanded.len() % TAB_STOP };
        expanded.extend(std::iter::repeat_n(' ', blanks).chain(piece.chars()));
    }
    expanded
}
