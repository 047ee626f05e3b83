//! Heap, I/O and lock tracing.

mod heap;
mod io;
mod locks;
mod processes;
mod targets;

use crate::support::{Folded, Run, Scratch};

const EVERYTHING: &str = "-H on -i on -s on";

/// A scratch folder in which one of `programs/` has been built, with these as its `$FLAGS`.
#[track_caller]
fn scratch_with(file: &str, flags: &str) -> Scratch {
    let scratch = Scratch::new();
    ["check.h", file].iter().for_each(|name| scratch.copy(&format!("tests/e2e/tracing/programs/{name}")));
    scratch.ok(&format!("sed -n 's|^// build: ||p' {file} | FLAGS='{flags}' sh -e"));
    scratch
}

#[track_caller]
fn assert_near(found: u64, expected: u64, tolerance: f64) {
    assert!((found as f64 / expected as f64 - 1.).abs() <= tolerance, "{found}, not about {expected}");
}

/// A recorded run, whose experiment is `run.er`.
struct Traced {
    scratch: Scratch,
    run: Run,
}

impl Traced {
    /// Builds and records one of `programs/`.
    #[track_caller]
    fn program(file: &str, options: &str) -> Self {
        Self::built(scratch_with(file, ""), file, options)
    }

    /// Records the program that was built from `file`.
    #[track_caller]
    fn built(scratch: Scratch, file: &str, options: &str) -> Self {
        Self::record(
            scratch,
            &format!("collect app -O run.er {options} ./{}", file.split('.').next().unwrap()),
        )
    }

    #[track_caller]
    fn record(scratch: Scratch, script: &str) -> Self {
        let run = scratch.run(script);
        assert_eq!(run.stdout.lines().last(), Some("ok"), "{script}\n{run:?}");
        Self { scratch, run }
    }

    #[track_caller]
    fn metric(&self, metric: &str) -> Folded {
        self.scratch.folded("run.er", metric)
    }

    /// The values of some metrics under these functions.
    #[track_caller]
    fn under<const N: usize>(&self, metrics: [&str; N], functions: &[&str]) -> [u64; N] {
        metrics.map(|metric| self.metric(metric).under(functions))
    }

    /// The count and the bytes.
    #[track_caller]
    fn allocated(&self, functions: &[&str]) -> [u64; 2] {
        self.under(["heapalloccnt", "heapallocbytes"], functions)
    }

    #[track_caller]
    fn leaked(&self, functions: &[&str]) -> [u64; 2] {
        self.under(["heapleakcnt", "heapleakbytes"], functions)
    }

    #[track_caller]
    fn display(&self, commands: &str) -> Run {
        self.scratch.ok(&format!("display text {commands} run.er"))
    }

    /// The rows of a view, as fields.
    #[track_caller]
    fn rows(&self, commands: &str) -> Vec<Vec<String>> {
        let text = self.display(&format!("-printmode '|' {commands}")).stdout;
        let fields = |line: &str| line.split('|').map(|field| field.trim_matches('"').to_owned()).collect();
        text.lines().filter(|line| line.contains('|')).skip(1).map(fields).collect()
    }

    /// Checks that both the collector and a report give a notice.
    #[track_caller]
    fn assert_notice(&self, notice: &str) {
        assert!(self.run.stderr.contains(notice), "{:?}", self.run);
        assert!(self.display("-functions").stderr.contains(notice));
    }

    #[track_caller]
    fn assert_no_notice(&self) {
        assert!(!self.run.stderr.contains("trace"), "{:?}", self.run);
    }
}
