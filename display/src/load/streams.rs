//! What each kind of event means to a report.

use erprof_format::{Blocks, Event, EventKind, IoOperation, Recording, StackTotal, Unit, WaitReason};

use super::Part;
use crate::profile::{Flavour, Metric, Schema};
use crate::tracing;

/// The property that holds how long an event took, up to its time stamp. `duration` groups by it.
pub const DURATION: &str = "EVT_TIME";

/// The property that holds how many bytes an event allocated or moved. `datasize` groups by it.
pub const BYTES: &str = "IOHEAPBYTES";

/// How a metric follows from the sums of some events.
pub type Amount = fn(&StackTotal) -> u64;

/// Something that a filter can ask of the events of some streams.
#[derive(Clone, Copy)]
pub struct Property {
    /// In capitals.
    pub name: &'static str,
    pub about: &'static str,
    pub read: fn(&Part, &Event) -> u64,
}

/// How a stream's events were chosen, and so how far their sums can be trusted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sampling {
    /// Every one was recorded.
    #[default]
    Exact,
    /// At regular steps of each thread's progress.
    Periodic,
    /// Each by lot, apart from the others.
    Random,
}

/// The meaning of a stream's events.
#[derive(Default)]
pub struct Meaning {
    /// The metrics that they add to.
    pub metrics: Vec<(Metric, Amount)>,
    pub properties: Vec<Property>,
    pub sampling: Sampling,
}

/// The meaning of one of a recording's streams.
pub fn meaning(kind: &EventKind, recording: &Recording) -> Meaning {
    let first: Amount = |total| total.sums[0];
    let clock = |name, title| {
        let shown = &[Flavour::Exclusive, Flavour::Inclusive];
        (Metric { shown, ..Metric::new(name, title, Unit::Nanoseconds) }, first)
    };
    let wall = || clock("wall", "Wall Time");
    let has_waits = recording.streams.contains(&EventKind::Wait);
    let state =
        |read| Property { name: "MSTATE", about: "10: running; 6: asleep; 8: in the run queue", read };
    match kind {
        EventKind::Cpu => Meaning {
            metrics: [clock("totalcpu", "Total CPU Time")].into_iter().chain(has_waits.then(wall)).collect(),
            properties: vec![
                state(|_, _| 10),
                Property { name: "NTICK", about: "Clock ticks: 1", read: |_, _| 1 },
            ],
            sampling: Sampling::Periodic,
        },
        EventKind::Wait => Meaning {
            metrics: vec![wall(), clock("wait", "Wait Time")],
            properties: vec![
                state(|_, event| if event.values[1] == WaitReason::RunQueue as u64 { 8 } else { 6 }),
                Property {
                    name: DURATION,
                    about: "Nanoseconds that it took",
                    read: |_, event| event.values[0],
                },
            ],
            sampling: Sampling::Exact,
        },
        EventKind::Counter { name, unit } => Meaning {
            metrics: vec![(counter(name, name, *unit), first)],
            properties: Vec::new(),
            sampling: Sampling::Periodic,
        },
        EventKind::Imported { name, title, unit, is_shown } => {
            let shown: &[_] = if *is_shown { &[Flavour::Exclusive, Flavour::Inclusive] } else { &[] };
            // profile.proto keeps only the names of the metrics that were exported to it.
            let own = own_metrics(recording).find(|own| (&own.name, own.unit) == (name, *unit));
            let title = own.as_ref().map_or(title, |own| &own.title);
            Meaning {
                metrics: vec![(Metric { shown, ..Metric::new(name, title, *unit) }, first)],
                ..Meaning::default()
            }
        }
        traced => tracing::meaning(traced, recording),
    }
}

/// Every metric that the collector records, but for counters.
fn own_metrics(recording: &Recording) -> impl Iterator<Item = Metric> {
    use {Blocks::*, IoOperation::*};
    let heap = [Allocated, Leaked, Lost, Reachable, AtPeak, Temporary]
        .map(|blocks| EventKind::Heap { blocks, sampled: false });
    let io = [(Read, false), (Write, false), (Other, false), (Other, true)]
        .map(|(operation, failed)| EventKind::Io { operation, failed });
    let kinds = [EventKind::Cpu, EventKind::Wait, EventKind::Sync, EventKind::JavaObjects];
    let kinds = kinds.into_iter().chain(heap).chain(io);
    kinds.flat_map(|kind| meaning(&kind, recording).metrics).map(|(metric, _)| metric)
}

fn counter(name: &str, title: &str, unit: Unit) -> Metric {
    Metric { shown: &[Flavour::Exclusive], counter: true, ..Metric::new(name, title, unit) }
}

/// Adds the metrics that are quotients of recorded ones.
pub fn add_quotients(schema: &mut Schema) {
    let find = |names: [&str; 2]| names.into_iter().find_map(|name| schema.position(name));
    if let (Some(cycles), Some(instructions)) =
        (find(["cycles", "cpu-cycles"]), find(["insts", "instructions"]))
    {
        let quotient = |name, title, of| Metric { quotient: Some(of), ..counter(name, title, Unit::Count) };
        schema.metrics.push(quotient("IPC", "Instructions Per Cycle", (instructions, cycles)));
        schema.metrics.push(quotient("CPI", "Cycles Per Instruction", (cycles, instructions)));
    }
}
