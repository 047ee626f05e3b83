//! What the values of a profile measure, under erprof's names where it has the same metric.

use erprof_format::Unit;

/// One of the values that every sample has.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    /// The name of its metric.
    pub name: String,
    /// What it counts in.
    pub unit: Unit,
    /// If it was sampled, about how much one sample stands for.
    pub quantum: Option<f64>,
}

/// A metric that both pprof and erprof have a name for.
pub(crate) struct Counterpart {
    pub metric: &'static str,
    title: &'static str,
    unit: Unit,
    /// The usual one first.
    pub sample_types: &'static [&'static str],
}

const fn known(
    metric: &'static str,
    title: &'static str,
    unit: Unit,
    sample_types: &'static [&'static str],
) -> Counterpart {
    Counterpart { metric, title, unit, sample_types }
}

pub(crate) const COUNTERPARTS: [Counterpart; 10] = [
    known("totalcpu", "Total CPU Time", Unit::Nanoseconds, &["cpu"]),
    known("samples", "Samples", Unit::Count, &["samples", "sample"]),
    known("heapallocbytes", "Bytes Allocated", Unit::Bytes, &["alloc_space"]),
    known("heapalloccnt", "Allocations", Unit::Count, &["alloc_objects"]),
    known("heapleakbytes", "Bytes Leaked", Unit::Bytes, &["inuse_space", "space"]),
    known("heapleakcnt", "Leaks", Unit::Count, &["inuse_objects", "objects"]),
    known("heapgrowthbytes", "Bytes of Heap Growth", Unit::Bytes, &["growth_space"]),
    known("heapgrowthcnt", "Heap Growths", Unit::Count, &["growth_objects"]),
    known("sync", "Sync Wait Time", Unit::Nanoseconds, &["delay"]),
    known("syncn", "Sync Wait Count", Unit::Count, &["contentions"]),
];

impl Measure {
    /// The measure of one of pprof's sample types.
    pub fn new(sample_type: &str, unit: Unit) -> Self {
        let is_it = |known: &&Counterpart| known.unit == unit && known.sample_types.contains(&sample_type);
        let name = match COUNTERPARTS.iter().find(is_it) {
            Some(known) => known.metric.to_owned(),
            None if sample_type.is_empty() => "value".to_owned(),
            // Commands must be able to spell it.
            None => sample_type.replace(|c: char| !c.is_alphanumeric() && c != '-', "_"),
        };
        Self { name, unit, quantum: None }
    }

    pub(crate) fn sampled(self, quantum: f64) -> Self {
        Self { quantum: (quantum > 1.).then_some(quantum), ..self }
    }

    /// As headings spell it.
    pub fn title(&self) -> &str {
        COUNTERPARTS.iter().find(|known| known.metric == self.name).map_or(&self.name, |known| known.title)
    }
}

/// The unit in which erprof keeps one of pprof's, and how many of them make one of pprof's.
pub(crate) fn unit(name: &str) -> (Unit, f64) {
    match name.to_lowercase().as_str() {
        "nanoseconds" | "nanosecond" | "ns" => (Unit::Nanoseconds, 1.),
        "microseconds" | "microsecond" | "us" => (Unit::Nanoseconds, 1e3),
        "milliseconds" | "millisecond" | "ms" => (Unit::Nanoseconds, 1e6),
        "seconds" | "second" | "sec" | "s" => (Unit::Nanoseconds, 1e9),
        "bytes" | "byte" | "b" => (Unit::Bytes, 1.),
        "kilobytes" | "kilobyte" | "kb" => (Unit::Bytes, 1024.),
        "megabytes" | "megabyte" | "mb" => (Unit::Bytes, 1024. * 1024.),
        _ => (Unit::Count, 1.),
    }
}
