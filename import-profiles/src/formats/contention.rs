//! Waits for locks: `key = value` lines, and rows of `delay count @ stack`.

use anyhow::{Result, ensure};
use erprof_format::Unit;

use super::text::{self, Lines, attribute};
use super::{java, maps};
use crate::profile::{Places, Returns};
use crate::{Kind, Measure, Profile, Sample, measure};

/// What pprof assumes of a file that does not say.
const ASSUMED_CYCLES_PER_NS: f64 = 2.8;

pub fn decode(mut lines: Lines) -> Result<Profile> {
    // Go writes no map.
    let has_map = lines.next().is_some_and(|heading| heading.contains("contentionz"));
    let mut profile = Profile { kind: Kind::Contention, ..Profile::default() };
    let (mut cycles_per_ns, mut ns_per_unit, mut period, mut is_java) = (None, None, 1., false);
    let (mut rows, mut has_counts) = (Vec::new(), true);
    // The map needs no heading, and Java's names have none.
    let is_end = |line: &str| {
        line.starts_with("---") || line.starts_with("0x") || maps::is_heading(line) || maps::is_entry(line)
    };
    while let Some(line) = lines.next_if(|line| !is_end(line)) {
        if let Some((key, value)) = attribute(line) {
            let number =
                || value.parse::<u64>().map(|number| number as f64).map_err(|_| lines.error("a number"));
            match key {
                "cycles/second" => cycles_per_ns = Some(number()? / 1e9).filter(|&cycles| cycles > 0.),
                "sampling period" => period = number()?.max(1.),
                "ms since reset" => profile.duration_ns = (number()? * 1e6) as u64,
                "discarded samples" if number()? > 0. => {
                    profile.notices.push(format!("its profiler discarded {value} samples"));
                }
                "format" => is_java = value == "java",
                "resolution" => {
                    let (unit, factor) = measure::unit(value);
                    ensure!(unit == Unit::Nanoseconds, lines.error("a unit of time"));
                    ns_per_unit = Some(factor);
                }
                _ => {}
            }
        } else if let Some(row) = text::row::<2>(line) {
            rows.push(row);
        } else if let Some(([delay], stack)) = text::row::<1>(line) {
            rows.push(([delay, 0.], stack));
            has_counts = false;
        } else if !line.starts_with("slow release") {
            return Err(lines.error("a row of a contention profile"));
        }
    }
    if cycles_per_ns.or(ns_per_unit).is_none() {
        profile.notices.push(format!("it gives no cycles/second, so {ASSUMED_CYCLES_PER_NS} GHz is assumed"));
    }
    let nanoseconds = |delay: f64| match ns_per_unit {
        Some(factor) => delay * factor,
        None => (delay / cycles_per_ns.unwrap_or(ASSUMED_CYCLES_PER_NS)).trunc(),
    };
    profile.measures.extend(has_counts.then(|| Measure::new("contentions", Unit::Count)));
    profile.preferred = profile.measures.len();
    profile.measures.push(Measure::new("delay", Unit::Nanoseconds));
    let mut places = Places::default();
    for ([delay, count], addresses) in rows {
        let stack = places.stack(addresses, if is_java { Returns::None } else { Returns::All });
        let values = has_counts.then_some(count * period).into_iter().chain([nanoseconds(delay * period)]);
        profile.samples.push(Sample { stack, values: values.collect(), shares: Vec::new() });
    }
    profile.places = places.list;
    if is_java {
        java::name_places(&mut profile, lines)?;
    } else {
        profile.notices.extend((has_map && lines.peek().is_none()).then(|| maps::ABSENT.to_owned()));
        profile.set_mappings(maps::decode(lines));
    }
    Ok(profile)
}
