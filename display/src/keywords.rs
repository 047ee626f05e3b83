//! The grammar of `metrics` and `sort`: `e.%totalcpu:i+cycles:name`.

use anyhow::{Context, Result, bail, ensure};
use erprof_format::Unit;

use crate::messages::suggestion;
use crate::profile::{Flavour, Schema};

const VISIBILITIES: [char; 4] = ['.', '+', '%', '!'];
const PLAIN: [(&str, Keyword); 3] =
    [("name", Keyword::Name), ("size", Keyword::Size), ("address", Keyword::Address)];

/// One flavour of a metric, and which of its two columns are shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measure {
    pub metric: usize,
    pub flavour: Flavour,
    pub value: bool,
    pub percent: bool,
}

/// A column, or a value with its percentage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Keyword {
    Measure(Measure),
    Name,
    Size,
    Address,
}

impl Keyword {
    pub fn measure(&self) -> Option<Measure> {
        if let Self::Measure(measure) = *self { Some(measure) } else { None }
    }

    /// Whether both stand for the same values, however they show them.
    pub fn is_same_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Measure(a), Self::Measure(b)) => (a.metric, a.flavour) == (b.metric, b.flavour),
            _ => self == other,
        }
    }

    /// As the user would type it.
    pub fn spelling(&self, schema: &Schema) -> String {
        let Self::Measure(Measure { metric, flavour, value, percent }) = *self else {
            return PLAIN.iter().filter(|(_, keyword)| keyword == self).map(|(name, _)| *name).collect();
        };
        let metric = &schema.metrics[metric];
        let plus = metric.unit != Unit::Nanoseconds;
        let marks = [value && !plus, value && plus, percent, !value && !percent];
        let marks: String =
            VISIBILITIES.iter().zip(marks).filter_map(|(mark, on)| on.then_some(mark)).collect();
        format!("{}{marks}{}", flavour.letter(), metric.name)
    }

    pub fn title(&self, schema: &Schema) -> String {
        match self {
            Self::Measure(measure) => {
                format!("{} {}", measure.flavour.title(), schema.metrics[measure.metric].title)
            }
            Self::Name => "Name".into(),
            Self::Size => "Size".into(),
            Self::Address => "PC Address".into(),
        }
    }
}

/// What a comparison is sorted by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SortBy {
    /// The first side's value.
    Value,
    /// The last side's.
    Last,
    /// The last side's less the first's.
    Delta,
    /// The last side's over the first's.
    Ratio,
    /// The size of the difference, up or down.
    Change,
}

const SORT_BY: [(&str, SortBy); 3] =
    [("delta", SortBy::Delta), ("ratio", SortBy::Ratio), ("change", SortBy::Change)];

/// The order of rows. Numbers descend and names ascend, unless it is reversed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sort {
    pub keyword: Keyword,
    pub by: SortBy,
    pub reversed: bool,
}

impl Sort {
    pub fn by(keyword: Keyword) -> Self {
        Self { keyword, by: SortBy::Value, reversed: false }
    }

    /// By the first metric that is shown.
    pub fn default_among(keywords: &[Keyword]) -> Self {
        let shown =
            |keyword: &&Keyword| keyword.measure().is_some_and(|measure| measure.value || measure.percent);
        Self::by(*keywords.iter().find(shown).unwrap_or(&Keyword::Name))
    }

    /// Reads `[-]KEYWORD[:delta|:ratio|:change]`, in which the keyword must be among those `shown`.
    /// Without a keyword, this sort's is kept.
    pub fn parse(self, text: &str, shown: &[Keyword], schema: &Schema) -> Result<Self> {
        let (reversed, text) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let mut sort = Self { reversed, ..Self::by(self.keyword) };
        let mut chosen = None;
        for word in text.split(':') {
            if let Some(&(_, by)) = SORT_BY.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
                sort.by = by;
            } else if chosen.is_none() {
                let wanted = parse_keyword(word, schema)?;
                let found =
                    wanted.iter().find_map(|wanted| shown.iter().find(|shown| shown.is_same_as(wanted)));
                chosen = Some(*found.with_context(|| {
                    format!("cannot sort by `{word}`: it is not among the metrics, {}", spell(shown, schema))
                })?);
            }
        }
        Ok(Self { keyword: chosen.unwrap_or(self.keyword), ..sort })
    }

    pub fn title(&self, schema: &Schema) -> String {
        let by = SORT_BY.iter().find(|(_, by)| *by == self.by).map(|(name, _)| format!(" ({name})"));
        self.keyword.title(schema) + &by.unwrap_or_default()
    }
}

/// A list of keywords as the user would type it.
pub fn spell(keywords: &[Keyword], schema: &Schema) -> String {
    keywords.iter().map(|keyword| keyword.spelling(schema)).collect::<Vec<_>>().join(":")
}

