//! Tables for programs: CSV and JSON. Both have the same columns, and give times in seconds.

use std::borrow::Cow;
use std::io::{self, Write};

use csv::{QuoteStyle, WriterBuilder};
use erprof_format::Unit;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::ser::Formatter;

use crate::messages::{disturbs, printable};
use crate::table::{Cell, Entry, Layout, Place, Role, Row, Table};

/// Changes only when a reader of the old shape would misread the new.
const JSON_VERSION: u32 = 1;

/// The keys of the columns that give each row's place, and then of the table's own.
pub fn keys(table: &Table) -> impl Iterator<Item = &str> + Clone {
    let places: &[&str] = match table.layout {
        Layout::Tree => &["depth"],
        Layout::Panels | Layout::Fragment => &["subject", "role"],
        Layout::Listing => &["kind", "line", "address", "hot"],
        _ => &[],
    };
    places.iter().copied().chain(table.columns.iter().map(|column| column.key.as_str()))
}

/// A row's place, as the first of its [`keys`] give it.
pub fn place_cells(place: &Place) -> Vec<Cell> {
    match *place {
        Place::Item | Place::Total => Vec::new(),
        Place::Node { depth, .. } | Place::Chain { depth, .. } => vec![Cell::count(depth as u64)],
        Place::Panel { ref subject, role, .. } => {
            let role = match role {
                Role::Caller => "caller",
                Role::Fragment => "fragment",
                Role::Own => "self",
                Role::Callee => "callee",
            };
            vec![Cell::Text(subject.clone()), Cell::text(role)]
        }
        Place::Listing { entry, is_hot } => {
            let (kind, line, address) = match entry {
                Entry::Source { line } => ("source", Some(line), None),
                Entry::Instruction { line, address } => ("instruction", line, Some(address)),
                Entry::Note => ("note", None, None),
            };
            let line = line.map_or(Cell::Empty, |line| Cell::count(line.into()));
            let address = address.map_or(Cell::Empty, |address| Cell::text(format!("{address:#x}")));
            vec![Cell::text(kind), line, address, Cell::count(is_hot.into())]
        }
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Text(ref text) => to.serialize_str(text),
            Self::Amount(Unit::Nanoseconds, value) => to.serialize_f64(value as f64 / 1e9),
            Self::Amount(_, value) => to.serialize_u64(value),
            Self::Change(Unit::Nanoseconds, change) => to.serialize_f64(change as f64 / 1e9),
            Self::Change(_, change) => to.serialize_i64(change),
            Self::Percent(value)
            | Self::PercentChange(value)
            | Self::Ratio(value)
            | Self::Real(value)
            | Self::RealChange(value) => {
                Some((value * 1e6).round() / 1e6).filter(|value| value.is_finite()).serialize(to)
            }
            Self::Empty => to.serialize_none(),
        }
    }
}

/// Writes one heading row and the rows. A table that `follows` another comes after a blank line.
pub fn write_csv(
    table: &Table,
    separator: Option<u8>,
    follows: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut builder = WriterBuilder::new();
    if let Some(separator) = separator {
        builder.delimiter(separator).quote_style(QuoteStyle::Always);
    }
    if follows {
        writeln!(out)?;
    }
    let inert = |cell: &Cell| match cell {
        Cell::Text(text) => Cell::text(no_formula(text)),
        number => number.clone(),
    };
    // Into memory first, so that a closed pipe is not disguised as an error of the CSV writer.
    let mut csv = builder.has_headers(false).from_writer(Vec::new());
    csv.write_record(keys(table).map(|key| no_formula(key).into_owned()))?;
    for row in table.unchained_rows() {
        csv.serialize(place_cells(&row.place).iter().chain(&row.cells).map(inert).collect::<Vec<_>>())?;
    }
    csv.flush()?;
    out.write_all(csv.get_ref())
}

/// A spreadsheet takes a field for a formula by its first character, and for text after a `'`.
fn no_formula(text: &str) -> Cow<'_, str> {
    let text = printable(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text }
}

/// Writes a table as one line of JSON, with the members of any `extra` object.
pub fn write_json(view: &str, table: &Table, extra: Option<&Value>, out: &mut impl Write) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<'a> {
        version: u32,
        view: &'a str,
        title: &'a [String],
        #[serde(flatten)]
        extra: Option<&'a Value>,
        columns: Vec<&'a str>,
        rows: Records<'a>,
    }
    let columns = keys(table).collect();
    let rows = Records(table);
    let document = Document { version: JSON_VERSION, view, title: &table.title, extra, columns, rows };
    document.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, TerminalSafe))?;
    writeln!(out)
}

struct Records<'a>(&'a Table);

impl Serialize for Records<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.0.unchained_rows().map(|row| Record(self.0, row)))
    }
}

struct Record<'a>(&'a Table, Cow<'a, Row>);

impl Serialize for Record<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(table, row) = self;
        to.collect_map(keys(table).zip(place_cells(&row.place).iter().chain(&row.cells)))
    }
}

/// JSON itself escapes only the first 32 control characters.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if !fragment.contains(disturbs) {
            return out.write_all(fragment.as_bytes());
        }
        let write =
            |c: char| if disturbs(c) { write!(out, "\\u{:04x}", c as u32) } else { write!(out, "{c}") };
        fragment.chars().try_for_each(write)
    }
}
