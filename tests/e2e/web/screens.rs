//! Each screen's numbers, served and in a report.

use serde_json::Value;

use super::*;
use crate::display::synthetic::pair;

const OWN: [(&str, &str); 3] =
    [("name.exact", "name"), ("own.0.exact", "e.totalcpu"), ("own.1", "e.totalcpu.percent")];
const ATTRIBUTED: [(&str, &str); 3] =
    [("name.exact", "name"), ("total.0.exact", "a.totalcpu"), ("total.1", "a.totalcpu.percent")];

#[test]
fn the_first_screen_says_what_ran_and_where_the_time_went() {
    let scratch = pair();
    in_both(&scratch, "a.er", |browser| {
        assert_eq!(browser.text(".run .command"), "./shop \"two words\"");
        assert!(browser.text(".run .faint").contains("ran 2.00 s · exited with status 0 · on box"));
        assert_eq!(browser.texts(".tile span"), ["Total CPU Time", "2.00 s"]);
        assert_same(&browser.rows(".hottest"), &listed(&scratch, "-functions a.er"), &OWN);
        assert_eq!(describe_frame(browser, 1, 0.3), ["main", "1.30 s 65.0%"]);
        assert_eq!(browser.texts(".warnings"), [""; 0]);
        browser.tab("Recording");
        assert!(browser.text(".recording").contains("Notea note"));
    });
}

#[test]
fn the_table_of_functions_sorts_and_searches() {
    let scratch = pair();
    in_both(&scratch, "a.er", |browser| {
        assert_functions(browser, &scratch, "totalcpu", "a.er");
        let rows = browser.rows(".functions");
        assert_eq!([&rows[0]["own.0"], &rows[0]["own.1"], &rows[0]["object"]], ["650 ms", "32.5%", "shop"]);
        for (heading, sort) in [("Total", "i.totalcpu"), ("Total", "-i.totalcpu"), ("Function", "name")] {
            browser.click(".head button", heading);
            assert_functions(browser, &scratch, "totalcpu", &format!("-sort {sort} a.er"));
        }
        browser.press(&["/"]);
        browser.type_text("NS::");
        let rows = browser.rows(".functions");
        let names: Vec<_> = rows.iter().map(|row| [&row["name"], &row["name.exact"]]).collect();
        assert_eq!(names, [["ns::ov", "ns::ov(double)"], ["ns::ov", "ns::ov(int)"]]);
    });
}

#[test]
fn the_flame_graph_zooms_and_inverts() {
    let scratch = pair();
    in_both(&scratch, "a.er", |browser| {
        browser.tab("Flame graph");
        assert_eq!(describe_frame(browser, 2, 0.3), ["rec", "700 ms 35.0%"]);
        assert_eq!(describe_frame(browser, 2, 0.4), ["spin", "600 ms 30.0%"]);
        let apply = frame_at(browser, 1, 0.8);
        browser.click_at(apply, "left", 1);
        assert_eq!(browser.text(".selection .whole-name"), "apply");
        assert_eq!(describe_frame(browser, 2, 0.1), ["ns::ov(int)", "550 ms 27.5%"]);
        assert_eq!(describe_frame(browser, 2, 0.9), ["ns::ov(double)", "100 ms 5.0%"]);
        browser.click(".button", "Zoom out");
        assert_eq!(describe_frame(browser, 1, 0.1)[0], "main");
        browser.click(".button", "Inverted");
        assert_eq!(describe_frame(browser, 1, 0.1), ["spin", "650 ms 32.5%"]);
        assert_eq!(describe_frame(browser, 2, 0.1), ["rec", "400 ms 20.0%"]);
    });
}

#[test]
fn a_search_dims_the_other_frames_and_counts_each_stack_once() {
    let (scratch, Some(mut browser)) = (pair(), Browser::start()) else { return };
    let gui = Gui::start(&scratch, "a.er");
    browser.visit(&format!("{}#screen=flame", gui.url));
    let colours = "[1, 2].map((level) => document.querySelector('.flame canvas').getContext('2d')
        .getImageData(200, level * 19 + 3, 1, 1).data.join())";
    let before = browser.eval(colours);
    browser.press(&["/", "r", "e"]);
    let after = browser.eval(colours);
    assert!(before[0] != after[0] && before[1] == after[1], "{before} {after}");
    let filter = r#"-filters 'FNAME(".*re.*") SOME IN USTACK' -functions a.er"#;
    assert_eq!(printed(&scratch, "text", filter)[0]["i.totalcpu"], 1.3);
    assert_eq!(browser.text(".found"), "2 functions found: 1.30 s 65.0%");
}

