//! What the tables of a heap have in common.

use std::cmp::Reverse;
use std::sync::Arc;

use erprof_format::Unit;
use erprof_heap_graph::{Retention, Selection, Tally};

use crate::table::{Cell, Column, Layout, Place, Row, Table};

/// The rows of a tree or of a list of single objects, unless a limit is set.
const DEFAULT_ROWS: usize = 40;
/// The most of them, whatever the limit.
const MAX_ROWS: usize = 1_000_000;

/// What a view is asked for.
pub struct Request<'a> {
    pub selection: Selection<'a>,
    /// The set, as a title names it.
    pub subject: String,
    pub limit: Option<usize>,
}

impl Request<'_> {
    /// How many rows to give of a table that may have one for each object.
    pub fn bounded_limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_ROWS).min(MAX_ROWS)
    }
}

pub fn bytes(bytes: u64) -> Cell {
    Cell::Amount(Unit::Bytes, bytes)
}

fn share(part: u64, whole: u64) -> Cell {
    Cell::Percent(100. * part as f64 / whole.max(1) as f64)
}

/// The figures of one row.
pub trait Figures: Copy {
    /// A heading of `%` or `delta` stands under the one before it.
    const HEADINGS: &[&str];

    fn cells(self, total: Self) -> Vec<Cell>;

    /// The heaviest row comes first.
    fn weight(self) -> i128;
}

impl Figures for Tally {
    const HEADINGS: &[&str] = &["Objects", "Bytes", "%"];

    fn cells(self, total: Self) -> Vec<Cell> {
        vec![Cell::count(self.objects), bytes(self.bytes), share(self.bytes, total.bytes)]
    }

    fn weight(self) -> i128 {
        self.bytes.into()
    }
}

impl Figures for Retention {
    const HEADINGS: &[&str] = &["Objects", "Bytes", "Retained", "%"];

    fn cells(self, total: Self) -> Vec<Cell> {
        let Self { own, retained } = self;
        vec![
            Cell::count(own.objects),
            bytes(own.bytes),
            bytes(retained.bytes),
            share(retained.bytes, total.retained.bytes),
        ]
    }

    fn weight(self) -> i128 {
        self.retained.weight()
    }
}

/// An empty table with these columns, and then the names.
pub fn table(layout: Layout, title: String, headings: &[&str]) -> Table {
    let mut columns: Vec<Column> = Vec::new();
    for &heading in headings.iter().chain(&["Name"]) {
        let under = |before: &Column, form: &str, unit| Column {
            key: format!("{}.{form}", before.key),
            unit,
            continues: true,
            ..before.clone()
        };
        columns.push(match (heading, columns.last()) {
            ("%", Some(before)) => under(before, "percent", "%"),
            ("delta", Some(before)) => under(before, "delta", "delta"),
            _ => Column::new(heading),
        });
    }
    Table { title: vec![title], layout, columns, rows: Vec::new() }
}

pub fn row<F: Figures>(place: Place, figures: F, total: F, name: Arc<str>) -> Row {
    let mut cells = figures.cells(total);
    cells.push(Cell::Text(name));
    Row { place, cells }
}

/// Says in the title that rows were left out, if they were.
pub fn note_cut(table: &mut Table, shown: usize, all: usize) {
    if shown < all {
        table.title.push(format!("The largest {shown} of {all} rows; see `limit`"));
    }
}

/// The total, then the heaviest items.
pub fn list<F: Figures>(
    title: String,
    total: F,
    mut items: Vec<(Arc<str>, F)>,
    limit: Option<usize>,
) -> Table {
    let mut table = table(Layout::List, title, F::HEADINGS);
    let limit = limit.unwrap_or(usize::MAX);
    note_cut(&mut table, limit, items.len());
    items.sort_unstable_by(|a, b| (Reverse(a.1.weight()), &a.0).cmp(&(Reverse(b.1.weight()), &b.0)));
    table.rows.push(row(Place::Total, total, total, "<Total>".into()));
    table
        .rows
        .extend(items.into_iter().take(limit).map(|(name, figures)| row(Place::Item, figures, total, name)));
    table
}
