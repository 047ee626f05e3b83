//! The URL, the keys and the themes.

use super::*;
use crate::display::synthetic::pair;

const SELECTED: &str = ".row[aria-selected=true] .symbol";

#[test]
fn a_selected_function_stays_selected_and_the_url_holds_the_view() {
    let scratch = pair();
    scratch.write(".erprof.rc", "addpath text\n");
    in_both(&scratch, "a.er", |browser| {
        browser.click(".hottest .symbol", "rec");
        for (tab, subject) in [
            ("Flame graph", ".selection .whole-name"),
            ("Functions", SELECTED),
            ("Call tree", SELECTED),
            ("Callers and callees", ".callees h2 .symbol"),
            ("Call graph", ".node.selected text"),
            ("Source", ".listing h2"),
            ("Disassembly", ".listing h2"),
        ] {
            browser.tab(tab);
            assert_eq!(browser.text(subject), "rec", "{tab}");
        }
        browser.tab("Flame graph");
        let apply = frame_at(browser, 1, 0.8);
        browser.click_at(apply, "left", 1);
        let shared = browser.url();
        browser.back();
        assert_eq!(describe_frame(browser, 1, 0.1)[0], "main");
        browser.back();
        assert_eq!([browser.text("[aria-current]"), browser.text(".listing h2")], ["Disassembly", "rec"]);
        browser.visit(&shared);
        assert_eq!(describe_frame(browser, 1, 0.1)[0], "apply");
    });
}

#[test]
fn the_keys_reach_every_screen_frame_and_row() {
    let scratch = pair();
    in_both(&scratch, "a.er", |browser| {
        let mut after = |keys: &[&str], selector: &str| {
            browser.press(keys);
            browser.text(selector)
        };
        assert_eq!(after(&["2", "ArrowDown", "ArrowRight"], ".whole-name"), "apply");
        assert_eq!(after(&["Enter", "ArrowDown", "ArrowRight"], ".whole-name"), "ns::ov(double)");
        assert_eq!(after(&["Escape", "ArrowUp", "ArrowLeft"], ".whole-name"), "main");
        assert_eq!(after(&["3", "Home", "ArrowDown"], SELECTED), "square");
        assert_eq!(after(&["Enter"], ".callers h2"), "Callers of square");
        assert_eq!(after(&["4", "ArrowLeft", "ArrowLeft"], SELECTED), "spin");
        assert_eq!(after(&["ArrowDown"], SELECTED), "apply");
        assert_eq!(after(&["i"], "[aria-pressed=true].button"), "Inverted");
        assert_eq!(after(&["?"], "dialog h2"), "Keys");
    });
}

#[test]
fn the_theme_follows_the_system_until_it_is_chosen() {
    let scratch = pair();
    let (Some(mut browser), url) = (Browser::start(), report(&scratch, "a.er")) else { return };
    let is_dark = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) < 128";
    for (scheme, dark) in [("dark", true), ("light", false)] {
        let features = serde_json::json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.call("Emulation.setEmulatedMedia", features);
        browser.visit(&url);
        assert_eq!(browser.eval(is_dark), dark);
        browser.click(".theme", "");
        assert_eq!(browser.eval(is_dark), !dark);
        assert_eq!(browser.eval("document.documentElement.scrollWidth"), 1280);
    }
}

#[test]
fn a_mangled_url_still_shows_a_page() {
    let scratch = pair();
    in_both(&scratch, "a.er", |browser| {
        let url = browser.url();
        browser.visit(&format!("{url}#screen=x&metric=y&range=9-1&picks=a_-1&zoom=99999.3&sort=z&fn=1e9"));
        assert_eq!(browser.text(".tile .value"), "2.00 s");
        assert_eq!(describe_frame(browser, 1, 0.1)[0], "main");
        browser.visit(&format!("{url}#screen=callers&fn=99999"));
        assert_eq!(browser.texts("main [role=alert]").len(), 1);
        assert_functions(browser, &scratch, "totalcpu", "a.er");
    });
}
