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
    profiles_java: bool,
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
    in_native_code: bool,
    in_java: bool,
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
        "n" | "j" | "nj" | "jn" => {
            Ok(Waits { threshold, in_native_code: scope != "j", in_java: scope != "n" })
        }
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

    /// The shortest native wait to record, in nanoseconds.
    pub(super) fn wait_threshold(&self) -> Option<u64> {
        self.waits.filter(|waits| waits.in_native_code)?.threshold
    }

    pub(super) fn java_wait_threshold(&self) -> Option<u64> {
        self.waits.filter(|waits| waits.in_java && self.profiles_java)?.threshold
    }

    pub(super) fn any_wait_threshold(&self) -> Option<u64> {
        self.waits?.threshold
    }

    /// The mean bytes between samples of Java objects, which are never all recorded.
    pub(super) fn java_heap_interval(&self) -> Option<u64> {
        let interval = self.heap_interval().filter(|_| self.profiles_java)?;
        Some(if interval == 0 { DEFAULT_SAMPLE_BYTES } else { interval })
    }

    pub fn for_java(self, profiles_java: bool) -> anyhow::Result<Self> {
        let only_java = self.any_wait_threshold().is_some() && self.wait_threshold().is_none();
        anyhow::ensure!(profiles_java || !only_java, "-s with ,j needs Java profiling; leave out -j off");
        Ok(Self { profiles_java, ..self })
    }

    /// The commands of `display text` with which to begin.
    pub fn views(&self) -> Vec<&'static str> {
        let traced = [self.heap_interval().is_some(), self.io(), self.any_wait_threshold().is_some()];
        ["-leaks", "-ioactivity", "-locks"]
            .into_iter()
            .zip(traced)
            .filter(|view| view.1)
            .map(|view| view.0)
            .collect()
    }

    /// Whether anything is traced.
    pub fn is_on(&self) -> bool {
        self.heap_interval().is_some() || self.io() || self.any_wait_threshold().is_some()
    }

    /// What is traced, as (name, value) for the header.
    pub fn describe(&self) -> Vec<(String, String)> {
        let heap = self.heap_interval().map(|bytes| match bytes {
            0 => "every block".to_owned(),
            _ => format!("sampled, one block in about {bytes} bytes; totals are estimates"),
        });
        let scope = match (self.wait_threshold(), self.java_wait_threshold()) {
            (None, _) => ", in Java code only",
            (_, None) => ", in native code only",
            _ => "",
        };
        let waits = self.any_wait_threshold().map(|threshold| match threshold / MICROSECOND {
            0 => format!("every call{scope}"),
            least => format!("waits of {least} us or more{scope}"),
        });
        let settings = [
            ("Heap tracing", heap),
            ("I/O tracing", self.io().then(|| "on".to_owned())),
            ("Lock tracing", waits),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}
