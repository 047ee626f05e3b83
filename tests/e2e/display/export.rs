//! `display export`.

use std::collections::BTreeMap;

use erprof_format::{EventKind, Unit};
use serde_json::Value;

use super::synthetic::*;
use crate::support::{Scratch, installed};

const FORMATS: [&str; 8] =
    ["pprof", "callgrind", "folded", "speedscope", "firefox", "flamegraph", "dot", "svg"];

/// Each thread of `a.er`: its stacks in order of time, with their milliseconds.
const THREADS: [(&str, [(&str, u64); 4]); 2] = [
    (
        "shop",
        [("main;rec", 100), ("main;rec;rec", 200), ("main;rec;rec;spin", 400), ("main;spin;square", 600)],
    ),
    (
        "worker",
        [
            ("apply;ns::ov(int)", 300),
            ("apply;ns::ov(int);spin", 250),
            ("apply;ns::ov(double)", 100),
            ("<System time>", 50),
        ],
    ),
];

fn json(scratch: &Scratch, arguments: &str) -> Value {
    serde_json::from_str(&scratch.ok(&format!("display export {arguments}")).stdout).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// The entry of `table` that `index` numbers.
fn at<'a>(table: &'a Value, index: &Value) -> &'a Value {
    &list(table)[index.as_u64().unwrap() as usize]
}

#[test]
fn folded_stacks_are_merged_and_sorted() {
    let folded = pair().ok("display export -f folded a.er").stdout;
    let expected = "\
<System time> 50000000
apply;ns::ov 400000000
apply;ns::ov;spin 250000000
main;rec 100000000
main;rec;rec 200000000
main;rec;rec;spin 400000000
main;spin;square 600000000
";
    assert_eq!(folded, expected);
}

#[test]
fn no_name_breaks_a_folded_line() {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "x.er", SHOP);
    recorder.run(0, &[FORMULA_NAME, ESCAPE_NAME], 10);
    recorder.finish();
    let folded = scratch.ok("display export -f folded x.er").stdout;
    assert_eq!(folded, format!("{FORMULA};a:b\\u{{1b}}[2J\\nc 10000000\n"));
}

#[test]
fn output_never_replaces_an_input() {
    let scratch = pair();
    scratch.write("g.erg", "#analyzer experiment group\na.er\n");
    scratch.ok("ln -s a.er/main.log link; ln -s g.erg other");
    let before = scratch.ok("display export -f folded g.erg").stdout;
    for output in ["a.er/main.log", "a.er/new.log", "link", "g.erg", "other", "b.er/experiment"] {
        let run = scratch.run(&format!("display export -f folded -o {output} g.erg"));
        assert_eq!(run.status, 2);
        assert!(run.stderr.contains("an input") || run.stderr.contains("in an experiment"), "{run:?}");
    }
    assert_eq!(scratch.ok("display export -f folded -o out g.erg && cat out").stdout, before);
}

#[test]
fn a_failed_export_leaves_the_old_file() {
    let scratch = pair();
    scratch.ok("echo old > out; truncate -s 20 a.er/main.events");
    for arguments in [
        "-f firefox a.er",
        "-f pprof -m none b.er",
        "-f folded --base a.er b.er",
        "-f svg --nodefraction 2 b.er",
    ] {
        assert_eq!(scratch.run(&format!("display export -o out {arguments}")).status, 2, "{arguments}");
    }
    assert_eq!(scratch.ok("cat out").stdout, "old\n");
    scratch.ok("! display export -f firefox -o new a.er && test ! -e new");
}

#[test]
fn every_format_is_repeatable_and_copes_with_no_samples_and_a_full_disk() {
    let scratch = pair();
    Recorder::new(&scratch, "empty.er", SHOP).finish();
    for format in FORMATS {
        let export = format!("display export -f {format}");
        scratch
            .ok(&format!("{export} empty.er > /dev/null && cmp <({export} a.er b.er) <({export} a.er b.er)"));
        let run = scratch.run(&format!("{export} -o /dev/full a.er"));
        assert!(run.status == 2 && run.stderr.contains("\"/dev/full\": No space left"), "{format}: {run:?}");
    }
}

