//! What an experiment gives away, and what opening one can do.

use std::fs;

use erprof_format::Experiment;

use crate::snapshots::snapshots;
use crate::support::{Scratch, installed, skip};

#[test]
fn an_experiment_holds_neither_the_environment_nor_the_contents_of_memory() {
    let scratch = Scratch::new();
    // The shell keeps the secret on its stack and heap, and passes it through a pipe.
    let target = "copy=$SECRET; for turn in {1..2000}; do echo $copy; done | cat >/dev/null";
    let options = "-p hi --wall -a src -H on -i on -s on --snapshot exit";
    scratch.ok(&format!("SECRET=correct-horse collect app -O run.er {options} bash -c '{target}'"));
    let recording = Experiment::open(&scratch.path("run.er")).unwrap().recordings().unwrap().remove(0);
    let stored = format!("{recording:?} {:?}", snapshots(&scratch));
    assert!(stored.contains("$SECRET") && stored.contains("Global"), "the command and the roots are stored");
    assert!(!stored.contains("correct-horse") && !stored.contains("PATH="));
    assert_eq!(scratch.run("grep -r correct-horse run.er").status, 1);
}

#[test]
fn opening_an_experiment_writes_nothing_and_runs_nothing() {
    let scratch = Scratch::new();
    if !installed(&["strace"]) {
        return;
    }
    scratch.build("bench/workloads/alloc_churn.c");
    scratch.ok("collect app -O run.er -a src -p hi --snapshot exit ./alloc_churn 1 1000");
    scratch.write(".erprof.rc", "limit 3\noutfile taken\nappendfile taken\nscript taken\n");
    for command in [
        "text -functions -lines -source main -disasm main -leaks -header run.er",
        "heap -classes run.er",
        "export -f pprof run.er",
        "pprof --text run.er",
        "check --max-increase 9% run.er run.er",
        "html -o - run.er",
    ] {
        let calls = "%file,%network,clone,fork,vfork";
        scratch.ok(&format!("strace -f -qq -o calls -e trace={calls} display {command} >/dev/null"));
        let log = fs::read_to_string(scratch.path("calls")).unwrap();
        assert!(log.contains("main.log"), "{log}");
        // `???` is a thread that the process's exit killed on its way into a call, which the kernel then skips.
        for line in log.lines().skip(1).filter(|line| !line.contains("resumed>") && !line.contains(" ???(")) {
            let call = line.split_once('(').unwrap().0.rsplit(' ').next().unwrap();
            let only_looks = ["access", "getcwd", "newfstatat", "readlink", "statx"].contains(&call);
            assert!(
                only_looks || line.contains("O_RDONLY") || line.contains("CLONE_THREAD"),
                "{command}: {line}"
            );
        }
    }
}

#[test]
fn tracing_works_with_a_home_that_is_read_only_or_runs_no_code() {
    let scratch = Scratch::new();
    if scratch.run("unshare -rm true").status != 0 {
        return skip("cannot make a mount namespace");
    }
    scratch.build("bench/workloads/alloc_churn.c");
    for flags in ["ro", "noexec"] {
        let mounts =
            format!("mount -t tmpfs -o {flags},mode=700 none home && mount -t tmpfs -o noexec none tmp");
        let record = "HOME=$PWD/home TMPDIR=$PWD/tmp collect app -O run.er -H on ./alloc_churn 1 1000";
        scratch.ok(&format!("mkdir -p home tmp; unshare -rm sh -c '{mounts} && {record}'"));
        assert_eq!(scratch.folded("run.er", "heapalloccnt").under(&["allocate"]), 1000, "{flags}");
    }
}

#[test]
fn the_archive_is_no_more_open_than_the_originals() {
    let scratch = Scratch::new();
    scratch.build("bench/workloads/alloc_churn.c");
    scratch
        .ok("umask 22; cp alloc_churn private; chmod 750 private; collect app -O run.er -a on ./private 1 1");
    let modes = scratch.ok("stat -c %a run.er/archive/objects/{private,libc.so}*/binary").stdout;
    assert_eq!(modes, "600\n644\n");
}

#[test]
fn a_report_replaces_no_source_and_a_failed_one_replaces_nothing() {
    let scratch = Scratch::new();
    scratch.build("bench/workloads/alloc_churn.c");
    scratch
        .ok("collect app -O run.er -H on ./alloc_churn 1 1; cp alloc_churn.c own.c; echo earlier > report");
    for (file, function) in [("own.c", "main"), ("report", "absent")] {
        let before = fs::read(scratch.path(file)).unwrap();
        assert_eq!(scratch.run(&format!("display text -outfile {file} -source {function} run.er")).status, 2);
        assert_eq!(fs::read(scratch.path(file)).unwrap(), before);
    }
    let report = scratch.ok("display text -outfile report -functions -header run.er; cat report").stdout;
    assert!(report.starts_with("Functions") && report.contains("alloc_churn 1 1"), "{report}");
}
