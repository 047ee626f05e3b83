//! Whole stacks, heaviest first, with file and line.

use std::cmp::Reverse;

use anyhow::Result;
use erprof_format::Unit;

use super::{HEAP, IO, JAVA, JAVA_NOTE, estimate_note};
use crate::analysis::{Analysis, Level};
use crate::interner::Interner;
use crate::profile::{Metric, TOTAL};
use crate::render::show;
use crate::settings::Settings;
use crate::table::{Cell, Column, Layout, Row, Table};

/// A compiler has millions of deep stacks. Their list ends after about this many frames.
const MAX_FRAMES: usize = 1_000_000;
const ALLOCATIONS: [&str; 2] = ["Allocation", "Allocations"];

struct Listing<'a> {
    /// What one stack is called, and what several are.
    nouns: [&'a str; 2],
    /// The metrics by position, each with its name for a stack and for the sum.
    columns: Vec<(usize, String, String)>,
    /// Those whose sum puts the stacks in order.
    order: Vec<usize>,
    note: Option<String>,
}

fn blocks<'a>(analysis: &Analysis, metrics: &[usize], nouns: [&'a str; 2], bytes: &str) -> Listing<'a> {
    let columns = vec![column(metrics[1], "Instances"), column(metrics[0], bytes)];
    Listing { nouns, columns, order: vec![metrics[0]], note: estimate_note(&analysis.dataset) }
}

fn column(metric: usize, name: &str) -> (usize, String, String) {
    (metric, name.to_owned(), format!("Total {name}"))
}

pub fn allocations(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let metrics = HEAP.summed(analysis, settings)?;
    list(analysis, settings, blocks(analysis, &metrics, ALLOCATIONS, "Bytes Allocated"))
}

pub fn java_allocations(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let listing = blocks(analysis, &JAVA.summed(analysis, settings)?, ALLOCATIONS, "Bytes Allocated");
    list(analysis, settings, Listing { note: Some(JAVA_NOTE.into()), ..listing })
}

/// With a snapshot at exit, the stacks that lost the most come first.
pub fn leaks(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let metrics = HEAP.summed(analysis, settings)?;
    let mut listing = blocks(analysis, &metrics[2..], ["Leak", "Leaks"], "Bytes Leaked");
    let schema = &analysis.dataset.schema;
    if let [Some(lost), Some(reachable)] =
        ["heaplostbytes", "heapreachablebytes"].map(|name| schema.position(name))
    {
        let profile = analysis.profile()?;
        let total = |metric| profile.samples(metric, schema.runs()).map(|sample| sample.value).sum::<u64>();
        let judged = total(lost) + total(reachable);
        if judged > 0 {
            listing
                .columns
                .extend([lost, reachable].map(|metric| column(metric, &schema.metrics[metric].title)));
            listing.order = vec![lost];
        }
        let unjudged = total(metrics[2]).saturating_sub(judged);
        listing.note = (unjudged > 0)
            .then(|| format!("No verdict on {unjudged} bytes: their process had no snapshot at exit"));
    }
    list(analysis, settings, listing)
}

/// Stacks in the order of the sort metric if that is among `metrics`, or else of `order`.
fn with_all(
    analysis: &Analysis,
    settings: &Settings,
    metrics: &[usize],
    order: Vec<usize>,
    note: Option<String>,
) -> Result<Table> {
    let title = |metric: usize| analysis.dataset.schema.metrics[metric].title.clone();
    let columns = metrics.iter().map(|&metric| (metric, title(metric), title(metric))).collect();
    let chosen = settings.sort.keyword.measure().map(|measure| measure.metric);
    let order = chosen.filter(|metric| metrics[1..].contains(metric)).map_or(order, |metric| vec![metric]);
    list(analysis, settings, Listing { nouns: ["Stack", "Stacks"], columns, order, note })
}

pub fn heap(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let metrics = HEAP.summed(analysis, settings)?;
    with_all(analysis, settings, &metrics, vec![metrics[0]], estimate_note(&analysis.dataset))
}

