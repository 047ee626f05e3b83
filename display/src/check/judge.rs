//! Judges the total and each function.

use std::ops::Range;

use anyhow::Result;
use rayon::prelude::*;

use super::limit::Limit;
use super::noise::{Draws, Estimate, Trust, deviations, mean};
use crate::analysis::Analysis;
use crate::code::{Code, FunctionId};
use crate::java::ViewMode;
use crate::load::Dataset;
use crate::profile::{Flat, Flavour, TOTAL};
use crate::settings::Settings;

/// The chance that noise alone carries any subject past its margin. The subjects share it by size.
const FALSE_ALARMS: f64 = 0.02;
/// A subject with this share of the total is worth a word when its samples are too few.
const MAJOR_SHARE: f64 = 0.2;
/// A function with this share of the total is much the same as the total.
const WHOLE_SHARE: f64 = 0.95;
/// From this share of the total on, a function drifts no more than the total does.
const STEADY_SHARE: f64 = 0.4;
/// The total bears a function's increase out if it rose by this much of it.
const BORNE_OUT_SHARE: f64 = 0.5;
/// The functions named as responsible make up this much of all increases, within a count.
const EXPLAINED_SHARE: f64 = 0.8;
const MAX_RESPONSIBLE: usize = 5;

pub struct Question {
    pub metric: usize,
    pub flavours: Vec<Flavour>,
    pub limits: Vec<Limit>,
    /// Whether each function is to be judged, if the user chose.
    pub functions: Option<Vec<bool>>,
    pub min_share: f64,
    /// The assumed standard deviation of a run, as a fraction.
    pub drift: f64,
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Pass,
    /// Sampling alone could fake the increase, or hide one of twice the limit.
    TooFewSamples,
    /// Over the limit, but by no more than runs vary.
    WithinNoise,
    Regression,
}

/// One flavour of a function, or the total, on both sides.
#[derive(Clone, Debug)]
pub struct Subject {
    pub function: FunctionId,
    pub flavour: Flavour,
    /// For the base and the new side, the value in each run.
    values: [Vec<f64>; 2],
}

impl Subject {
    pub fn base(&self) -> f64 {
        mean(&self.values[0])
    }

    pub fn new_value(&self) -> f64 {
        mean(&self.values[1])
    }

    pub fn increase(&self) -> f64 {
        self.new_value() - self.base()
    }

    fn size(&self) -> f64 {
        self.base().max(self.new_value())
    }

    /// Whether each stack of a dataset's tree counts towards it, as the user's view shows that.
    fn stacks(&self, Dataset { tree, images, .. }: &Dataset, code: &Code) -> Vec<bool> {
        let counts = tree.inherit(self.function == TOTAL, |counts, node| {
            let chain = code.chain(tree.key(node));
            match self.flavour {
                Flavour::Exclusive => chain.last() == Some(&self.function),
                _ => counts || chain.contains(&self.function),
            }
        });
        (0..counts.len()).map(|stack| counts[images.of(stack, ViewMode::User)]).collect()
    }
}

pub struct Finding {
    pub subject: Subject,
    /// The increase that noise could explain.
    pub margin: f64,
    pub verdict: Verdict,
}

pub struct Judgement {
    pub verdict: Verdict,
    /// What was judged and is large, chosen or over the limit; the worst first.
    pub findings: Vec<Finding>,
    /// The functions whose own values rose most within the regressions, with their increases.
    pub responsible: Vec<(FunctionId, f64)>,
    /// The smallest function that failed by much of the largest increase: where to look first.
    pub focus: Option<FunctionId>,
}

