//! Folded stacks, as flame graph tools read them: `root;...;leaf VALUE`.

use anyhow::{Result, anyhow};
use erprof_format::Unit;
use rustc_hash::FxHashMap;

use super::text::Lines;
use crate::{Kind, Level, Measure, Place, Profile, Sample};

/// Reports are in whole numbers, so values with decimals go by the first of these that keeps them.
const SCALES: [(&str, f64); 3] = [("samples", 1.), ("millisamples", 1e3), ("microsamples", 1e6)];

fn row(line: &str) -> Option<(&str, f64)> {
    let (stack, value) = line.rsplit_once([' ', '\t'])?;
    let value = value.parse().ok().filter(|value: &f64| value.is_finite())?;
    (!stack.contains('\0')).then_some((stack.trim_end(), value))
}

/// Whether a line that begins as a comment or a remark does is a stack all the same.
pub fn is_stack(line: &str) -> bool {
    row(line).is_some_and(|(stack, _)| stack.split_once(';').is_some_and(|(root, _)| !root.contains(' ')))
}

/// Gives nothing if it is another format.
pub fn decode(mut lines: Lines) -> Option<Result<Profile>> {
    let mut profile = Profile { kind: Kind::Folded, ..Profile::default() };
    let mut positions = FxHashMap::default();
    // Lines of any text may end in numbers. Only calls, or a lack of words, show that they are stacks.
    let (mut has_calls, mut has_words, mut has_two_columns) = (false, false, true);
    while let Some(line) = lines.next_or_comment() {
        if line.starts_with('#') && !is_stack(line) {
            continue;
        }
        let Some((stack, value)) = row(line) else {
            return has_calls.then(|| Err(lines.error("a folded stack with its value")));
        };
        has_calls |= stack.contains(';');
        has_words |= stack.contains(' ');
        has_two_columns &= row(stack).is_some();
        let place = |name| {
            *positions.entry(name).or_insert_with(|| {
                profile.places.push(Place { levels: vec![Level::new(name, None, 0)], ..Place::default() });
                profile.places.len() as u32 - 1
            })
        };
        let stack = stack.rsplit(';').filter(|name| !name.is_empty()).map(place).collect();
        profile.samples.push(Sample { stack, values: vec![value], shares: Vec::new() });
    }
    if has_calls && has_two_columns {
        return Some(Err(anyhow!(
            "its stacks have two values each; give the two profiles as files of their own"
        )));
    }
    scale(&mut profile);
    (has_calls || !has_words).then_some(Ok(profile))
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