pub fn io(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let metrics = IO.summed(analysis, settings)?;
    let is_time = |&metric: &usize| analysis.dataset.schema.metrics[metric].unit == Unit::Nanoseconds;
    with_all(analysis, settings, &metrics, metrics.iter().copied().filter(is_time).collect(), None)
}

fn list(analysis: &Analysis, settings: &Settings, listing: Listing) -> Result<Table> {
    let Listing { nouns: [noun, plural], columns, order, note } = listing;
    let schema = &analysis.dataset.schema;
    let metrics: Vec<usize> = columns.iter().map(|column| column.0).collect();
    let lines = analysis.lines();
    let mut keys = Interner::default();
    keys.intern((TOTAL, None));
    let showing = Settings { keywords: Settings::showing(&metrics).keywords, ..settings.clone() };
    let profile = analysis.by_level(&showing, |Level { function, place }| {
        keys.intern((function, place.and_then(|(location, depth)| lines.chain(location)[depth])))
    })?;
    let names: Vec<String> = (keys.values.iter())
        .map(|&(function, line)| match (analysis.name(function, settings), line) {
            (name, Some(line)) => format!("{name}, {}", crate::views::lists::line_name(&lines, line)),
            (name, None) => name,
        })
        .collect();

    let weights: Vec<_> = metrics.iter().map(|&metric| profile.weights(metric, schema.runs())).collect();
    let rank = |stack: usize| {
        let counted = metrics.iter().zip(&weights).filter(|(metric, _)| order.contains(metric));
        Reverse((counted.map(|(_, weights)| u128::from(weights[stack])).sum::<u128>(), weights[1][stack]))
    };
    let mut stacks: Vec<_> =
        profile.tree.frames().filter(|&stack| weights.iter().any(|weights| weights[stack] != 0)).collect();
    stacks.sort_by_cached_key(|&stack| rank(stack));

    let cell = |column: usize, value| Cell::Amount(schema.metrics[metrics[column]].unit, value);
    let total = |(index, column): (usize, &(_, _, String))| {
        format!("{} = {}", column.2, show(&cell(index, weights[index].iter().sum())).trim_end())
    };
    let totals: Vec<_> = columns.iter().enumerate().map(total).collect();
    let summary = format!("Summary Results: Distinct {plural} = {}, {}", stacks.len(), totals.join(", "));

    let (mut rows, mut prose) = (Vec::new(), Vec::new());
    for (number, &stack) in (1..).zip(&stacks).take(settings.limit) {
        if prose.len() > MAX_FRAMES {
            break;
        }
        let mut cells: Vec<_> =
            weights.iter().enumerate().map(|(column, weights)| cell(column, weights[stack])).collect();
        let shown = columns
            .iter()
            .zip(&cells)
            .filter(|(_, cell)| columns.len() == 2 || !matches!(cell, Cell::Amount(_, 0)));
        let figures: Vec<_> = shown.map(|(column, cell)| format!("{} = {}", column.1, show(cell))).collect();
        let frames: Vec<&str> = profile.tree.keys_of(stack).map(|key| &*names[key]).collect();
        prose.push(format!("{noun} #{number}, {}", figures.join(", ")));
        prose.extend(frames.iter().map(|frame| format!("  {frame}")).chain([String::new()]));
        cells.push(Cell::text(frames.join(" <- ")));
        rows.push(Row::item(cells));
    }
    prose.pop();
    let cut = (rows.len() < stacks.len().min(settings.limit))
        .then(|| format!("Only the first {} are listed; a filter reaches the others", rows.len()));
    let column = |Metric { name, title, .. }: &Metric| Column { key: name.clone(), ..Column::new(title) };
    Ok(Table {
        title: [summary].into_iter().chain(note).chain(cut).collect(),
        layout: Layout::Prose(prose),
        columns: metrics
            .iter()
            .map(|&metric| column(&schema.metrics[metric]))
            .chain([Column::new("Stack")])
            .collect(),
        rows,
    })
}
