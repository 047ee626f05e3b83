//! Tables as text, in gprofng's layouts.

use std::io::{self, Write};
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::columns::{Columns, push_padded, widest};
use super::show;
use crate::messages::printable;
use crate::table::{Cell, Entry, Layout, Place, Role, Row, Table};

/// Deeper rows of a tree give their depth as a number, or the output would grow with its square.
const MAX_INDENTED_DEPTH: usize = 100;

const PLAIN: Style = Style::new();
const STRONG: Style = Style::new().bold();
const FAINT: Style = Style::new().dimmed();
const HOT: Style = AnsiColor::Red.on_default();

struct Page<'a, W> {
    out: &'a mut W,
    colour: bool,
}

/// Writes a table, and a blank line after it.
pub fn write_text(table: &Table, colour: bool, out: &mut impl Write) -> io::Result<()> {
    let mut page = Page { out, colour };
    for line in &table.title {
        page.line(STRONG, &printable(line))?;
    }
    if !table.title.is_empty() {
        page.blank()?;
    }
    match &table.layout {
        Layout::Prose(lines) => lines.iter().try_for_each(|line| page.line(PLAIN, &printable(line)))?,
        Layout::Plain => page.plain(table)?,
        Layout::Fields => page.fields(table)?,
        _ => page.metrics(table)?,
    }
    page.blank()
}

