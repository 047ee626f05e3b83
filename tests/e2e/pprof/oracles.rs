//! Fresh profiles, against google-pprof and jeprof.

use super::{CPU, TCMALLOC, Text, profile_with_jemalloc, shop};
use crate::support::Scratch;

/// The functions of `shop`. The tools spell the C library's differently, and misname stripped code.
fn own_rows(text: &Text) -> Vec<(&String, &(f64, f64))> {
    let is_own = |name: &str| {
        ["main", "burn", "stock", "churn", "descend", "worker", "do_", "tc_"]
            .iter()
            .any(|own| name.starts_with(own))
    };
    text.rows.iter().filter(|(name, _)| is_own(name)).collect()
}

#[track_caller]
fn assert_agrees(scratch: &Scratch, tool: &str, arguments: &str) {
    let theirs = Text::of(scratch, &format!("{tool} --text {arguments}"));
    let ours = Text::of(scratch, &format!("display pprof --text {arguments}"));
    assert!(!own_rows(&theirs).is_empty(), "{arguments}: {theirs:#?}");
    let [mut our_rows, mut their_rows] = [&ours, &theirs].map(own_rows);
    if tool == "jeprof" {
        // It charges `new` to the nearest name in Debian's stripped jemalloc.
        [&mut our_rows, &mut their_rows]
            .into_iter()
            .for_each(|rows| rows.retain(|(name, _)| *name != "tc_new_connection"));
    }
    assert_eq!((&ours.total, our_rows), (&theirs.total, their_rows), "{arguments}");
}

#[test]
fn a_cpu_profile_agrees_with_google_pprof() {
    let Some(scratch) = shop() else { return };
    scratch.ok(&format!("{CPU} ./shop"));
    for options in ["", "--focus=descend", "--ignore=descend", "--focus=shop.cpp:40"] {
        // binutils may name inlined code after its caller, so only the real functions' sums are compared.
        let [theirs, ours] = ["google-pprof", "display pprof"]
            .map(|tool| Text::of(&scratch, &format!("{tool} --text {options} shop cpu.prof")));
        assert_eq!(ours.total, theirs.total);
        for name in ["main", "burn"] {
            assert_eq!(ours.rows[name], theirs.rows[name], "{name} with {options}");
        }
        assert_eq!(ours.rows.get("descend"), theirs.rows.get("descend"), "{options}");
    }
    let by_address = |tool| {
        let Text { rows, .. } = Text::of(&scratch, &format!("{tool} --text --addresses shop cpu.prof"));
        let leaves = rows.into_iter().filter(|(_, (flat, _))| *flat > 0.);
        leaves.map(|(name, (flat, _))| (name[..16].to_owned(), flat)).collect::<Vec<_>>()
    };
    assert_eq!(by_address("display pprof"), by_address("google-pprof"));
    let listed =
        |tool| scratch.ok(&format!("{tool} --list=burn shop cpu.prof | grep -E '^ +[0-9]+ +[0-9]+ '")).stdout;
    assert_eq!(listed("display pprof"), listed("google-pprof"));
}

#[test]
fn tcmalloc_s_heaps_agree_with_google_pprof() {
    let Some(scratch) = shop() else { return };
    scratch.ok(&format!(
        "{TCMALLOC} ./shop && LD_PRELOAD=libtcmalloc.so.4 TCMALLOC_SAMPLE_PARAMETER=65536 ./shop reports"
    ));
    for options in ["", "--show_bytes --alloc_space", "--inuse_objects", "--alloc_objects"] {
        assert_agrees(&scratch, "google-pprof", &format!("{options} shop exact.0001.heap"));
    }
    for (file, name) in [("sampled.heap", "worker"), ("growth.heap", "main")] {
        let [theirs, ours] = ["google-pprof", "display pprof"]
            .map(|tool| Text::of(&scratch, &format!("{tool} --text --show_bytes shop {file}")));
        assert_eq!((&ours.total, ours.cumulative(name)), (&theirs.total, theirs.cumulative(name)), "{file}");
    }
    let exact = Text::of(&scratch, "display pprof --show_bytes --alloc_space exact.0001.heap");
    assert_eq!(exact.flat("churn"), 500. * 20000.);
}

#[test]
fn jemalloc_s_heap_and_threads_agree_with_jeprof() {
    let Some(scratch) = shop() else { return };
    profile_with_jemalloc(&scratch, "je.heap");
    let choices = [
        "--show_bytes",
        "--inuse_objects",
        "--alloc_objects --thread=1",
        "--alloc_space --exclude=stock",
        "--retain='^(main|churn)'",
    ];
    for options in choices {
        assert_agrees(&scratch, "jeprof", &format!("{options} shop je.heap"));
    }
    let each = scratch.ok("display pprof --thread='*' je.heap | grep Total").stdout;
    assert!(each.starts_with("Total (t0): ") && each.ends_with(" MB [my worker]\n"), "{each}");
    let by_name = Text::of(&scratch, "display pprof --thread='my worker' je.heap");
    assert_eq!(by_name, Text::of(&scratch, "display pprof --thread=1 je.heap"));
}

