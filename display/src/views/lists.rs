//! Functions, source lines and instructions: as a sorted list, or as a block for each.

use anyhow::Result;

use super::grid::{Grid, Label};
use super::{file_name, function_label, function_labels};
use crate::analysis::{Analysis, Level};
use crate::code::{FunctionId, Line, Lines};
use crate::interner::Interner;
use crate::keywords;
use crate::load::Location;
use crate::profile::{Flat, Flavour, Profile, Schema, TOTAL};
use crate::settings::Settings;
use crate::table::{Cell, Layout, Place, Row, Table};

/// What the rows of a list are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Grain {
    Functions,
    Lines,
    PCs,
}

/// A profile, with the label and the function of each of its keys.
struct Items {
    profile: Profile,
    labels: Vec<Label>,
    functions: Vec<FunctionId>,
}

pub fn list(analysis: &Analysis, settings: &Settings, grain: Grain) -> Result<Table> {
    let Items { profile, labels, .. } = items(analysis, settings, grain)?;
    Ok(sorted_list(&format!("{grain:?}"), &profile, &labels, settings, None))
}

/// A row for each key of a profile, under a title that calls them `noun`.
pub fn sorted_list(
    noun: &str,
    profile: &Profile,
    labels: &[Label],
    settings: &Settings,
    only: Option<Flavour>,
) -> Table {
    let grid = flat_grid(profile, labels.len(), settings, only);
    let row = |key: usize| Row {
        place: if key == TOTAL { Place::Total } else { Place::Item },
        cells: grid.cells(Some(key), TOTAL, &labels[key]),
    };
    let rows = grid.sorted(labels, settings.limit).into_iter().map(row).collect();
    Table {
        rows,
        ..grid.table(Layout::List, vec![format!("{noun} sorted by metric: {}", grid.sort_title())])
    }
}

/// A grid whose rows are the keys of a profile.
pub fn flat_grid<'a>(
    profile: &'a Profile,
    keys: usize,
    settings: &Settings,
    only: Option<Flavour>,
) -> Grid<'a> {
    let flat = Flat::new(&profile.tree, keys);
    Grid::new(profile, settings, only, |weights, flavour| flat.values(weights, flavour))
}

/// Every metric of each row of a list, or of a `single` function.
pub fn summary(
    analysis: &Analysis,
    settings: &Settings,
    grain: Grain,
    single: Option<FunctionId>,
) -> Result<Table> {
    let schema = &analysis.dataset.schema;
    let mut keywords = keywords::available(schema);
    keywords.retain(|keyword| keyword.measure().is_some());
    let settings = &Settings { keywords, ..settings.clone() };
    let Items { profile, labels, functions } = items(analysis, settings, grain)?;
    let grid = flat_grid(&profile, labels.len(), settings, None);
    let fields = value_fields(settings, schema);
    let mut table = Table::fields();
    let noun = if grain == Grain::Functions { "Functions" } else { "Objects" };
    table.title.extend(single.is_none().then(|| format!("{noun} sorted by metric: {}", grid.sort_title())));
    for key in single.map_or_else(|| grid.sorted(&labels, settings.limit), |function| vec![function]) {
        let label = &labels[key];
        let mut cells = grid.cells(Some(key), TOTAL, label).into_iter();
        for (field, has_percent) in &fields {
            let value = cells.next().unwrap_or(Cell::Empty);
            table.push_field(
                &label.name,
                field,
                value,
                has_percent.then(|| cells.next()).flatten().unwrap_or(Cell::Empty),
            );
        }
        for (field, value) in details(analysis, functions[key], label) {
            table.push_field(&label.name, field, value, Cell::Empty);
        }
    }
    Ok(table)
}

/// The title of each measure on each side, and whether a percentage follows its value.
fn value_fields(settings: &Settings, schema: &Schema) -> Vec<(String, bool)> {
    let sides = settings.side_suffixes(schema);
    let fields = settings.keywords.iter().flat_map(|keyword| {
        let has_percent = keyword.measure().is_some_and(|measure| measure.percent);
        sides.iter().map(move |side| (keyword.title(schema) + side, has_percent))
    });
    fields.collect()
}

