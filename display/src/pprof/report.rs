//! What every output is made from: the stacks of one thread or of all, less the base, and pruned.

use std::ops::Add;

use anyhow::{Result, bail, ensure};

use super::model::{Model, Row};
use super::options::{Granularity, Options};
use super::sites::Namer;
use super::stacks::{Amount, Stacks};
use super::{growth, machinery};
use crate::code::Function;
use crate::graph::Label;
use crate::profile::{NodeId, ROOT, Tree};
use crate::pruning::{Pruning, Sifted};

/// The most bits after the point, and in all.
const FRACTION_BITS: f64 = 24.;
const AMOUNT_BITS: f64 = 62.;
const LISTED_THREADS: usize = 20;

/// A model, ready for reports.
pub struct Subject<'a> {
    /// Its rows are in order of thread, group and stack.
    pub model: Model,
    pub options: &'a Options,
    /// The ticks in one of the quantity's units.
    scale: f64,
    /// What is left of the model's stacks, without the machinery and pruned.
    left: Sifted,
    /// For each of the model's stacks, a number that it shares with those that it is set against.
    groups: Vec<NodeId>,
}

#[derive(Clone)]
pub struct Report<'a> {
    pub model: &'a Model,
    pub options: &'a Options,
    pub namer: &'a Namer<'a>,
    pub thread: Option<u32>,
    /// Before any pruning.
    pub total: Amount,
    /// Their keys are sites.
    pub stacks: Stacks,
    pub granularity: Granularity,
    scale: f64,
}

impl<'a> Subject<'a> {
    pub fn new(mut model: Model, options: &'a Options) -> Result<Self> {
        let size: f64 = model.rows.iter().map(|row| row.value.abs() + row.count.abs()).sum();
        let spare_bits = (AMOUNT_BITS - size.max(1.).log2()).floor();
        ensure!(spare_bits >= 0., "the total of `{}` is too large to be true", model.quantity.measure.name);
        let has_fractions = model.rows.iter().any(|row| row.value.fract() != 0.);
        let scale = if has_fractions { spare_bits.min(FRACTION_BITS).exp2() } else { 1. };
        let (stripped, images) = machinery::strip(&mut model, !options.no_auto_signal_frm);
        let mut left = sift(&model, &stripped, &options.pruning)?;
        let groups = if options.drop_negative && options.base.is_some() {
            let counterparts = growth::counterparts(&model, &stripped);
            images.iter().map(|&image| counterparts[image]).collect()
        } else {
            Vec::from_iter(0..images.len())
        };
        left.images = images.into_iter().map(|image| left.images[image]).collect();
        model.rows.sort_unstable_by_key(|row| (row.thread, groups[row.stack], row.stack));
        Ok(Self { model, options, scale, left, groups })
    }

    pub fn namer(&self) -> Namer<'_> {
        Namer::new(&self.model.sites, &self.model.analysis.code().functions, self.options)
    }

    /// The threads that `--thread` asks for, or `None` for all together.
    pub fn threads(&self) -> Result<Vec<Option<u32>>> {
        let Some(wanted) = &self.options.thread else { return Ok(vec![None]) };
        let threads = &self.model.threads;
        ensure!(!threads.is_empty(), "--thread cannot be used: the profile does not tell threads apart");
        let number = wanted.strip_prefix('t').unwrap_or(wanted).parse().ok();
        if number.is_some_and(|number| threads.contains_key(&number)) {
            return Ok(vec![number]);
        }
        let chosen = threads.iter().filter(|(_, thread)| {
            wanted == "*" || thread.name == *wanted || number.is_some() && thread.tid == number
        });
        let chosen: Vec<_> = chosen.map(|(&number, _)| Some(number)).collect();
        if chosen.is_empty() {
            let known = threads
                .iter()
                .take(LISTED_THREADS)
                .map(|(number, thread)| format!("{number} {}", thread.name).trim().to_owned());
            let more = if threads.len() > LISTED_THREADS { ", ..." } else { "" };
            bail!(
                "there is no thread `{wanted}`; the threads are {}{more}",
                known.collect::<Vec<_>>().join(", ")
            );
        }
        Ok(chosen)
    }

    /// Takes time for the thread's own stacks only, since there may be thousands of threads.
    pub fn report<'b>(&'b self, namer: &'b Namer<'b>, thread: Option<u32>) -> Report<'b> {
        let Self { model, options, scale, left, groups } = self;
        let rows = &model.rows[model.rows.partition_point(|row| row.thread < thread)..];
        let rows = &rows[..rows.partition_point(|row| row.thread == thread)];
        let (mut stacks, mut total) = (Stacks::default(), Amount::default());
        let mut copies = vec![ROOT; left.tree.len()];
        let amount =
            |row: &Row| Amount { ticks: (row.value * scale).round() as i64, count: row.count as i64 };
        for group in rows.chunk_by(|a, b| groups[a.stack] == groups[b.stack]) {
            let summed =
                |rows: &[Row]| (rows[0].stack, rows.iter().map(amount).fold(Amount::default(), Add::add));
            let mut amounts: Vec<_> = group.chunk_by(|a, b| a.stack == b.stack).map(summed).collect();
            if options.drop_negative {
                growth::settle(&mut amounts);
            }
            for (stack, amount) in amounts {
                total += amount;
                if let Some(stack) = left.images[stack] {
                    stacks.add(&left.tree, stack, amount, &mut copies);
                }
            }
        }
        Report {
            model,
            options,
            namer,
            thread,
            total,
            stacks,
            granularity: options.granularity(),
            scale: *scale,
        }
    }
}

