//! `-H`: against programs of known shape, other allocators, and valgrind.

use super::{Traced, assert_near, scratch_with};
use crate::support::{Scratch, installed, skip};

#[test]
fn leaks_the_peak_and_temporaries_are_exact() {
    let traced = Traced::program("heap_shape.c", "-H on");
    let metrics = ["heapleakbytes", "heappeakbytes", "heaptempcnt"].map(|name| traced.metric(name));
    for (function, expected) in [
        ("leak_early", [111, 111, 0]),
        ("small_hill", [0, 0, 1]),
        ("hold", [0, 10_000_000, 1]),
        ("child_leak", [444, 444, 0]),
        ("temporaries", [0, 0, 5000]),
        ("overlapping", [0, 0, 5000]),
        ("leak_in_thread", [333, 0, 0]),
        ("leak_late", [222, 0, 0]),
    ] {
        assert_eq!(metrics.each_ref().map(|metric| metric.under(&[function])), expected, "{function}");
    }

    let leaks = traced.display("-leaks").stdout;
    assert!(leaks.contains("Instances = 1, Bytes Leaked = 111\n  malloc"), "{leaks}");
    assert!(leaks.contains("\n  leak_early, line 8 in \"heap_shape.c\"\n  main, line 27 in"), "{leaks}");
    let allocations = traced.display("-limit 1 -allocs -heap").stdout;
    assert!(
        allocations.contains("Allocation #1, Instances = 100, Bytes Allocated = 10000000\n"),
        "{allocations}"
    );
    assert!(
        allocations.contains("Allocations = 100, Bytes at Peak = 10000000,") && !allocations.contains("#2")
    );

    let statistics = traced.rows("-heapstat");
    let field = |name: &str| statistics.iter().find(|row| row[1] == name).unwrap()[2].clone();
    assert_eq!([field("Heap size bytes"), field("32KB - 256KB")], ["10000111", "110"]);
    assert_eq!(field("Total allocations"), traced.metric("heapalloccnt").total().to_string());
    let curve = traced.rows("-heapsize");
    let bytes = |row: &Vec<String>, column: usize| row[column].parse::<u64>().unwrap();
    assert_eq!(curve.iter().map(|row| bytes(row, 1)).max(), Some(10_000_111));
    let last = curve.last().unwrap();
    assert!(bytes(last, 1) < 10_000 && bytes(last, 2) > 500_000, "{curve:?}");

    let leakers = |filter: &str| {
        let text = traced.display(&format!("-filters '{filter}' -leaks")).stdout;
        ["leak_early", "leak_in_thread", "leak_late"].map(|function| text.contains(function))
    };
    assert_eq!(leakers("THRID == 2"), [false, true, false]);
    assert_eq!(leakers("HSIZE == 111"), [true, false, false]);
    let peak: f64 = field("Time of peak").parse().unwrap();
    assert_eq!(leakers(&format!("TSTAMP > {:.0}", (peak + 0.05) * 1e9)), [false, true, true]);
}

#[test]
fn blocks_traded_between_threads_are_all_seen_freed() {
    let traced = Traced::program("handoff.c", "-H on");
    assert_eq!(traced.allocated(&["trade"]), [675_000, 600_000 * 24 + 75_000 * 200]);
    assert_eq!(traced.leaked(&["trade"]), [0, 0]);
    assert!(traced.metric("heappeakbytes").under(&["trade"]) <= 10 * 200);
}

#[test]
fn every_stack_is_the_one_that_made_the_call() {
    for flags in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        let scratch = scratch_with("routes.c", flags);
        let traced = Traced::record(scratch, "collect app -O run.er -H on ./routes");
        let (counts, bytes) = (traced.metric("heapalloccnt"), traced.metric("heapallocbytes"));
        assert_eq!(counts.under(&["_start", "main", "go_on", "malloc"]), 100_000);
        let bytes: std::collections::HashMap<_, _> = bytes.0.into_iter().collect();
        for (stack, count) in counts.0.iter().filter(|(stack, _)| stack.iter().any(|name| name == "go_on")) {
            let digits: String = stack.iter().filter_map(|name| name.strip_prefix("way_")).collect();
            assert_eq!(bytes[stack], count * u64::from_str_radix(&digits, 8).unwrap(), "{flags}: {stack:?}");
        }
    }
}

#[test]
fn a_stack_too_deep_keeps_its_inner_end_and_says_so() {
    let scratch = Scratch::new();
    scratch.copy("tests/targets/deep_recursion.c");
    scratch.ok("sed s/5000/20000/g\\;s/5001/20001/ deep_recursion.c | cc -O2 -g -x c - -o deep");
    let traced = Traced::record(scratch, "collect app -O run.er -p off -H on ./deep");
    let inner_end = [&["<Truncated-stack>"][..], &["descend"; 8000], &["leaf_allocs", "malloc"]].concat();
    assert_eq!(traced.allocated(&inner_end), [100, 3200]);
}

