//! The Java forms. Their stacks hold ids, which lines of `0xID function (file:line)` name at the end.

use anyhow::{Result, ensure};
use erprof_format::Unit;
use rustc_hash::FxHashMap;

use super::heap::Sampler;
use super::text::{self, Lines, attribute, hex};
use crate::profile::{Places, Returns};
use crate::{Kind, Level, Place, Profile, Sample, measure};

const HEAP_SAMPLER: Sampler = Sampler::WholePoisson(524288.);

/// Rows of `bytes objects @ ids`.
pub fn heap(mut lines: Lines) -> Result<Profile> {
    lines.next();
    let (mut places, mut samples, mut bytes_per_unit) = (Places::default(), Vec::new(), 1.);
    while let Some(line) = lines.next_if(|line| !line.starts_with("0x")) {
        if let Some(([size, objects], ids)) = text::row(line) {
            let values = HEAP_SAMPLER.unsample(objects, size * bytes_per_unit).into();
            samples.push(Sample { stack: places.stack(ids, Returns::None), values, shares: Vec::new() });
        } else if let ("resolution", value) =
            attribute(line).ok_or_else(|| lines.error("a row of a heap profile"))?
        {
            let (unit, factor) = measure::unit(value);
            ensure!(unit == Unit::Bytes, lines.error("a unit of size"));
            bytes_per_unit = factor;
        }
    }
    let measures = HEAP_SAMPLER.measures("inuse").into();
    let mut profile = Profile { measures, preferred: 1, samples, places: places.list, ..Profile::default() };
    name_places(&mut profile, lines)?;
    Ok(profile)
}

/// Puts names in the place of the ids.
pub fn name_places(profile: &mut Profile, lines: Lines) -> Result<()> {
    let entry = |line: &'_ str| {
        let (id, description) = line.strip_prefix("0x")?.split_once(char::is_whitespace)?;
        Some((hex(id)?, level(description.trim())))
    };
    let levels: FxHashMap<u64, Level> = lines.filter_map(entry).collect();
    ensure!(!levels.is_empty() || profile.places.is_empty(), "it is truncated: no names follow its stacks");
    profile.kind = Kind::Java;
    for place in &mut profile.places {
        if let Some(level) = levels.get(&place.address) {
            *place = Place { levels: vec![level.clone()], ..Place::default() };
        }
    }
    let unnamed = profile.places.iter().filter(|place| place.levels.is_empty()).count();
    profile
        .notices
        .extend((unnamed > 0).then(|| format!("it may be truncated: {unnamed} of its frames have no names")));
    Ok(())
}

fn level(description: &str) -> Level {
    let Some((name, origin)) = description.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (")) else {
        return Level::new(
            if description.contains("generated stub/JIT") { "STUB" } else { description },
            None,
            0,
        );
    };
    let line = origin.rsplit_once(':').and_then(|(file, line)| Some((file, line.parse::<i64>().ok()?)));
    // Native code has its library's path in place of a line.
    let (file, line) = line.unwrap_or((origin.rsplit('/').next().unwrap_or(origin), 0));
    Level::new(name.trim_end(), Some(file), line.try_into().unwrap_or(0))
}
