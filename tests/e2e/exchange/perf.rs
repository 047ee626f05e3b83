//! perf's recordings, against `perf script`.

use std::collections::BTreeMap;

use super::assert_refused;
use crate::support::{Scratch, User, installed, skip};

const RECORD: &str = "perf record -q --no-bpf-event -o perf.data";
/// Some kernels refuse an ordinary user any stacks without this.
const USER_ONLY: &str = "--user-callchains";

/// A folder with the program, if this user can record.
fn folder(user: User) -> Option<Scratch> {
    let scratch = installed(&["perf"]).then(|| Scratch::of(user)).flatten()?;
    if scratch.run(&format!("{RECORD} -e cpu-clock -o /dev/null true")).status != 0 {
        skip("perf cannot record here");
        return None;
    }
    scratch.build("tests/e2e/exchange/programs/sampled.c");
    Some(scratch)
}

/// The functions of each of perf's samples, outermost first.
fn their_stacks(scratch: &Scratch, file: &str) -> Vec<Vec<String>> {
    let script = scratch.ok(&format!("perf script --no-inline -F ip,sym -i {file}")).stdout;
    let stack = |sample: &str| {
        sample.lines().rev().filter_map(|line| line.split_whitespace().nth(1)).map(str::to_owned).collect()
    };
    script.split("\n\n").map(stack).filter(|stack: &Vec<_>| !stack.is_empty()).collect()
}

/// Counts the stacks in which one of the program's own functions is running, by those functions.
/// Out of a PLT stub, the loader or the C library, perf often finds no callers, or no stack at all.
fn by_own_functions(stacks: impl Iterator<Item = (Vec<String>, u64)>) -> BTreeMap<Vec<String>, u64> {
    let is_own = |name: &String| name.starts_with("work_");
    let mut counts = BTreeMap::new();
    for (mut stack, count) in stacks.filter(|(stack, _)| stack.last().is_some_and(is_own)) {
        stack.retain(is_own);
        *counts.entry(stack).or_default() += count;
    }
    counts
}

fn their_sample_count(scratch: &Scratch, file: &str) -> u64 {
    scratch.ok(&format!("perf script -G -F tid -i {file}")).stdout.lines().count() as u64
}

#[track_caller]
fn assert_same_stacks(scratch: &Scratch, file: &str) {
    let stacks = scratch.folded(file, "samples");
    assert_eq!(stacks.total(), their_sample_count(scratch, file));
    let ours = by_own_functions(stacks.0.into_iter());
    assert_eq!(ours, by_own_functions(their_stacks(scratch, file).into_iter().map(|stack| (stack, 1))));
    assert!(ours.keys().any(|stack| stack.len() >= 7) && ours.contains_key(&vec!["work_in_child".into()]));
}

#[test]
fn frame_pointer_stacks_are_perfs() {
    let Some(scratch) = folder(User::Ordinary) else { return };
    scratch.ok(&format!(
        "{RECORD} -e cpu-clock -c 500000 {USER_ONLY} -g ./framed; {RECORD} -e cpu-clock {USER_ONLY} -g -o - ./framed > piped"
    ));
    assert_same_stacks(&scratch, "perf.data");
    assert_same_stacks(&scratch, "piped");
    assert_eq!(
        scratch.folded("perf.data", "totalcpu").total(),
        500_000 * scratch.folded("perf.data", "samples").total()
    );
    let run = scratch.ok("display text -threads perf.data");
    assert!(!run.stderr.contains("taken on trust"), "{run:?}");
    let threads = run.stdout;
    assert_eq!(threads.matches("(framed, TID").count(), 3, "{threads}");
}

#[test]
fn dwarf_stacks_are_perfs() {
    let Some(scratch) = folder(User::Ordinary) else { return };
    for options in ["", "-z", "--buildid-mmap"] {
        scratch.ok(&format!(
            "{RECORD} -e cpu-clock -F 1000 {USER_ONLY} --call-graph dwarf {options} ./frameless"
        ));
        assert_same_stacks(&scratch, "perf.data");
        assert!(scratch.folded("perf.data", "samples").under(&["_start", "main", "work_leaf"]) > 0);
    }
    scratch.ok(&format!("{RECORD} -e cpu-clock -F 1000 {USER_ONLY} --call-graph dwarf,64 ./frameless"));
    let cut = scratch.folded("perf.data", "samples");
    assert_eq!(cut.under(&["<Truncated-stack>", "work_deep"]), cut.under(&["work_deep"]));
}

