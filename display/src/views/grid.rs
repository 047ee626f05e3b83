//! The metric columns of a view: their values, their order and their cells, on every side.

use std::cmp::Ordering;
use std::sync::Arc;

use erprof_format::Unit;

use crate::keywords::{Keyword, Measure, Sort, SortBy};
use crate::profile::{Flavour, Profile, Schema, TOTAL};
use crate::settings::{Compare, Settings};
use crate::table::{Cell, Column, Layout, Table};

/// What a row is, apart from its values.
#[derive(Clone, Debug)]
pub struct Label {
    pub name: Arc<str>,
    /// Orders names that hold numbers.
    pub number: u64,
    pub size: Option<u64>,
    /// A load object, and an address in it.
    pub address: Option<(usize, u64)>,
}

impl Label {
    pub fn new(name: impl AsRef<str>) -> Self {
        Self { name: name.as_ref().into(), number: 0, size: None, address: None }
    }

    pub fn size_cell(&self) -> Cell {
        self.size.map_or(Cell::Empty, Cell::count)
    }

    pub fn address_cell(&self) -> Cell {
        self.address
            .map_or(Cell::Empty, |(object, address)| Cell::text(format!("{}:0x{address:08x}", object + 1)))
    }
}

/// The values of one measure on one side, by row.
enum Series {
    Sums(Vec<u64>),
    Quotients(Vec<f64>),
}

impl Series {
    fn at(&self, row: usize) -> f64 {
        match self {
            Self::Sums(sums) => sums[row] as f64,
            Self::Quotients(quotients) => quotients[row],
        }
    }
}

pub struct Grid<'a> {
    schema: &'a Schema,
    compare: Compare,
    sort: Sort,
    /// Each keyword, with its series on each side if it is a measure.
    keywords: Vec<(Keyword, Vec<Series>)>,
    /// The position of the keyword to sort by.
    sorted: Option<usize>,
    has_chosen_columns: bool,
}

impl<'a> Grid<'a> {
    /// `values` turns the weights on the profile's stacks into a value for each row. A view that has
    /// `only` one flavour shows each metric once, in that flavour.
    pub fn new(
        profile: &'a Profile,
        settings: &Settings,
        only: Option<Flavour>,
        values: impl Fn(&[u64], Flavour) -> Vec<u64>,
    ) -> Self {
        let schema = &*profile.schema;
        let series = |Measure { metric, flavour, .. }| {
            let on_side = |runs: std::ops::Range<u32>| {
                let sums = |metric| values(&profile.weights(metric, runs.clone()), flavour);
                let Some((dividend, divisor)) = schema.metrics[metric].quotient else {
                    return Series::Sums(sums(metric));
                };
                let divide = |(a, b)| if b == 0 { 0. } else { a as f64 / b as f64 };
                Series::Quotients(sums(dividend).into_iter().zip(sums(divisor)).map(divide).collect())
            };
            settings.sides(schema).into_iter().map(on_side).collect::<Vec<_>>()
        };
        let keywords = adapted(&settings.keywords, only).into_iter();
        let keywords: Vec<_> =
            keywords.map(|keyword| (keyword, keyword.measure().map(series).unwrap_or_default())).collect();
        let mut sort = Sort { keyword: adapted(&[settings.sort.keyword], only)[0], ..settings.sort };
        let mut compare = settings.compare;
        if !settings.is_comparing(schema) {
            (compare, sort.by) = (Compare::Off, SortBy::Value);
        }
        let sorted = keywords
            .iter()
            .position(|(keyword, series)| !series.is_empty() && keyword.is_same_as(&sort.keyword));
        Self { schema, compare, sort, keywords, sorted, has_chosen_columns: settings.has_chosen_columns }
    }

    /// Leaves out the sizes and addresses, and puts the names last.
    pub fn with_names_last(mut self) -> Self {
        self.keywords.retain(|(keyword, _)| keyword.measure().is_some());
        self.sorted = self.keywords.iter().position(|(keyword, _)| keyword.is_same_as(&self.sort.keyword));
        self.keywords.push((Keyword::Name, Vec::new()));
        self
    }

    /// What the rows are sorted by, for a title.
    pub fn sort_title(&self) -> String {
        self.sort.title(self.schema)
    }