#[test]
fn speedscope_gets_each_thread_in_order_of_time() {
    let file = json(&pair(), "-f speedscope a.er");
    assert_eq!(file["$schema"], "https://www.speedscope.app/file-format-schema.json");
    assert_eq!(list(&file["profiles"]).len(), THREADS.len());
    for (profile, (name, expected)) in list(&file["profiles"]).iter().zip(THREADS) {
        assert!(profile["name"].as_str().unwrap().starts_with(name));
        assert_eq!((&profile["type"], &profile["unit"]), (&"sampled".into(), &"nanoseconds".into()));
        assert_eq!(profile["endValue"], expected.iter().map(|(_, time)| time * MILLISECOND).sum::<u64>());
        let name = |frame| at(&file["shared"]["frames"], frame)["name"].as_str().unwrap();
        let stacks = list(&profile["samples"])
            .iter()
            .map(|stack| Vec::from_iter(list(stack).iter().map(name)).join(";"));
        let times = list(&profile["weights"]).iter().map(|weight| weight.as_u64().unwrap() / MILLISECOND);
        assert_eq!(Vec::from_iter(stacks.zip(times)), expected.map(|(stack, time)| (stack.to_owned(), time)));
    }
}

#[test]
fn firefox_gets_every_sample_with_its_time() {
    let file = json(&pair(), "-f firefox a.er");
    let shared = &file["shared"];
    for table in shared.as_object().unwrap().values().filter_map(Value::as_object) {
        assert!(
            table.values().filter_map(Value::as_array).all(|column| table["length"] == column.len()),
            "{table:?}"
        );
    }
    let stack = |leaf: &Value| {
        let rows = std::iter::successors(Some(leaf), |&row| {
            Some(at(&shared["stackTable"]["prefix"], row)).filter(|row| !row.is_null())
        });
        let functions =
            rows.map(|row| at(&shared["frameTable"]["func"], at(&shared["stackTable"]["frame"], row)));
        let names =
            functions.map(|function| at(&shared["stringArray"], at(&shared["funcTable"]["name"], function)));
        names
            .map(|name| name.as_str().unwrap().to_owned())
            .reduce(|inner, outer| format!("{outer};{inner}"))
            .unwrap()
    };
    let mut times = (0..).step_by(10).map(f64::from);
    assert_eq!(list(&file["threads"]).len(), THREADS.len());
    for (thread, (name, expected)) in list(&file["threads"]).iter().zip(THREADS) {
        let samples = &thread["samples"];
        assert_eq!((&thread["name"], &samples["weightType"]), (&name.into(), &"tracing-ms".into()));
        let expected = expected.iter().flat_map(|&(stack, time)| vec![stack; time as usize / 10]);
        assert_eq!(Vec::from_iter(list(&samples["stack"]).iter().map(stack)), Vec::from_iter(expected));
        assert!(list(&samples["weight"]).iter().all(|weight| weight == 10.));
        assert!(list(&samples["time"]).iter().all(|time| time.as_f64() == times.next()));
    }
}

#[test]
fn millions_of_events_are_merged_without_loss() {
    let scratch = folder();
    let mut recorder = Recorder::new(&scratch, "x.er", SHOP);
    let stream = recorder.writer.stream(EventKind::Counter { name: "faults".into(), unit: Unit::Count });
    for round in 0..1_200_000 {
        recorder.event(stream, 0, &[[REC, SPIN][round % 2]], [3, 0, 0, 0]);
        recorder.run(1, &[APPLY], if round % 1000 == 0 { 10 } else { 0 });
    }
    recorder.finish();
    let file = json(&scratch, "-f firefox -m faults x.er");
    let weights = list(&file["threads"][0]["samples"]["weight"]);
    assert_eq!(weights.iter().filter_map(Value::as_f64).sum::<f64>(), 3_600_000.);
    assert!((2400..2500).contains(&weights.len()));
}

