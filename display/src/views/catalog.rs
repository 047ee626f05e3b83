//! What there is to choose from: metrics, load objects and the properties of events.

use std::collections::BTreeMap;

use erprof_format::Identity;

use crate::analysis::Analysis;
use crate::filter::ATTRIBUTES;
use crate::keywords;
use crate::load::Dataset;
use crate::profile::Schema;
use crate::settings::Settings;
use crate::table::{Cell, Layout, Row, Table};

pub fn current_metrics(schema: &Schema, settings: &Settings) -> String {
    format!("Current metrics: {}", keywords::spell(&settings.keywords, schema))
}

pub fn current_sort(schema: &Schema, settings: &Settings) -> String {
    let (sort, sign) = (settings.sort, if settings.sort.reversed { "-" } else { "" });
    format!("Current Sort Metric: {} ( {sign}{} )", sort.title(schema), sort.keyword.spelling(schema))
}

pub fn metric_list(schema: &Schema, settings: &Settings) -> Table {
    let available = keywords::available(schema);
    let width = available.iter().map(|keyword| keyword.title(schema).len()).max().unwrap_or(0);
    let mut prose =
        vec![current_metrics(schema, settings), current_sort(schema, settings), "Available metrics:".into()];
    let mut rows = Vec::new();
    for keyword in available {
        let (title, spelling) = (keyword.title(schema), keyword.spelling(schema));
        prose.push(format!("{title:>width$}: {spelling}"));
        let is_shown = settings.keywords.iter().any(|shown| shown.is_same_as(&keyword));
        rows.push(Row::item([Cell::text(spelling), Cell::text(title), Cell::count(is_shown.into())]));
    }
    Table { rows, ..Table::new(Layout::Prose(prose), &["Keyword", "Title", "Shown"]) }
}

/// Every load object, and why any cannot be read.
pub fn objects(analysis: &Analysis) -> Table {
    let (mut prose, mut rows) = (Vec::new(), Vec::new());
    for (index, object) in analysis.dataset.objects.iter().enumerate() {
        let (name, path) = (format!("<{}>", object.record.name()), &object.record.path);
        let has_file = object.record.identity != Identity::Nominal;
        let problem = analysis.binaries.get(&analysis.dataset, index).err().filter(|_| has_file);
        prose.push(format!(
            " {name} ({path}){}",
            problem.map(|problem| format!(": {problem}")).unwrap_or_default()
        ));
        rows.push(Row::item([Cell::text(name), Cell::text(path), problem.map_or(Cell::Empty, Cell::text)]));
    }
    Table { rows, ..Table::new(Layout::Prose(prose), &["Load Object", "Path", "Problem"]) }
}

/// Every load object, and how much of it is shown.
pub fn object_list(dataset: &Dataset, settings: &Settings) -> Table {
    let mut table = Table::new(Layout::Plain, &["Sel", "Load Object", "Index", "Path"]);
    for (index, object) in (1..).zip(&dataset.objects) {
        let name = object.record.name();
        let visibility = format!("{:?}", settings.visibility_of(name)).to_lowercase();
        let name = format!("<{name}>");
        table.rows.push(Row::item([
            Cell::text(visibility),
            Cell::text(name),
            Cell::count(index),
            Cell::text(&object.record.path),
        ]));
    }
    table
}

/// The properties that a filter can use, and which events have them.
pub fn describe(dataset: &Dataset) -> Table {
    let mut holders: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for stream in dataset.parts.iter().flat_map(|part| &part.streams) {
        let metric = stream.amounts.first().map(|&(metric, _)| dataset.schema.metrics[metric].name.as_str());
        for property in &stream.properties {
            let metrics = holders.entry((property.name, property.about)).or_default();
            metrics.extend(metric.filter(|metric| !metrics.contains(metric)));
        }
    }
    let stacks =
        [("USTACK", "The stack's functions; also XSTACK, MSTACK, STACK"), ("LEAF", "The innermost function")];
    let universal = ATTRIBUTES.iter().map(|attribute| (attribute.name, attribute.about)).chain(stacks);
    let properties = universal.map(|property| (property, vec!["all"])).chain(holders);
    let row = |((name, about), metrics): (_, Vec<&str>)| {
        Row::item([name, &*metrics.join(", "), about].map(Cell::text))
    };
    Table {
        rows: properties.map(row).collect(),
        ..Table::new(Layout::Plain, &["Property", "Events", "Meaning"])
    }
}