#[track_caller]
fn assert_each_form(traced: &Traced) {
    assert_eq!(
        traced.allocated(&["work", "each_form"]),
        [701, 100 * (8 + 24 + 8 + 128 + 256 + 8 + 400) + 77]
    );
    assert_eq!(traced.leaked(&["each_form"]), [1, 77]);
    assert!(
        traced
            .metric("heapalloccnt")
            .0
            .iter()
            .flat_map(|(stack, _)| stack)
            .all(|name| !name.contains("preload"))
    );
}

#[test]
fn another_allocator_keeps_serving_and_is_traced() {
    for library in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"] {
        let scratch = scratch_with("containers.cpp", "");
        if !scratch.ok(&format!("cc -print-file-name={library}")).stdout.starts_with('/') {
            skip(&format!("{library} is not installed"));
            continue;
        }
        scratch.ok(&format!("c++ -O2 -g containers.cpp -o linked -l:{library}"));
        let mut scratch = Some(scratch);
        for script in [
            format!("LD_PRELOAD={library} collect app -O run.er -H on ./containers"),
            format!("collect app -O run.er -H on env LD_PRELOAD={library} ./containers"),
            "collect app -O run.er -H on ./linked".to_owned(),
        ] {
            let traced = Traced::record(scratch.take().unwrap(), &script);
            // glibc's smallest block has 24 bytes.
            assert_eq!(traced.run.stdout, "8\nok\n", "{script}");
            assert_each_form(&traced);
            scratch = Some(traced.scratch);
        }
    }
}

#[test]
fn cxx_code_that_a_c_program_loads_is_traced_and_can_throw() {
    let scratch = scratch_with("host.c", "");
    scratch.copy("tests/e2e/tracing/programs/containers.cpp");
    scratch.ok("c++ -O2 -g -shared -fPIC containers.cpp -o plugin.so");
    let traced = Traced::record(scratch, "collect app -O run.er -H on ./host");
    assert_each_form(&traced);
    Traced::record(traced.scratch, "collect app -O run.er -i on ./host");
}

#[test]
fn counts_agree_with_valgrind() {
    if !installed(&["valgrind", "sqlite3"]) {
        return;
    }
    let scratch = scratch_with("containers.cpp", "");
    scratch.copy("bench/workloads/query.sql");
    scratch.ok("sed -i s/400000/4000/ query.sql");
    // The one request that valgrind refuses by ending the program.
    scratch.ok("sed -i '/^ *too_much();/d' containers.cpp && c++ -O2 containers.cpp -o containers");
    for command in ["sqlite3 :memory: '.read query.sql'", "./containers"] {
        let options = "--run-libc-freeres=no --run-cxx-freeres=no --undef-value-errors=no";
        let report = scratch.ok(&format!("valgrind {options} {command}")).stderr.replace(',', "");
        let figure = |after: &str| {
            report.split_once(after).unwrap().0.rsplit(' ').next().unwrap().parse::<u64>().unwrap()
        };
        scratch.ok(&format!("collect app -O run.er -H on {command}"));
        let ours = ["heapalloccnt", "heapleakcnt"].map(|metric| scratch.folded("run.er", metric).total());
        assert_eq!(ours, [figure(" allocs"), figure(" blocks")], "{command}\n{report}");
    }
}

#[test]
fn sampled_totals_are_unbiased() {
    let traced = Traced::program("sizes.c", "-H sample=4K");
    // Each figure rests on at least 8,000 samples, so 6% is over five standard deviations.
    for (function, count, bytes) in
        [("tiny", 64, 1024), ("middling", 1, 3072), ("grown", 2, 2000), ("kept", 1, 1000)]
    {
        let [found_count, found_bytes] = traced.allocated(&[function]);
        assert_near(found_count, 40_000 * count, 0.06);
        assert_near(found_bytes, 40_000 * bytes, 0.06);
        let leaked = if function == "kept" { [found_count, found_bytes] } else { [0, 0] };
        assert_eq!(traced.leaked(&[function]), leaked, "{function}");
    }
    assert_eq!(traced.allocated(&["huge"]), [100, 100 << 20]);
    assert_near(traced.metric("heaptempcnt").under(&["tiny"]), 40_000 * 64, 0.06);
    assert!(traced.display("-allocs").stdout.contains("Estimated from sampled blocks"));
}

#[test]
fn the_call_of_a_functions_own_part_is_no_recursion() {
    let traced = Traced::program("parts.c", "-H on");
    traced.scratch.ok("nm parts | grep guarded.part && nm parts | grep nested.part");
    let bytes = traced.metric("heapallocbytes");
    assert_eq!(bytes.under(&["guarded", "guarded"]), 0, "{bytes:?}");
    assert_eq!([2, 3].map(|depth| bytes.under(&vec!["nested"; depth])), [100, 0], "{bytes:?}");
    let calls = "(FNAME(\"main\"), FNAME(\"guarded\"), FNAME(\"malloc\")) ORDERED IN USTACK";
    assert_eq!(traced.rows(&format!("-filters '{calls}' -metrics i+heapallocbytes -functions"))[0][0], "10");
    // The call is an instruction all the same.
    let disasm = traced.display("-printmode csv -metrics i+heapallocbytes -disasm nested").stdout;
    assert!(disasm.lines().any(|row| row.contains(",300,") && row.contains("call")), "{disasm}");
}