pub fn judge(analysis: &Analysis, question: &Question) -> Result<Judgement> {
    let subjects = subjects(analysis, question)?;
    let total = subjects[0].clone();
    let floor = if question.functions.is_some() { 0. } else { question.min_share * total.base() };
    let judged: Vec<_> = subjects.into_iter().filter(|subject| is_judged(subject, question, floor)).collect();
    // `main` and its callers stand or fall with the total, so they take no share of the false alarms.
    let is_distinct = |size: &f64| question.functions.is_some() || *size < WHOLE_SHARE * total.size();
    let distinct: f64 = judged.iter().map(Subject::size).filter(is_distinct).sum();
    let all_sizes = distinct + if question.functions.is_some() { 0. } else { total.size() };
    let is_blank = all_sizes == 0.;
    let draws = Draws::read(analysis, question.metric)?;
    let scales = Scales { question, total, floor, all_sizes, sides: sides(analysis), draws: &draws };
    let (dataset, code) = (&analysis.dataset, analysis.code());
    let find = |subject| scales.find(subject, |subject| subject.stacks(dataset, code));
    let mut findings: Vec<_> = judged.into_par_iter().filter_map(find).collect();
    findings.sort_by(|a, b| {
        b.verdict.cmp(&a.verdict).then(b.subject.increase().total_cmp(&a.subject.increase()))
    });
    let unseen = if draws.iter().all(Option::is_none) { Verdict::Pass } else { Verdict::TooFewSamples };
    let verdict = findings.first().filter(|_| !is_blank).map_or(unseen, |worst| worst.verdict);
    Ok(Judgement {
        verdict,
        focus: focus(&findings),
        responsible: responsible(analysis, question, &findings)?,
        findings,
    })
}

/// What the verdict on every subject depends on.
struct Scales<'a> {
    question: &'a Question,
    total: Subject,
    /// The least increase for which a function fails.
    floor: f64,
    /// The sum of the sizes of all that is judged.
    all_sizes: f64,
    sides: [Range<u32>; 2],
    draws: &'a [Option<Draws>],
}

impl Scales<'_> {
    /// The finding on a subject, unless it is small and gives no cause for concern.
    fn find(&self, subject: Subject, stacks: impl Fn(&Subject) -> Vec<bool>) -> Option<Finding> {
        let limits = self.question.limits.iter().map(|limit| limit.allowance(subject.base()));
        let allowance = limits.fold(if subject.function == TOTAL { 0. } else { self.floor }, f64::max);
        let is_over = subject.increase() > allowance;
        let is_major = self.question.functions.is_some() || subject.size() >= MAJOR_SHARE * self.total.size();
        if !is_over && !is_major {
            return None;
        }
        // Sampling moves time between functions, but cannot add to the total.
        let is_borne_out = self.total.increase() >= BORNE_OUT_SHARE * subject.increase();
        let trust = if is_over && !is_borne_out { Trust::Wary } else { Trust::Full };
        let (margin, sampling_margin) = self.margins(&subject, &stacks(&subject), trust);
        let could_hide_one =
            sampling_margin > 2. * allowance && subject.increase() + sampling_margin > allowance;
        let verdict = match is_over {
            true if subject.increase() > margin => Verdict::Regression,
            _ if !is_major => return None,
            true if subject.increase() > sampling_margin => Verdict::WithinNoise,
            _ if is_over || could_hide_one => Verdict::TooFewSamples,
            _ => Verdict::Pass,
        };
        Some(Finding { subject, margin, verdict })
    }

    /// The increase that all noise could explain, and that sampling alone could.
    fn margins(&self, subject: &Subject, stacks: &[bool], trust: Trust) -> (f64, f64) {
        // A disturbance of the machine is brief, so it weighs more on a small part of a run than on the whole.
        let drift =
            self.question.drift * (STEADY_SHARE * self.total.size() / subject.size().max(1.)).max(1.).sqrt();
        let variance =
            |run: u32| self.draws[run as usize].as_ref().map_or(0., |draws| draws.variance(stacks, trust));
        let [base, new] = [0, 1].map(|side| {
            let variances: Vec<_> = self.sides[side].clone().map(variance).collect();
            Estimate::new(&subject.values[side], &variances, drift)
        });
        let deviations =
            deviations(FALSE_ALARMS * subject.size().max(1.) / self.all_sizes.max(1.), base, new);
        (
            deviations * (base.variance + new.variance).sqrt(),
            deviations * (base.sampling + new.sampling).sqrt(),
        )
    }
}

/// The experiments of the base, and of the new side.
fn sides(analysis: &Analysis) -> [Range<u32>; 2] {
    [0, 1].map(|side| analysis.dataset.schema.sides[side].runs.clone())
}

