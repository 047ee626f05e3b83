//! Folded stacks, as flame graph tools read them: `root;...;leaf VALUE`.

use anyhow::Result;
use erprof_format::Unit;
use rustc_hash::FxHashMap;

use super::text::Lines;
use crate::{Kind, Level, Measure, Place, Profile, Sample};

fn row(line: &str) -> Option<(&str, f64)> {
    let (stack, value) = line.rsplit_once([' ', '\t'])?;
    let value = value.parse().ok().filter(|value: &f64| value.is_finite())?;
    (!stack.contains('\0')).then_some((stack.trim_end(), value))
}

/// Gives nothing if it is another format.
pub fn decode(lines: &mut Lines) -> Option<Result<Profile>> {
    let measures = vec![Measure::new("samples", Unit::Count)];
    let mut profile = Profile { kind: Kind::Folded, measures, ..Profile::default() };
    let mut positions = FxHashMap::default();
    while let Some(line) = lines.next() {
        let Some((stack, value)) = row(line) else {
            // Lines of any text may end in numbers. Only calls show that these were stacks.
            let has_calls = profile.samples.iter().any(|sample| sample.stack.len() > 1);
            return has_calls.then(|| Err(lines.error("a folded stack with its value")));
        };
        let place = |name| {
            *positions.entry(name).or_insert_with(|| {
                profile.places.push(Place { levels: vec![Level::new(name, None, 0)], ..Place::default() });
                profile.places.len() as u32 - 1
            })
        };
        let stack = stack.rsplit(';').filter(|name| !name.is_empty()).map(place).collect();
        profile.samples.push(Sample { stack, values: vec![value], shares: Vec::new() });
    }
    Some(Ok(profile))
}
