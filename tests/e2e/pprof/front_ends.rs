//! Profiles in every front end, and experiments in `display pprof`.

use super::{CPU, CPU_PERIOD, TCMALLOC, Text, profile_with_jemalloc, shop};

#[test]
fn profiles_compare_with_experiments_under_erprof_s_metric_names() {
    let Some(scratch) = shop() else { return };
    scratch.ok(&format!("{CPU} ./shop && {TCMALLOC} ./shop && collect app -H on -O run.er ./shop"));
    // gperftools counts the kernel's ticks, which on a busy machine stray far from the CPU time.
    let samples = Text::of(&scratch, "google-pprof --text shop cpu.prof").cumulative("burn") as u64;
    assert_eq!(scratch.folded("cpu.prof", "totalcpu").under(&["main", "burn"]), samples * CPU_PERIOD);
    for (metric, function) in [("heapallocbytes", "churn"), ("heapleakcnt", "stock")] {
        let [theirs, ours] =
            ["exact.0001.heap", "run.er"].map(|input| scratch.folded(input, metric).under(&[function]));
        assert!(theirs == ours && ours > 0, "{metric}: {theirs} and {ours}");
    }
    let compared = scratch
        .ok("display text -metrics i.heapalloccnt -compare on -functions run.er exact.0001.heap")
        .stdout;
    let row = compared.lines().find(|line| line.contains("churn")).unwrap();
    assert_eq!(row.split_whitespace().collect::<Vec<_>>(), ["500", "500", "churn()"]);
    scratch.ok("display text -source burn -disasm burn -lines -calltree -overview -header -threads cpu.prof");
    scratch.ok("display check --max-increase 10% cpu.prof cpu.prof");
    scratch.write("both.erg", "#analyzer experiment group\nexact.0001.heap\nrun.er\n");
    assert_eq!(scratch.folded("both.erg", "heapalloccnt").under(&["churn"]), 1000);
    assert_eq!(Text::of(&scratch, "display pprof --alloc_objects both.erg").flat("churn"), 1000.);
    assert_eq!(scratch.run("display text -outfile exact.0001.heap -functions both.erg").status, 2);

    let times = Text::of(&scratch, "display pprof run.er");
    assert!(times.total.ends_with(" seconds"));
    assert!(
        (times.cumulative("burn") - scratch.folded("run.er", "totalcpu").seconds(&["burn"])).abs() < 0.001
    );
    assert_eq!(
        Text::of(&scratch, "display pprof --inuse_objects --thread=2 run.er").cumulative("worker"),
        3000.
    );
    assert_eq!(Text::of(&scratch, "display pprof --sample_index=heaptempcnt run.er").flat("churn"), 500.);
}

#[test]
fn a_sampled_heap_keeps_its_total_and_its_threads_in_other_reports() {
    let Some(scratch) = shop() else { return };
    profile_with_jemalloc(&scratch, "je.heap");
    let total = Text::of(&scratch, "display pprof --show_bytes je.heap").total;
    assert_eq!(format!("{} B", scratch.folded("je.heap", "heapleakbytes").total()), total);
    assert!(scratch.ok("display text -threads je.heap").stdout.contains("my worker"));
    scratch.ok("display export -f pprof -o heap.pb.gz je.heap");
    assert_eq!(Text::of(&scratch, "display pprof --show_bytes heap.pb.gz").total, total);
    assert_eq!(scratch.folded("heap.pb.gz", "heapalloccnt").0, scratch.folded("je.heap", "heapalloccnt").0);
}
