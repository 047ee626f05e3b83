//! What a profile measures, and in which experiments.

use std::ops::Range;

use anyhow::{Context, Result};
use erprof_format::Unit;

use crate::messages::suggestion;

/// Which share of the stacks a value covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flavour {
    /// Those that end in the row's code.
    Exclusive,
    /// Those that hold it anywhere.
    Inclusive,
    /// Those that pass along one call, or one path of calls.
    Attributed,
}

impl Flavour {
    /// As a metric keyword spells it.
    pub fn letter(self) -> char {
        self.title().as_bytes()[0].to_ascii_lowercase().into()
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Exclusive => "Exclusive",
            Self::Inclusive => "Inclusive",
            Self::Attributed => "Attributed",
        }
    }
}

/// A quantity that events measure.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    /// As commands spell it: `totalcpu`.
    pub name: String,
    /// As headings spell it: `Total CPU Time`.
    pub title: String,
    pub unit: Unit,
    /// Its columns until the user chooses.
    pub shown: &'static [Flavour],
    /// Whether it belongs to `hwc`.
    pub counter: bool,
    /// A metric without samples of its own, such as IPC, divides the first of these by the second.
    pub quotient: Option<(usize, usize)>,
}

impl Metric {
    /// A metric that is not shown by default.
    pub fn new(name: &str, title: &str, unit: Unit) -> Self {
        let (name, title) = (name.to_owned(), title.to_owned());
        Self { name, title, unit, shown: &[], counter: false, quotient: None }
    }
}

/// One input of the command line, and so one side of a comparison.
#[derive(Clone, Debug, PartialEq)]
pub struct Side {
    pub name: String,
    /// Its experiments.
    pub runs: Range<u32>,
}

/// What all the profiles of a set of inputs share.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    pub metrics: Vec<Metric>,
    pub sides: Vec<Side>,
}

impl Schema {
    /// Every experiment.
    pub fn runs(&self) -> Range<u32> {
        0..self.sides.last().map_or(0, |side| side.runs.end)
    }

    /// The metric of this name, in any letter case.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.metrics.iter().position(|metric| metric.name.eq_ignore_ascii_case(name))
    }

    /// The metric of this name, which must have values of its own.
    pub fn summable(&self, name: &str) -> Result<usize> {
        let summable = self.metrics.iter().filter(|metric| metric.quotient.is_none());
        let names = summable.map(|metric| metric.name.as_str());
        (self.position(name).filter(|&metric| self.metrics[metric].quotient.is_none()))
            .with_context(|| format!("no metric `{name}` was recorded{}", suggestion(name, names)))
    }
}
