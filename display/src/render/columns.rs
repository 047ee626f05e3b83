//! Lays columns out as text, under gprofng's stacked headings.

use std::iter::repeat_n;
use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::show;
use crate::messages::printable;
use crate::table::{Cell, Column, Table};

const HEADING_LINES: usize = 3;
const GAP: usize = 2;

/// Columns that share a heading.
struct Group {
    columns: Range<usize>,
    width: usize,
    heading: Vec<String>,
}

/// The widths and headings of a table's columns.
pub struct Columns {
    widths: Vec<usize>,
    groups: Vec<Group>,
    /// The column of names.
    name: Option<usize>,
}

/// Appends `text`, and blanks to fill the `room`.
pub fn push_padded(line: &mut String, text: &str, room: usize, to_the_right: bool) {
    let blanks = room.saturating_sub(width(text));
    line.extend(repeat_n(' ', if to_the_right { blanks } else { 0 }));
    line.push_str(text);
    line.extend(repeat_n(' ', if to_the_right { 0 } else { blanks }));
}

/// The width of a column's widest value. Of its numbers, only the largest is spelled out.
pub fn widest(table: &Table, column: usize) -> usize {
    let cells = table.rows.iter().map(|row| &row.cells[column]);
    let numbers = cells.clone().filter_map(|cell| Some((magnitude(cell)?, cell)));
    let largest = numbers.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, cell)| cell);
    let others = cells.filter(|cell| magnitude(cell).is_none());
    others.chain(largest).map(|cell| width(&show(cell))).max().unwrap_or(0)
}

fn magnitude(cell: &Cell) -> Option<f64> {
    match *cell {
        Cell::Amount(_, value) => Some(value as f64),
        Cell::Change(_, change) => Some(change.unsigned_abs() as f64),
        Cell::Percent(percent) => Some(percent),
        _ => None,
    }
}

fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

/// Keeps the layout from shifting with the values.
fn least_width(unit: &str) -> usize {
    match unit {
        "%" => "100.00".len(),
        "sec." => "0.000".len(),
        _ => unit.len(),
    }
}

impl Columns {
    pub fn new(table: &Table) -> Self {
        let name = table.columns.iter().position(|column| column.key == "name");
        let is_last = |column| Some(column) == name && column + 1 == table.columns.len();
        let width = |(index, column): (usize, &Column)| {
            if is_last(index) { 0 } else { widest(table, index).max(least_width(column.unit)) }
        };
        let widths: Vec<_> = table.columns.iter().enumerate().map(width).collect();
        let mut groups: Vec<Group> = Vec::new();
        for columns in table.columns.chunk_by(|_, next| next.continues) {
            let start = groups.last().map_or(0, |group| group.columns.end);
            let range = start..start + columns.len();
            let mut heading = heading(columns, &widths[range.clone()]);
            if table.columns.iter().any(|column| column.side.is_some()) {
                heading.insert(0, printable(columns[0].side.as_deref().unwrap_or_default()).into_owned());
            }
            let values = widths[range.clone()].iter().sum::<usize>() + columns.len() - 1;
            let width = heading.iter().map(|line| line.width()).fold(values, usize::max);
            groups.push(Group { columns: range, width, heading });
        }
        Self { widths, groups, name }
    }

    /// The width of all that stands before the names.
    pub fn indent(&self) -> usize {
        let before = self.groups.iter().take_while(|group| Some(group.columns.start) != self.name);
        before.map(|group| group.width + GAP).sum()
    }

    pub fn headings(&self) -> Vec<String> {
        let line = |index: usize| {
            let mut line = String::new();
            for group in &self.groups {
                line.extend((Some(group.columns.start) == self.name).then_some(' '));
                let text = group.heading.get(index).map_or("", String::as_str);
                push_padded(&mut line, text, group.width + GAP, false);
            }
            line.trim_end().to_owned()
        };
        let lines = self.groups.iter().map(|group| group.heading.len()).max().unwrap_or(0);
        (0..lines).map(line).filter(|line| !line.is_empty()).collect()
    }

    /// Appends a row, with `lead` before its name.
    pub fn push_row(&self, line: &mut String, cells: &[Cell], lead: &str) {
        for group in &self.groups {
            let mut used = 0;
            for column in group.columns.clone() {
                let is_name = Some(column) == self.name;
                line.push_str(if is_name { lead } else { "" });
                if is_name && self.widths[column] == 0 {
                    return line.push_str(&show(&cells[column]));
                }
                let is_text =
                    matches!(cells[column], Cell::Text(_)) && self.name.is_some_and(|name| name <= column);
                push_padded(line, &show(&cells[column]), self.widths[column], !is_name && !is_text);
                line.push(' ');
                used += self.widths[column] + 1;
            }
            line.extend(repeat_n(' ', group.width + GAP - used));
        }
    }
}

/// Wraps a heading as narrowly as its lines allow. The units of a pair of columns take the last line.
fn heading(columns: &[Column], widths: &[usize]) -> Vec<String> {
    let title = printable(&columns[0].heading);
    let mut words: Vec<&str> = title.split_whitespace().collect();
    let mut units = String::new();
    for (column, width) in columns.iter().zip(widths) {
        units.push_str(if units.is_empty() { "" } else { " " });
        push_padded(&mut units, column.unit, *width, true);
    }
    let is_pair = columns.len() > 1;
    let is_said = |unit: &str| words.iter().any(|word| word.eq_ignore_ascii_case(unit));
    words.extend(Some(columns[0].unit).filter(|unit| !is_pair && !unit.is_empty() && !is_said(unit)));
    let room = HEADING_LINES - usize::from(is_pair);
    let fits = |lines: &Vec<String>| lines.len() <= room;
    let mut lines = (units.len()..).map(|width| wrap(&words, width)).find(fits).unwrap_or_default();
    if is_pair {
        lines.resize(room, String::new());
        lines.push(units);
    }
    lines
}

fn wrap(words: &[&str], width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        match lines.last_mut().filter(|line| line.width() + 1 + word.width() <= width) {
            Some(line) => *line = format!("{line} {word}"),
            None => lines.push((*word).to_owned()),
        }
    }
    lines
}