impl<W: Write> Page<'_, W> {
    fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        let text = text.trim_end();
        if self.colour {
            return writeln!(self.out, "{style}{text}{style:#}");
        }
        self.out.write_all(text.as_bytes())?;
        self.blank()
    }

    fn blank(&mut self) -> io::Result<()> {
        self.out.write_all(b"\n")
    }

    fn metrics(&mut self, table: &Table) -> io::Result<()> {
        let columns = Columns::new(table);
        let margin = if table.layout == Layout::Listing { "   " } else { "" };
        let headings: Vec<_> = columns.headings().iter().map(|line| format!("{margin}{line}")).collect();
        let mut part = None;
        let mut branches = Branches::default();
        let mut line = String::new();
        for (index, row) in table.rows.iter().enumerate() {
            if index == 0 || matches!(row.place, Place::Panel { is_first: true, .. }) {
                (0..index.min(1)).try_for_each(|_| self.blank())?;
                headings.iter().try_for_each(|heading| self.line(FAINT, heading))?;
            }
            let (style, lead) = match row.place {
                Place::Item => (PLAIN, " ".into()),
                Place::Total => (STRONG, " ".into()),
                Place::Node { depth, has_next_sibling } | Place::Chain { depth, has_next_sibling, .. } => {
                    let mut lead = String::new();
                    branches.push_lead(&mut lead, depth, has_next_sibling);
                    (PLAIN, lead)
                }
                Place::Panel { role, .. } if table.layout == Layout::Fragment => {
                    self.name_parts(&mut part, role, columns.indent())?;
                    (PLAIN, " ".into())
                }
                Place::Panel { role: Role::Own, .. } => (STRONG, "*".into()),
                Place::Panel { .. } => (PLAIN, " ".into()),
                Place::Listing { entry, is_hot } => listed(entry, is_hot),
            };
            line.clear();
            line.push_str(if matches!(row.place, Place::Listing { is_hot: true, .. }) {
                "## "
            } else {
                margin
            });
            columns.push_row(&mut line, &row.cells, &lead);
            self.line(style, &line)?;
            if let Place::Chain { depth, names, .. } = &row.place {
                for (name, depth) in names.iter().zip(depth + 1..) {
                    line.truncate(columns.indent());
                    branches.push_lead(&mut line, depth, false);
                    line.push_str(&printable(name));
                    self.line(style, &line)?;
                }
            }
        }
        if table.layout == Layout::Fragment {
            self.name_parts(&mut part, Role::Callee, columns.indent())?;
        }
        Ok(())
    }

    /// Writes the names of a fragment's parts that come after `named`, up to that of `role`.
    fn name_parts(&mut self, named: &mut Option<Role>, role: Role, indent: usize) -> io::Result<()> {
        for (first, name) in
            [(Role::Caller, "Callers"), (Role::Fragment, "Stack Fragment"), (Role::Callee, "Callees")]
        {
            if *named < Some(first) && first <= role {
                named.replace(first).map_or(Ok(()), |_| self.blank())?;
                self.line(STRONG, &format!("{} {name}", "=".repeat(indent)))?;
            }
        }
        Ok(())
    }

    fn plain(&mut self, table: &Table) -> io::Result<()> {
        let width = |column: usize| widest(table, column).max(table.columns[column].heading.width());
        let is_number = |column: usize| {
            table.rows.iter().any(|row| !matches!(row.cells[column], Cell::Text(_) | Cell::Empty))
        };
        let mut shapes: Vec<_> =
            (0..table.columns.len()).map(|column| (width(column), is_number(column))).collect();
        let rules: Vec<_> = shapes.iter().map(|&(width, _)| Cell::text("=".repeat(width))).collect();
        // One long name would have every line padded, only to be trimmed again.
        if let Some((width, false)) = shapes.last_mut() {
            *width = 0;
        }
        let join = |cells: &[Cell]| {
            let mut line = String::new();
            for (cell, &(width, is_number)) in cells.iter().zip(&shapes) {
                push_padded(&mut line, &show(cell), width, is_number);
                line.push(' ');
            }
            line
        };
        let headings: Vec<_> = table.columns.iter().map(|column| Cell::text(&column.heading)).collect();
        [headings, rules].iter().try_for_each(|cells| self.line(FAINT, &join(cells)))?;
        table.rows.iter().try_for_each(|row| self.line(PLAIN, &join(&row.cells)))
    }

    fn fields(&mut self, table: &Table) -> io::Result<()> {
        const INDENT: usize = 4;
        let width = INDENT + widest(table, 1);
        let mut line = String::new();
        let together = |a: &Row, b: &Row| matches!((&a.cells[0], &b.cells[0]), (Cell::Text(a), Cell::Text(b)) if Arc::ptr_eq(a, b));
        for (index, block) in table.rows.chunk_by(together).enumerate() {
            (0..index.min(1)).try_for_each(|_| self.blank())?;
            self.line(STRONG, &show(&block[0].cells[0]))?;
            for row in block {
                line.clear();
                push_padded(&mut line, &show(&row.cells[1]), width, true);
                line.extend([": ", &show(&row.cells[2])]);
                if let Cell::Percent(percent) = row.cells[3] {
                    line += &format!(" ({percent:5.1}%)");
                }
                self.line(PLAIN, &line)?;
            }
        }
        Ok(())
    }
}

/// The lines that join the rows of a tree.
#[derive(Default)]
struct Branches {
    drawing: String,
    /// How much of it stands before a row of each depth but the first.
    ends: Vec<usize>,
}

impl Branches {
    /// Appends what stands before the name of the next row.
    fn push_lead(&mut self, line: &mut String, depth: usize, has_next_sibling: bool) {
        self.ends.truncate(depth);
        self.drawing.truncate(self.ends.last().copied().unwrap_or(0));
        line.extend([" ", &self.drawing, "+-"]);
        if depth >= MAX_INDENTED_DEPTH {
            return line.extend(["[", itoa::Buffer::new().format(depth), "] "]);
        }
        self.drawing.push_str(if has_next_sibling { "|  " } else { "  " });
        self.ends.push(self.drawing.len());
    }
}

/// The style of a listing's row, and what stands before its text.
fn listed(entry: Entry, is_hot: bool) -> (Style, String) {
    let style = if is_hot { HOT } else { PLAIN };
    match entry {
        Entry::Source { line } => (style, format!("{line:5}. ")),
        Entry::Instruction { line, address } => {
            let line = line.map_or("[?]".into(), |line| format!("[{line}]"));
            (style, format!("{line:>11} {address:8x}:  "))
        }
        Entry::Note => (FAINT, " ".repeat(7)),
    }
}
