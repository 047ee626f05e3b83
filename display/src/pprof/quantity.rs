//! Which of the inputs' metrics is reported, and how its values are written.

use anyhow::{Result, bail, ensure};
use erprof_format::Unit;
use erprof_import_profiles::{Kind, Measure, Profile, proto};

use super::options::Options;
use crate::messages::warn;
use crate::profile::Schema;

const MEGABYTE: f64 = 1024. * 1024.;

/// What a metric is about, which decides whose frames are of no interest.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Heap,
    Contention,
    Other,
}

impl Family {
    fn of(metric: &str) -> Self {
        match metric {
            "sync" | "syncn" => Self::Contention,
            _ if metric.starts_with("heap") => Self::Heap,
            _ => Self::Other,
        }
    }
}

/// The one thing that a report shows.
pub struct Quantity {
    /// A position in the schema.
    pub metric: usize,
    /// For a mean, the metric that counts.
    pub divisor: Option<usize>,
    pub family: Family,
    pub measure: Measure,
    shows_bytes: bool,
}

impl Quantity {
    /// `profiles` has an entry for each experiment: its decoded profile, if it is one of pprof's.
    pub fn choose(options: &Options, schema: &Schema, profiles: &[Option<&Profile>]) -> Result<Self> {
        ensure!(!schema.metrics.is_empty(), "no metric was recorded");
        let asked: [(bool, &str, &[&str]); 7] = [
            (options.inuse_space, "inuse_space", &["heapleakbytes", "heapgrowthbytes"]),
            (options.inuse_objects, "inuse_objects", &["heapleakcnt", "heapgrowthcnt"]),
            (options.alloc_space, "alloc_space", &["heapallocbytes", "heapgrowthbytes"]),
            (options.alloc_objects, "alloc_objects", &["heapalloccnt", "heapgrowthcnt"]),
            (options.total_delay, "total_delay", &["sync"]),
            (options.contentions, "contentions", &["syncn"]),
            (options.mean_delay, "mean_delay", &["sync"]),
        ];
        let is_jemalloc = profiles
            .iter()
            .flatten()
            .any(|profile| profile.kind == Kind::Heap && !profile.threads.is_empty());
        let metric = match (asked.into_iter().find(|asked| asked.0), &options.sample_index) {
            (Some((_, option, names)), _) => of_option(option, names, schema, is_jemalloc)?,
            (_, Some(name)) => {
                let first = profiles.first().copied().flatten();
                let numbered = name.parse().ok().and_then(|position: usize| first?.measures.get(position));
                let name = numbered.map_or(name, |measure| &measure.name);
                let by_type =
                    schema.metrics.iter().position(|metric| proto::type_of_metric(&metric.name) == name);
                Some(by_type.map_or_else(|| schema.summable(name), Ok)?)
            }
            _ => None,
        };
        let divisor =
            metric.filter(|_| options.mean_delay).map(|_| of_option("mean_delay", &["syncn"], schema, false));
        let metric = metric.unwrap_or_else(|| usual(schema, profiles));
        let name = schema.metrics[metric].name.clone();
        Ok(Self {
            metric,
            divisor: divisor.transpose()?.flatten(),
            family: Family::of(&name),
            measure: Measure { name, unit: schema.metrics[metric].unit, quantum: None },
            shows_bytes: options.show_bytes,
        })
    }

    /// A value in its [`unit`](Self::unit).
    pub fn format(&self, value: f64) -> String {
        match self.measure.unit {
            // A mean wait is often shorter than a millisecond.
            Unit::Nanoseconds if self.divisor.is_some() => format!("{:.6}", value / 1e9),
            Unit::Nanoseconds => format!("{:.3}", value / 1e9),
            Unit::Bytes if !self.shows_bytes => format!("{:.1}", value / MEGABYTE),
            Unit::Bytes | Unit::Count => (value as i64).to_string(),
        }
    }

    pub fn unit(&self) -> &str {
        match self.measure.unit {
            Unit::Nanoseconds => "seconds",
            Unit::Bytes if self.shows_bytes => "B",
            Unit::Bytes => "MB",
            Unit::Count if self.family == Family::Heap => "objects",
            Unit::Count if self.measure.name.ends_with("samples") => &self.measure.name,
            Unit::Count => "samples",
        }
    }
}

/// The metric that an option asks for. Scripts pass the options for one kind of profile to all.
fn of_option(option: &str, names: &[&str], schema: &Schema, is_jemalloc: bool) -> Result<Option<usize>> {
    if let Some(metric) = names.iter().find_map(|name| schema.position(name)) {
        return Ok(Some(metric));
    }
    if schema.metrics.iter().all(|metric| Family::of(&metric.name) != Family::of(names[0])) {
        warn(&format!("--{option} is for another kind of profile, and is ignored"));
        return Ok(None);
    }
    let advice = if is_jemalloc { "; jemalloc counts them only with prof_accum:true" } else { "" };
    bail!("the profile has no values for --{option}{advice}")
}

/// CPU profiles are shown in samples, as long as all samples are worth the same.
fn usual(schema: &Schema, profiles: &[Option<&Profile>]) -> usize {
    let preferred = match profiles.first() {
        Some(Some(profile)) => schema.position(&profile.measures[profile.preferred].name),
        _ => ["totalcpu", "heapleakbytes"].into_iter().find_map(|name| schema.position(name)),
    };
    let preferred = preferred.unwrap_or(0);
    let period = |profile: &Option<&Profile>| {
        let total = |name| {
            let column = profile.as_ref()?.measures.iter().position(|measure| measure.name == name)?;
            Some(profile.as_ref()?.samples.iter().map(|sample| sample.values[column].abs()).sum::<f64>())
        };
        Some((total("totalcpu")? / total("samples")?.max(1.)).round())
    };
    let (Some(cpu), Some(samples)) = (schema.position("totalcpu"), schema.position("samples")) else {
        return preferred;
    };
    let periods: Option<Vec<f64>> =
        profiles.iter().map(period).filter(|&period| period != Some(0.)).collect();
    let is_even = periods.is_some_and(|periods| periods.windows(2).all(|pair| pair[0] == pair[1]));
    match preferred {
        _ if preferred != cpu && preferred != samples => preferred,
        _ if is_even => samples,
        _ => cpu,
    }
}