#[test]
fn a_block_is_charged_to_the_allocator_s_caller_however_jemalloc_is_linked() {
    let Some(scratch) = shop() else { return };
    profile_with_jemalloc(&scratch, "shared.heap");
    scratch.ok("g++ -O1 -g -pthread shop.cpp -o whole -l:libjemalloc_pic.a -ldl");
    scratch.ok(
        "MALLOC_CONF=prof:true,prof_final:true,lg_prof_sample:14 ./whole && mv jeprof.*.heap static.heap",
    );
    for file in ["shared.heap", "static.heap"] {
        let text = Text::of(&scratch, &format!("display pprof --show_bytes {file}"));
        let stacks = scratch.folded(file, "heapleakbytes").0;
        for name in ["do_free", "tc_new_connection"] {
            assert!(text.flat(name) >= 300_000., "{file}: {text:#?}");
            assert!(stacks.iter().any(|(stack, _)| stack.last().unwrap() == name), "{file}: {stacks:#?}");
        }
    }
}

#[test]
fn contention_agrees_with_google_pprof() {
    let Some(scratch) = shop() else { return };
    scratch.ok(&format!("{TCMALLOC} ./shop"));
    // The stacks of a heap profile, as waits of so many cycles as they hold bytes.
    let rows =
        r"s/^ *[0-9]+: +[0-9]+ \[ *([0-9]+): +([0-9]+)\]/\2 \1/; s/MAPPED_LIBRARIES:/--- Memory map: ---/";
    let header = r"--- contention\ncycles/second = 2000000\nsampling period = 3\n";
    scratch.ok(&format!("(printf -- '{header}'; tail -n +2 exact.0001.heap | sed -E '{rows}') > waits"));
    assert_agrees(&scratch, "google-pprof", "shop waits");
    assert_agrees(&scratch, "google-pprof", "--contentions shop waits");
    assert_eq!(Text::of(&scratch, "display pprof --mean_delay waits").flat("churn"), 0.01);
}

#[test]
fn a_base_from_another_run_cancels_although_its_addresses_differ() {
    let Some(scratch) = shop() else { return };
    scratch.ok(&format!(
        "{TCMALLOC} ./shop && mv exact.0001.heap first && {TCMALLOC} ./shop && mv exact.0001.heap second"
    ));
    assert_eq!(scratch.ok("display pprof --show_bytes --drop_negative --base=first second").stdout, "");
    scratch.ok(&format!(
        "g++ -O0 -g -pthread shop.cpp -o other && {TCMALLOC} ./other && mv exact.0001.heap rebuilt"
    ));
    scratch.ok("display pprof --raw first > dumped && display export -f pprof -o exported first");
    for base in ["rebuilt", "dumped", "exported"] {
        let growth = Text::of(
            &scratch,
            &format!("display pprof --alloc_objects --drop_negative --base={base} first second"),
        );
        assert_eq!(growth.flat("churn"), 500., "{base}");
    }
    for options in ["--base=exported", "--drop_negative --base=dumped shop"] {
        assert_eq!(
            scratch.ok(&format!("display pprof --show_bytes {options} second")).stdout,
            "",
            "{options}"
        );
    }
    let doubled = Text::of(&scratch, "display pprof --alloc_objects first second");
    assert_eq!(doubled.flat("churn"), 1000.);
    let difference = Text::of(&scratch, "display pprof --alloc_objects --base first first second");
    assert_eq!(difference.flat("churn"), 500.);
}

#[test]
fn raw_dumps_keep_everything_and_pass_between_the_tools() {
    let Some(scratch) = shop() else { return };
    scratch.ok(&format!("{CPU} ./shop && {TCMALLOC} ./shop && collect app -O run.er ./shop"));
    profile_with_jemalloc(&scratch, "je.heap");
    scratch.ok("google-pprof --raw shop cpu.prof > theirs.raw");
    let cases = [
        ("cpu.prof", "--lines", Some("jeprof")),
        ("exact.0001.heap", "--alloc_objects", Some("google-pprof")),
        ("je.heap", "--show_bytes --thread=1", Some("jeprof")),
        ("run.er", "--lines", None),
        ("--alloc_objects exact.0001.heap exact.0001.heap", "", None),
    ];
    let report = |options, input: &str| scratch.ok(&format!("display pprof {options} {input}")).stdout;
    let before = cases.map(|(input, options, _)| report(options, input));
    for (number, (input, ..)) in cases.iter().enumerate() {
        scratch.ok(&format!("display pprof --raw {input} > {number}.raw"));
    }
    let direct = Text::of(&scratch, "display pprof cpu.prof");
    scratch.ok("rm shop");
    for (number, ((_, options, reader), before)) in cases.into_iter().zip(before).enumerate() {
        assert_eq!(report(options, &format!("{number}.raw")), before);
        let Some(reader) = reader else { continue };
        let options = options.replace("--lines", "");
        let [theirs, ours] = [reader, "display pprof"]
            .map(|tool| Text::of(&scratch, &format!("{tool} --text {options} {number}.raw")));
        assert_eq!(theirs.total, ours.total);
        let name = if number == 2 { "worker" } else { "main" };
        assert_eq!(theirs.cumulative(name), ours.cumulative(name));
    }
    let theirs = Text::of(&scratch, "display pprof theirs.raw");
    assert_eq!((&theirs.total, theirs.rows["burn"]), (&direct.total, direct.rows["burn"]));
}
