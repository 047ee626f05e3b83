//! What every view produces, and every print mode renders.

use std::borrow::Cow;
use std::sync::Arc;

use erprof_format::Unit;

/// A value. Names are shared, since a tree may repeat a long one many times.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Empty,
    Text(Arc<str>),
    Amount(Unit, u64),
    /// A difference of two amounts.
    Change(Unit, i64),
    Percent(f64),
    /// One side's value over another's; infinite if only the other is 0.
    Ratio(f64),
    /// A quotient of two metrics.
    Real(f64),
    /// A difference of two quotients.
    RealChange(f64),
    /// A difference, in percent of what it is from.
    PercentChange(f64),
}

impl Cell {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::Text(text.as_ref().into())
    }

    pub fn count(count: u64) -> Self {
        Self::Amount(Unit::Count, count)
    }

    pub fn time(nanoseconds: u64) -> Self {
        Self::Amount(Unit::Nanoseconds, nanoseconds)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    /// Its one-word heading in CSV and JSON.
    pub key: String,
    /// Its heading for people.
    pub heading: String,
    /// The input that it shows, in a comparison.
    pub side: Option<String>,
    /// What stands above its values: `sec.`, `%`, `delta`.
    pub unit: &'static str,
    /// Whether it stands under the heading of the column before it, as a percentage does.
    pub continues: bool,
    /// The name of its metric, if that may be left out where there is no room.
    pub spare_metric: Option<String>,
}

impl Column {
    /// A column whose key follows from its heading.
    pub fn new(heading: &str) -> Self {
        Self { key: heading.to_lowercase().replace(' ', "_"), heading: heading.into(), ..Self::default() }
    }
}

/// What a row of a panel is to the panel's subject.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Caller,
    /// One of the calls that lead to the last function of a fragment.
    Fragment,
    Own,
    Callee,
}

/// What a row of a listing holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    Source {
        line: u32,
    },
    Instruction {
        line: Option<u32>,
        address: u64,
    },
    /// Marks where a function, or inlined code, begins.
    Note,
}

/// Where a row stands in its view's structure.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Item,
    Total,
    /// In a tree, whose rows are each followed by their descendants.
    Node {
        depth: usize,
        has_next_sibling: bool,
    },
    /// A node, and beneath it only children that have its values. Most of a large tree is such.
    Chain {
        depth: usize,
        has_next_sibling: bool,
        /// Those of the descendants. A name is a row's last cell.
        names: Box<[Arc<str>]>,
    },
    Panel {
        subject: Arc<str>,
        role: Role,
        is_first: bool,
    },
    Listing {
        entry: Entry,
        is_hot: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub place: Place,
    pub cells: Vec<Cell>,
}

impl Row {
    pub fn item(cells: impl Into<Vec<Cell>>) -> Self {
        Self { place: Place::Item, cells: cells.into() }
    }
}

/// How a table is drawn as text.
#[derive(Clone, Debug, PartialEq)]
pub enum Layout {
    /// Metrics under stacked headings.
    List,
    Tree,
    /// Callers, subject and callees, under headings repeated for each subject.
    Panels,
    /// One panel, with its three parts named.
    Fragment,
    /// Source or instructions.
    Listing,
    /// One line of headings, underlined.
    Plain,
    /// Blocks of `field: value` lines, made by [`Table::fields`].
    Fields,
    /// These lines, in place of the rows.
    Prose(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub title: Vec<String>,
    pub layout: Layout,
    pub columns: Vec<Column>,
    pub rows: Vec<Row>,
}

impl Table {
    /// An empty table without a title.
    pub fn new(layout: Layout, headings: &[&str]) -> Self {
        let columns = headings.iter().map(|heading| Column::new(heading)).collect();
        Self { title: Vec::new(), layout, columns, rows: Vec::new() }
    }

    /// Its rows, with one for each node of a chain.
    pub fn unchained_rows(&self) -> impl Iterator<Item = Cow<'_, Row>> {
        self.rows.iter().flat_map(|row| {
            let (depth, names) = match &row.place {
                Place::Chain { depth, names, .. } => (*depth, &names[..]),
                _ => (0, &[][..]),
            };
            let descendant = move |(name, depth): (&Arc<str>, usize)| {
                let values = row.cells[..row.cells.len() - 1].iter().cloned();
                let cells = values.chain([Cell::Text(name.clone())]).collect();
                Cow::Owned(Row { place: Place::Node { depth, has_next_sibling: false }, cells })
            };
            [Cow::Borrowed(row)].into_iter().chain(names.iter().zip(depth + 1..).map(descendant))
        })
    }

    /// An empty table for [`push_field`](Self::push_field).
    pub fn fields() -> Self {
        Self::new(Layout::Fields, &["Name", "Field", "Value", "Percent"])
    }

    /// Adds a field to a block. Rows that share the very same `block` are drawn together.
    pub fn push_field(&mut self, block: &Arc<str>, field: &str, value: Cell, percent: Cell) {
        self.rows.push(Row::item([Cell::Text(block.clone()), Cell::text(field), value, percent]));
    }
}
