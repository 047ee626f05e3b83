//! gprofng's experiments, against `gprofng display text`.

use super::assert_refused;
use crate::support::{Scratch, installed};

const COUNTS: [&str; 11] = [
    "heapallocbytes",
    "heapalloccnt",
    "heapleakbytes",
    "heapleakcnt",
    "ioreadbytes",
    "ioreadcnt",
    "iowritebytes",
    "iowritecnt",
    "ioothercnt",
    "ioerrorcnt",
    "syncn",
];
const TIMES: [&str; 5] = ["totalcpu", "sync", "ioreadtime", "iowritetime", "ioothertime"];

/// A folder with `g.er`, recorded with these options and arguments.
fn recorded(options: &str, arguments: &str) -> Option<Scratch> {
    installed(&["gprofng"]).then(|| {
        let scratch = Scratch::new();
        scratch.build("tests/e2e/exchange/programs/traced.c");
        scratch.run(&format!("gprofng collect app -O g.er {options} ./traced {arguments}"));
        scratch
    })
}

/// gprofng's inclusive value of each metric, for each of these functions.
fn theirs(scratch: &Scratch, metrics: &[&str], functions: &[&str]) -> Vec<Vec<f64>> {
    let list: String = metrics.iter().map(|metric| format!("i.{metric}:")).collect();
    let report = scratch.ok(&format!("gprofng display text -metrics {list}name -functions g.er")).stdout;
    let row = |function: &&str| {
        let row = report.lines().find_map(|line| line.trim_end().strip_suffix(&format!(" {function}")));
        row.expect(&report).split_whitespace().map(|value| value.parse().unwrap()).collect()
    };
    functions.iter().map(row).collect()
}

#[test]
fn every_total_is_gprofngs() {
    let Some(scratch) = recorded("-H on -i on -s on", "") else { return };
    let functions = ["<Total>", "main", "contend", "churn", "transfer", "in_child"];
    for (metrics, scale, rounding) in [(&COUNTS[..], 1., 0.), (&TIMES[..], 1e-9, 0.000_51)] {
        let expected = theirs(&scratch, metrics, &functions);
        for (column, metric) in metrics.iter().enumerate() {
            let stacks = scratch.folded("g.er", metric);
            assert!(stacks.total() > 0, "{metric}");
            for (function, row) in functions.iter().zip(&expected) {
                let ours = if *function == "<Total>" { stacks.total() } else { stacks.under(&[function]) };
                assert!(
                    (ours as f64 * scale - row[column]).abs() <= rounding,
                    "{metric} of {function}: {ours}, {row:?}"
                );
            }
        }
    }
    assert_eq!(scratch.folded("g.er", "heapleakbytes").under(&["main", "in_child", "malloc"]), 777);
    let files = scratch
        .ok("display text -printmode csv -metrics e.ioreadbytes:e.iowritebytes -ioactivity g.er")
        .stdout;
    assert!(files.contains("1000,1000,a<&b.txt"), "{files}");
    let child = scratch.ok("rm traced; display export -f folded -m heapleakbytes g.er/_f1_x1.er").stdout;
    assert!(child.contains("in_child;malloc 777"), "{child}");
    assert!(!scratch.ok("display text -functions g.er").stderr.contains("cut short"));
    let peak = |tool: &str| {
        let report = scratch.ok(&format!("{tool} text -heapstat g.er | grep 'Heap size bytes'")).stdout;
        report.split_whitespace().last().unwrap().to_owned()
    };
    assert_eq!(peak("display"), peak("gprofng display"));
}

#[test]
fn a_clock_that_disagrees_with_the_resource_totals_is_reported() {
    let Some(scratch) = recorded("", "alone") else { return };
    // Some releases of gprofng have a true clock, so make this one false.
    scratch.ok(r#"sed -i -E 's/ptimer="[0-9]{5}"/ptimer="01000"/' g.er/log.xml"#);
    let warnings = scratch.ok("display text -functions g.er").stderr;
    let used = warnings.split_once("but its own resource totals show ").expect(&warnings).1;
    assert!((0.5..0.7).contains(&used[..5].parse::<f64>().unwrap()), "{warnings}");
    let ticks = scratch.folded("g.er", "totalcpu").total() / 1_000_000;
    scratch.ok(&format!(r#"sed -i 's/ptimer="01000"/ptimer="{}"/' g.er/log.xml"#, 590_000 / ticks));
    assert_eq!(scratch.ok("display text -functions g.er").stderr, "");
}

#[test]
fn the_archive_outlives_the_program_and_a_rebuilt_program_is_not_believed() {
    let Some(scratch) = recorded("-H on -p off", "child") else { return };
    scratch.ok("mkdir elsewhere && mv g.er elsewhere && touch -d tomorrow traced");
    assert_eq!(
        scratch.ok("display export -f folded elsewhere/g.er/ | grep -c 'main;in_child;malloc 777'").stdout,
        "1\n"
    );
    let run = scratch.ok("rm elsewhere/g.er/archives/traced_* && display export -f folded elsewhere/g.er");
    assert!(
        run.stdout.contains("<traced>;malloc 777") && run.stderr.contains("has changed since"),
        "{run:?}"
    );
}

#[test]
fn a_killed_target_leaves_a_readable_experiment() {
    let Some(scratch) = recorded("-H on", "crash") else { return };
    let run = scratch.ok("display export -f folded -m heapleakbytes g.er");
    assert!(run.stdout.contains("in_child;malloc 777") && run.stderr.contains("was killed"), "{run:?}");
}

#[test]
fn damage_is_named() {
    let Some(scratch) = recorded("-H on", "child") else { return };
    for (damage, cause) in [
        ("truncate -s 100 heaptrace", "heaptrace: it is cut short"),
        ("truncate -s 300 log.xml", "log.xml: it is cut short"),
        ("truncate -s 600 overview", "overview: it is cut short"),
        ("rm data.frameinfo", "data.frameinfo: it is missing"),
        ("rm log.xml", "log.xml: it is missing"),
        ("rm map.xml; mkfifo map.xml", "map.xml: it is not a regular file"),
        ("printf '\\3' | dd of=heaptrace conv=notrunc", "heaptrace: it is damaged at byte 0"),
        ("sed -i 's/version=\"12/version=\"13/' log.xml", "it has format 13."),
        ("sed -i s/experiment/log/ log.xml", "log.xml: gprofng did not write it"),
    ] {
        scratch.ok(&format!("rm -rf d.er; cp -r g.er d.er; cd d.er; {damage}"));
        assert_refused(&scratch, "d.er", cause);
    }
    let emptied = scratch.ok("rm -r d.er; cp -r g.er d.er; : > d.er/heaptrace; display text -functions d.er");
    assert!(emptied.stderr.contains("seems to be cut short"), "{emptied:?}");
    let run = scratch.run("display export -f folded -o g.er/log.xml g.er");
    assert!(run.status == 2 && run.stderr.contains("lies in an experiment"), "{run:?}");
}
