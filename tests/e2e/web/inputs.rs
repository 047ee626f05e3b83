//! Real recordings, and inputs that lack times, binaries or metrics.

use erprof_format::{EventKind, Unit};

use super::*;
use crate::display::synthetic::{MAIN_CALLS_REC, MAIN_CALLS_SPIN, REC, Recorder, SHOP, SPIN, folder, pair};
use crate::heap::mono;
use crate::support::installed;

#[test]
fn the_picker_offers_every_metric_of_a_traced_run() {
    let (scratch, Some(mut browser)) = (Scratch::new(), Browser::start()) else { return };
    scratch.copy("tests/e2e/tracing/programs/check.h");
    scratch.build("tests/e2e/tracing/programs/heap_shape.c");
    scratch.ok("collect app --wall -h page-faults -H on -i on -s on -O a.er ./heap_shape");
    let gui = Gui::start(&scratch, "a.er");
    for url in [&gui.url, &report(&scratch, "a.er")] {
        browser.visit(url);
        let groups =
            browser.eval("[...document.querySelectorAll('#metric optgroup')].map((it) => it.label).sort()");
        assert_eq!(groups, serde_json::json!(["Counters", "Heap", "I/O", "Locks", "Time"]));
        for metric in ["heapallocbytes", "heapleakcnt", "heappeakbytes"] {
            browser.choose("#metric", metric);
            assert_functions(&mut browser, &scratch, metric, &format!("-sort i.{metric} a.er"));
        }
        assert!(browser.texts(".lane .label").contains(&"Heap size".to_owned()));
        browser.tab("Overview");
        assert_eq!(browser.text(".hottest .symbol"), "hold");
        browser.tab("Source");
        assert!(browser.text(".listing .rows").contains("malloc("));
    }
}

#[test]
fn tables_show_a_quotient_and_graphs_its_divisor() {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "a.er", SHOP);
    for (name, counts) in [("cycles", [3000, 1000]), ("insts", [1500, 2500])] {
        let stream = recorder.writer.stream(EventKind::Counter { name: name.into(), unit: Unit::Count });
        recorder.event(stream, 0, &[MAIN_CALLS_SPIN, SPIN], [counts[0], 0, 0, 0]);
        recorder.event(stream, 0, &[MAIN_CALLS_REC, REC], [counts[1], 0, 0, 0]);
    }
    recorder.finish();
    in_both(&scratch, "a.er", |browser| {
        browser.choose("#metric", "IPC");
        assert_eq!(browser.text(".tile[aria-pressed=true] .value"), "1.000");
        assert_eq!(browser.text(".stand-in"), "Graphs, trees and lanes show cycles");
        assert_eq!(describe_frame(browser, 2, 0.1), ["spin", "3,000 75.0%"]);
        assert_functions(browser, &scratch, "IPC", "a.er");
        browser.click(".functions .symbol", "rec");
        assert_eq!(browser.text(".selection dd.own"), "2.500");
        browser.tab("Callers and callees");
        assert_eq!(browser.rows(".callers")[0]["total.0"], "2.500");
    });
}

#[test]
fn a_recording_without_metrics_still_says_what_ran() {
    let scratch = Scratch::new();
    scratch.ok("collect app -p off -O a.er true");
    in_both(&scratch, "a.er", |browser| {
        assert!(browser.text(".warnings").contains("no metric was recorded"));
        assert!(browser.text(".recording").contains("Commandtrue"));
    });
}

