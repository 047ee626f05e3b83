//! Folded stacks, as flame graph tools read them: `root;...;leaf VALUE`.

use anyhow::{Result, anyhow};
use erprof_format::Unit;
use memchr::{memchr, memchr_iter};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::text::Lines;
use crate::{Kind, Level, Measure, Place, Profile, Sample};

/// Reports are in whole numbers, so values with decimals go by the first of these that keeps them.
const SCALES: [(&str, f64); 3] = [("samples", 1.), ("millisamples", 1e3), ("microsamples", 1e6)];
/// How many stacks a thread splits at a time.
const BATCH_ROWS: usize = 1 << 14;

fn row(line: &str) -> Option<(&str, f64)> {
    let (stack, value) = line.rsplit_once([' ', '\t'])?;
    let value = value.parse().ok().filter(|value: &f64| value.is_finite())?;
    memchr(0, stack.as_bytes()).is_none().then_some((stack.trim_end(), value))
}

/// Whether a line that begins as a comment or a remark does is a stack all the same.
pub fn is_stack(line: &str) -> bool {
    row(line).is_some_and(|(stack, _)| stack.split_once(';').is_some_and(|(root, _)| !root.contains(' ')))
}

/// Gives nothing if it is another format.
pub fn decode(mut lines: Lines) -> Option<Result<Profile>> {
    let mut profile = Profile { kind: Kind::Folded, ..Profile::default() };
    let mut rows = Vec::new();
    // Lines of any text may end in numbers. Only calls, or a lack of words, show that they are stacks.
    let (mut has_calls, mut has_words, mut has_two_columns) = (false, false, true);
    while let Some(line) = lines.next_or_comment() {
        if line.starts_with('#') && !is_stack(line) {
            continue;
        }
        let Some((stack, value)) = row(line) else {
            return has_calls.then(|| Err(lines.error("a folded stack with its value")));
        };
        has_calls = has_calls || stack.contains(';');
        has_words = has_words || stack.contains(' ');
        has_two_columns = has_two_columns && row(stack).is_some();
        rows.push((stack, value));
    }
    if has_calls && has_two_columns {
        return Some(Err(anyhow!(
            "its stacks have two values each; give the two profiles as files of their own"
        )));
    }
    if has_words && !has_calls {
        return None;
    }
    let splitters = match rows.len() {
        ..=BATCH_ROWS => vec![Splitter::of(&rows)],
        _ => rows.par_chunks(BATCH_ROWS).map(Splitter::of).collect(),
    };
    let mut all = Names::default();
    for Splitter { names, mut samples, .. } in splitters {
        let places: Vec<_> = names.list.into_iter().map(|name| all.position(name)).collect();
        samples
            .iter_mut()
            .flat_map(|sample| &mut sample.stack)
            .for_each(|name| *name = places[*name as usize]);
        profile.samples.append(&mut samples);
    }
    let place = |name| Place { levels: vec![Level::new(name, None, 0)], ..Place::default() };
    profile.places = all.list.into_iter().map(place).collect();
    scale(&mut profile);
    Some(Ok(profile))
}

/// Distinct names, in order of arrival. An `IndexSet` makes the import a tenth slower.
#[derive(Default)]
struct Names<'a> {
    list: Vec<&'a str>,
    positions: FxHashMap<&'a str, u32>,
}

impl<'a> Names<'a> {
    fn position(&mut self, name: &'a str) -> u32 {
        *self.positions.entry(name).or_insert_with(|| {
            self.list.push(name);
            self.list.len() as u32 - 1
        })
    }
}

/// Makes samples whose stacks hold positions in its own `names`.
#[derive(Default)]
struct Splitter<'a> {
    names: Names<'a>,
    samples: Vec<Sample>,
    /// The stack before, with which the next usually shares most of its start.
    last: &'a str,
    /// Its names, outermost first, each with where it ends.
    path: Vec<(u32, usize)>,
}

impl<'a> Splitter<'a> {
    fn of(rows: &[(&'a str, f64)]) -> Self {
        let mut splitter = Self { samples: Vec::with_capacity(rows.len()), ..Self::default() };
        rows.iter().for_each(|&(stack, value)| splitter.add(stack, value));
        splitter
    }

    fn add(&mut self, stack: &'a str, value: f64) {
        let shared = shared_length(stack.as_bytes(), std::mem::replace(&mut self.last, stack).as_bytes());
        self.path.truncate(self.path.partition_point(|&(_, end)| end < shared));
        let skipped = self.path.last().map_or(0, |&(_, end)| end + 1);
        let (rest, mut start) = (&stack[skipped..], 0);
        for end in memchr_iter(b';', rest.as_bytes()).chain([rest.len()]) {
            let name = &rest[std::mem::replace(&mut start, end + 1)..end];
            if !name.is_empty() {
                self.path.push((self.names.position(name), skipped + end));
            }
        }
        let stack = self.path.iter().rev().map(|&(name, _)| name).collect();
        self.samples.push(Sample { stack, values: vec![value], shares: Vec::new() });
    }
}

/// How many bytes both begin with, in whole words.
fn shared_length(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    8 * words.take_while(|(a, b)| a == b).count()
}

fn scale(profile: &mut Profile) {
    let keeps_all = |&(_, scale): &(&str, f64)| {
        profile.samples.iter().all(|sample| (sample.values[0] * scale).round() / scale == sample.values[0])
    };
    let (name, scale) = SCALES.into_iter().find(keeps_all).unwrap_or(SCALES[2]);
    profile.samples.iter_mut().for_each(|sample| sample.values[0] = (sample.values[0] * scale).round());
    profile.measures.push(Measure::new(name, Unit::Count));
    profile
        .notices
        .extend((scale > 1.).then(|| format!("its values have decimals, so they are shown times {scale}")));
}