#[test]
fn kernel_functions_have_perfs_samples() {
    let Some(scratch) = folder(User::Root) else { return };
    // Samples in the kernel only, since it shares names such as `strcmp` with the C library.
    scratch.ok(&format!("{RECORD} -e cpu-clock:k --call-graph dwarf ./frameless"));
    let report =
        scratch.ok("perf report -i perf.data --stdio --no-children -g none --no-inline -F sample,sym").stdout;
    let rows = report
        .lines()
        .filter_map(|line| line.split_once(" [k] "))
        .filter(|(_, name)| !name.starts_with("0x"));
    let mut expected: BTreeMap<&str, u64> = BTreeMap::new();
    for (samples, name) in rows {
        *expected.entry(name.split(['.', ' ']).next().unwrap()).or_default() +=
            samples.trim().parse::<u64>().unwrap();
    }
    if expected.is_empty() {
        return skip("the kernel's symbols are hidden");
    }
    let stacks = scratch.folded("perf.data", "samples");
    for (name, samples) in expected {
        let is_in = |stack: &[String]| stack.last().unwrap().split('.').next() == Some(name);
        assert_eq!(
            stacks.0.iter().filter(|(stack, _)| is_in(stack)).map(|stack| stack.1).sum::<u64>(),
            samples,
            "{name}"
        );
    }
    assert!(stacks.under(&["main", "work_in_kernel", "vfs_read"]) > 0);
}

#[test]
fn a_kernel_sample_keeps_all_of_a_chain_that_has_only_user_frames() {
    let Some(scratch) = folder(User::Root) else { return };
    scratch.ok(&format!("{RECORD} -e cpu-clock:k {USER_ONLY} -g ./framed"));
    let theirs = their_stacks(&scratch, "perf.data");
    let in_read = theirs.iter().filter(|stack| stack.last().unwrap().ends_with("read")).count() as u64;
    let mut ours = scratch.folded("perf.data", "samples").0;
    ours.retain(|(stack, _)| matches!(&stack[..], [.., caller, _] if caller.ends_with("read")));
    assert!(in_read > 0);
    assert_eq!(ours.iter().map(|(_, samples)| samples).sum::<u64>(), in_read);
}

#[test]
fn clocks_of_the_two_modes_add_up() {
    let Some(scratch) = folder(User::Root) else { return };
    scratch.ok(&format!("{RECORD} -e cpu-clock:k,cpu-clock:u -c 1000000 ./framed"));
    let samples = their_sample_count(&scratch, "perf.data");
    assert_eq!(scratch.folded("perf.data", "totalcpu").total(), samples * 1_000_000);
}

#[test]
fn without_build_ids_a_replaced_program_is_not_believed() {
    let Some(scratch) = folder(User::Ordinary) else { return };
    let run = scratch.ok(&format!("{RECORD} -e cpu-clock -B ./framed; display export -f folded perf.data"));
    assert!(run.stdout.contains("work_leaf") && run.stderr.contains("taken on trust"), "{run:?}");
    let run = scratch.ok("mv frameless framed; cp perf.data copy; display export -f folded copy");
    assert!(!run.stdout.contains("work_") && run.stderr.contains("has changed since"), "{run:?}");
}

#[test]
fn each_event_is_a_metric() {
    let Some(scratch) = folder(User::Ordinary) else { return };
    scratch.ok(&format!("{RECORD} -e page-faults/period=2/,task-clock ./framed"));
    let periods = scratch.ok("perf script -i perf.data -F period,event").stdout;
    let theirs = |event| {
        periods
            .lines()
            .filter(move |line| line.contains(event))
            .map(|line| line.split_whitespace().next().unwrap().parse::<u64>().unwrap())
    };
    let ours = ["page-faults", "page-faults_samples", "totalcpu", "samples"]
        .map(|metric| scratch.folded("perf.data", metric).total());
    let [faults, clock] =
        ["page-faults", "task-clock"].map(|event| [theirs(event).sum(), theirs(event).count() as u64]);
    assert_eq!(ours[..], [faults, clock].concat());
}

#[test]
fn only_the_recorded_build_names_functions() {
    let Some(scratch) = folder(User::Ordinary) else { return };
    scratch.ok(&format!(
        "mkdir bin; mv frameless bin; {RECORD} -e cpu-clock -F 1000 {USER_ONLY} --call-graph dwarf bin/frameless"
    ));
    let export = |change: &str| scratch.ok(&format!("{change}; display export -f folded perf.data"));
    let whole = export("cp bin/frameless kept").stdout;
    assert_eq!(export("rm bin/frameless; cp framed bin/frameless").stdout, whole);
    let lost = export("rm -r .debug");
    assert!(
        !lost.stdout.contains("work_") && lost.stderr.contains("has changed since the recording"),
        "{lost:?}"
    );
    assert!(export("mv kept frameless").stdout.contains("main;work_leaf"));
}

#[test]
fn damage_is_named() {
    let Some(scratch) = folder(User::Ordinary) else { return };
    scratch.ok(&format!("{RECORD} -e cpu-clock ./framed"));
    let zero =
        |offset| format!("cp perf.data d; dd if=/dev/zero of=d bs=1 seek={offset} count=8 conv=notrunc");
    for (damage, cause) in [
        ("head -c 5000 perf.data > d", "it is cut short"),
        ("head -c -9 perf.data > d", "it is cut short"),
        (&zero("8"), "its header is damaged"),
        (&zero("48"), "was killed before it could finish"),
        (&zero("$(($(od -An -tu8 -j40 -N8 perf.data)))"), "damaged at byte"),
        ("printf 2ELIFREP > d", "big-endian"),
        (&format!("{RECORD} -e cpu-clock -c 9000000000 -o d true"), "it holds no samples"),
    ] {
        scratch.ok(damage);
        assert_refused(&scratch, "d", cause);
    }
}