/// What some patterns leave of a tree of sites.
fn sift(model: &Model, tree: &Tree, pruning: &Pruning) -> Result<Sifted> {
    let (sieve, sites) = (pruning.compile()?, &model.sites);
    let judge =
        |site| sieve.judge(sites.address(site), sites.subjects(site, &model.analysis.code().functions));
    Ok(sieve.sift(tree, &Vec::from_iter((0..sites.all().len()).map(judge))))
}

impl Report<'_> {
    pub fn functions(&self) -> &[Function] {
        &self.model.analysis.code().functions
    }

    pub fn pruned(self, pruning: &Pruning) -> Result<Self> {
        let Sifted { tree, images } = sift(self.model, &self.stacks.tree, pruning)?;
        Ok(Self { stacks: Stacks::moved(&self.stacks.amounts, tree, images), ..self })
    }

    /// The stacks with a frame for each level, and the label of each key.
    pub fn labelled(&self) -> (Stacks, Vec<Label>) {
        let labels = |site| {
            self.model.sites.levels(site).map(move |level| self.namer.label(site, level, self.granularity))
        };
        self.stacks.relabelled(labels)
    }

    /// In nanoseconds, bytes or things. If a mean is asked for, it is one.
    pub fn value(&self, amount: Amount) -> f64 {
        let divisor = if self.model.quantity.divisor.is_some() { amount.count.abs().max(1) } else { 1 };
        amount.ticks as f64 / self.scale / divisor as f64
    }

    /// The value of each stack, for the formats that know only whole numbers.
    pub fn whole_values(&self, stacks: &Stacks) -> Vec<i64> {
        stacks.amounts.iter().map(|&amount| self.value(amount) as i64).collect()
    }

    pub fn format(&self, amount: Amount) -> String {
        self.model.quantity.format(self.value(amount))
    }

    /// The same, but with a dot for nothing.
    pub fn format_sparsely(&self, amount: Amount) -> String {
        if amount.ticks == 0 { ".".into() } else { self.format(amount) }
    }

    pub fn unit(&self) -> &str {
        self.model.quantity.unit()
    }

    /// The line that gives the total, and the thread if it is one's.
    pub fn heading(&self) -> String {
        let number = self.thread.map(|thread| format!(" (t{thread})")).unwrap_or_default();
        let name =
            self.thread.map(|thread| &self.model.threads[&thread].name).filter(|name| !name.is_empty());
        let name = name.map(|name| format!(" [{name}]")).unwrap_or_default();
        format!("Total{number}: {} {}{name}", self.format(self.total), self.unit())
    }
}

/// A share of the sums, also where means are shown. A gain is positive even if the whole is a loss.
pub fn percent(part: Amount, whole: Amount) -> String {
    match (part.ticks.signum(), whole.ticks) {
        (0, 0) => "nan".into(),
        (1, 0) => "+inf".into(),
        (_, 0) => "-inf".into(),
        (0, _) => "0.0%".into(),
        _ => format!("{:.1}%", part.ticks as f64 * 100. / whole.ticks.abs() as f64),
    }
}
