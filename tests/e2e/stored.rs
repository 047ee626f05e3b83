//! Experiments that a release wrote must open, whole, for ever.

use crate::support::{Scratch, project};

/// Recordings of `errands.cpp` and `Errands.java`, with everything on between them.
#[test]
fn experiments_of_version_1_open_whole() {
    let scratch = Scratch::new();
    let fixtures = ["version-1.er", "version-1-java.er"].map(|name| project("tests/fixtures").join(name));
    assert!(
        std::process::Command::new("cp")
            .arg("-r")
            .args(fixtures)
            .arg(scratch.path(""))
            .status()
            .unwrap()
            .success()
    );
    // What the program's source says.
    let under = |metric, function| scratch.folded("version-1.er", metric).under(&[function]);
    assert_eq!([under("heapalloccnt", "pack"), under("heaplostbytes", "pack")], [13, 3 * 16]);
    assert_eq!([under("iowritecnt", "post"), under("iowritebytes", "post")], [5, 30]);
    let classes = scratch.ok("display heap -printmode csv -snapshot 1 -classes version-1.er").stdout;
    assert!(classes.lines().any(|row| row.starts_with("10,") && row.ends_with(",Parcel")), "{classes}");

    // What the release that wrote them reported, from the stored totals and from the events.
    for line in include_str!("../fixtures/version-1.totals").lines() {
        let (metric, total) = line.split_once(' ').unwrap();
        for filter in ["", "-filters 'THRID > 0'"] {
            let report = scratch
                .ok(&format!("display text -printmode csv {filter} -metrics e.{metric} -functions *.er"));
            assert!(report.stdout.contains(&format!("\n{total},<Total>")), "{metric}: {report:?}");
            assert!(!report.stderr.contains(".er:"), "{report:?}");
        }
    }
    let rest = scratch.ok("display text -samples -locks -gcevents -lines -header *.er").stdout;
    for fact in [
        "packed",
        "counter (mutex)",
        "errands.cpp",
        "Errands.sort(int)",
        "Errands.java",
        "Serial full",
        "Paused",
    ] {
        assert!(rest.contains(fact), "{fact}\n{rest}");
    }
}