#[test]
fn the_call_tree_unfolds_to_the_printed_one() {
    let scratch = pair();
    in_both(&scratch, "a.er", |browser| {
        browser.tab("Call tree");
        for (direction, view) in [("Top down", "calltree"), ("Inverted", "inverted")] {
            browser.click(".button", direction);
            while !browser.texts(".twisty.closed").is_empty() {
                browser.click(".twisty.closed", "");
            }
            // Equal siblings may come in either order.
            let mut both = [browser.rows(".tree"), printed(&scratch, "text", &format!("-{view} a.er"))];
            for (rows, name) in both.iter_mut().zip(["name.exact", "name"]) {
                let mut path = Vec::new();
                for row in rows.iter_mut() {
                    path.truncate(row["depth"].as_u64().unwrap() as usize);
                    path.push(row[name].to_string());
                    row["path"] = path.join(" ").into();
                }
                rows.sort_by_key(|row| row["path"].to_string());
            }
            assert_same(&both[0], &both[1], &[&ATTRIBUTED[..], &[("path", "path")]].concat());
        }
        let open = browser.rows(".tree").len();
        browser.click(".twisty.open", "");
        assert!(open > 10 && browser.rows(".tree").len() == 1);
    });
}

#[test]
fn callers_and_callees_lead_from_one_function_to_the_next() {
    let scratch = pair();
    in_both(&scratch, "a.er", |browser| {
        browser.tab("Callers and callees");
        for (function, next) in [("spin", "rec"), ("rec", "main")] {
            let mut panel = printed(&scratch, "text", &format!("-csingle {function} a.er"));
            // The page has no row for a call that is credited with nothing.
            panel.retain(|row| row["a.totalcpu"] != 0.);
            let (callers, mut rest): (Vec<Value>, _) =
                panel.into_iter().partition(|row| row["role"] == "caller");
            rest[0]["name"] = Value::Null;
            assert_same(&browser.rows(".callers"), &callers, &ATTRIBUTED);
            assert_same(&browser.rows(".callees"), &rest, &ATTRIBUTED);
            browser.click(".callers .row .symbol", next);
            assert_eq!(browser.text(".callers h2"), format!("Callers of {next}"));
        }
    });
}

#[test]
fn the_call_graph_has_a_node_for_each_function() {
    let scratch = pair();
    in_both(&scratch, "a.er", |browser| {
        browser.tab("Call graph");
        let titles =
            browser.eval("[...document.querySelectorAll('.node > title')].map((it) => it.textContent)");
        let functions = listed(&scratch, "-functions a.er");
        assert_eq!(titles.as_array().unwrap().len(), functions.len());
        for row in functions {
            let [own, total] = ["e", "i"].map(|of| row[format!("{of}.totalcpu.percent")].as_f64().unwrap());
            let mut titles = titles.as_array().unwrap().iter().map(|title| title.as_str().unwrap());
            let title = titles.find(|title| title.lines().next() == row["name"].as_str()).unwrap();
            assert!(
                title.contains(&format!("({own:.1}%)\ntotal")) && title.ends_with(&format!("({total:.1}%)"))
            );
        }
        browser.click(".node", "square");
        assert_eq!(browser.text(".selection .whole-name"), "square");
        assert!(browser.text(".node.selected").starts_with("square"));
    });
}

#[test]
fn source_and_instructions_are_shaded_by_their_values() {
    let scratch = pair();
    scratch.write(".erprof.rc", "addpath text\n");
    in_both(&scratch, "a.er", |browser| {
        for (tab, view) in [("Source", "source"), ("Disassembly", "disasm")] {
            browser.tab(tab);
            let (shown, printed) =
                (browser.rows(".listing"), printed(&scratch, "text", &format!("-{view} spin a.er")));
            let pairs = [("text", "name"), ("own.0.exact", "e.totalcpu"), ("total.0.exact", "i.totalcpu")];
            assert_same(&shown, &printed, &pairs);
            for (shown, printed) in shown.iter().zip(&printed) {
                assert_eq!(shown["heat"].as_f64() > Some(0.), printed["i.totalcpu"].as_f64() > Some(0.));
            }
        }
    });
}

#[test]
fn a_report_can_leave_the_source_out() {
    let (scratch, Some(mut browser)) = (pair(), Browser::start()) else { return };
    scratch.write(".erprof.rc", "addpath text\n");
    browser.visit(&report(&scratch, "--no-source a.er"));
    assert_eq!(browser.texts(".tabs a")[5..], ["Call graph", "Recording"]);
    let held = unpacked(&scratch);
    assert!(held.contains("spin") && !held.contains("sum += square"));
}