    fn all_series(&self) -> impl Iterator<Item = &Series> {
        self.keywords.iter().flat_map(|(_, series)| series)
    }

    pub fn is_zero(&self, row: usize) -> bool {
        self.all_series().all(|series| series.at(row) == 0.)
    }

    /// Whether two rows have the same values.
    pub fn are_equal(&self, a: usize, b: usize) -> bool {
        self.all_series().all(|series| match series {
            Series::Sums(sums) => sums[a] == sums[b],
            Series::Quotients(quotients) => quotients[a] == quotients[b],
        })
    }

    /// A test of whether a row reaches this percentage of the largest of `rows`, in some column.
    pub fn heat(&self, rows: impl Iterator<Item = usize> + Clone, percent: f64) -> impl Fn(usize) -> bool {
        let least =
            |series: &Series| rows.clone().map(|row| series.at(row)).fold(0., f64::max) * percent / 100.;
        let sums = self.all_series().filter(|series| matches!(series, Series::Sums(_)));
        let thresholds: Vec<_> = sums.map(|series| (series, least(series))).collect();
        move |row| thresholds.iter().any(|(series, least)| series.at(row) > 0. && series.at(row) >= *least)
    }

    /// The order of two rows. Ties go by name.
    pub fn order(&self, a: (usize, &Label), b: (usize, &Label)) -> Ordering {
        let by_name = || (a.1.number, &a.1.name, a.1.address).cmp(&(b.1.number, &b.1.name, b.1.address));
        let order = match (self.sorted, self.sort.keyword) {
            (Some(keyword), _) => {
                let (a, b) = (self.rank(keyword, a.0), self.rank(keyword, b.0));
                b.0.total_cmp(&a.0).then(b.1.total_cmp(&a.1))
            }
            (_, Keyword::Size) => b.1.size.cmp(&a.1.size),
            (_, Keyword::Address) => a.1.address.cmp(&b.1.address),
            _ => by_name(),
        };
        if self.sort.reversed { order.reverse() } else { order }.then_with(by_name)
    }

    fn rank(&self, keyword: usize, row: usize) -> (f64, f64) {
        let series = &self.keywords[keyword].1;
        let (first, last) = (series[0].at(row), series[series.len() - 1].at(row));
        let rank = match self.sort.by {
            SortBy::Value => first,
            SortBy::Last => last,
            SortBy::Delta => last - first,
            SortBy::Ratio => ratio(first, last),
            SortBy::Change => (last - first).abs(),
        };
        (rank, last)
    }

    /// The rows of a list, with [`TOTAL`] first and without those that are all zero.
    pub fn sorted(&self, labels: &[Label], limit: usize) -> Vec<usize> {
        let rows = (TOTAL + 1..labels.len()).filter(|&row| !self.is_zero(row)).collect();
        [TOTAL].into_iter().chain(self.first(rows, labels, limit)).take(limit).collect()
    }

    /// The first of some rows, in order.
    pub fn first(&self, mut rows: Vec<usize>, labels: &[Label], limit: usize) -> Vec<usize> {
        let order = |&a: &usize, &b: &usize| self.order((a, &labels[a]), (b, &labels[b]));
        if limit < rows.len() {
            rows.select_nth_unstable_by(limit, order);
            rows.truncate(limit);
        }
        rows.sort_unstable_by(order);
        rows
    }

    /// A table with these columns and no rows yet.
    pub fn table(&self, layout: Layout, title: Vec<String>) -> Table {
        let mut columns = Vec::new();
        for (keyword, series) in &self.keywords {
            match *keyword {
                Keyword::Measure(measure) => {
                    columns.extend((0..series.len()).flat_map(|side| self.columns(measure, side)))
                }
                Keyword::Name if layout == Layout::Listing => {
                    columns.push(Column { heading: String::new(), ..Column::new("Name") })
                }
                Keyword::Address => {
                    columns.push(Column { heading: "PC Addr.".into(), ..Column::new("Address") })
                }
                Keyword::Name | Keyword::Size => columns.push(Column::new(&keyword.title(self.schema))),
            }
        }
        Table { title, layout, columns, rows: Vec::new() }
    }

