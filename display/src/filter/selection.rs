//! Lists of threads, processors, samples or ranks: `1,3-5`, `all`, `1:1+2:2,3`.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, ensure};

use crate::load::{Dataset, Part};

/// What a list can choose among.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selectable {
    Thread,
    Cpu,
    Sample,
    Rank,
}

impl Selectable {
    fn property(self) -> &'static str {
        match self {
            Self::Thread => "THRID",
            Self::Cpu => "CPUID",
            Self::Sample => "SAMPLE_MAP",
            Self::Rank => "RANK",
        }
    }

    /// The numbers that each process of a recording has.
    pub fn numbers(self, part: &Part) -> Vec<RangeInclusive<u64>> {
        let recording = &part.recording;
        let everywhere = |numbers| vec![numbers; recording.processes.len()];
        match self {
            Self::Thread => part.threads_by_number.iter().map(|threads| 1..=threads.len() as u64).collect(),
            Self::Cpu => everywhere(0..=u64::from(recording.header.host.cpus).saturating_sub(1)),
            Self::Sample => everywhere(1..=part.samples() as u64),
            Self::Rank => everywhere(part.rank()..=part.rank()),
        }
    }
}

#[derive(Clone, Debug)]
struct List {
    text: String,
    ranges: Vec<RangeInclusive<u64>>,
}

impl List {
    fn parse(text: &str) -> Option<Self> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
        };
        let text = text.to_lowercase();
        let ranges = if text == "all" {
            vec![0..=u64::MAX]
        } else {
            text.split(',').map(range).collect::<Option<_>>()?
        };
        Some(Self { text, ranges })
    }

    fn meets(&self, numbers: &RangeInclusive<u64>) -> bool {
        self.ranges.iter().any(|range| range.start().max(numbers.start()) <= range.end().min(numbers.end()))
    }

    fn condition(&self, property: &str) -> String {
        let within = |range: &RangeInclusive<u64>| {
            format!("{property}>={}&&{property}<={}", range.start(), range.end())
        };
        self.ranges.iter().map(within).collect::<Vec<_>>().join("||")
    }
}

/// Lists of numbers, each for a list of experiment ids.
#[derive(Clone, Debug)]
pub struct Selection(Vec<(List, List)>);

impl Selection {
    /// Reads a selection, which must choose something that exists.
    pub fn parse(text: &str, kind: Selectable, dataset: &Dataset) -> Result<Self> {
        let term = |term: &str| {
            let (ids, numbers) = term.split_once(':').unwrap_or(("all", term));
            Some((List::parse(ids)?, List::parse(numbers)?))
        };
        let terms = text.split('+').map(term).collect::<Option<Vec<_>>>();
        let terms =
            terms.with_context(|| format!("`{text}` is not a list such as `all`, `1,3-5` or `1:1+2:2,3`"))?;
        for (ids, chosen) in &terms {
            let mut processes = dataset.parts.iter().flat_map(|part| part.ids().zip(kind.numbers(part)));
            // Processors that are offline leave gaps, so their count does not bound their numbers.
            let exists = processes.any(|(id, numbers)| {
                ids.meets(&(id..=id)) && (kind == Selectable::Cpu || chosen.meets(&numbers))
            });
            let noun = format!("{kind:?}").to_lowercase();
            ensure!(exists, "`{text}` names no {noun} that was recorded; see `{noun}_list`");
        }
        Ok(Self(terms))
    }

    /// The filter that it stands for, unless it chooses everything.
    pub fn filter(&self, kind: Selectable) -> Option<String> {
        let term = |(ids, numbers): &(List, List)| {
            format!("({})&&({})", ids.condition("EXPID"), numbers.condition(kind.property()))
        };
        let is_partial = self.0.iter().all(|(ids, numbers)| ids.text != "all" || numbers.text != "all");
        is_partial.then(|| self.0.iter().map(term).collect::<Vec<_>>().join("||"))
    }

    /// Whether it chooses this number in an experiment.
    pub fn has(&self, id: u64, number: u64) -> bool {
        self.0.iter().any(|(ids, numbers)| ids.meets(&(id..=id)) && numbers.meets(&(number..=number)))
    }

    /// What it chooses in one experiment.
    pub fn within(&self, id: u64) -> String {
        let lists = self.0.iter().filter(|(ids, _)| ids.meets(&(id..=id)));
        let lists: BTreeSet<_> = lists.map(|(_, numbers)| numbers.text.as_str()).collect();
        if lists.is_empty() { "none".into() } else { Vec::from_iter(lists).join(",") }
    }
}
