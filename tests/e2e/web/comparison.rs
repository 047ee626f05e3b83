//! Two inputs.

use super::*;
use crate::display::synthetic::pair;

#[test]
fn tables_give_both_values_and_the_change() {
    let scratch = pair();
    in_both(&scratch, "a.er b.er", |browser| {
        assert_eq!(browser.text(".tile"), "Total CPU Time2.30 sfrom 2.00 s +15.0%");
        assert_eq!(browser.rows(".hottest")[0]["own.4"], "+300 ms");
        browser.tab("Functions");
        browser.click(".head button", "Function");
        let shown = browser.rows(".functions");
        let printed = |mode| listed(&scratch, &format!("-compare {mode} -sort name -functions a.er b.er"));
        let values = [
            ("name.exact", "name"),
            ("own.0.exact", "e.totalcpu@1"),
            ("own.2.exact", "e.totalcpu@2"),
            ("total.0.exact", "i.totalcpu@1"),
            ("total.2.exact", "i.totalcpu@2"),
        ];
        assert_same(&shown, &printed("on"), &values);
        let changes = [("own.4.exact", "e.totalcpu.delta@2"), ("total.4.exact", "i.totalcpu.delta@2")];
        assert_same(&shown, &printed("delta"), &changes);
        browser.click(".head button", "Change");
        let rows = browser.rows(".functions");
        assert_eq!(
            [&rows[0]["name.exact"], &rows[rows.len() - 1]["name.exact"]],
            ["square", "ns::ov(double)"]
        );
        browser.click(".functions .symbol", "square");
        browser.tab("Callers and callees");
        let caller = &browser.rows(".callers")[0];
        assert_eq!(
            [&caller["total.0"], &caller["total.2"], &caller["total.4"]],
            ["600 ms", "900 ms", "+300 ms"]
        );
    });
}

#[test]
fn the_flame_graph_is_red_where_it_grew_and_blue_where_it_shrank() {
    let scratch = pair();
    in_both(&scratch, "a.er b.er", |browser| {
        let warmth = |browser: &mut Browser, depth: u32, share: f64| {
            let script = format!(
                "{{ const canvas = document.querySelector('.flame canvas');
                    const [red, , blue] = canvas.getContext('2d').getImageData({share} * canvas.width, {depth} * 19 + 2, 1, 1).data;
                    Math.sign(Math.trunc((red - blue) / 10)) }}"
            );
            browser.eval(&script).as_f64().unwrap_or(0.)
        };
        browser.tab("Flame graph");
        assert_eq!(describe_frame(browser, 3, 0.2), ["square", "600 ms → 900 ms +300 ms"]);
        assert_eq!([warmth(browser, 3, 0.2), warmth(browser, 2, 0.5)], [1., 0.]);
        browser.click(".button", "Before");
        assert_eq!(describe_frame(browser, 2, 0.95), ["ns::ov(double)", "100 ms → 0 −100 ms"]);
        assert_eq!(warmth(browser, 2, 0.95), -1.);
    });
}

#[test]
fn a_picked_thread_brings_its_partner_and_sum_adds_the_inputs() {
    let (scratch, Some(mut browser)) = (pair(), Browser::start()) else { return };
    let gui = Gui::start(&scratch, "a.er b.er");
    browser.visit(&gui.url);
    browser.click(".lane.nested .lane-name", "shop");
    assert_eq!(browser.text(".tile"), "Total CPU Time1.60 sfrom 1.30 s +23.1%");
    let gui = Gui::start(&scratch, "--sum a.er b.er");
    browser.visit(&gui.url);
    assert_functions(&mut browser, &scratch, "totalcpu", "a.er b.er");
}