    fn columns(&self, measure: Measure, side: usize) -> impl Iterator<Item = Column> {
        let metric = &self.schema.metrics[measure.metric];
        let is_comparing = self.compare != Compare::Off;
        // Rows that go by name keep their first metric.
        let leading = self.sort.keyword.measure().or_else(|| self.keywords[0].0.measure());
        let is_spare =
            !self.has_chosen_columns && leading.is_some_and(|leading| leading.metric != measure.metric);
        let title = metric.title.strip_suffix(" Time").filter(|_| metric.unit == Unit::Nanoseconds);
        let column = |suffix: &str, unit, continues| Column {
            key: format!(
                "{}.{}{suffix}{}",
                measure.flavour.letter(),
                metric.name,
                if is_comparing { format!("@{}", side + 1) } else { String::new() }
            ),
            heading: format!("{}. {}", &measure.flavour.title()[..4], title.unwrap_or(&metric.title)),
            side: is_comparing.then(|| self.schema.sides[side].name.clone()),
            unit,
            continues,
            spare_metric: is_spare.then(|| metric.name.clone()),
        };
        let value = match (self.compare, metric.unit) {
            (Compare::Delta, _) if side > 0 => column(".delta", "delta", false),
            (Compare::Ratio, _) if side > 0 => column(".ratio", "ratio", false),
            _ if metric.quotient.is_some() => column("", "", false),
            (_, Unit::Nanoseconds) => column("", "sec.", false),
            (_, Unit::Bytes) => column("", "bytes", false),
            (_, Unit::Count) => column("", "#", false),
        };
        let percent = column(".percent", "%", measure.value);
        [(measure.value, value), (measure.percent, percent)]
            .into_iter()
            .filter_map(|(shown, column)| shown.then_some(column))
    }

    /// The cells of a row, whose percentages are of the row `whole`. Without a row they are blank.
    pub fn cells(&self, row: Option<usize>, whole: usize, label: &Label) -> Vec<Cell> {
        let mut cells = Vec::with_capacity(2 * self.keywords.len());
        for (keyword, sides) in &self.keywords {
            match keyword {
                Keyword::Name => cells.push(Cell::Text(label.name.clone())),
                Keyword::Size => cells.push(label.size_cell()),
                Keyword::Address => cells.push(label.address_cell()),
                Keyword::Measure(measure) => {
                    for (side, series) in sides.iter().enumerate() {
                        let value =
                            |row| self.value(self.schema.metrics[measure.metric].unit, sides, side, row);
                        let percent = |row| Cell::Percent(percent(series.at(row), series.at(whole)));
                        cells.extend(measure.value.then(|| row.map_or(Cell::Empty, value)));
                        cells.extend(measure.percent.then(|| row.map_or(Cell::Empty, percent)));
                    }
                }
            }
        }
        cells
    }

    fn value(&self, unit: Unit, sides: &[Series], side: usize, row: usize) -> Cell {
        let (first, own) = (&sides[0], &sides[side]);
        match (if side == 0 { Compare::Off } else { self.compare }, first, own) {
            (Compare::Ratio, ..) => Cell::Ratio(ratio(first.at(row), own.at(row))),
            (Compare::Delta, Series::Sums(first), Series::Sums(own)) => {
                Cell::Change(unit, own[row] as i64 - first[row] as i64)
            }
            (Compare::Delta, ..) => Cell::RealChange(own.at(row) - first.at(row)),
            (_, _, Series::Sums(own)) => Cell::Amount(unit, own[row]),
            (_, _, Series::Quotients(own)) => Cell::Real(own[row]),
        }
    }
}

fn adapted(keywords: &[Keyword], only: Option<Flavour>) -> Vec<Keyword> {
    let mut adapted: Vec<Keyword> = Vec::new();
    for mut keyword in keywords.iter().copied() {
        if let (Keyword::Measure(measure), Some(flavour)) = (&mut keyword, only) {
            measure.flavour = flavour;
        }
        match (adapted.iter_mut().find(|earlier| earlier.is_same_as(&keyword)), keyword) {
            (Some(Keyword::Measure(earlier)), Keyword::Measure(measure)) => {
                earlier.value |= measure.value;
                earlier.percent |= measure.percent;
            }
            _ => adapted.push(keyword),
        }
    }
    adapted
}

pub fn percent(part: f64, whole: f64) -> f64 {
    if whole == 0. { 0. } else { 100. * part / whole }
}

fn ratio(reference: f64, other: f64) -> f64 {
    if reference == other { 1. } else { other / reference }
}
