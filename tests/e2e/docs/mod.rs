//! Runs every `sh` block of the README and the docs, and follows their links.

use std::fs;
use std::path::PathBuf;

use crate::support::{Scratch, installed, project, skip};

/// Makes a file that the examples take for granted.
const GIVEN: [(&str, &str); 12] = [
    ("a.out", "cp server a.out"),
    ("program", "cp server program"),
    ("run.er", "collect app -o run.er -H on ./server"),
    ("test.1.er", "collect app -o test.1.er -H on ./server"),
    ("base.er", "collect app -o base.er ./server; cp -r base.er new.er"),
    ("old.er", "collect app -o old.er ./server; cp -r old.er new.er"),
    ("perf.data", "perf record -q -N --no-bpf-event -e cpu-clock:u -g --user-callchains -o perf.data ./server"),
    ("old-gprofng.er", "gprofng collect app -o old-gprofng.er -H on ./server"),
    ("cpu.prof", "LD_PRELOAD=libprofiler.so.0 CPUPROFILE=cpu.prof ./server"),
    ("before.heap", "record() { LD_PRELOAD=libtcmalloc.so.4 HEAPPROFILE=h ./server $2; mv h.0001.heap $1; }
         record before.heap; record after.heap more"),
    (
        "app.jar",
        "echo 'class Main { static long run() { long sum = 0, end = System.nanoTime() + 500000000;
           while (System.nanoTime() < end) for (int i = 0; i < 9999; i++) sum += sum * i + 1; return sum; }
           public static void main(String[] none) { run(); } }' >Main.java; javac Main.java; jar cfe app.jar Main Main.class",
    ),
    ("App.exe", "echo 'class App { static void Main() { System.GC.Collect(); } }' >App.cs; mcs App.cs"),
];

/// What cannot be run as it stands: the part of a line, and what takes its place.
const STAND_INS: [(&str, &str); 8] = [
    ("collect pid -t 30 1234", "sleep 60 & collect pid --engine ptrace -t 0.1 $!; kill $!"),
    ("display gui", "until_it_serves display gui --no-browser"),
    ("--seconds=10 localhost:6060", "--seconds=10 cpu.prof"),
    ("collect app --snapshot 10,", "AWAIT=run.er/main.1.snapshot collect app --snapshot 0.01,"),
    ("-h cycles,insts", "-h task-clock"),
    ("mpirun", "mpirun --oversubscribe"),
    // Mono's profiler listens on every interface.
    ("mono ", "unshare -rn mono "),
    ("{100..399}", "{100..109}"),
];

const PRELUDE: &str = r#"set -eo pipefail
until_it_serves() { "$@" &>url & until grep -q http url; do kill -0 $!; sleep 0.05; done; kill $!; rm url; }"#;

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain([project("README.md")])
        .collect()
}

#[test]
fn the_examples_run() {
    if !installed(&["go", "gprofng", "jar", "jq", "mcs", "mpirun", "perf"]) {
        return;
    }
    if Scratch::new().run("unshare -rn true && perf record -q -N --no-bpf-event -e cpu-clock:u true").status
        != 0
    {
        return skip("the examples need perf and a network namespace");
    }
    let mut count = 0;
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let blocks = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let script =
            STAND_INS.iter().fold(String::from_iter(blocks), |script, (from, to)| script.replace(from, to));
        let is_given = |name: &str| {
            let is_made = script.contains(&format!("-o {name}"))
                || (name == "test.1.er" && script.contains("collect app java"));
            script.contains(name) && !is_made
        };
        if script.is_empty() {
            continue;
        }
        let scratch = Scratch::new();
        ["tests/e2e/docs/programs/server.cpp", "bench/workloads/alloc_churn.c"]
            .iter()
            .for_each(|source| scratch.build(source));
        GIVEN.iter().filter(|(name, _)| is_given(name)).for_each(|(_, recipe)| drop(scratch.ok(recipe)));
        scratch.ok(&format!("# {}\n{PRELUDE}\n{script}", page.display()));
        count += 1;
    }
    assert!(count >= 12, "{count}");
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
        String::from_iter(kept).trim().to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{page:?}: {link}");
        }
    }
}
