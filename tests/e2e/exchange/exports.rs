//! Exports of a real recording with many metrics, as other tools read them.

use crate::support::{Scratch, installed};

/// Ours and pprof's names for some metrics, and the unit in which pprof prints each exactly.
const METRICS: [(&str, &str, &str); 5] = [
    ("totalcpu", "cpu", "ns"),
    ("heapallocbytes", "alloc_space", "B"),
    ("heapleakcnt", "inuse_objects", ""),
    ("sync", "delay", "ns"),
    ("iowritebytes", "iowritebytes", "B"),
];

fn recorded() -> Scratch {
    let scratch = Scratch::new();
    scratch.build("tests/e2e/exchange/programs/traced.c");
    scratch.ok("collect app -H on -i on -s on -O t.er ./traced");
    scratch
}

#[test]
fn go_reads_every_metric_with_our_totals() {
    if !installed(&["go"]) {
        return;
    }
    let scratch = recorded();
    scratch.ok("display export -f pprof -o t.pb.gz t.er");
    for (metric, sample_type, unit) in METRICS {
        let unit_option = if unit.is_empty() { "minimum" } else { unit };
        let run = scratch.ok(&format!(
            "go tool pprof -top -nodefraction 0 -sample_index {sample_type} -unit {unit_option} t.pb.gz"
        ));
        let stacks = scratch.folded("t.er", metric);
        assert!(
            stacks.total() > 0 && run.stdout.contains(&format!(" of {}{unit} total", stacks.total())),
            "{run:?}"
        );
        for function in ["main", "contend", "churn", "transfer"] {
            let row = run.stdout.lines().find(|line| line.ends_with(&format!(" {function}")));
            let cumulative =
                row.map_or("0", |row| row.split_whitespace().nth(3).unwrap().trim_end_matches(unit));
            assert_eq!(cumulative, stacks.under(&[function]).to_string(), "{metric} of {function}");
        }
    }
    let listing = scratch.ok("go tool pprof -list '^contend$' t.pb.gz | grep 'ms .*spin(300)'");
    assert_eq!(listing.stderr, "");
}

#[test]
fn the_pprof_export_round_trips() {
    let scratch = recorded();
    scratch.ok("display export -f pprof -o once t.er && display export -f pprof -o twice once");
    let metrics = scratch.ok("display text -printmode csv -metric_list t.er").stdout;
    let names: Vec<_> =
        metrics.lines().filter_map(|line| line.strip_prefix('i')?.split(',').next()).collect();
    assert!(names.len() > 15, "{metrics}");
    for name in names.iter().map(|name| name.trim_start_matches(['.', '+', '%'])) {
        let [original, copy] = ["t.er", "twice"].map(|input| scratch.folded(input, name).0);
        assert_eq!(original, copy, "{name}");
    }
    let lines = |input| {
        scratch
            .ok(&format!("display text -printmode csv -metrics i.totalcpu -lines {input} | grep traced.c"))
            .stdout
    };
    assert_eq!(lines("t.er"), lines("twice"));
}

#[test]
fn callgrind_annotate_reads_every_metric_with_our_totals() {
    if !installed(&["callgrind_annotate"]) {
        return;
    }
    let scratch = recorded();
    scratch.ok("display export -f callgrind -o out t.er");
    for (metric, ..) in METRICS {
        // It shortens the paths of callers, but not of callees, that lie in its working directory.
        let options = format!("--auto=no --inclusive=yes --threshold=100 --show={metric} --sort={metric}");
        let run = scratch.ok(&format!("mkdir -p away; cd away; callgrind_annotate {options} ../out"));
        let value = |name: &str| {
            let row = run.stdout.lines().find(|line| line.contains(name));
            row.map_or(0, |row| row.split_whitespace().next().unwrap().replace(',', "").parse().unwrap_or(0))
        };
        let stacks = scratch.folded("t.er", metric);
        assert_eq!((value("PROGRAM TOTALS"), &*run.stderr), (stacks.total(), ""));
        for function in ["main", "contend", "churn", "transfer"] {
            assert_eq!(
                value(&format!("traced.c:{function} ")),
                stacks.under(&[function]),
                "{metric} of {function}"
            );
        }
    }
}

#[test]
fn without_cpu_time_the_first_shown_metric_is_exported() {
    let scratch = Scratch::new();
    scratch.build("tests/e2e/exchange/programs/traced.c");
    scratch.ok("collect app -p off -H on -O t.er ./traced child");
    assert!(scratch.ok("display export -f folded t.er").stdout.contains("main;in_child;malloc 777\n"));
    assert!(scratch.ok("display export -f flamegraph t.er").stdout.contains("Bytes Allocated: "));
}
