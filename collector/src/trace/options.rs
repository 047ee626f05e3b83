//! `-H`, `-i` and `-s`.

use std::hint::black_box;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::ensure;
use erprof_trace_protocol::Snapshots;

use crate::clock::MICROSECOND;
use crate::snapshot::When;

const DEFAULT_SAMPLE_BYTES: u64 = 512 << 10;
const MAX_SAMPLE_BYTES: u64 = 1 << 30;

/// What to trace.
#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct TraceOptions {
    /// Trace the heap: every block, or one in about every BYTES (512K) allocated
    #[arg(short = 'H', value_name = "off|on|sample[=BYTES]", value_parser = parse_heap, allow_negative_numbers = true)]
    heap: Option<Heap>,
    /// Trace I/O calls
    #[arg(short = 'i', value_name = "off|on", value_parser = parse_io)]
    io: Option<bool>,
    /// Trace waits for locks: those over a threshold, or all calls
    #[arg(short = 's', value_name = "off|on|all|calibrate|MICROSECONDS[,n|j|nj]", value_parser = parse_waits, allow_hyphen_values = true)]
    waits: Option<Waits>,
    #[arg(skip)]
    pub(super) snapshots: Snapshots,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Heap {
    Off,
    Exact,
    Sampled(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Waits {
    /// In nanoseconds; none for `off`.
    threshold: Option<u64>,
}

fn parse_heap(text: &str) -> Result<Heap, String> {
    let bytes = |text: &str| {
        let units = [(["k", "K"], 10), (["m", "M"], 20), (["g", "G"], 30)];
        let scaled = units.iter().find_map(|(names, shift)| {
            Some((names.iter().find_map(|name| text.strip_suffix(name))?, *shift))
        });
        let (digits, shift) = scaled.unwrap_or((text, 0));
        digits
            .parse::<u64>()
            .ok()?
            .checked_mul(1 << shift)
            .filter(|bytes| (1..=MAX_SAMPLE_BYTES).contains(bytes))
    };
    match text {
        "off" => Ok(Heap::Off),
        "on" => Ok(Heap::Exact),
        "sample" => Ok(Heap::Sampled(DEFAULT_SAMPLE_BYTES)),
        _ => (text.strip_prefix("sample=").and_then(bytes).map(Heap::Sampled))
            .ok_or_else(|| "use off, on, sample, or sample=BYTES from 1 to 1G".to_owned()),
    }
}

fn parse_io(text: &str) -> Result<bool, String> {
    match text {
        "off" | "on" => Ok(text == "on"),
        _ => Err("use off or on".to_owned()),
    }
}

fn parse_waits(text: &str) -> Result<Waits, String> {
    let wrong = || {
        "use off, on, all, calibrate or whole microseconds, and then optionally ,n or ,j or ,nj".to_owned()
    };
    let (threshold, scope) = text.split_once(',').unwrap_or((text, "nj"));
    let threshold = match threshold {
        "off" => None,
        "all" => Some(0),
        "on" | "calibrate" => Some(calibrate()),
        number => Some(u64::from(number.parse::<u32>().map_err(|_| wrong())?) * MICROSECOND),
    };
    match scope {
        "n" | "nj" | "jn" => Ok(Waits { threshold }),
        "j" => Err("waits in Java code cannot be traced by this release; use ,n".to_owned()),
        _ => Err(wrong()),
    }
}

/// A wait is real if it takes five times as long as a free lock does, in whole microseconds.
fn calibrate() -> u64 {
    let lock = Mutex::new(());
    let take = |_| {
        let start = Instant::now();
        drop(black_box(&lock).lock());
        start.elapsed().as_nanos() as u64
    };
    (5 * (0..16).map(take).min().unwrap_or(0)).max(1).next_multiple_of(MICROSECOND)
}

impl TraceOptions {
    /// With what these snapshots need.
    pub fn for_snapshots(self, occasions: &[When]) -> anyhow::Result<Self> {
        if occasions.is_empty() {
            return Ok(self);
        }
        ensure!(matches!(self.heap, None | Some(Heap::Exact)), "--snapshot needs every block; leave out -H");
        let snapshots = if occasions.contains(&When::Exit) { Snapshots::AtExit } else { Snapshots::On };
        Ok(Self { heap: Some(Heap::Exact), snapshots, ..self })
    }

    /// The mean bytes between heap samples, or 0 for every block.
    pub(super) fn heap_interval(&self) -> Option<u64> {
        match self.heap? {
            Heap::Off => None,
            Heap::Exact => Some(0),
            Heap::Sampled(bytes) => Some(bytes),
        }
    }

    pub(super) fn io(&self) -> bool {
        self.io == Some(true)
    }

    /// The shortest wait to record, in nanoseconds.
    pub(super) fn wait_threshold(&self) -> Option<u64> {
        self.waits?.threshold
    }

    /// Whether anything is traced.
    pub fn is_on(&self) -> bool {
        self.heap_interval().is_some() || self.io() || self.wait_threshold().is_some()
    }

    /// What is traced, as (name, value) for the header.
    pub fn describe(&self) -> Vec<(String, String)> {
        let heap = self.heap_interval().map(|bytes| match bytes {
            0 => "every block".to_owned(),
            _ => format!("sampled, one block in about {bytes} bytes; totals are estimates"),
        });
        let waits = self.wait_threshold().map(|threshold| match threshold / MICROSECOND {
            0 => "every call".to_owned(),
            least => format!("waits of {least} us or more"),
        });
        let settings = [
            ("Heap tracing", heap),
            ("I/O tracing", self.io().then(|| "on".to_owned())),
            ("Lock tracing", waits),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}
