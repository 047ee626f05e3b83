//! The metrics that traced events add to, and what a filter can ask of them.

use erprof_format::{Blocks, Event, EventKind, IoOperation, Recording, Unit};

use crate::load::Part;
use crate::load::streams::{Amount, BYTES, DURATION, Meaning, Property, Sampling};
use crate::profile::{Flavour, Metric};

type Reader = fn(&Part, &Event) -> u64;

const FIRST: Amount = |total| total.sums[0];
const SECOND: Amount = |total| total.sums[1];
const EVENTS: Amount = |total| total.events;

const TIME: Property =
    Property { name: DURATION, about: "Nanoseconds that it took", read: |_, event| event.values[0] };

fn hidden(name: &str, title: &str, unit: Unit, amount: Amount) -> (Metric, Amount) {
    (Metric::new(name, title, unit), amount)
}

/// An event is exclusive to the traced function, so only inclusive values tell much.
fn shown(name: &str, title: &str, unit: Unit, amount: Amount) -> (Metric, Amount) {
    (Metric { shown: &[Flavour::Inclusive], ..Metric::new(name, title, unit) }, amount)
}

/// The meaning of a stream of traced events.
pub fn meaning(kind: &EventKind, _: &Recording) -> Meaning {
    match *kind {
        EventKind::Heap { blocks, sampled } => {
            Meaning { sampling: if sampled { Sampling::Random } else { Sampling::Exact }, ..heap(blocks) }
        }
        EventKind::Io { operation, failed } => io(operation, failed),
        EventKind::Sync => sync(),
        EventKind::JavaObjects => java_objects(),
        _ => Meaning::default(),
    }
}

/// The size of each block that a heap event stands for.
pub fn block_size(event: &Event) -> u64 {
    event.values[0] / event.values[1].max(1)
}

fn heap(blocks: Blocks) -> Meaning {
    let metrics = match blocks {
        Blocks::Allocated => vec![
            shown("heapallocbytes", "Bytes Allocated", Unit::Bytes, FIRST),
            shown("heapalloccnt", "Allocations", Unit::Count, SECOND),
        ],
        Blocks::Leaked => vec![
            shown("heapleakbytes", "Bytes Leaked", Unit::Bytes, FIRST),
            shown("heapleakcnt", "Leaks", Unit::Count, SECOND),
        ],
        Blocks::Lost => vec![
            shown("heaplostbytes", "Bytes Lost", Unit::Bytes, FIRST),
            hidden("heaplostcnt", "Lost Blocks", Unit::Count, SECOND),
        ],
        Blocks::Reachable => vec![
            hidden("heapreachablebytes", "Bytes Still Reachable", Unit::Bytes, FIRST),
            hidden("heapreachablecnt", "Blocks Still Reachable", Unit::Count, SECOND),
        ],
        Blocks::AtPeak => vec![hidden("heappeakbytes", "Bytes at Peak", Unit::Bytes, FIRST)],
        Blocks::Temporary => vec![hidden("heaptempcnt", "Temporary Allocations", Unit::Count, SECOND)],
    };
    let leaked: Reader = if matches!(blocks, Blocks::Leaked | Blocks::Lost | Blocks::Reachable) {
        |_, event| block_size(event)
    } else {
        |_, _| 0
    };
    let properties = vec![
        Property { name: "HTYPE", about: "0: an allocation", read: |_, _| 0 },
        Property { name: "HSIZE", about: "The block's size", read: |_, event| block_size(event) },
        Property { name: BYTES, about: "Bytes allocated or moved", read: |_, event| block_size(event) },
        Property { name: "HVADDR", about: "The block's address", read: |_, event| event.values[2] },
        Property {
            name: "HLEAKED",
            about: "The block's size in the leak metrics; 0 in the others",
            read: leaked,
        },
    ];
    Meaning { metrics, properties, ..Meaning::default() }
}

fn java_objects() -> Meaning {
    let size = |name, about| Property { name, about, read: |_, event| block_size(event) };
    Meaning {
        metrics: vec![
            shown("javaallocbytes", "Java Bytes Allocated", Unit::Bytes, FIRST),
            shown("javaalloccnt", "Java Allocations", Unit::Count, SECOND),
        ],
        properties: vec![size("HSIZE", "The block's size"), size(BYTES, "Bytes allocated or moved")],
        sampling: Sampling::Random,
    }
}

/// The number by which filters and `iodetail` know one of a recording's descriptors.
pub fn virtual_descriptor(part: &Part, index: u64) -> u64 {
    (part.first_id - 1) << 32 | (index + 1)
}

/// What the calls of an I/O stream count as: the start of their metrics' names, and of their titles.
pub fn io_class(operation: IoOperation, failed: bool) -> (&'static str, &'static str) {
    match operation {
        _ if failed => ("ioerror", "I/O Error"),
        IoOperation::Read => ("ioread", "Read"),
        IoOperation::Write => ("iowrite", "Write"),
        _ => ("ioother", "Other I/O"),
    }
}

fn io(operation: IoOperation, failed: bool) -> Meaning {
    let (name, title) = io_class(operation, failed);
    let mut metrics = vec![shown(&format!("{name}time"), &format!("{title} Time"), Unit::Nanoseconds, FIRST)];
    if !failed && matches!(operation, IoOperation::Read | IoOperation::Write) {
        metrics.push(hidden(&format!("{name}bytes"), &format!("{title} Bytes"), Unit::Bytes, SECOND));
    }
    metrics.push(hidden(&format!("{name}cnt"), &format!("{title} Count"), Unit::Count, EVENTS));
    let types: [Reader; 10] =
        [|_, _| 0, |_, _| 1, |_, _| 2, |_, _| 3, |_, _| 4, |_, _| 5, |_, _| 6, |_, _| 7, |_, _| 8, |_, _| 9];
    let properties = vec![
        TIME,
        Property {
            name: "IOTYPE",
            about: "0: read; 1: write; 2: open; 3: close; 4: other; 5 more if it failed",
            read: types[operation as usize + 5 * usize::from(failed)],
        },
        Property { name: "IONBYTE", about: "Bytes read or written", read: |_, event| event.values[1] },
        Property { name: BYTES, about: "Bytes allocated or moved", read: |_, event| event.values[1] },
        Property {
            name: "IOFD",
            about: "The descriptor; -1 for a call on a path",
            read: |part, event| {
                part.recording.descriptors[event.values[2] as usize].number.map_or(u64::MAX, u64::from)
            },
        },
        Property {
            name: "IOVFD",
            about: "The descriptor's number in `iodetail`, which is never reused",
            read: |part, event| virtual_descriptor(part, event.values[2]),
        },
    ];
    Meaning { metrics, properties, ..Meaning::default() }
}

fn sync() -> Meaning {
    let metrics = vec![
        shown("sync", "Sync Wait Time", Unit::Nanoseconds, FIRST),
        shown("syncn", "Sync Wait Count", Unit::Count, EVENTS),
    ];
    let properties = vec![
        TIME,
        Property {
            name: "SOBJ",
            about: "The lock's address",
            read: |part, event| part.recording.locks[event.values[1] as usize].address,
        },
        Property {
            name: "SRQST",
            about: "When the wait began",
            read: |_, event| event.time.saturating_sub(event.values[0]),
        },
    ];
    Meaning { metrics, properties, ..Meaning::default() }
}
