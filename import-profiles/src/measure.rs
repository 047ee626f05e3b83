//! What the values of a profile measure, under erprof's names where it has the same metric.

use erprof_format::Unit;

/// A metric that both pprof and erprof have a name for.
#[expect(dead_code)]
pub(crate) struct Counterpart {
    pub metric: &'static str,
    pub title: &'static str,
    pub unit: Unit,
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
