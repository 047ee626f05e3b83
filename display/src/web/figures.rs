//! The cells of a view, grouped as the page shows them.

use serde::Serialize;

use crate::code::FunctionId;
use crate::messages::printable;
use crate::table::Cell;

/// A value and its percentage; in a comparison, those of each side and then the change.
pub type Figures = Vec<Cell>;

/// The figures of each measure in a row, if every measure shows both its columns.
pub fn figures(cells: &[Cell], sides: usize) -> impl Iterator<Item = Figures> {
    cells.chunks_exact(2 * sides).map(|cells| {
        let change = match *cells {
            [Cell::Amount(unit, before), _, Cell::Amount(_, after), _] => {
                Some(Cell::Change(unit, after as i64 - before as i64))
            }
            [Cell::Real(before), _, Cell::Real(after), _] => Some(Cell::RealChange(after - before)),
            [_, _, _, _] => Some(Cell::Empty),
            _ => None,
        };
        cells.iter().cloned().chain(change).collect()
    })
}

/// The exclusive and the inclusive figures of a row.
#[derive(Serialize)]
pub struct Costs {
    pub own: Figures,
    pub total: Figures,
}

impl Costs {
    pub fn new(cells: &[Cell], sides: usize) -> Self {
        let mut figures = figures(cells, sides);
        Self { own: figures.next().unwrap_or_default(), total: figures.next().unwrap_or_default() }
    }
}

/// A row that is about a function.
#[derive(Serialize)]
pub struct Entry<T> {
    pub id: FunctionId,
    #[serde(flatten)]
    pub values: T,
}

pub fn printable_lines<'a>(lines: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    lines.into_iter().map(|line| printable(line).into()).collect()
}

pub fn has_value(cells: &[Cell]) -> bool {
    cells.iter().any(|cell| matches!(cell, Cell::Amount(_, 1..) | Cell::Real(f64::MIN_POSITIVE..)))
}
