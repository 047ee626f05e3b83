//! pprof's and jeprof's files and command line.

mod bad_input;
mod front_ends;
mod options;
mod oracles;
mod programs_and_libraries;
mod remote;
mod server;

use std::collections::BTreeMap;

use crate::support::{Scratch, installed};

const CPU: &str = "LD_PRELOAD=libprofiler.so.0 CPUPROFILE_FREQUENCY=250 CPUPROFILE=cpu.prof";
/// In nanoseconds, at that frequency.
const CPU_PERIOD: u64 = 4_000_000;
const TCMALLOC: &str = "LD_PRELOAD=libtcmalloc.so.4 HEAPPROFILE=exact";
const JEMALLOC: &str = "LD_PRELOAD=libjemalloc.so.2 \
    MALLOC_CONF=prof:true,prof_final:true,prof_accum:true,lg_prof_sample:14,prof_sys_thread_name:true";

/// A folder with the program `shop`, if the profilers and their scripts are installed.
fn shop() -> Option<Scratch> {
    installed(&["g++", "google-pprof", "jeprof"]).then(|| {
        let scratch = Scratch::new();
        scratch.build("tests/e2e/pprof/programs/shop.cpp");
        scratch
    })
}

/// Runs `shop` under jemalloc, and gives its profile a name.
fn profile_with_jemalloc(scratch: &Scratch, name: &str) {
    scratch.ok(&format!("{JEMALLOC} ./shop && mv jeprof.*.heap {name}"));
}

/// Makes a shell script that stands in for another program.
fn install_script(scratch: &Scratch, path: &str, body: &str) {
    scratch.write("script.txt", format!("#!/bin/sh\n{body}\n"));
    scratch.ok(&format!("install -D script.txt {path}"));
}

/// The output of `--text`.
#[derive(Debug, PartialEq)]
struct Text {
    /// With its unit.
    total: String,
    /// The flat and the cumulative value of each name.
    rows: BTreeMap<String, (f64, f64)>,
}

impl Text {
    #[track_caller]
    fn of(scratch: &Scratch, command: &str) -> Self {
        let output = scratch.ok(command).stdout;
        let total = output.lines().find_map(|line| Some(line.strip_prefix("Total")?.split_once(": ")?.1));
        let row = |line: &str| {
            let words: Vec<_> = line.split_whitespace().collect();
            Some((words.get(5..)?.join(" "), (words[0].parse().ok()?, words[3].parse().ok()?)))
        };
        let total = total.unwrap_or_default().split(" [").next().unwrap().to_owned();
        Self { total, rows: output.lines().filter_map(row).collect() }
    }

    #[track_caller]
    fn flat(&self, name: &str) -> f64 {
        self.rows.get(name).unwrap_or_else(|| panic!("no {name} in {self:#?}")).0
    }

    #[track_caller]
    fn cumulative(&self, name: &str) -> f64 {
        self.rows.get(name).unwrap_or_else(|| panic!("no {name} in {self:#?}")).1
    }
}

/// Runs a command that must fail with one line that holds `cause`.
#[track_caller]
fn assert_refused(scratch: &Scratch, command: &str, cause: &str) {
    let run = scratch.run(command);
    let complaints: Vec<_> = run
        .stderr
        .lines()
        .filter(|line| !line.starts_with("Fetching") && !line.starts_with("Wrote"))
        .collect();
    let is_clear = matches!(complaints[..], [line] if line.contains(cause));
    assert!((1..=2).contains(&run.status) && is_clear && run.stdout.is_empty(), "{command}: {run:#?}");
}
