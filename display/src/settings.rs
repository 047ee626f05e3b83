//! Everything that shapes a view.

use std::ops::Range;

use anyhow::{Context, Result};

use crate::java::ViewMode;
use crate::keywords::{Keyword, Measure, Sort};
use crate::profile::{Flavour, Schema};
use crate::pruning::Pruning;

const DEFAULT_HOT_PERCENT: f64 = 75.;

/// Which of a function's names is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum NameForm {
    #[default]
    Long,
    Short,
    Mangled,
}

/// How several inputs are shown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Compare {
    /// Summed.
    #[default]
    Off,
    /// Side by side.
    On,
    /// Each less the first.
    Delta,
    /// Each divided by the first.
    Ratio,
}

/// How much of a load object is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Visibility {
    #[default]
    Show,
    /// One row for all of it.
    Hide,
    /// Only the functions through which it was entered.
    Api,
}

/// A table with a row for each value of an expression.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexView {
    pub name: String,
    pub expression: String,
}

#[derive(Clone, Debug)]
pub struct Settings {
    /// The columns, in order.
    pub keywords: Vec<Keyword>,
    /// Whether the user asked for them, and so wants them all however narrow the terminal is.
    pub has_chosen_columns: bool,
    pub sort: Sort,
    /// The most rows, or panels, of a view.
    pub limit: usize,
    pub name_form: NameForm,
    /// Whether names end in their load object's.
    pub soname: bool,
    pub compare: Compare,
    pub view_mode: ViewMode,
    /// The share of a column's largest value, in percent, from which a source line is hot.
    pub source_threshold: f64,
    /// The same for an instruction.
    pub disasm_threshold: f64,
    /// Load objects by name, or all of them; a later rule overrides an earlier.
    pub visibility: Vec<(Option<String>, Visibility)>,
    /// Those that the user defined.
    pub index_views: Vec<IndexView>,
    pub pruning: Pruning,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            keywords: vec![Keyword::Name],
            has_chosen_columns: false,
            sort: Sort::by(Keyword::Name),
            limit: usize::MAX,
            name_form: NameForm::default(),
            soname: false,
            compare: Compare::default(),
            view_mode: ViewMode::default(),
            source_threshold: DEFAULT_HOT_PERCENT,
            disasm_threshold: DEFAULT_HOT_PERCENT,
            visibility: Vec::new(),
            index_views: Vec::new(),
            pruning: Pruning::default(),
        }
    }
}

impl Settings {
    /// The defaults, with the inclusive value of each of these metrics for columns.
    pub fn showing(metrics: &[usize]) -> Self {
        let measure = |&metric| Measure { metric, flavour: Flavour::Inclusive, value: true, percent: false };
        let keywords: Vec<_> =
            metrics.iter().map(measure).map(Keyword::Measure).chain([Keyword::Name]).collect();
        Self { sort: Sort::default_among(&keywords), keywords, ..Self::default() }
    }

    /// Changes the columns. If the sort's is not among them, the same metric's or the first takes over.
    pub fn show(&mut self, keywords: Vec<Keyword>) {
        let metric = |keyword: &Keyword| keyword.measure().map(|measure| measure.metric);
        let sorted = self.sort.keyword;
        let same = keywords.iter().find(|keyword| keyword.is_same_as(&sorted));
        let akin = || {
            keywords.iter().find(|keyword| metric(keyword).is_some() && metric(keyword) == metric(&sorted))
        };
        self.sort.keyword = same.or_else(akin).copied().unwrap_or(Sort::default_among(&keywords).keyword);
        self.keywords = keywords;
    }

    /// The same for columns that the user asked for.
    pub fn choose(&mut self, keywords: Vec<Keyword>) {
        self.show(keywords);
        self.has_chosen_columns = true;
    }

    pub fn is_comparing(&self, schema: &Schema) -> bool {
        self.compare != Compare::Off && schema.sides.len() > 1
    }

    /// The experiments that are summed for each side.
    pub fn sides(&self, schema: &Schema) -> Vec<Range<u32>> {
        if self.is_comparing(schema) {
            return schema.sides.iter().map(|side| side.runs.clone()).collect();
        }
        vec![schema.runs()]
    }

    /// For each side, what names it after the title of a value.
    pub fn side_suffixes(&self, schema: &Schema) -> Vec<String> {
        if self.is_comparing(schema) {
            return schema.sides.iter().map(|side| format!(" in {}", side.name)).collect();
        }
        vec![String::new()]
    }

    /// The metrics whose values the columns need.
    pub fn metrics(&self, schema: &Schema) -> Vec<usize> {
        let mut metrics = Vec::new();
        for measure in self.keywords.iter().filter_map(Keyword::measure) {
            match schema.metrics[measure.metric].quotient {
                Some((dividend, divisor)) => metrics.extend([dividend, divisor]),
                None => metrics.push(measure.metric),
            }
        }
        metrics.sort_unstable();
        metrics.dedup();
        metrics
    }

    pub fn visibility_of(&self, object_name: &str) -> Visibility {
        let applies = |name: &Option<String>| name.as_ref().is_none_or(|name| name == object_name);
        self.visibility.iter().rfind(|(name, _)| applies(name)).map(|rule| rule.1).unwrap_or_default()
    }
}

/// Reads `75` or `75%`.
pub fn percentage(word: &str) -> Result<f64> {
    let percent = word.trim_end_matches('%').parse().ok().filter(|percent| (0. ..=100.).contains(percent));
    percent.with_context(|| format!("`{word}` is not a percentage from 0 to 100"))
}
