//! Who is answered, what is written over, and that names stay text.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use erprof_format::{ProcessId, Thread};

use super::*;
use crate::display::synthetic::{APPLY, ESCAPE_NAME, FORMULA, FORMULA_NAME, Recorder, SHOP, folder, pair};

const MARKUP: &str = "</script><img src=x onerror=alert(1)>";

/// The address in a URL, and its path.
fn split(url: &str) -> (&str, &str) {
    let rest = url.strip_prefix("http://").unwrap();
    rest.split_at(rest.find('/').unwrap())
}

/// The whole response to a request.
fn fetch(gui: &Gui, request: &str, host: &str, body: &str) -> String {
    let mut stream = TcpStream::connect(split(&gui.url).0).unwrap();
    let length = body.len();
    write!(
        stream,
        "{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn the_server_answers_only_its_own_host_with_its_own_token() {
    let scratch = pair();
    let (gui, other) = (Gui::start(&scratch, "a.er"), Gui::start(&scratch, "a.er"));
    let ((address, path), (_, other_path)) = (split(&gui.url), split(&other.url));
    assert!(address.starts_with("127.0.0.1:") && path.len() > 20 && path != other_path, "{}", gui.url);
    let about = r#"{"topic": "about"}"#;
    for (request, host, status) in [
        (format!("GET {path}"), address, "200"),
        (format!("GET {path}"), "localhost:9000", "200"),
        (format!("POST {path}query"), address, "200"),
        (format!("GET {}", path.trim_end_matches('/')), address, "303"),
        (format!("GET {path}"), "profile.example", "403"),
        (format!("POST {path}query"), "localhost.example:80", "403"),
        ("GET /".into(), address, "403"),
        (format!("POST {other_path}query"), address, "403"),
        (format!("GET {path}shop.S"), address, "404"),
        (format!("GET {path}../text/shop.c"), address, "404"),
    ] {
        let response = fetch(&gui, &request, host, about);
        assert_eq!(&response[9..12], status, "{request} to {host}");
        assert!(response.contains("Content-Security-Policy: default-src 'none';"));
        assert_eq!(response.contains("two words"), request.starts_with("POST") && status == "200");
    }
    let source =
        r#"{"topic": "profile", "scope": {"metric": "totalcpu", "picks": []}, "question": {"view": "source""#;
    for query in
        ["", "[", &format!(r#"{source}, "id": "shop.S"}}}}"#), &format!(r#"{source}, "id": 99999}}}}"#)]
    {
        assert!(
            fetch(&gui, &format!("POST {path}query"), address, query).contains(r#"{"error":"#),
            "{query}"
        );
    }
}

#[test]
fn a_request_that_is_cut_or_past_a_limit_is_refused_and_the_server_goes_on() {
    let scratch = pair();
    let gui = Gui::start(&scratch, "a.er");
    let (address, path) = split(&gui.url);
    let status = |request: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        std::io::read_to_string(stream).unwrap()[9..12].to_owned()
    };
    let request = |headers: &str, body: &str| {
        format!("POST {path}query HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n{body}")
    };
    let with_cookie =
        |bytes| request(&format!("Cookie: {}\r\nContent-Length: 2\r\n", "a".repeat(bytes)), "{}");
    assert_eq!([60_000, 70_000].map(|bytes| status(&with_cookie(bytes))), ["200", "400"]);
    assert_eq!(status(&request(&"A: b\r\n".repeat(100), "")), "400");
    assert_eq!(status(&request("Content-Length: 4194305\r\n", &" ".repeat((4 << 20) + 1))), "413");
    assert_eq!(status(&request("Transfer-Encoding: chunked\r\n", "0\r\n\r\n")), "411");
    let whole = with_cookie(1);
    (0..whole.len()).for_each(|end| assert_eq!(status(&whole[..end]), "400", "{end}"));
    assert_eq!(status(&whole), "200");
}

#[test]
fn the_browser_gets_a_url_that_works_once() {
    let scratch = pair();
    scratch.ok("printf '#!/bin/sh\\necho \"$1\" >new; mv new opened\\n' >.bin2; mkdir bin; install .bin2 bin/xdg-open");
    let gui = Gui::after(&scratch, "export DISPLAY=:99 PATH=$PWD/bin:$PATH", "a.er");
    let start = Instant::now();
    while !scratch.path("opened").exists() && start.elapsed() < Duration::from_secs(30) {
        std::thread::sleep(Duration::from_millis(10));
    }
    let opened = fs::read_to_string(scratch.path("opened")).unwrap();
    let ((address, ticket), (_, token)) = (split(opened.trim()), split(&gui.url));
    let visit = || fetch(&gui, &format!("GET {ticket}"), address, "");
    assert!(visit().contains(&format!("Location: {token}")));
    assert!(visit().starts_with("HTTP/1.1 403"));
}

#[test]
fn bad_input_and_a_busy_port_get_one_line() {
    let scratch = pair();
    let gui = Gui::start(&scratch, "a.er");
    let port = split(&gui.url).0.rsplit(':').next().unwrap();
    for (command, reason) in [
        ("gui missing.er".into(), "missing.er"),
        ("html missing.er".into(), "missing.er"),
        (format!("gui --port {port} a.er"), "cannot listen on 127.0.0.1"),
        ("html -o a.er/report.html a.er".into(), "it lies in an experiment"),
        ("html -o text a.er".into(), "cannot write"),
    ] {
        let run = scratch.run(&format!("display {command}"));
        assert!(run.status == 2 && run.stderr.lines().count() == 1 && run.stderr.contains(reason), "{run:?}");
    }
    assert!(!scratch.path("report.html").exists());
}

#[test]
fn a_report_replaces_only_a_report() {
    let scratch = pair();
    scratch.ok("echo '<!DOCTYPE html><p>Mine' >report.html; cp report.html copy");
    let run = scratch.run("display html a.er");
    assert!(run.status == 2 && run.stderr.contains("is not a report of ours"), "{run:?}");
    scratch.ok("cmp report.html copy && rm report.html && display html a.er && cp report.html copy");
    scratch.ok("! display html missing.er && cmp report.html copy");
    scratch.ok("(ulimit -f 20; trap '' XFSZ; ! display html b.er) && cmp report.html copy");
    scratch.ok("display html b.er && ! cmp report.html copy");
    assert!(scratch.ok("display html -o - a.er").stdout.ends_with("</html>\n"));
}

#[test]
fn names_stay_text_and_nothing_else_is_fetched() {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "<b>.er", SHOP);
    recorder.writer.thread(Thread {
        process: ProcessId(0),
        tid: 7,
        name: MARKUP.into(),
        ..Thread::default()
    });
    recorder.writer.notice(MARKUP);
    recorder.run(2, &[APPLY, FORMULA_NAME], 500);
    recorder.run(0, &[APPLY, ESCAPE_NAME], 100);
    recorder.sample_point(MARKUP);
    recorder.finish();
    in_both(&scratch, "'<b>.er'", |browser| {
        assert_eq!(browser.text("h1"), "<b>.er");
        assert!(browser.text(".warnings summary").ends_with(MARKUP));
        assert!(browser.texts(".lane .label").contains(&MARKUP.to_owned()));
        assert_eq!(browser.texts(".hottest .symbol")[..2], [FORMULA, "a;b\\u{1b}[2J\\nc"]);
        assert_eq!(describe_frame(browser, 2, 0.1)[0], FORMULA);
        browser.click(".hottest .symbol", FORMULA);
        for tab in browser.texts(".tabs a") {
            browser.tab(&tab);
            assert!(
                browser.text("main").contains(FORMULA) || tab == "Flame graph" || tab == "Recording",
                "{tab}"
            );
            assert_eq!(
                browser
                    .eval("document.querySelectorAll('img:not(.brand img), main b:not(.figures b)').length"),
                0
            );
        }
        let url = browser.url();
        let own = url.split('#').next().unwrap();
        assert_eq!(std::mem::take(&mut browser.requests).iter().find(|url| !url.starts_with(own)), None);
    });
}

#[test]
fn a_report_holds_no_file_that_is_not_source_and_lists_those_that_are() {
    let scratch = Scratch::new();
    let files = ["notes.key", ".hidden.c", "link.c", "plain.c"];
    let function =
        |(index, file)| format!("#line 1 \"{file}\"\nvoid *f{index}(void) {{ return malloc(9); }}\n");
    let functions: String = files.iter().enumerate().map(function).collect();
    scratch
        .write("a.c", format!("#include <stdlib.h>\n{functions}int main() {{ f0(), f1(), f2(), f3(); }}\n"));
    scratch.ok("cc -g a.c && collect app -p off -H on -O a.er ./a.out
        echo SECRET | tee notes.key >.hidden.c; ln -s notes.key link.c; echo SOURCE >plain.c");
    let said = scratch.ok("display html a.er").stderr;
    let listed: Vec<_> =
        said.lines().filter_map(|line| line.strip_prefix("  ")?.rsplit('/').next()).collect();
    assert_eq!(listed, ["plain.c"]);
    let held = unpacked(&scratch);
    assert!(held.contains("SOURCE") && !held.contains("SECRET"));
}

#[test]
fn a_report_of_anothers_profile_holds_only_the_source_that_came_with_it_or_that_the_user_built() {
    let scratch = Scratch::new();
    scratch.write("a.c", "#include <stdlib.h>\nint main() { return !malloc(9); } // PRIVATE\n");
    let holds_source = |arguments: &str| {
        let said = scratch.ok(&format!("display html {arguments}")).stderr;
        let holds = unpacked(&scratch).contains("PRIVATE");
        assert_eq!(said.contains("--trust-inputs takes them"), !holds, "{arguments}: {said}");
        holds
    };
    scratch.ok("cc -g a.c && collect app -p off -H on -O own.er ./a.out
        sleep 5.1; ln a.out cached; cp -a own.er copy.er; display export -f pprof -o a.pb.gz own.er");
    assert!(holds_source("copy.er") && holds_source("a.pb.gz") && holds_source("own.er copy.er"));
    // A binary that came after the recording may have come with it.
    scratch.ok("cp -a a.out b.out; mv b.out a.out");
    assert!(!holds_source("copy.er") && !holds_source("a.pb.gz") && !holds_source("--sum own.er copy.er"));
    assert!(holds_source("own.er") && holds_source("--trust-inputs copy.er"));
    // So may one that came just before a profile that tells no time.
    scratch.ok(r#"cc -g -no-pie a.c -o given && printf '%s\n' 'heap profile: 1: 9 [1: 9] @ heapprofile' \
        "1: 9 [1: 9] @ 0x$(printf %x $((0x$(nm given | grep -oP '\w+(?= T main)') + 14)))" \
        MAPPED_LIBRARIES: "400000-402000 r-xp 0 00:00 0 $PWD/given" >given.heap"#);
    assert!(!holds_source("given.heap") && holds_source("--trust-inputs given.heap"));
    let archived = "copy.er/archive/sources$PWD";
    scratch.ok(&format!("mkdir -p {archived}; ln -s $PWD/a.c {archived}"));
    assert!(!holds_source("copy.er"));
    scratch.ok(&format!("cp --remove-destination a.c {archived}"));
    assert!(holds_source("copy.er"));
}

#[test]
fn a_report_that_is_cut_short_says_so() {
    let (scratch, Some(mut browser)) = (pair(), Browser::start()) else { return };
    let url = report(&scratch, "a.er");
    scratch.ok("truncate -s -2000 report.html");
    browser.call("Page.navigate", serde_json::json!({"url": url}));
    browser.eval(
        "document.readyState === 'complete' || new Promise((done) => addEventListener('load', () => done()))",
    );
    assert!(browser.text(".notice").contains("the file is cut short"));
}
