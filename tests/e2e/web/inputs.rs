//! Real recordings, and inputs that lack times, binaries or metrics.

use super::*;

#[test]
fn the_picker_offers_every_metric_of_a_traced_run() {
    let (scratch, Some(mut browser)) = (Scratch::new(), Browser::start()) else { return };
    scratch.copy("tests/e2e/tracing/programs/check.h");
    scratch.build("tests/e2e/tracing/programs/heap_shape.c");
    scratch.ok("collect app -H on -i on -s on -O a.er ./heap_shape");
    let gui = Gui::start(&scratch, "a.er");
    for url in [&gui.url, &report(&scratch, "a.er")] {
        browser.visit(url);
        let groups =
            browser.eval("[...document.querySelectorAll('#metric optgroup')].map((it) => it.label).sort()");
        assert_eq!(groups, serde_json::json!(["Heap", "I/O", "Locks", "Time"]));
        for metric in ["heapallocbytes", "heapleakcnt", "heappeakbytes"] {
            browser.choose("#metric", metric);
            assert_functions(&mut browser, &scratch, metric, &format!("-sort i.{metric} a.er"));
        }
        assert!(browser.texts(".lane .label").contains(&"Heap size".to_owned()));
    }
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
