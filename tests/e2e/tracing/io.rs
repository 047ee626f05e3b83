//! `-i`.

use super::{Traced, scratch_with};

#[test]
fn calls_are_booked_to_their_stack_file_and_descriptor() {
    let scratch = scratch_with("descriptors.c", "");
    let traced = Traced::record(scratch, "collect app -O run.er -a off -i on ./descriptors 9>inherited");
    let files = traced.rows("-metrics e+ioreadbytes:e+iowritebytes:e+ioerrorcnt -ioactivity");
    let folder = traced.scratch.path("").canonicalize().unwrap();
    let in_folder = |name| folder.join(name).display().to_string();
    for (name, expected) in [
        (in_folder("first"), ["0", "30", "0"]),
        (in_folder("second"), ["0", "155", "0"]),
        (in_folder("inherited"), ["0", "9", "0"]),
        (in_folder("stream"), ["50", "50", "0"]),
        (in_folder("missing"), ["0", "0", "4"]),
        ("anon_inode:[eventfd]".into(), ["8", "0", "0"]),
        ("pipe:[".into(), ["300", "300", "0"]),
        ("socket to meeting".into(), ["0", "51", "0"]),
        ("socket at meeting".into(), ["51", "0", "0"]),
        ("stdout (pipe:[".into(), ["0", "3", "0"]),
        ("<Bad descriptor 999>".into(), ["0", "0", "1"]),
    ] {
        let row = files.iter().find(|row| row[3].starts_with(&name));
        assert_eq!(row.unwrap_or_else(|| panic!("{name}: {files:?}"))[..3], expected, "{name}");
    }
    assert_eq!(traced.under(["ioerrorcnt", "iowritecnt"], &["failures"]), [6, 1]);
    assert_eq!(traced.under(["ioothercnt"], &["files", "fsync"]), [1]);
    assert!((0.15..2.).contains(&traced.metric("ioreadtime").seconds(&["pipes", "read"])));

    let details = traced.rows("-filters 'IOVFD IN FILEIOVFD(\"first\")' -metrics e+iowritebytes -iodetail");
    let details: Vec<_> = details.iter().map(|row| (&*row[0], row[1].rsplit(' ').next().unwrap())).collect();
    assert_eq!(details, [("30", "<Total>"), ("23", "FD=3)"), ("7", "FD=4)")]);
    let slowest = traced.display("-filters 'IOTYPE == 0' -limit 1 -iocallstack").stdout;
    assert!(
        slowest.contains("Read Bytes = 300, Read Count = 1\n  read") && slowest.contains("pipes, line 38"),
        "{slowest}"
    );
    let statistics = traced.rows("-iostat");
    let has = |row: [&str; 3]| statistics.iter().any(|found| found[..3] == row);
    assert!(
        has(["Write Statistics", "Largest write bytes", "300"])
            && has(["I/O Error Statistics", "Total calls", "6"])
    );

    let focused = traced.rows("-focus pipes -metrics e+iowritebytes -ioactivity");
    assert_eq!(focused.iter().map(|row| &*row[0]).take(2).collect::<Vec<_>>(), ["300", "300"]);
    assert!(
        traced
            .rows("-focus pipes -iostat")
            .iter()
            .any(|row| row[..3] == ["Write Statistics", "Total bytes", "300"])
    );

    // The files are compressed, so look at what they decode to.
    let recording =
        erprof_format::Experiment::open(&traced.scratch.path("run.er")).unwrap().recordings().unwrap();
    let contents = format!("{recording:?}");
    assert!(contents.contains("inherited") && !contents.contains("do-not-record"));
}

#[test]
fn a_servers_connections_share_a_row() {
    let traced = Traced::program("clients.c", "-i on");
    let port = traced.run.stdout.lines().next().unwrap();
    let rows = traced.rows("-metrics e+ioreadbytes:e+iowritebytes -ioactivity");
    for (relation, bytes) in [("at", ["30", "0"]), ("to", ["0", "30"])] {
        let name = format!("socket {relation} 127.0.0.1:{port}");
        assert!(rows.iter().any(|row| row[..2] == bytes && row[2].starts_with(&name)), "{rows:?}");
    }
}

#[test]
fn files_are_sorted_by_the_kind_of_call_that_took_longest() {
    let script = "collect app -O run.er -i on bash -c 'for n in {1..9000}; do echo $n; done >out; echo ok'";
    let traced = Traced::record(crate::support::Scratch::new(), script);
    for (sort, title) in [("", "Write Time"), ("-sort i.ioreadtime", "Read Time")] {
        let report = traced
            .display(&format!("-metrics e.totalcpu:i.ioreadtime:i.iowritetime {sort} -ioactivity"))
            .stdout;
        assert!(report.lines().next().unwrap().ends_with(title), "{report}");
    }
}

#[test]
fn signal_handlers_may_interrupt_a_hook_or_leave_it() {
    let traced = Traced::program("interrupted.c", "-i on");
    traced.assert_no_notice();
    let counts = traced.metric("iowritecnt");
    let in_handler = counts.under(&["write_in_handler"]);
    let direct = counts.under(&["busy"]) - counts.under(&["busy", "write_in_handler"]);
    assert_eq!(traced.run.stdout, format!("{in_handler} {direct}\nok\n"));
    assert_eq!(counts.under(&["main", "afterwards", "write"]), 100);
}