/// The total, and then each flavour of each function that could be judged.
fn subjects(analysis: &Analysis, question: &Question) -> Result<Vec<Subject>> {
    let functions = &analysis.code().functions;
    let settings = Settings::showing(&[question.metric]);
    let profile = analysis.by_level_of(analysis.profile()?, &settings, |level| level.function)?;
    let flat = Flat::new(&profile.tree, functions.len());
    let values = |flavour| {
        sides(analysis).map(|runs| {
            runs.map(|run| flat.values(&profile.weights(question.metric, run..run + 1), flavour)).collect()
        })
    };
    let subject = |function: FunctionId, flavour, values: &[Vec<Vec<u64>>; 2]| {
        let values = values.each_ref().map(|runs| runs.iter().map(|run| run[function] as f64).collect());
        Subject { function, flavour, values }
    };
    let (exclusive, inclusive) = (values(Flavour::Exclusive), values(Flavour::Inclusive));
    let mut subjects = vec![subject(TOTAL, Flavour::Inclusive, &inclusive)];
    for function in TOTAL + 1..functions.len() {
        let (own, whole) = (
            subject(function, Flavour::Exclusive, &exclusive),
            subject(function, Flavour::Inclusive, &inclusive),
        );
        // A function that the base lacks may be an old one renamed, so its callers answer for it.
        let is_comparable = !functions[function].is_synthetic() && whole.base() > 0.;
        if question.functions.as_ref().map_or(is_comparable, |chosen| chosen[function]) {
            let is_leaf = own.values == whole.values && question.flavours.len() > 1;
            subjects.extend([Some(own), (!is_leaf).then_some(whole)].into_iter().flatten());
        }
    }
    Ok(subjects)
}

fn is_judged(subject: &Subject, question: &Question, floor: f64) -> bool {
    if subject.function == TOTAL {
        return question.functions.is_none();
    }
    question.flavours.contains(&subject.flavour) && subject.size() > floor
}

fn focus(findings: &[Finding]) -> Option<FunctionId> {
    let failed = findings
        .iter()
        .filter(|finding| finding.verdict == Verdict::Regression)
        .map(|finding| &finding.subject);
    let largest = failed.clone().map(Subject::increase).fold(0., f64::max);
    let large = failed.filter(|subject| subject.increase() >= EXPLAINED_SHARE * largest);
    large
        .min_by(|a, b| a.base().total_cmp(&b.base()))
        .map(|subject| subject.function)
        .filter(|&function| function != TOTAL)
}

fn responsible(
    analysis: &Analysis,
    question: &Question,
    findings: &[Finding],
) -> Result<Vec<(FunctionId, f64)>> {
    let (dataset @ Dataset { tree, images, .. }, code) = (&analysis.dataset, analysis.code());
    let mut is_within = vec![false; tree.len()];
    for finding in findings.iter().filter(|finding| finding.verdict == Verdict::Regression) {
        is_within
            .iter_mut()
            .zip(finding.subject.stacks(dataset, code))
            .for_each(|(is_within, counts)| *is_within |= counts);
    }
    let mut increases = vec![0.; code.functions.len()];
    for (runs, sign) in sides(analysis).into_iter().zip([-1., 1.]) {
        let factor = sign / runs.len() as f64;
        for sample in
            analysis.profile()?.samples(question.metric, runs).filter(|sample| is_within[sample.stack])
        {
            code.chain(tree.key(images.of(sample.stack, ViewMode::User)))
                .last()
                .into_iter()
                .for_each(|&leaf| increases[leaf] += factor * sample.value as f64);
        }
    }
    let mut increases: Vec<_> =
        increases.into_iter().enumerate().filter(|&(_, increase)| increase > 0.).collect();
    increases.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut unexplained = EXPLAINED_SHARE * increases.iter().map(|(_, increase)| increase).sum::<f64>();
    let is_needed = |&(_, increase): &(FunctionId, f64)| {
        unexplained -= increase;
        unexplained + increase > 0.
    };
    Ok(increases.into_iter().take(MAX_RESPONSIBLE).take_while(is_needed).collect())
}
