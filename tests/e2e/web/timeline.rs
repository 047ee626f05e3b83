//! The timeline, and the selections that are made on it.

use erprof_format::EventKind;

use super::*;
use crate::display::synthetic::{MAIN_CALLS_SPIN, MILLISECOND, Recorder, SHOP, SPIN, folder, pair};

#[test]
fn a_dragged_range_filters_every_view() {
    let (scratch, Some(mut browser)) = (pair(), Browser::start()) else { return };
    scratch.write(".erprof.rc", "addpath text\n");
    let gui = Gui::start(&scratch, "a.er");
    browser.visit(&gui.url);
    let [from, to] = [0.7775, 0.2525].map(|share| browser.locate(".overlay", "", [share, 0.5]));
    browser.drag(from, to);
    let url = browser.url();
    let (from, to) = url.split_once("range=").unwrap().1.split_once('-').unwrap();
    let milliseconds = [from, to].map(|bound| bound.parse::<u64>().unwrap() / MILLISECOND);
    assert!(milliseconds[0].abs_diff(505) < 5 && milliseconds[1].abs_diff(1555) < 5, "{url}");
    let filter = format!("-filters 'TSTAMP >= {from} && TSTAMP < {to}' a.er");
    let printed = |view: &str| printed(&scratch, "text", &format!("{filter} {view}"));

    assert_eq!(printed("-functions")[0]["e.totalcpu"], 1.05);
    assert_eq!(browser.text(".tile .value"), "1.05 s");
    assert_eq!(browser.texts(".lane.metric .lane-total"), ["1.05 s", "790 ms", "260 ms"]);
    assert_eq!(describe_frame(&mut browser, 1, 0.1), ["main", "790 ms 75.2%"]);
    assert_functions(&mut browser, &scratch, "totalcpu", &filter);
    browser.click(".functions .symbol", "spin");
    assert_eq!(browser.text(".selection dd.own"), "190 ms 18.1%");
    browser.tab("Call tree");
    assert_same(&browser.rows(".tree"), &printed("-calltree"), &[("total.0.exact", "a.totalcpu")]);
    browser.tab("Callers and callees");
    assert_same(
        &browser.rows(".callers"),
        &printed("-csingle spin")[..2],
        &[("total.0.exact", "a.totalcpu")],
    );
    browser.tab("Call graph");
    assert!(browser.text(".node.selected").contains("190 ms"));
    for (tab, view) in [("Source", "-source spin"), ("Disassembly", "-disasm spin")] {
        browser.tab(tab);
        assert_same(&browser.rows(".listing"), &printed(view), &[("total.0.exact", "i.totalcpu")]);
    }

    browser.click(".button", "Zoom to range");
    assert_eq!(browser.text(".tick"), "0.6 s");
    browser.click(".button", "Show all");
    assert_functions(&mut browser, &scratch, "totalcpu", "a.er");
}

#[test]
fn picked_threads_filter_too() {
    let (scratch, Some(mut browser)) = (pair(), Browser::start()) else { return };
    let gui = Gui::start(&scratch, "a.er");
    browser.visit(&gui.url);
    assert_eq!(browser.texts(".lane.metric .label"), ["shop", "shop", "worker"]);
    assert_eq!(browser.texts(".lane.metric .lane-total"), ["2.00 s", "1.30 s", "700 ms"]);
    browser.click(".lane-name", "worker");
    assert_functions(&mut browser, &scratch, "totalcpu", "-thread_select 2 a.er");
    browser.click(".range-fields input", "");
    browser.type_text("1.7");
    browser.press(&["Enter"]);
    assert_functions(
        &mut browser,
        &scratch,
        "totalcpu",
        "-filters 'THRID == 2 && TSTAMP >= 1700000000' a.er",
    );
    browser.press(&["Escape"]);
    assert_functions(&mut browser, &scratch, "totalcpu", "a.er");
}

#[test]
fn lanes_show_cpu_memory_pauses_and_sample_points() {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "a.er", SHOP);
    let sizes = recorder.writer.stream(EventKind::HeapSize);
    for (thread, heap) in [(0, 1 << 20), (1, 3 << 20), (0, 2 << 20)] {
        recorder.event(sizes, 0, &[], [heap, 2 * heap, 0, 0]);
        recorder.run(thread, &[MAIN_CALLS_SPIN, SPIN], 1000);
        recorder.sample_point("lap");
    }
    recorder.event(sizes, 0, &[], [0; 4]);
    recorder.writer.pause(1500 * MILLISECOND);
    recorder.writer.resume(2250 * MILLISECOND);
    recorder.finish();
    in_both(&scratch, "a.er", |browser| {
        assert_eq!(browser.texts(".lane .label"), ["shop", "Heap size", "Resident memory", "shop", "worker"]);
        let mut at = |lane: &str, share: f64| {
            let [x, _] = browser.locate(".overlay", "", [share, 0.]);
            let [_, y] = browser.locate(".lane", lane, [0., 0.2]);
            browser.hover([x, y]);
            browser.text(".tooltip b")
        };
        assert_eq!([0.2, 0.5, 0.8].map(|share| at("Heap size", share)), ["1.00 MiB", "3.00 MiB", "2.00 MiB"]);
        assert_eq!(at("Resident memory", 0.5), "6.00 MiB");
        assert_eq!([0.2, 0.5].map(|share| at("worker", share)), ["0%", "100%"]);
        let pause =
            browser.eval("['left', 'width'].map((side) => document.querySelector('.pause').style[side])");
        assert_eq!(pause, serde_json::json!(["50%", "25%"]));
        assert_eq!(
            browser.eval("document.querySelectorAll('.mark')[1].title"),
            "Sample point “lap” at 1.000 s"
        );
    });
    let (Some(mut browser), gui) = (Browser::start(), Gui::start(&scratch, "a.er")) else { return };
    for (range, peak) in [("0-500000000", "1.00 MiB"), ("1500000000-2500000000", "3.00 MiB")] {
        browser.visit(&format!("{}#range={range}", gui.url));
        assert_eq!(browser.text(".lane.heap .lane-total"), peak);
    }
}