#[test]
fn other_tools_profiles_need_neither_times_nor_binaries() {
    let scratch = pair();
    scratch.write("a.folded", "main;parse;lex 30\nmain;parse 10\nmain;emit 60\n");
    in_both(&scratch, "a.folded", |browser| {
        assert_eq!(browser.text(".tile .value"), "100");
        assert_eq!(describe_frame(browser, 2, 0.9), ["parse", "40 40.0%"]);
        assert_eq!(browser.texts(".timeline"), [""; 0]);
        browser.tab("Disassembly");
        assert!(browser.text(".listing .notice").contains("“emit” has no instructions"));
    });
    scratch.ok("display export -f pprof -o a.pb.gz a.er");
    in_both(&scratch, "a.pb.gz", |browser| {
        let metric = browser.eval("document.getElementById('metric').value");
        assert_functions(browser, &scratch, metric.as_str().unwrap(), "a.pb.gz");
    });
    in_both(&scratch, "a.er a.folded", |browser| {
        assert_eq!(browser.text(".tile"), "Total CPU Timenot recordedfrom 2.00 s");
        let row = &browser.rows(".hottest")[0];
        assert_eq!([&row["own.0"], &row["own.2"], &row["own.4"]], ["650 ms", "", ""]);
        assert_eq!(describe_frame(browser, 1, 0.1), ["main", "1.30 s → –"]);
        browser.tab("Call graph");
        assert!(browser.text(".graph .hint").starts_with("Total CPU Time: 2.00 s"));
    });
}

#[test]
fn a_mono_log_opens_in_the_heap_explorer() {
    let Some(scratch) = mono::record("Shapes", "heapshot") else { return };
    in_both(&scratch, "a.mlpd", |browser| {
        assert_eq!(browser.texts(".tabs a"), ["Heap"]);
        browser.click(".sets .tag", "1");
        let printed = printed(&scratch, "heap", "-snapshot 1 -classes a.mlpd");
        assert_same(&browser.rows(".breakdown"), &printed, &[("name", "name"), ("bytes.exact", "bytes")]);
    });
}

#[test]
fn the_rc_files_hide_objects_under_a_selection_too() {
    let (scratch, Some(mut browser)) = (pair(), Browser::start()) else { return };
    scratch.write(".erprof.rc", "object_hide libutil.so\n");
    let gui = Gui::start(&scratch, "a.er");
    browser.visit(&format!("{}#range=500000000-1700000000", gui.url));
    let filter = "-filters 'TSTAMP >= 500000000 && TSTAMP < 1700000000' a.er";
    assert_functions(&mut browser, &scratch, "totalcpu", filter);
    assert!(browser.texts(".functions .symbol").contains(&"<libutil.so>".to_owned()));
}

#[test]
fn java_has_its_view_modes() {
    let scratch = Scratch::new();
    if !installed(&["java", "javac", "chromium"]) {
        return;
    }
    scratch.build("tests/e2e/java/programs/Shapes.java");
    scratch.ok("collect app -p hi -a off -O a.er java Shapes mix collect");
    in_both(&scratch, "a.er", |browser| {
        let lists = ["user", "expert", "machine"].map(|mode| {
            browser.choose("#mode", mode);
            let printed = listed(&scratch, &format!("-viewmode {mode} -limit 51 -functions a.er"));
            let shown = browser.rows(".hottest");
            assert_same(&shown, &printed, &[("name.exact", "name"), ("own.0.exact", "e.totalcpu")]);
            shown
        });
        assert_ne!(lists[0], lists[2]);
        assert!(browser.texts(".lane .label").contains(&"GC pauses".to_owned()));
    });
}

#[test]
fn a_search_goes_by_the_shown_names_and_a_report_says_what_it_has_cut() {
    let scratch = Scratch::new();
    let stacks = (0..12_000).map(|index| format!("main;fn{index} {}\n", 20_000 - index));
    scratch.write(
        "a.folded",
        stacks.collect::<String>() + "main;deep;std::vector<std::string>::push_back(int) 900000\n",
    );
    let (Some(mut browser), gui) = (Browser::start(), Gui::start(&scratch, "a.folded")) else { return };
    for (url, has_all) in [(&gui.url, true), (&report(&scratch, "a.folded"), false)] {
        for (search, count) in
            [("vector::push", 1), ("string", 0), ("<std::string", 1), ("fn11999", has_all.into())]
        {
            browser.visit(&format!("{url}#screen=functions&search={search}"));
            assert_eq!(browser.rows(".functions").len(), count, "{search}");
            assert_eq!(browser.text(".functions .status").contains("among the 10,000"), !has_all);
        }
        browser.visit(&format!("{url}#screen=tree&search=push_back"));
        assert_eq!(browser.text(".tree .match"), "std::vector::push_back");
    }
}
