//! What each kind of event means to a report.

use erprof_format::{EventKind, StackTotal, Unit};

use crate::profile::{Flavour, Metric, Schema};

const BOTH: &[Flavour] = &[Flavour::Exclusive, Flavour::Inclusive];

/// How a metric follows from the sums of some events.
pub type Amount = fn(&StackTotal) -> u64;

/// The meaning of a stream's events.
pub struct Meaning {
    /// The metrics that they add to.
    pub metrics: Vec<(Metric, Amount)>,
}

/// The meaning of a stream of this `kind`, in a recording that has all these `streams`.
pub fn meaning(kind: &EventKind, streams: &[EventKind]) -> Meaning {
    let first: Amount = |total| total.sums[0];
    let clock = |name, title| {
        (Metric { shown: BOTH, sampled: true, ..Metric::new(name, title, Unit::Nanoseconds) }, first)
    };
    let wall = || streams.contains(&EventKind::Wait).then(|| clock("wall", "Wall Time"));
    match kind {
        EventKind::Cpu => {
            Meaning { metrics: [clock("totalcpu", "Total CPU Time")].into_iter().chain(wall()).collect() }
        }
        EventKind::Wait => {
            Meaning { metrics: wall().into_iter().chain([clock("wait", "Wait Time")]).collect() }
        }
        EventKind::Counter { name, unit } => {
            let shown = &[Flavour::Exclusive];
            let metric = Metric { shown, sampled: true, counter: true, ..Metric::new(name, name, *unit) };
            Meaning { metrics: vec![(metric, first)] }
        }
    }
}

/// Adds the metrics that are quotients of recorded ones.
pub fn add_quotients(schema: &mut Schema) {
    let find = |names: [&str; 2]| names.into_iter().find_map(|name| schema.position(name));
    if let (Some(cycles), Some(instructions)) =
        (find(["cycles", "cpu-cycles"]), find(["insts", "instructions"]))
    {
        let quotient = |name, title, of| Metric {
            shown: &[Flavour::Exclusive],
            counter: true,
            quotient: Some(of),
            ..Metric::new(name, title, Unit::Count)
        };
        schema.metrics.push(quotient("IPC", "Instructions Per Cycle", (instructions, cycles)));
        schema.metrics.push(quotient("CPI", "Cycles Per Instruction", (cycles, instructions)));
    }
}
