//! The heap and growth profiles of tcmalloc and Go: `objects: bytes [objects: bytes] @ stack`.

use anyhow::{Result, bail, ensure};
use erprof_format::Unit;

use super::maps;
use super::text::{self, Lines, excerpt};
use crate::profile::{Places, Returns};
use crate::{Kind, Measure, Profile, Sample};

/// The mean bytes between samples, where a header does not say.
pub const DEFAULT_RATE: f64 = 131072.;

/// How a sampler chose its blocks, and the mean bytes between them.
#[derive(Clone, Copy, PartialEq)]
pub enum Sampler {
    Exact,
    /// Each byte by lot.
    Poisson(f64),
    /// The same, in a form that Go's pprof defines, and so in whole numbers.
    WholePoisson(f64),
    /// At even steps.
    Linear(f64),
}

impl Sampler {
    /// The objects and bytes that a row of samples stands for.
    pub fn unsample(self, objects: f64, bytes: f64) -> [f64; 2] {
        let (size, rate) = (bytes / objects, self.rate());
        let factor = match self {
            _ if objects == 0. || size <= 0. || rate <= 1. => 1.,
            Self::Linear(_) => (rate / size).max(1.),
            _ => 1. / (1. - (-size / rate).exp()).max(f64::EPSILON),
        };
        let whole = |value: f64| if matches!(self, Self::WholePoisson(_)) { value.trunc() } else { value };
        [objects, bytes].map(|value| whole(value * factor))
    }

    /// The same for both pairs of a row.
    pub fn unsample_row(self, row: [f64; 4]) -> Vec<f64> {
        [self.unsample(row[0], row[1]), self.unsample(row[2], row[3])].concat()
    }

    fn rate(self) -> f64 {
        match self {
            Self::Exact => 0.,
            Self::Poisson(rate) | Self::WholePoisson(rate) | Self::Linear(rate) => rate,
        }
    }

    /// The measures of one pair of columns.
    pub fn measures(self, prefix: &str) -> [Measure; 2] {
        [
            Measure::new(&format!("{prefix}_objects"), Unit::Count),
            Measure::new(&format!("{prefix}_space"), Unit::Bytes).sampled(self.rate()),
        ]
    }
}

/// Makes a profile of rows of four values. The allocated pair is left out unless it was counted.
pub fn profile(kind: Kind, sampler: Sampler, mut samples: Vec<Sample>, places: Places) -> Profile {
    let is_growth = kind == Kind::Growth;
    let mut measures = Vec::from(sampler.measures(if is_growth { "growth" } else { "inuse" }));
    if !is_growth && samples.iter().any(|sample| sample.values[2..] != [0., 0.]) {
        measures.extend(sampler.measures("alloc"));
    }
    for sample in &mut samples {
        sample.values.truncate(measures.len());
        sample.shares.iter_mut().for_each(|(_, values)| values.truncate(measures.len()));
    }
    Profile { kind, measures, preferred: 1, samples, places: places.list, ..Profile::default() }
}

pub fn decode(mut lines: Lines) -> Result<Profile> {
    let header = lines.next().unwrap_or_default().trim_start_matches("heap profile:");
    let (totals, tag) = header.split_once('@').unwrap_or((header, ""));
    let totals: [f64; 4] = text::numbers(totals).ok_or_else(|| lines.error("a heap profile's header"))?;
    let mut rows = Vec::new();
    let mut places = Places::default();
    while let Some(line) = lines.next_if(|line| !maps::is_heading(line)) {
        let (values, addresses) =
            text::row::<4>(line).ok_or_else(|| lines.error("a row of a heap profile"))?;
        rows.push((values, places.stack(addresses, Returns::All)));
    }
    let has_map = lines.next().is_some();
    let counted: f64 = rows.iter().map(|(values, _)| values[1]).sum();
    ensure!(
        has_map || counted >= totals[1],
        "it is truncated: its rows hold {counted} of {} bytes, and no memory map follows",
        totals[1]
    );
    let (kind, sampler) = sampling(tag.trim(), totals, has_map)?;
    let sample = |(values, stack)| Sample { stack, values: sampler.unsample_row(values), shares: Vec::new() };
    let mut profile = profile(kind, sampler, rows.into_iter().map(sample).collect(), places);
    profile.set_mappings(maps::decode(lines));
    Ok(profile)
}

fn sampling(tag: &str, totals: [f64; 4], has_map: bool) -> Result<(Kind, Sampler)> {
    let (name, rate) = tag.split_once('/').unwrap_or((tag, ""));
    let Ok(rate) = (!rate.is_empty()).then(|| rate.parse::<u64>().map(|rate| rate as f64)).transpose() else {
        bail!("its sampling rate is not a number: {}", excerpt(tag))
    };
    let half = rate.map_or(DEFAULT_RATE, |rate| (rate / 2.).trunc());
    Ok(match name {
        "growth" | "growthz" => (Kind::Growth, Sampler::Exact),
        "heapprofile" | "fragmentation" | "fragmentationz" => (Kind::Heap, Sampler::Exact),
        "heap_v2" => (Kind::Heap, Sampler::Poisson(rate.unwrap_or(DEFAULT_RATE))),
        "heapz_v2" => (Kind::Heap, Sampler::WholePoisson(rate.unwrap_or(DEFAULT_RATE))),
        // Go took this tag over from early tcmalloc, but samples by lot and writes no map.
        "heap" if has_map => (Kind::Heap, Sampler::Linear(half)),
        "heap" => (Kind::GoHeap, Sampler::WholePoisson(half)),
        "" if totals[..2] == totals[2..] => (Kind::Heap, Sampler::Linear(DEFAULT_RATE)),
        "" => (Kind::Heap, Sampler::Exact),
        _ => bail!("it is a heap profile of an unknown kind, {}", excerpt(tag)),
    })
}