#[test]
fn go_sees_threads_inlines_and_named_rows() {
    if installed(&["go"]) {
        let scratch = pair();
        let top = scratch
            .ok("display export -f pprof -o p a.er; go tool pprof -top -unit ms -tagfocus thread=worker p")
            .stdout;
        let row = |line: &str| {
            Some((line.trim_start().split_once("ms")?.0.parse().ok()?, line.rsplit_once("%  ")?.1.to_owned()))
        };
        let expected = [(300, "ns::ov(int)"), (250, "spin"), (100, "ns::ov(double)"), (50, "<System time>")];
        assert_eq!(
            Vec::from_iter(top.lines().filter_map(row)),
            expected.map(|(time, name)| (time, name.to_owned()))
        );
        scratch.ok("go tool pprof -top -tagfocus tid=4000 p | grep '600ms.* square (inline)'");
    }
}

#[test]
fn callgrind_counts_recursion_once() {
    if installed(&["callgrind_annotate"]) {
        let scratch = pair();
        for (inclusive, expected) in [("no", "300,000,000"), ("yes", "700,000,000")] {
            let script = format!(
                "display export -f callgrind -o c a.er; callgrind_annotate --auto=no --inclusive={inclusive} c | grep ':rec '"
            );
            assert_eq!(scratch.ok(&script).stdout.split_whitespace().next(), Some(expected));
        }
    }
}

/// The text of every `<title>` of a picture, but for the picture's own.
fn titles(svg: &str) -> Vec<&str> {
    svg.split("<title>").skip(2).map(|rest| rest.split_once("</title>").unwrap().0).collect()
}