fn whole(metric: usize, flavour: Flavour, schema: &Schema) -> Keyword {
    Keyword::Measure(Measure {
        metric,
        flavour,
        value: true,
        percent: schema.metrics[metric].quotient.is_none(),
    })
}

/// Every column that could be shown.
pub fn available(schema: &Schema) -> Vec<Keyword> {
    let both =
        |metric| [Flavour::Exclusive, Flavour::Inclusive].map(|flavour| whole(metric, flavour, schema));
    (0..schema.metrics.len()).flat_map(both).chain([Keyword::Size, Keyword::Address, Keyword::Name]).collect()
}

/// The columns until the user chooses. The `preferences` of rc files come first, a later one
/// overriding an earlier; those for metrics that were not recorded count for nothing.
pub fn defaults(preferences: &[String], schema: &Schema) -> Vec<Keyword> {
    let mut keywords: Vec<Keyword> = Vec::new();
    let words = preferences.iter().rev().flat_map(|spec| spec.split(':'));
    let preferred = words.flat_map(|word| parse_keyword(word, schema).unwrap_or_default());
    let usual =
        schema.metrics.iter().enumerate().flat_map(|(index, metric)| {
            metric.shown.iter().map(move |&flavour| whole(index, flavour, schema))
        });
    for keyword in preferred.chain(usual).filter(|keyword| *keyword != Keyword::Name) {
        if !keywords.iter().any(|earlier| earlier.is_same_as(&keyword)) {
            keywords.push(keyword);
        }
    }
    keywords.retain(|keyword| keyword.measure().is_none_or(|measure| measure.value || measure.percent));
    keywords.push(Keyword::Name);
    keywords
}

/// Reads keywords joined by colons, and adds `name` if it is missing.
pub fn parse(spec: &str, schema: &Schema) -> Result<Vec<Keyword>> {
    let mut keywords: Vec<Keyword> = Vec::new();
    for word in spec.split(':').filter(|word| !word.is_empty()) {
        for keyword in parse_keyword(word, schema)? {
            ensure!(
                !keywords.iter().any(|earlier| earlier.is_same_as(&keyword)),
                "`{word}` repeats a metric"
            );
            keywords.push(keyword);
        }
    }
    if !keywords.contains(&Keyword::Name) {
        keywords.push(Keyword::Name);
    }
    Ok(keywords)
}

fn parse_keyword(word: &str, schema: &Schema) -> Result<Vec<Keyword>> {
    // A whole name comes first, since a counter's may begin with `e` or `i`, or hold a dot.
    let (flavours, rest) = match word.find(VISIBILITIES) {
        Some(end) if schema.position(word).is_none() => word.split_at(end),
        _ => ("", word),
    };
    let name = rest.trim_start_matches(VISIBILITIES);
    let marks = &rest[..rest.len() - name.len()];
    let hidden = marks.contains('!');
    if let Some(&(_, keyword)) = PLAIN.iter().find(|(plain, _)| plain.eq_ignore_ascii_case(name)) {
        return Ok(if hidden { Vec::new() } else { vec![keyword] });
    }
    let flavour = |letter: char| match letter.to_ascii_lowercase() {
        'e' => Ok(Flavour::Exclusive),
        'i' => Ok(Flavour::Inclusive),
        _ => bail!("`{word}` has the flavour `{letter}`; use `e`, `i` or both"),
    };
    let flavours = if flavours.is_empty() { "ei" } else { flavours };
    let flavours = flavours.chars().map(flavour).collect::<Result<Vec<_>>>()?;
    let mut keywords = Vec::new();
    for metric in metrics_named(name, schema)? {
        let is_quotient = schema.metrics[metric].quotient.is_some();
        let value = !hidden && (marks.is_empty() || marks.contains(['.', '+']) || is_quotient);
        let percent = !hidden && marks.contains('%') && !is_quotient;
        keywords.extend(
            flavours.iter().map(|&flavour| Keyword::Measure(Measure { metric, flavour, value, percent })),
        );
    }
    Ok(keywords)
}

fn metrics_named(name: &str, schema: &Schema) -> Result<Vec<usize>> {
    let all = 0..schema.metrics.len();
    let metrics: Vec<_> = match name.to_lowercase().as_str() {
        "any" | "all" => return Ok(all.collect()),
        "hwc" => all.filter(|&metric| schema.metrics[metric].counter).collect(),
        _ => schema.position(name).into_iter().collect(),
    };
    let names = schema.metrics.iter().map(|metric| metric.name.as_str()).chain(PLAIN.map(|(name, _)| name));
    ensure!(!metrics.is_empty(), "no metric `{name}` was recorded{}", suggestion(name, names));
    Ok(metrics)
}
