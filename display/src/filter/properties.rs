//! The properties that every event has. The index views are among them.

use erprof_format::Event;

use crate::load::streams::{BYTES, DURATION};
use crate::load::{Part, Stream};

type Reader = fn(&Part, &Event) -> u64;

/// Where some events come from.
pub struct Origin<'a> {
    pub(super) part: &'a Part,
    stream: &'a Stream,
    is_comparing: bool,
    duration: Option<Reader>,
    bytes: Option<Reader>,
}

impl<'a> Origin<'a> {
    pub(super) fn new(part: &'a Part, stream: usize, is_comparing: bool) -> Self {
        let origin = Self { part, stream: &part.streams[stream], is_comparing, duration: None, bytes: None };
        Self { duration: origin.property(DURATION), bytes: origin.property(BYTES), ..origin }
    }

    pub(super) fn property(&self, name: &str) -> Option<Reader> {
        self.stream.properties.iter().find(|property| property.name == name).map(|property| property.read)
    }

    fn experiment_id(&self, event: &Event) -> u64 {
        self.part.first_id + self.part.process_of(event.thread) as u64
    }

    fn paired_id(&self, event: &Event) -> u64 {
        self.part.first_paired_id(self.is_comparing) + self.part.process_of(event.thread) as u64
    }

    fn thread_number(&self, event: &Event) -> u64 {
        self.part.thread_numbers[event.thread.index()]
    }

    fn rank(&self, _: &Event) -> u64 {
        self.part.rank()
    }

    fn sample(&self, event: &Event) -> u64 {
        let earlier = self.part.recording.sample_points.partition_point(|point| point.time <= event.time);
        earlier.clamp(1, self.part.samples()) as u64
    }

    fn duration(&self, event: &Event) -> u64 {
        self.duration.map_or(0, |read| read(self.part, event))
    }
}

/// A property of every event.
pub struct Attribute {
    pub name: &'static str,
    pub about: &'static str,
    pub(super) read: fn(&Origin, &Event) -> u64,
}

const fn attribute(name: &'static str, about: &'static str, read: fn(&Origin, &Event) -> u64) -> Attribute {
    Attribute { name, about, read }
}

pub static ATTRIBUTES: [Attribute; 21] = [
    attribute("THRID", "The thread's number in its process, from 1", |origin, event| {
        origin.thread_number(event)
    }),
    attribute("LWPID", "The kernel's thread id", |origin, event| {
        origin.part.recording.threads[event.thread.index()].tid.into()
    }),
    attribute("CPUID", "The kernel's processor number", |_, event| event.cpu.into()),
    attribute("PID", "The kernel's process id", |origin, event| {
        origin.part.recording.processes[origin.part.process_of(event.thread)].pid.into()
    }),
    attribute("EXPID", "The process's id in `experiment_list`", |origin, event| origin.experiment_id(event)),
    attribute("EXPID_CMP", "The same, counted within each side of a comparison", |origin, event| {
        origin.paired_id(event)
    }),
    attribute("EXPGRID", "The input's position, from 1", |origin, _| origin.part.side as u64 + 1),
    attribute("RANK", "The rank in a parallel job, or 0", |origin, event| origin.rank(event)),
    attribute("SAMPLE_MAP", "The sample: the interval that ends at this sample point", |origin, event| {
        origin.sample(event)
    }),
    attribute("TSTAMP", "Nanoseconds since the recording began", |_, event| event.time),
    attribute("TSTAMP_LO", "When the event began", |origin, event| {
        event.time.saturating_sub(origin.duration(event))
    }),
    attribute("TSTAMP_HI", "When the event ended", |_, event| event.time),
    attribute("Threads", "EXPID_CMP << 32 | THRID", |origin, event| {
        origin.paired_id(event) << 32 | origin.thread_number(event)
    }),
    attribute("CPUs", "CPUID", |_, event| event.cpu.into()),
    attribute("Processes", "EXPID_CMP", |origin, event| origin.paired_id(event)),
    attribute("Experiment_IDs", "EXPID", |origin, event| origin.experiment_id(event)),
    attribute("Ranks", "RANK", |origin, event| origin.rank(event)),
    attribute("Samples", "SAMPLE_MAP", |origin, event| origin.sample(event)),
    attribute("Seconds", "TSTAMP / 1000000000", |_, event| event.time / 1_000_000_000),
    attribute("Datasize", "The event's bytes, rounded up to a power of 4", |origin, event| {
        round_up(origin.bytes.map_or(0, |read| read(origin.part, event)), 1, 4)
    }),
    attribute(
        "Duration",
        "The event's nanoseconds, rounded up to a power of 10 from 1000",
        |origin, event| round_up(origin.duration(event), 1000, 10),
    ),
];

/// The first of 0, `least`, `least * factor`... that is not below `value`.
fn round_up(value: u64, least: u64, factor: u64) -> u64 {
    let bounds = std::iter::successors(Some(least), |bound| bound.checked_mul(factor));
    [0].into_iter().chain(bounds).find(|&bound| value <= bound).unwrap_or(u64::MAX)
}
