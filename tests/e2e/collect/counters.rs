//! `-h`, against programs of known shape and the kernel's own totals.

use super::{assert_refused, build, has_perf};
use crate::support::{Scratch, User, skip};

fn software_counters_are_metrics_with_stacks(user: User) {
    let Some(scratch) = Scratch::of(user).filter(has_perf) else { return };
    build(&scratch, "counted.c");
    let printed =
        scratch.ok("collect app -p hi -h page-faults,50 -h context-switches,1 -o a.er ./counted").stdout;
    let kernels: Vec<u64> = printed.split_whitespace().map(|count| count.parse().unwrap()).collect();
    let faults = scratch.folded("a.er", "page-faults");
    assert!(faults.under(&["main", "touch_many"]).abs_diff(30_000) < 600, "{faults:?}");
    assert!(faults.under(&["main", "touch_few"]).abs_diff(10_000) < 200, "{faults:?}");
    assert!(faults.total().abs_diff(kernels[0]) < 200, "{faults:?}");
    let switches = scratch.folded("a.er", "context-switches");
    assert!(switches.under(&["main", "nap"]).abs_diff(200) <= 50, "{switches:?}");
    assert!(scratch.folded("a.er", "totalcpu").under(&["touch_many"]) > 0);
    // Without the clock there are no probes, whose stops the kernel counts and we leave out.
    let printed = scratch.ok("collect app -p off -h context-switches,1 -o b.er ./counted").stdout;
    let kernels: u64 = printed.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(scratch.folded("b.er", "context-switches").total().abs_diff(kernels) < kernels / 4);
}

#[test]
fn software_counters_as_root() {
    software_counters_are_metrics_with_stacks(User::Root);
}

#[test]
fn software_counters_as_an_ordinary_user() {
    software_counters_are_metrics_with_stacks(User::Ordinary);
}

#[test]
fn hardware_counters_agree_with_perf_stat_or_are_refused() {
    let scratch = Scratch::new();
    if !has_perf(&scratch) {
        return;
    }
    scratch.write("loop.c", "int main(void) { for (volatile long i = 0; i < 200000000; i++) {} }");
    scratch.ok("cc -O2 loop.c");
    let counted = scratch.run("perf stat -x, -e instructions:u ./a.out").stderr;
    let Some(expected) = counted.split(',').next().and_then(|count| count.parse::<u64>().ok()) else {
        if !scratch.ok("collect app -h").stdout.contains("instructions") {
            assert_refused(
                &scratch,
                "collect app -h insts -o a.er touch ran",
                "does not offer the counter 'insts'",
            );
            assert!(!scratch.path("ran").exists() && !scratch.path("a.er").exists());
        }
        return skip("perf stat counts no instructions here");
    };
    scratch.ok("collect app -h cycles,insts -o a.er ./a.out");
    assert!(scratch.folded("a.er", "insts").under(&["main"]).abs_diff(expected) < expected / 10);
    assert!(scratch.ok("display text -metrics e.IPC -functions a.er").stdout.contains("main"));
}

#[test]
fn a_bare_h_lists_only_counters_that_work() {
    let scratch = Scratch::new();
    if !has_perf(&scratch) {
        return;
    }
    let listing = scratch.ok("collect app -h").stdout;
    let names: Vec<&str> = listing
        .lines()
        .skip(1)
        .map_while(|line| line.split(' ').next().filter(|name| !name.is_empty()))
        .collect();
    assert!(names.contains(&"page-faults") && names.contains(&"context-switches"), "{listing}");
    for name in names {
        scratch.ok(&format!("collect app -h {name} -O a.er true && display text -functions a.er"));
    }
}

#[test]
fn counters_are_refused_where_perf_is() {
    let scratch = Scratch::of(User::WithoutPerf).unwrap();
    assert_refused(&scratch, "collect app -h page-faults true", "perf_event_open is refused");
    assert!(scratch.ok("collect app -h").stdout.contains("no counters"));
}
