//! The options once they have been checked against one another and this machine.

use anyhow::{Result, ensure};

use super::values::{Follow, signal_name};
use super::{EngineKind, Options, spelling};
use crate::clock::{MICROSECOND, MILLISECOND, SECOND};
use crate::java::JavaChoice;
use crate::message::say;
use crate::perf::Counter;
use crate::snapshot::When;

const SHORTEST_INTERVAL: u64 = 500 * MICROSECOND;
const LONGEST_INTERVAL: u64 = SECOND;

#[derive(Debug)]
pub struct Settings {
    pub options: Options,
    /// The CPU time between samples, unless clock profiling is off.
    pub interval: Option<u64>,
    pub counters: Vec<Counter>,
    pub follow: Follow,
    pub snapshots: Vec<When>,
}

fn milliseconds(time: u64) -> String {
    format!("{} ms", time as f64 / MILLISECOND as f64)
}

fn seconds(time: u64) -> String {
    format!("{} s", time as f64 / SECOND as f64)
}

impl Settings {
    pub fn check(options: Options, snapshots: Vec<When>) -> Result<Self> {
        ensure!(!options.wall || options.clock.0.is_some(), "--wall needs clock profiling; leave out -p off");
        ensure!(snapshots.iter().filter_map(When::period).count() < 2, "--snapshot takes one period");
        let follow = options.follow()?;
        let counters = Counter::parse_list(&options.counters.join(","))?;
        ensure!(
            counters.is_empty() || options.engine != Some(EngineKind::Ptrace),
            "counters need the perf engine; leave out -h or --engine ptrace"
        );
        let interval = options.clock.0.map(|interval| interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL));
        if let Some(nearest) = interval.filter(|_| interval != options.clock.0) {
            say(format!(
                "the sampling interval must be from 0.5 to 1000 ms; using {}",
                milliseconds(nearest)
            ));
        }
        let this = Self { options, interval, counters, follow, snapshots };
        let signals = this.control_signals();
        ensure!(
            (1..signals.len()).all(|index| !signals[..index].contains(&signals[index])),
            "-l, -y and --snapshot need different signals"
        );
        Ok(this)
    }

    /// The signals of `-l`, `-y` and `--snapshot`.
    pub fn control_signals(&self) -> Vec<i32> {
        self.options
            .sample_signal
            .into_iter()
            .chain(self.options.toggle.map(|toggle| toggle.signal))
            .chain(self.snapshots.iter().filter_map(When::signal))
            .collect()
    }

    pub fn snapshot_period(&self) -> Option<u64> {
        self.snapshots.iter().find_map(When::period)
    }

    pub fn profiles_java(&self) -> bool {
        self.options.java != JavaChoice::Off
    }

    pub fn starts_paused(&self) -> bool {
        self.options.toggle.is_some_and(|toggle| !toggle.starts_recording)
            || self.options.window.is_some_and(|window| window.start > 0)
    }

    /// For `-n`, `-v` and the experiment's header.
    pub fn describe(&self, engine: EngineKind) -> Vec<(String, String)> {
        let options = &self.options;
        let every = |interval: Option<String>| {
            interval.map_or("off".to_owned(), |interval| format!("every {interval}"))
        };
        let window = options.window.map(|window| {
            format!("from {} to {}", seconds(window.start), window.end.map_or("the end".to_owned(), seconds))
        });
        let toggle = options.toggle.map(|toggle| {
            let start = if toggle.starts_recording { "recording" } else { "paused" };
            format!("{}, starting {start}", signal_name(toggle.signal))
        });
        let counters = self.counters.iter().map(|counter| ("Counter", Some(counter.to_string())));
        let snapshots: Vec<_> = self.snapshots.iter().map(When::describe).collect();
        let lines = [
            ("Engine", Some(spelling(&engine))),
            ("Clock profiling", Some(every(self.interval.map(milliseconds)))),
        ]
        .into_iter()
        .chain(counters)
        .chain([
            ("Waiting time", options.wall.then(|| "on".to_owned())),
            ("Java profiling", Some(options.java.describe())),
            ("Recorded time", window),
            ("Sample points", Some(every(options.sample_period.0.map(seconds)))),
            ("Sample signal", options.sample_signal.map(signal_name)),
            ("Pause signal", toggle),
            ("Heap snapshots", (!snapshots.is_empty()).then(|| snapshots.join(", "))),
            ("Follow descendants", Some(options.follow.clone())),
            ("Archive", Some(spelling(&options.archive))),
        ]);
        lines.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}