fn details(analysis: &Analysis, function: FunctionId, label: &Label) -> [(&'static str, Cell); 7] {
    let (dataset, function) = (&analysis.dataset, &analysis.code().functions[function]);
    let known = |text: Option<&str>| Cell::text(text.unwrap_or("(unknown)"));
    let found = function.object.and_then(|object| analysis.binaries.get(dataset, object).ok());
    let body = &function.body;
    [
        ("Size", label.size_cell()),
        ("PC Address", label.address_cell()),
        ("Source File", known(body.source.as_deref())),
        ("Object File", known(found.and_then(|found| found.path.to_str()))),
        ("Load Object", known(function.object.map(|object| &*dataset.objects[object].record.path))),
        ("Mangled Name", Cell::text(if body.mangled == body.name { "" } else { &body.mangled })),
        ("Aliases", Cell::text(body.aliases.join(", "))),
    ]
}

fn items(analysis: &Analysis, settings: &Settings, grain: Grain) -> Result<Items> {
    match grain {
        Grain::Functions => {
            let labels = function_labels(analysis, settings);
            Ok(Items {
                profile: analysis.by_function(settings)?,
                functions: (0..labels.len()).collect(),
                labels,
            })
        }
        Grain::Lines => lines(analysis, settings),
        Grain::PCs => pcs(analysis, settings),
    }
}

fn lines(analysis: &Analysis, settings: &Settings) -> Result<Items> {
    let lines = analysis.lines();
    let mut keys = Interner::default();
    keys.intern((TOTAL, None));
    let mut addresses = vec![None];
    let profile = analysis.by_level(settings, |Level { function, place }| {
        let key = keys.intern((function, place.and_then(|(location, depth)| lines.chain(location)[depth])));
        let address = place.and_then(|(location, _)| address_of(analysis, location));
        addresses.resize(keys.values.len(), address);
        addresses[key] = addresses[key].min(address);
        key
    })?;
    let label = |(&(function, line), address): (&(FunctionId, Option<Line>), _)| {
        let name = analysis.name(function, settings);
        let name = match line {
            _ if analysis.code().functions[function].is_synthetic() => name,
            Some(line) => format!("{name}, {}", line_name(&lines, line)),
            None => format!("<Function: {name}, instructions without line numbers>"),
        };
        Label { address, ..Label::new(name) }
    };
    let labels = keys.values.iter().zip(addresses).map(label).collect();
    Ok(Items { profile, labels, functions: keys.values.iter().map(|key| key.0).collect() })
}

/// An instruction is named by its offset in the real function, and by its line there.
fn pcs(analysis: &Analysis, settings: &Settings) -> Result<Items> {
    let (lines, code) = (analysis.lines(), analysis.code());
    let mut keys = Interner::default();
    keys.intern((TOTAL, None));
    let profile = analysis.by_instruction(settings, |Level { function, place }| {
        keys.intern(match place.map(|(location, _)| (code.chain(location)[0], location)) {
            Some((real, location)) if !code.functions[real].hosts.is_empty() => (real, Some(location)),
            _ => (function, None),
        })
    })?;
    let label = |&(function, location): &(FunctionId, Option<usize>)| {
        let Some((location, (object, address))) =
            location.and_then(|at| Some((at, address_of(analysis, at)?)))
        else {
            return function_label(analysis, settings, function);
        };
        let mut hosts = code.functions[function].hosts.iter();
        let host = hosts.find(|(own, code)| *own == object && code.contains(&address));
        let offset = host.map_or(0, |(_, code)| address - code.start);
        let mut name = format!("{} + 0x{offset:08X}", analysis.name(function, settings));
        if let Some(line) = lines.chain(location)[0] {
            name = format!("{name}, {}", line_name(&lines, line));
        }
        if let [_, .., inlined] = *code.chain(location) {
            name = format!("{name}, in inlined {}", analysis.name(inlined, settings));
        }
        Label { address: Some((object, address)), ..Label::new(name) }
    };
    let labels = keys.values.iter().map(label).collect();
    Ok(Items { profile, labels, functions: keys.values.iter().map(|key| key.0).collect() })
}

pub fn line_name(lines: &Lines, line: Line) -> String {
    format!("line {} in \"{}\"", line.number, file_name(&lines.files.values[line.file]))
}

fn address_of(analysis: &Analysis, location: usize) -> Option<(usize, u64)> {
    match analysis.dataset.locations.values[location] {
        Location::Code { object, address } => Some((object, address)),
        Location::Named { .. } | Location::Synthetic(_) => None,
    }
}
