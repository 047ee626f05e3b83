//! Profiles from servers on the loopback interface.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::server::{Request, Server, answer};
use super::{Text, assert_refused};
use crate::support::{Scratch, installed};

const HEAP: &str = "heap profile: 3: 3072 [3: 3072] @ heapprofile\n\
    1: 1024 [1: 1024] @ 0x1010 0x3010\n2: 2048 [2: 2048] @ 0x2010 0x3010\n\nMAPPED_LIBRARIES:\n";
/// By page.
const NAMES: [&str; 4] = ["", "_ZN5Cache4growEi", "parse--scan", "main"];

/// A program that speaks gperftools' protocol under `/app`, and has moved its symbols.
fn legacy(request: &Request) -> Option<Vec<u8>> {
    let ok = |body: &[u8]| answer("200 OK", "", body);
    Some(match (request.method.as_str(), request.target.split('?').next().unwrap()) {
        (_, "/app/pprof/heap" | "/files/saved.heap") => ok(HEAP.as_bytes()),
        (_, "/app/pprof/profile") => {
            let words = [0, 3, 0, 10_000, 0, 7, 2, 0x1000, 0x4000, 0, 1, 0];
            ok(&words.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>())
        }
        (_, "/app/pprof/cmdline") => ok(b"/srv/../../.evil name\0--flag"),
        (_, "/app/pprof/symbol") => answer("302 Found", "Location: /names\r\n", ""),
        ("POST", "/names") => {
            let entry = |word: &str| {
                format!("{word}\t{}\n", NAMES[usize::from_str_radix(&word[2..], 16).unwrap() >> 12])
            };
            ok(request.body.split('+').map(entry).collect::<String>().as_bytes())
        }
        (_, "/names") => ok(b"num_symbols: 3\n"),
        _ => answer("404 Not Found", "", "<html>gone</html>"),
    })
}

#[test]
fn a_legacy_server_gives_profiles_and_symbols() {
    let (scratch, server) = (Scratch::new(), Server::start(legacy));
    let site = format!("{}/app", server.address);
    let heap = Text::of(&scratch, &format!("PPROF_TMPDIR=kept display pprof --show_bytes {site}/pprof/heap"));
    assert_eq!(
        (heap.flat("Cache::grow"), heap.flat("scan (inline)"), heap.cumulative("main")),
        (1024., 2048., 3072.)
    );
    let kept = scratch.ok("ls -A kept; cat kept/*").stdout;
    assert!(
        kept.starts_with("evil_name.") && kept.ends_with(&format!(".127.0.0.1.pprof.heap\n{HEAP}")),
        "{kept}"
    );

    server.requests();
    let cpu =
        Text::of(&scratch, &format!("ln -s .bin/erprof jeprof; ./jeprof --seconds=2 http://{site} {site}/"));
    assert_eq!((cpu.flat("Cache::grow"), cpu.cumulative("main")), (14., 14.));
    assert!(server.requests().contains(&"GET /app/pprof/profile?seconds=2".to_owned()));
    assert!(
        scratch
            .run(&format!("mkdir home; HOME=home ./jeprof {site} {site} && ls home/jeprof | wc -l"))
            .stdout
            .ends_with("\n2\n")
    );

    scratch.ok(&format!("JEPROF_TMPDIR=kept ./jeprof --raw {site}/pprof/heap > raw"));
    assert_eq!(Text::of(&scratch, "display pprof --show_bytes raw"), heap);
    assert_eq!(
        scratch.folded(&format!("{site}/pprof/heap"), "heapleakbytes").under(&["main", "parse"]),
        2048
    );

    server.requests();
    scratch.ok(&format!("display pprof /bin/true {site}/pprof/heap"));
    assert_eq!(server.requests(), ["GET /app/pprof/heap"]);
    let saved = Text::of(
        &scratch,
        &format!("display pprof --show_bytes /bin/true {}/files/saved.heap", server.address),
    );
    assert_eq!((&*saved.total, server.requests()), ("3072 B", vec!["GET /files/saved.heap".to_owned()]));
}