#[test]
fn a_graph_shows_the_difference_from_a_base() {
    let scratch = pair();
    let svg = scratch.ok("display export -f svg --base b.er a.er").stdout;
    let (calls, nodes): (Vec<_>, Vec<_>) = titles(&svg).into_iter().partition(|title| title.contains('→'));
    assert_eq!(calls, ["spin → square: -300 ms (-60.0%)", "main → spin: -300 ms (-60.0%)"]);
    assert!(
        nodes.contains(&"main\nself: 0 (0.0%)\ntotal: -300 ms (-60.0%)") && nodes.len() == 5,
        "{nodes:?}"
    );
    assert!(nodes.contains(&"ns::ov\nself: 100 ms (20.0%)\ntotal: 100 ms (20.0%)"), "{nodes:?}");
    scratch.ok("display export -f svg a.er | grep -F '<title>ns::ov(double)'");
    let dot = scratch.ok("display export -f dot --nodecount 2 a.er").stdout;
    assert!(
        dot.contains(r#"N2 [label="spin\n650 ms (32.5%)\rof 1.25 s (62.5%)\r""#) && !dot.contains("N3"),
        "{dot}"
    );
    assert!(dot.contains(r#"N1 -> N2 [label="1.00 s""#), "{dot}");
}

#[test]
fn a_flame_graph_gives_each_stack_its_width() {
    let svg = pair().ok("display export -f flamegraph a.er").stdout;
    let number = |frame: &str, key: &str| {
        frame.split_once(key).unwrap().1.split('"').nth(1).unwrap().parse::<f64>().unwrap()
    };
    let frames = svg.lines().filter(|line| line.starts_with("<g data-start"));
    let spans = frames.map(|frame| [" x=", " width="].map(|key| number(frame, key)));
    let spans: BTreeMap<_, _> = titles(&svg).into_iter().zip(spans).collect();
    assert_eq!(spans["&lt;Total&gt; (2.00 s, 100.00%)"], [10., 1180.]);
    assert_eq!(spans["main (1.30 s, 65.00%)"], [423., 767.]);
    assert_eq!(spans["square (600 ms, 30.00%)"], [836., 354.]);
}

#[test]
fn folded_stacks_give_one_flame_graph_whether_or_not_they_are_analysed() {
    let scratch = Scratch::new();
    let mut random = Random(7);
    let names = ["main", "a rather long name", "a rather long näme", "a rather", "<Unknown>", "x<y>", ""];
    let mut line = |_| {
        let stack: Vec<_> = (0..random.below(7)).map(|_| names[random.below(7) as usize]).collect();
        format!("root;{} {}\n", stack.join(";"), random.below(3) * random.below(500))
    };
    let mut lines: Vec<_> = (0..40_000).map(&mut line).collect();
    let draw = |lines: &[String], options: &str| {
        scratch.write("a.folded", lines.concat());
        scratch.ok(&format!("display export -f flamegraph {options} a.folded")).stdout
    };
    let analysed = draw(&lines, "-m samples");
    assert!(titles(&analysed).len() > 1000 && draw(&lines, "") == analysed);
    let sums = |text: &str| {
        let mut sums = BTreeMap::<Vec<String>, u64>::new();
        for (stack, value) in text.lines().filter_map(|line| line.rsplit_once(' ')).filter(|row| row.1 != "0")
        {
            let stack = stack.split(';').filter(|name| !name.is_empty()).map(str::to_owned).collect();
            *sums.entry(stack).or_default() += value.parse::<u64>().unwrap();
        }
        sums
    };
    assert!(sums(&scratch.ok("display export -f folded a.folded").stdout) == sums(&lines.concat()));
    lines.sort();
    assert!(draw(&lines, "") == analysed);
}

#[test]
fn names_stay_text_in_every_format() {
    if !installed(&["dot", "rsvg-convert", "callgrind_annotate"]) {
        return;
    }
    let scratch = folder();
    scratch.ok("objcopy --redefine-sym $'apply=]]>&amp;\\\\N\\\\\\xef\\xbf\\xbf' libutil.so");
    let mut recorder = Recorder::new(&scratch, "<i>.er", SHOP);
    recorder.run(0, &[APPLY, FORMULA_NAME, ESCAPE_NAME], 10);
    recorder.finish();
    let export = |rest: &str| scratch.ok(&format!("set -o pipefail; display export '<i>.er' -f {rest}"));
    for picture in ["svg", "flamegraph", "dot | tr -d '\\357\\277' | dot -Tsvg"] {
        let svg =
            export(&format!("{picture} | tee picture.svg && rsvg-convert picture.svg > /dev/null")).stdout;
        assert!(
            ["=1+&quot;&lt;b&gt;&quot;,x", r"a;b\u{1b}[2J\nc", r"]]&gt;&amp;amp;\N\"]
                .iter()
                .all(|name| svg.contains(name)),
            "{svg}"
        );
        assert!(!svg.contains("<b>") && !svg.contains("<i>"));
    }
    let annotated = export("callgrind -o c && callgrind_annotate --auto=no c");
    assert!(annotated.stdout.contains(r":a;b\u{1b}[2J\nc") && annotated.stderr.is_empty(), "{annotated:?}");
    let names = json(&scratch, "-f firefox '<i>.er'")["shared"]["stringArray"].take();
    assert!(list(&names).contains(&FORMULA.into()) && list(&names).contains(&"a;b\u{1b}[2J\nc".into()));
}

#[test]
fn a_flame_graph_zooms_and_searches_in_a_browser() {
    if !installed(&["chromium"]) {
        return;
    }
    let scratch = pair();
    let clicks = r#"<script>
        window.prompt = () => "REC";
        const square = document.querySelector("[data-value='600000000'] + [data-value='600000000']");
        for (const target of [square, document.getElementById("search")]) target.dispatchEvent(new Event("click"));
    </script></svg>"#;
    scratch.write("f.svg", scratch.ok("display export -f flamegraph a.er").stdout.replace("</svg>", clicks));
    let quiet = "--disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync";
    let page =
        scratch.ok(&format!("chromium --headless {quiet} --user-data-dir=browser --dump-dom f.svg")).stdout;
    let shown: Vec<_> = page.lines().filter(|line| line.contains(r#"display="inline""#)).collect();
    assert!(shown.len() == 4 && shown.iter().all(|frame| frame.contains(r#"x="10""#)), "{page}");
    assert!(page.contains(">REC: 35.00%<"), "{page}");
}

#[test]
fn metrics_keep_their_titles_through_pprofs_format() {
    let scratch = Scratch::new();
    scratch.ok("echo text >in; collect app --wall -H on -i on -s on -O a.er cat in missing || true");
    scratch.ok("display export -f pprof -o a.pb.gz a.er");
    let titles = |input: &str| {
        let fields =
            format!("display text -printmode csv -overview {input} | grep ^Metrics | cut -d, -f2 | sort");
        scratch.ok(&fields).stdout
    };
    assert!(titles("a.er").contains("Wall Time") && titles("a.er").contains("Read Bytes"));
    assert_eq!(titles("a.pb.gz"), titles("a.er"));
}
