//! `display gui` and `display html`, in a real browser, against `display text`.

mod browser;
mod comparison;
mod heap;
mod inputs;
mod navigation;
mod safety;
mod screens;
mod timeline;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::support::Scratch;
use browser::{Browser, Point};

/// The height of a level of the flame graph.
const LEVEL_HEIGHT: f64 = 19.;

/// A running `display gui`.
struct Gui {
    process: Child,
    url: String,
}

impl Gui {
    fn start(scratch: &Scratch, arguments: &str) -> Self {
        Self::after(scratch, "", arguments)
    }

    /// Runs a shell script first, where there is no display.
    fn after(scratch: &Scratch, script: &str, arguments: &str) -> Self {
        let script = format!(
            "unset BROWSER DISPLAY WAYLAND_DISPLAY\n{script}\nexec display gui {arguments} 2>gui.log"
        );
        let mut process = scratch.command(&script).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next();
        Self { process, url: url.unwrap_or_else(|| panic!("{}", scratch.ok("cat gui.log").stdout)).unwrap() }
    }
}

impl Drop for Gui {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Writes a report, and gives its URL.
fn report(scratch: &Scratch, arguments: &str) -> String {
    scratch.ok(&format!("display html {arguments}"));
    format!("file://{}", scratch.path("report.html").display())
}

/// All the answers in the report.
fn unpacked(scratch: &Scratch) -> String {
    scratch.ok(r#"grep -oP '(?<=id="report">)[^<]*' report.html | base64 -d | gunzip"#).stdout
}

/// Runs a check on the served page, and again on the report. Made-up inputs must be trusted for their source.
fn in_both(scratch: &Scratch, inputs: &str, check: impl Fn(&mut Browser)) {
    let Some(mut browser) = Browser::start() else { return };
    let gui = Gui::start(scratch, inputs);
    for url in [&gui.url, &report(scratch, &format!("--trust-inputs {inputs}"))] {
        browser.visit(url);
        check(&mut browser);
    }
}

/// The rows of the last table that `display ARGUMENTS` prints in JSON.
#[track_caller]
fn printed(scratch: &Scratch, tool: &str, arguments: &str) -> Vec<Value> {
    let json = scratch.ok(&format!("display {tool} -printmode json {arguments}")).stdout;
    let mut table: Value = serde_json::from_str(json.lines().last().unwrap()).unwrap();
    serde_json::from_value(table["rows"].take()).unwrap()
}

/// The same for a list of `display text`, without its total.
#[track_caller]
fn listed(scratch: &Scratch, arguments: &str) -> Vec<Value> {
    printed(scratch, "text", arguments).split_off(1)
}

/// Checks the page's rows against printed ones. Each pair names a column of the one and of the other.
#[track_caller]
fn assert_same(shown: &[Value], printed: &[Value], pairs: &[(&str, &str)]) {
    // A blank is 0, and a percentage is shown to one decimal.
    let plain = |value: &Value, key: &str| match value {
        Value::String(text) if key.ends_with(".1") => {
            text.trim_end_matches('%').parse().unwrap_or(0.).to_string()
        }
        Value::String(text) => text.clone(),
        _ if key.contains(".percent") => ((10. * value.as_f64().unwrap_or(0.)).round() / 10.).to_string(),
        _ => value.as_f64().unwrap_or(0.).to_string(),
    };
    let cells = |rows: &[Value], keys: Vec<&str>| -> Vec<Vec<String>> {
        rows.iter().map(|row| keys.iter().map(|key| plain(&row[key], key)).collect()).collect()
    };
    let (ours, theirs) = pairs.iter().copied().unzip();
    assert!(!printed.is_empty());
    assert_eq!(cells(shown, ours), cells(printed, theirs));
}

/// Checks the table of functions against `display text OPTIONS`, which must sort as the page does.
#[track_caller]
fn assert_functions(browser: &mut Browser, scratch: &Scratch, metric: &str, options: &str) {
    browser.tab("Functions");
    let printed = listed(scratch, &format!("-metrics e.{metric}:i.{metric} {options} -functions"));
    let (own, total) = (format!("e.{metric}"), format!("i.{metric}"));
    let pairs = [("name.exact", "name"), ("own.0.exact", &*own), ("total.0.exact", &*total)];
    let shown = with_namesakes_sorted(browser.rows(".functions"), pairs[0].0, pairs[1].0);
    assert_same(&shown, &with_namesakes_sorted(printed, pairs[0].1, pairs[1].1), &pairs);
}

/// A report lacks the addresses that order tied namesakes.
fn with_namesakes_sorted(mut rows: Vec<Value>, name: &str, value: &str) -> Vec<Value> {
    for namesakes in rows.chunk_by_mut(|a, b| a[name] == b[name]) {
        namesakes.sort_by_key(|row| row[value].as_f64().map(f64::to_bits));
    }
    rows
}

/// The point on a level of the flame graph, at a share of its width.
fn frame_at(browser: &mut Browser, depth: u32, share: f64) -> Point {
    let [x, top] = browser.locate(".flame .sheet", "", [share, 0.]);
    [x, top + (f64::from(depth) + 0.5) * LEVEL_HEIGHT]
}

/// The name of the frame there, and its inclusive figures.
fn describe_frame(browser: &mut Browser, depth: u32, share: f64) -> [String; 2] {
    let point = frame_at(browser, depth, share);
    browser.hover(point);
    [browser.text(".tooltip .symbol"), browser.text(".tooltip dd.total")]
}
