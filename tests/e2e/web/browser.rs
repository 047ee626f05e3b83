//! Drives Chromium through its DevTools pipe, with real mouse and key events.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::installed;

const LAUNCHER: &str = include_str!("chromium.sh");
/// Functions that the tests call in the page.
const HELPERS: &str = include_str!("helpers.js");

pub struct Browser {
    process: Child,
    replies: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// Exceptions, and whatever else the console shows as an error.
    errors: Vec<Value>,
    /// The URLs that the page asked for, but for those that it holds itself.
    pub requests: Vec<String>,
    _profile: tempfile::TempDir,
}

/// A place in the window.
pub type Point = [f64; 2];

impl Browser {
    /// Gives nothing, and says that the test is skipped, if there is no browser.
    pub fn start() -> Option<Self> {
        installed(&["chromium"]).then_some(())?;
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("bash");
        command.args(["-c", LAUNCHER, "-"]).arg(profile.path());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap());
        let (errors, requests) = Default::default();
        let mut browser =
            Self { process, replies, session: None, calls: 0, errors, requests, _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        let mut attached =
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}));
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        let window = json!({"width": 1280, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        browser.call("Emulation.setDeviceMetricsOverride", window);
        browser.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": HELPERS}));
        Some(browser)
    }

    pub fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut message = json!({"id": self.calls, "method": method, "params": parameters});
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        self.process.stdin.as_mut().unwrap().write_all(format!("{message}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "the browser ended during {method}");
            let mut reply: Value = serde_json::from_slice(&bytes).unwrap();
            if reply["id"] == self.calls {
                assert!(reply["error"].is_null(), "{method}: {reply}");
                return reply["result"].take();
            }
            let url = reply["params"]["request"]["url"].as_str().filter(|url| !url.starts_with("data:"));
            self.requests.extend(url.map(str::to_owned));
            if reply["method"] == "Runtime.exceptionThrown" || reply["params"]["entry"]["level"] == "error" {
                self.errors.push(reply);
            }
        }
    }

    #[track_caller]
    pub fn eval(&mut self, expression: &str) -> Value {
        let parameters = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut reply = self.call("Runtime.evaluate", parameters);
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {}\n{:?}", reply["result"], self.errors);
        reply["result"]["value"].take()
    }

    /// Calls one of the helpers.
    #[track_caller]
    fn help(&mut self, name: &str, arguments: Value) -> Value {
        self.eval(&format!("helpers.{name}(...{arguments})"))
    }

    /// Waits until the page has drawn what was asked of it, which must have raised no error.
    #[track_caller]
    pub fn settle(&mut self) {
        self.help("settle", json!([]));
        assert_eq!(self.errors, Vec::<Value>::new());
    }

    /// Loads a page afresh.
    #[track_caller]
    pub fn visit(&mut self, url: &str) {
        for url in ["about:blank", url] {
            self.call("Page.navigate", json!({"url": url}));
        }
        self.settle();
    }

    pub fn url(&mut self) -> String {
        self.eval("location.href").as_str().unwrap().to_owned()
    }

    /// The text of each visible element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        serde_json::from_value(self.help("texts", json!([selector]))).unwrap()
    }

    #[track_caller]
    pub fn text(&mut self, selector: &str) -> String {
        self.texts(selector).into_iter().next().unwrap_or_else(|| panic!("nothing matches {selector}"))
    }

    /// Every row of a table, found by scrolling. See `helpers.js` for what a row holds.
    #[track_caller]
    pub fn rows(&mut self, selector: &str) -> Vec<Value> {
        serde_json::from_value(self.help("rows", json!([selector]))).unwrap()
    }

    /// The point at these shares of the width and height of the first match that holds `text`.
    #[track_caller]
    pub fn locate(&mut self, selector: &str, text: &str, shares: Point) -> Point {
        serde_json::from_value(self.help("locate", json!([selector, text, shares]))).unwrap()
    }

    fn mouse(&mut self, kind: &str, [x, y]: Point, button: &str, count: u32) {
        let event = json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": count});
        self.call("Input.dispatchMouseEvent", event);
    }

    pub fn hover(&mut self, point: Point) {
        self.mouse("mouseMoved", point, "none", 0);
        self.settle();
    }

    #[track_caller]
    pub fn click_at(&mut self, point: Point, button: &str, times: u32) {
        for count in 1..=times {
            self.mouse("mousePressed", point, button, count);
            self.mouse("mouseReleased", point, button, count);
        }
        self.settle();
    }

    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let point = self.locate(selector, text, [0.5, 0.5]);
        self.click_at(point, "left", 1);
    }

    #[track_caller]
    pub fn tab(&mut self, title: &str) {
        self.click(".tabs a", title);
    }

    pub fn drag(&mut self, from: Point, to: Point) {
        self.mouse("mousePressed", from, "left", 1);
        self.mouse("mouseMoved", to, "left", 0);
        self.mouse("mouseReleased", to, "left", 1);
        self.settle();
    }

    /// Presses each key in turn: a letter, or a name such as `ArrowDown`.
    #[track_caller]
    pub fn press(&mut self, keys: &[&str]) {
        for &key in keys {
            let (text, code) = match key {
                "Enter" => ("\r", 13),
                "Escape" => ("", 27),
                _ if key.chars().count() == 1 => (key, 0),
                _ => ("", 0),
            };
            for kind in ["keyDown", "keyUp"] {
                let event = json!({"type": kind, "key": key, "text": text, "windowsVirtualKeyCode": code});
                self.call("Input.dispatchKeyEvent", event);
            }
            self.settle();
        }
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
        self.settle();
    }

    /// Picks an option of a `select`, whose own pop-up lies outside the page.
    pub fn choose(&mut self, selector: &str, value: &str) {
        self.help("choose", json!([selector, value]));
        self.settle();
    }

    pub fn back(&mut self) {
        self.eval("new Promise((done) => { addEventListener('popstate', () => done(), {once: true}); history.back(); })");
        self.settle();
    }
}

impl Drop for Browser {
    /// The browser ends when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = std::io::copy(&mut self.replies, &mut std::io::sink());
        let _ = self.process.wait();
    }
}