#[test]
fn a_server_s_failure_is_named_and_nothing_is_kept() {
    let server = Server::start(|request| match request.target.rsplit('/').next().unwrap() {
        "busy" => Some(answer("503 Service Unavailable", "", "profiling is already on\n")),
        "login" => Some(answer("200 OK", "", "<html><title>Sign in</title></html>")),
        "later" => Some(answer("200 OK", "", "wait 30\n")),
        "loop" => Some(answer("302 Found", "Location: /pprof/loop\r\n", "")),
        "short" => Some(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nheap".to_vec()),
        "huge" => Some(b"HTTP/1.1 200 OK\r\nContent-Length: 9999999999\r\n\r\n".to_vec()),
        "silent" => None,
        "heap" => Some(answer("200 OK", "", HEAP)),
        "symbol" => Some(answer("200 OK", "", "num_symbols: 0\n")),
        _ => Some(answer("404 Not Found", "", "<html>gone</html>")),
    });
    let scratch = Scratch::new();
    let cases = [
        ("absent", "HTTP 404 Not Found"),
        ("busy", "HTTP 503 Service Unavailable: \"profiling is already on\""),
        ("login", "HTML page"),
        ("later", "the server answered \"wait 30\""),
        ("loop", "limit of 5 redirects"),
        ("short", "truncated"),
        ("huge", "limit of 512 MiB"),
        ("silent --timeout=1", "timed out after 1 s"),
    ];
    for (service, cause) in cases {
        assert_refused(&scratch, &format!("display pprof {}/pprof/{service}", server.address), cause);
    }
    assert!(!scratch.path("pprof").exists());
    assert_refused(&scratch, &format!("display pprof {}/pprof/heap", server.address), "stripped");
}

#[test]
fn go_s_server_gives_what_go_s_own_tool_reads() {
    if !installed(&["go"]) {
        return;
    }
    let scratch = Scratch::new();
    scratch.build("tests/e2e/pprof/programs/server.go");
    let mut server =
        scratch.command("exec ./server").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let site = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let fetch = |folder: &str, arguments: String| {
        Text::of(&scratch, &format!("PPROF_TMPDIR={folder} display pprof {arguments}"))
    };
    let cpu = fetch("cpu", format!("--seconds=1 {site}"));
    let heap = fetch("heap", format!("--show_bytes http://{site}/debug/pprof/heap"));
    let heap_text = fetch("heap_text", format!("--show_bytes '{site}/debug/pprof/heap?debug=1'"));
    let waits = fetch("waits", format!("--contentions {site}/debug/pprof/mutex"));
    let waits_text = fetch("waits_text", format!("--contentions server '{site}/debug/pprof/mutex?debug=1'"));
    let goroutines = fetch("goroutines", format!("'{site}/debug/pprof/goroutine?debug=1'"));
    drop(server.stdin.take());
    server.wait().unwrap();

    let theirs = |options: &str, function: &str| {
        let top = scratch.ok(&format!("go tool pprof -top -nodefraction=0 {options}")).stdout;
        let row = top.lines().find(|line| line.ends_with(function)).unwrap();
        row.split_whitespace().nth(3).unwrap().trim_end_matches('B').parse::<f64>().unwrap()
    };
    assert_eq!(cpu.cumulative("main.spin"), theirs("-sample_index=samples cpu/*", "main.spin"));
    assert_eq!(heap.flat("main.hoard"), theirs("-unit=B heap/*", "main.hoard"));
    assert_eq!(heap_text.flat("main.hoard"), theirs("-unit=B server heap_text/*", "main.hoard"));
    assert_eq!(waits.cumulative("main.quarrel"), theirs("-sample_index=contentions waits/*", "main.quarrel"));
    assert_eq!(waits_text.cumulative("main.quarrel"), waits.cumulative("main.quarrel"));
    assert_eq!(Text::of(&scratch, "display pprof --show_bytes heap_text/*"), heap_text);
    assert_eq!(goroutines.cumulative("main.main"), 1.);
    assert!(scratch.ok("display pprof --list=main.hoard heap/*").stdout.contains("make([]byte, 1<<20)"));
    assert!(scratch.ok("display pprof --disasm=main.spin server cpu/*").stdout.contains("jmp"));
}
