//! A set broken down by class, by allocation or by root.

use std::cmp::Reverse;

use anyhow::Result;
use erprof_format::Unit;
use erprof_heap_graph::{Census, Growth, Tally};

use super::report::{self, Figures, Request, bytes};
use crate::table::{Cell, Layout, Place, Table};

/// The list of stacks ends after about this many frames.
const MAX_FRAMES: usize = 1_000_000;

fn total(census: &Census) -> Tally {
    census.iter().map(|(_, tally)| *tally).sum()
}

pub fn classes(request: &Request) -> Result<Table> {
    let census = request.selection.by_class()?;
    Ok(report::list(format!("Classes in {}", request.subject), total(&census), census, request.limit))
}

pub fn functions(request: &Request) -> Result<Table> {
    let census = request.selection.by_function()?;
    Ok(report::list(
        format!("Functions that allocated {}", request.subject),
        total(&census),
        census,
        request.limit,
    ))
}

pub fn roots(request: &Request) -> Result<Table> {
    let (total, census) = request.selection.by_root()?;
    Ok(report::list(
        format!("Roots that refer directly to {}", request.subject),
        total,
        census,
        request.limit,
    ))
}

pub fn retained(request: &Request) -> Result<Table> {
    let (total, classes) = request.selection.retention()?;
    Ok(report::list(
        format!("Retained sizes of the classes in {}", request.subject),
        total,
        classes,
        request.limit,
    ))
}

pub fn stacks(request: &Request) -> Result<Table> {
    let mut tallies = request.selection.by_stack()?;
    tallies.sort_by_key(|(_, tally)| Reverse(tally.bytes));
    let stacks = &request.selection.snapshot.allocations()?.stacks;
    let title = format!("Stacks that allocated {}", request.subject);
    let mut table = report::table(Layout::List, title, &["Objects", "Bytes", "%", "Stack"]);
    let total: Tally = tallies.iter().map(|(_, tally)| *tally).sum();
    let mut push = |place, tally, stack, name: String| {
        let mut row = report::row(place, tally, total, name.into());
        row.cells.insert(Tally::HEADINGS.len(), stack);
        table.rows.push(row);
    };
    push(Place::Total, total, Cell::Empty, "<Total>".into());
    let mut prose =
        vec![format!("Stacks = {}, Objects = {}, Bytes = {}", tallies.len(), total.objects, total.bytes)];
    for &(stack, tally) in tallies.iter().take(request.limit.unwrap_or(usize::MAX)) {
        if prose.len() > MAX_FRAMES {
            break;
        }
        let frames: Vec<&str> = stacks.frames_of(stack).map(|frame| &*frame.place).collect();
        prose.extend([
            String::new(),
            format!("Stack {stack}, Objects = {}, Bytes = {}", tally.objects, tally.bytes),
        ]);
        prose.extend(frames.iter().map(|frame| format!("  {frame}")));
        push(Place::Item, tally, Cell::count(stack.into()), frames.join(" <- "));
    }
    let shown = table.rows.len() - 1;
    report::note_cut(&mut table, shown, tallies.len());
    Ok(Table { layout: Layout::Prose(prose), ..table })
}

/// A class in a snapshot, and in the one that it is measured against.
#[derive(Clone, Copy)]
struct Change {
    before: Tally,
    after: Tally,
}

impl Figures for Change {
    const HEADINGS: &[&str] = &["Objects", "delta", "Bytes", "delta"];

    fn cells(self, _: Self) -> Vec<Cell> {
        let Self { before, after } = self;
        let delta =
            |unit, before: u64, after: u64| Cell::Change(unit, after.wrapping_sub(before).cast_signed());
        vec![
            Cell::count(after.objects),
            delta(Unit::Count, before.objects, after.objects),
            bytes(after.bytes),
            delta(Unit::Bytes, before.bytes, after.bytes),
        ]
    }

    fn weight(self) -> i128 {
        self.after.weight() - self.before.weight()
    }
}

/// The classes that have changed, the most grown first.
pub fn growth(title: String, before: Census, after: Census, limit: Option<usize>) -> Table {
    let total = Change { before: total(&before), after: total(&after) };
    let changed = Growth::between(before, after).into_iter().filter(|class| class.before != class.after);
    let items = changed.map(|Growth { class, before, after }| (class, Change { before, after }));
    report::list(title, total, items.collect(), limit)
}

/// A class in A - B and in B - A.
#[derive(Clone, Copy)]
struct Sides([Tally; 2]);

impl Figures for Sides {
    const HEADINGS: &[&str] = &["Objects", "Bytes", "Objects", "Bytes"];

    fn cells(self, _: Self) -> Vec<Cell> {
        self.0.iter().flat_map(|side| [Cell::count(side.objects), bytes(side.bytes)]).collect()
    }

    fn weight(self) -> i128 {
        self.0.iter().map(|side| side.weight()).sum()
    }
}

/// Two sets side by side, each under its name.
pub fn side_by_side(title: String, names: [String; 2], [a, b]: [Census; 2], limit: Option<usize>) -> Table {
    let total = Sides([total(&a), total(&b)]);
    let items = Growth::between(a, b).into_iter().map(|both| (both.class, Sides([both.before, both.after])));
    let mut table = report::list(title, total, items.collect(), limit);
    for ((side, name), columns) in (1..).zip(names).zip(table.columns.chunks_exact_mut(2)) {
        columns.iter_mut().for_each(|column| column.key = format!("{}@{side}", column.key));
        columns[0].side = Some(name);
    }
    table
}
