//! The heap explorer, against `display heap`.

use super::*;

const COUNTS: [(&str, &str); 3] = [("name", "name"), ("objects.exact", "objects"), ("bytes.exact", "bytes")];

/// Each item of the menu, what is then chosen, and the command that does the same.
const FILTERS: [(&str, &str, &str); 11] = [
    ("Of class…", "plane::Circle", "-class plane::Circle"),
    ("Referencing class…", "plane::Circle", "-referencing plane::Circle"),
    ("Referenced by class…", "plane::Circle", "-referenced_by plane::Circle"),
    ("Allocated by function…", "main", "-allocated_by main"),
    ("Allocated under function…", "main", "-allocated_under main"),
    ("Allocated on stack…", "main", "-stack STACK"),
    ("Lost", "", "-lost"),
    ("Also in set…", "before", "-intersect 1"),
    ("Referencing set…", "before", "-referencing_set 1"),
    ("Referenced by set…", "before", "-referenced_by_set 1"),
    ("Retained by set…", "before", "-retained_by 1"),
];

/// Two snapshots. Between them, 10 of 30 circles are replaced.
fn snapshots() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("include/collectorAPI.h");
    scratch.build("tests/e2e/snapshots/programs/types.cpp");
    scratch.ok("collect app -O a.er --snapshot api ./types");
    scratch
}

#[test]
fn each_breakdown_of_a_snapshot_is_the_printed_one() {
    let scratch = snapshots();
    in_both(&scratch, "a.er", |browser| {
        browser.tab("Heap");
        for (title, view, column) in [
            ("Classes", "classes", "bytes"),
            ("Retained", "retained", "retained"),
            ("Dominators", "dominators", "retained"),
            ("Paths to roots", "paths", "bytes"),
            ("Roots", "roots", "bytes"),
            ("Growth", "growth", "bytes.delta"),
            ("Allocators", "functions", "bytes"),
            ("Stacks", "stacks", "bytes"),
            ("Objects", "objects", "retained"),
        ] {
            browser.click(".breakdown .button", title);
            let printed = printed(&scratch, "heap", &format!("-limit 500 -{view} a.er"));
            assert_same(
                &browser.rows(".breakdown"),
                &printed,
                &[("name", "name"), (&format!("{column}.exact"), column)],
            );
        }
    });
}

#[test]
fn the_menus_refine_and_compare_sets() {
    let (scratch, Some(mut browser)) = (snapshots(), Browser::start()) else { return };
    let gui = Gui::start(&scratch, "a.er");
    browser.visit(&format!("{}#screen=heap", gui.url));
    let circles = browser.locate(".breakdown .symbol", "plane::Circle", [0.5, 0.5]);
    browser.click_at(circles, "right", 1);
    browser.click("dialog .item", "Of class plane::Circle");
    assert_eq!(browser.text(".sets [aria-selected=true] .tag"), "2.1");
    assert_eq!(browser.rows(".breakdown")[0]["objects"], "30");

    browser.click(".button", "Filter or compare…");
    browser.click("dialog .item", "Compare with set…");
    browser.type_text("before");
    browser.press(&["Enter"]);
    assert_eq!(browser.texts(".sets .tag"), ["1", "1.1", "2", "2.1", "2.2"]);
    assert_eq!(browser.rows(".breakdown")[1]["objects"], "10");

    browser.click(".breakdown .button", "Objects");
    let object = browser.locate(".breakdown .symbol", "plane::Circle", [0.5, 0.5]);
    browser.click_at(object, "left", 2);
    assert!(browser.rows(".breakdown")[0]["name"].as_str().unwrap().contains("circles"));

    browser.click(".sets .tag", "2.1");
    browser.press(&["m"]);
    browser.click("dialog .item", "Rename…");
    browser.type_text("round<b>");
    browser.press(&["Enter"]);
    assert_eq!(browser.text(".sets [aria-selected=true] .branch"), "2.1round<b>: of class plane::Circle");
    browser.press(&["m"]);
    browser.click("dialog .item", "Remove");
    assert_eq!(browser.texts(".sets .tag"), ["1", "1.1", "2"]);
}

#[test]
fn the_menu_has_every_filter() {
    let (scratch, Some(mut browser)) = (snapshots(), Browser::start()) else { return };
    let gui = Gui::start(&scratch, "a.er");
    browser.visit(&format!("{}#screen=heap", gui.url));
    let stacks = printed(&scratch, "heap", "-stacks a.er");
    let stack = &stacks.iter().find(|row| row["name"].as_str().unwrap().contains("main")).unwrap()["stack"];
    for (item, choice, command) in FILTERS {
        let command = command.replace("STACK", &stack.to_string());
        browser.click(".sets .tag", "2");
        browser.press(&["m"]);
        browser.click("dialog .item", item);
        if !choice.is_empty() {
            browser.click("dialog .item", choice);
        }
        let printed = printed(&scratch, "heap", &format!("{command} -classes a.er"));
        assert_same(&browser.rows(".breakdown"), &printed, &COUNTS);
    }
    assert_eq!(browser.texts(".sets .tag").len(), 2 + FILTERS.len());
}
