//! A function or a file, line by line.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow};
use erprof_format::Identity;
use erprof_symbols::{Detail, LineTable};

use super::grid::{Grid, Label};
use super::lists::flat_grid;
use super::{Subject, listing_title};
use crate::analysis::{Analysis, Level};
use crate::code::{Function, Line, Source};
use crate::interner::Interner;
use crate::load::{Dataset, Location};
use crate::messages::warn;
use crate::profile::{Key, TOTAL};
use crate::settings::Settings;
use crate::table::{Entry, Layout, Place, Row, Table};

const TAB_STOP: usize = 8;
const MAX_DECLARATION_LINES: usize = 10;

/// What a key of the listing's profile stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Total,
    Elsewhere,
    /// Every line that has code but no samples.
    Unsampled,
    Line(u32),
}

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
    if let Some(function) = function.filter(|function| has_moved(analysis, function)) {
        warn(&format!(
            "`{}` is on other lines in another build, whose values are listed by line number",
            function.body.name
        ));
    }
    let span = match (function, remarks.keys().next().zip(remarks.keys().last())) {
        (None, _) => 1..=u32::MAX,
        (Some(function), Some((&first, &last))) => declaration(&text, function, first)..=last,
        (Some(function), None) => return Err(anyhow!(no_lines(function))),
    };
    let lines = analysis.lines_in(|other| function.is_none() || other.body.source.as_ref() == Some(path));
    let file = lines.files.values.iter().position(|file| file == path);
    let is_listed = |line: &Line| Some(line.file) == file && span.contains(&line.number);
    let mut keys = Interner::default();
    let [_, elsewhere, unsampled] =
        [Slot::Total, Slot::Elsewhere, Slot::Unsampled].map(|key| keys.intern(key));
    // Inlined code whose own lines are not listed belongs to the line that calls it.
    let profile = analysis.by_level(settings, |Level { place, .. }| {
        let chain = place.map_or(&[][..], |(location, depth)| &lines.chain(location)[..=depth]);
        chain
            .iter()
            .flatten()
            .copied()
            .rfind(is_listed)
            .map_or(elsewhere, |line| keys.intern(Slot::Line(line.number)))
    })?;
    let grid = flat_grid(&profile, keys.values.len(), settings, None).with_names_last();
    let mut rows: BTreeMap<u32, Key> = remarks.keys().map(|&number| (number, unsampled)).collect();
    for (key, place) in keys.values.iter().enumerate() {
        if let Slot::Line(number) = *place {
            rows.insert(number, key);
        }
    }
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

/// Whether the builds that have a function disagree on its first line.
fn has_moved(analysis: &Analysis, function: &Function) -> bool {
    if function.hosts.is_empty() {
        let namesakes =
            analysis.dataset.symbols.values.iter().filter(|symbol| symbol.mangled == function.body.mangled);
        return namesakes.filter_map(|symbol| symbol.lines.first()).collect::<BTreeSet<_>>().len() > 1;
    }
    if function.hosts.iter().all(|(object, _)| Some(*object) == function.object) {
        return false;
    }
    let mut first_lines = BTreeMap::new();
    for (object, code) in &function.hosts {
        let Ok(binary) = analysis.binary(*object) else { continue };
        let symbolized = binary.symbolize(&[code.start], Detail::Lines);
        let frame = symbolized.frames(0)[0];
        if let Some(line) =
            frame.line.filter(|_| symbolized.functions[frame.function].name == function.body.name)
        {
            let first = first_lines.entry(object).or_insert(line.number);
            *first = line.number.min(*first);
        }
    }
    first_lines.values().min() != first_lines.values().max()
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
    if analysis.dataset.objects[object].record.identity == Identity::Nominal {
        return Ok(named_remarks(&analysis.dataset, object, path, function));
    }
    let binary = analysis.binary(object)?;
    let parts: Option<Vec<_>> = function.map(|function| with_regions(analysis, function).collect());
    let tables: Vec<LineTable> = match &parts {
        None => vec![binary.lines_of_source(path)],
        Some(parts) => {
            let hosts = parts.iter().flat_map(|part| &part.hosts).filter(|(own, _)| *own == object);
            hosts.map(|(_, code)| binary.lines_of_code(code.clone())).collect()
        }
    };
    let mut remarks: BTreeMap<u32, Remarks> = BTreeMap::new();
    let mut first_lines = BTreeMap::new();
    for LineTable { symbolized, .. } in &tables {
        let name = |frame: &erprof_symbols::Frame| &symbolized.functions[frame.function].name;
        for chain in symbolized.chains() {
            for (depth, frame) in chain.iter().enumerate() {
                let is_wanted = parts
                    .as_ref()
                    .is_none_or(|parts| parts.iter().any(|part| part.body.name == *name(frame)));
                let Some(line) = frame.line.filter(|line| is_wanted && symbolized.files[line.file] == path)
                else {
                    continue;
                };
                remarks.entry(line.number).or_default().inlines.extend(
                    chain
                        .get(depth + 1)
                        .map(|callee| symbolized.functions[callee.function].short_name.clone()),
                );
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

/// A function, and those that gcc made of its OpenMP regions, whose lines are its own.
fn with_regions<'a>(analysis: &'a Analysis, function: &'a Function) -> impl Iterator<Item = &'a Function> {
    let stem = |symbol: &'a str| symbol.split('.').next();
    let is_region = move |other: &&'a Function| {
        other.body.mangled.contains("._omp_fn.")
            && stem(&other.body.mangled) == stem(&function.body.mangled)
            && other.body.source == function.body.source
    };
    let is_whole = !function.body.mangled.contains("._omp_fn.");
    [function].into_iter().chain(analysis.code().functions.iter().filter(is_region).filter(move |_| is_whole))
}

/// The same for functions that are known by name: the lines that they list, and those of their frames.
fn named_remarks(
    dataset: &Dataset,
    object: usize,
    path: &str,
    function: Option<&Function>,
) -> BTreeMap<u32, Remarks> {
    let symbols = &dataset.symbols.values;
    let listed = symbols.iter().flat_map(|symbol| symbol.lines.iter().map(move |&line| (line, symbol)));
    let seen = dataset.locations.values.iter().filter_map(|location| match *location {
        Location::Named { symbol, line: line @ 1.., .. } => Some((line, &symbols[symbol])),
        _ => None,
    });
    let wanted = listed.chain(seen).filter(|(_, symbol)| {
        symbol.object.index() == object
            && symbol.source.as_deref() == Some(path)
            && function.is_none_or(|function| function.body.name == symbol.name)
    });
    let (mut remarks, mut begun) = (BTreeMap::<_, Remarks>::new(), BTreeSet::new());
    for (line, name) in wanted.map(|(line, symbol)| (line, &symbol.name)).collect::<BTreeSet<_>>() {
        remarks.entry(line).or_default().begins.extend(begun.insert(name).then(|| name.clone()));
    }
    remarks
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
