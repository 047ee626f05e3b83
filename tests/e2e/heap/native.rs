//! Snapshots of a C++ program of known shape.

use std::fs;
use std::process::Command;

use super::{Census, census, columns, refusal, rows};
use crate::support::Scratch;

const TEXT: &str = "write at library.cpp:31";

fn built() -> Scratch {
    let scratch = Scratch::new();
    scratch.copy("include/collectorAPI.h");
    scratch.build("tests/e2e/heap/programs/library.cpp");
    scratch
}

/// A folder with `a.er`, which holds the program's two snapshots.
pub fn library() -> Scratch {
    let scratch = built();
    scratch.ok("collect app -O a.er --snapshot api ./library");
    scratch
}

fn of(classes: &[(&str, u64, u64)]) -> Census {
    classes.iter().map(|&(name, objects, size)| (name.to_owned(), (objects, objects * size))).collect()
}

#[test]
fn classes_are_dynamic_types_or_allocation_sites_and_are_counted_exactly() {
    let scratch = library();
    let expected = of(&[
        ("Author", 1, 8),
        ("Book", 100, 16),
        ("Shelf", 4, 216),
        ("chain::Link<1>", 1000, 16),
        ("chain::Link<2>", 2, 16),
        ("stock at library.cpp:48", 1, 2000),
        (TEXT, 100, 100),
    ]);
    for number in [1, 2] {
        assert_eq!(
            census(&scratch, &format!("-snapshot {number} -allocated_under main -classes a.er")),
            expected
        );
    }
    assert_eq!(columns(&scratch, "-snapshots a.er", "snapshot trigger"), ["1 before", "2 after"]);
    assert_eq!(columns(&scratch, "-growth a.er", "objects.delta bytes.delta name"), ["0 0 <Total>"]);
    assert_eq!(
        columns(&scratch, "-allocated_under main -functions a.er", "objects name"),
        ["1208 <Total>", "1006 stock()", "200 write()", "2 lose()"]
    );
}

#[test]
fn a_block_at_a_reused_address_is_another_object() {
    let scratch = library();
    let replaced = of(&[("Book", 10, 16), (TEXT, 10, 100)]);
    assert_eq!(census(&scratch, "-compare 1 -allocated_under replace -classes a.er"), replaced);
    assert_eq!(census(&scratch, "-compare 1 -set 1.1 -allocated_under stock -classes a.er"), replaced);
    assert_eq!(
        columns(&scratch, "-compare 1 a.er", "objects@1 objects@2 name"),
        ["20 20 <Total>", &format!("10 10 {TEXT}"), "10 10 Book"]
    );
    // The 10 old books are gone, so they refer to nothing here.
    let of_old_books = "-snapshot 1 -class Book -as old -snapshot 2 -referenced_by_set old -classes a.er";
    assert_eq!(census(&scratch, of_old_books), of(&[(TEXT, 90, 100)]));
    assert_eq!(
        census(&scratch, "-compare 1 -up -referencing_set 2.1 -class Shelf -classes a.er")["Shelf"].0,
        1
    );
}

#[test]
fn retained_sizes_and_paths_follow_the_pointers() {
    let scratch = library();
    assert_eq!(
        columns(&scratch, "-class Shelf -dominators a.er", "depth objects retained name")[1..],
        ["1 4 12464 Shelf", "2 100 11600 Book", &format!("3 100 10000 {TEXT}")]
    );
    assert_eq!(columns(&scratch, "-class Shelf -objects a.er", "retained"), ["3116"; 4]);
    assert_eq!(census(&scratch, "-class Shelf -up -retained_by 2.1 -classes a.er")["Author"], (1, 8));
    assert_eq!(
        columns(&scratch, "-class library.cpp:31 -paths a.er", "objects name")[1..],
        ["100 <global shelves>", "100 Shelf", "100 Book", &format!("100 {TEXT}")]
    );
    assert_eq!(columns(&scratch, "-class Shelf -roots a.er", "objects name")[1..], ["4 <global shelves>"]);
    assert_eq!(census(&scratch, "-lost -classes a.er"), of(&[("chain::Link<2>", 2, 16)]));
}

#[test]
fn single_objects_show_their_references_and_paths() {
    let scratch = library();
    let numbers =
        |class: &str| columns(&scratch, &format!("-limit 0 -class '{class}' -objects a.er"), "object");
    assert_eq!(
        columns(&scratch, &format!("-object {} a.er", numbers("Book")[0]), "relation retained name"),
        ["self 116 Book", "dominator 3116 Shelf", "referrer 3116 Shelf", &format!("referent 100 {TEXT}")]
    );
    assert_eq!(columns(&scratch, &format!("-dominated {} a.er", numbers("Shelf")[0]), "name"), ["Book"; 25]);
    let path = |object: &String| columns(&scratch, &format!("-path {object} a.er"), "objects name");
    assert_eq!(
        path(&numbers("Link<1>")[999]),
        ["null <global list>", "999 chain::Link<1>", "1 chain::Link<1>"]
    );
    assert_eq!(path(&numbers("Link<2>")[0])[0], "null <Lost>");
    assert_eq!(
        columns(&scratch, &format!("-limit 1 -path {} a.er", numbers(TEXT)[0]), "objects"),
        ["null", "2", "1"]
    );
    let stack = &rows(&scratch, "-compare 1 -class Book -stacks a.er")[1];
    assert!(
        stack["name"]
            .as_str()
            .unwrap()
            .contains("write at library.cpp:30 <- replace at library.cpp:62 <- main")
    );
    assert_eq!(
        census(&scratch, &format!("-stack {} -classes a.er", stack["stack"])),
        of(&[("Book", 10, 16)])
    );
}

#[test]
fn processes_share_no_object_and_the_largest_is_shown_first() {
    let scratch = built();
    scratch.ok("collect app -O a.er --snapshot exit sh -c './library; ./library; true'");
    let processes = columns(&scratch, "-snapshots a.er", "process");
    assert!(
        processes.len() == 7 && processes[6].starts_with("sh ") | processes[6].starts_with("dash "),
        "{processes:?}"
    );
    assert_eq!(census(&scratch, "-classes a.er")["Book"].0, 100);
    assert_eq!(census(&scratch, "-snapshot 4 -intersect 1 -classes a.er"), Census::new());
    assert!(scratch.ok("display heap -snapshot 4 -compare 1 a.er").stderr.contains("different processes"));
    assert!(refusal(&scratch, "-snapshot 4 -growth a.er").contains("the first of its process"));
}

#[test]
fn a_damaged_snapshot_spoils_no_other() {
    let scratch = library();
    let path = scratch.path("a.er/main.2.snapshot");
    let whole = fs::read(&path).unwrap();
    let mut altered = whole.clone();
    altered[whole.len() / 2] ^= 1;
    fs::write(&path, altered).unwrap();
    assert!(refusal(&scratch, "-classes a.er").contains("cut or altered"));
    assert_eq!(census(&scratch, "-snapshot 1 -classes a.er")["Book"].0, 100);
    fs::write(&path, &whole[..whole.len() - 20]).unwrap();
    assert!(scratch.ok("display heap -classes a.er").stderr.contains("only whole snapshots are shown"));
    assert_eq!(columns(&scratch, "-snapshots a.er", "trigger"), ["before"]);
    fs::write(&path, whole).unwrap();
    scratch.ok("rm a.er/main.1.snapshot");
    assert_eq!(columns(&scratch, "-snapshots a.er", "trigger"), ["after"]);
}

#[test]
fn a_site_is_the_programs_own_line_and_namesakes_stay_apart() {
    let scratch = Scratch::new();
    scratch.copy("tests/e2e/heap/programs/sites.cpp");
    for (folder, size) in [("x", 11), ("y", 22)] {
        let source = format!(
            "static void *init(void) {{ return __builtin_malloc({size}); }} void *{folder}(void) {{ return init(); }}"
        );
        scratch.ok(&format!(
            "mkdir {folder}; echo '{source}' > {folder}/util.c; cc -g -c {folder}/util.c -o {folder}.o"
        ));
    }
    scratch.ok("c++ -g sites.cpp x.o y.o -o sites && collect app -O a.er --snapshot exit ./sites");
    let folder = format!("{}/", scratch.path("").canonicalize().unwrap().display());
    let names = |view: &str| {
        let rows = columns(&scratch, &format!("-allocated_under main -{view} a.er"), "bytes name");
        rows[1..].iter().map(|row| row.replace(&folder, "")).collect::<Vec<_>>()
    };
    assert_eq!(
        names("classes"),
        [
            "33 core::load at sites.cpp:9",
            "22 init at y/util.c:1",
            "11 init at x/util.c:1",
            "8 make<long>() at sites.cpp:6",
            "6 main at sites.cpp:16",
            "4 make<int>() at sites.cpp:6",
            "2 main at sites.cpp:15",
        ]
    );
    assert_eq!(names("functions")[1..3], ["22 init at y/util.c", "11 init at x/util.c"]);

    let sites = |patterns: &str| {
        columns(&scratch, &format!("{patterns} -allocated_under main -classes a.er"), "bytes name")
    };
    assert_eq!(
        sites("-lost -exclude '^init$|make'")[2..5],
        ["22 y at util.c:1", "12 main at sites.cpp:13", "11 x at util.c:1"]
    );
    assert_eq!(sites("-exclude init -exclude ''"), sites(""));
}

#[test]
fn rusts_standard_library_is_no_site() {
    if !crate::support::installed(&["rustc"]) {
        return;
    }
    let scratch = Scratch::new();
    scratch.copy("tests/e2e/heap/programs/sites.rs");
    for flags in ["-g", "-C strip=debuginfo"] {
        // In the test's own environment, where the toolchain is found.
        let mut rustc = Command::new("rustc");
        rustc.args(flags.split(' ')).arg(scratch.path("sites.rs")).arg("-o").arg(scratch.path("sites"));
        assert!(rustc.status().unwrap().success());
        scratch.ok("collect app -O a.er --snapshot exit ./sites");
        assert_eq!(
            columns(&scratch, "-allocated_under sites::main -functions a.er", "objects name")[1..],
            ["6 sites::main", "1 <sites::Label as core::clone::Clone>::clone"]
        );
    }
}

#[test]
fn an_input_without_snapshots_says_how_to_record_one() {
    let scratch = Scratch::new();
    scratch.ok("collect app -O a.er -H on true; echo hello > notes");
    for input in ["a.er", "notes"] {
        assert!(refusal(&scratch, &format!("-classes {input}")).contains("collect app --snapshot exit"));
    }
}

#[test]
fn snapshots_are_read_among_a_crowd_of_experiments() {
    let scratch = library();
    scratch.ok("echo '#analyzer experiment group' >all.erg; for n in {1..20}; do cp -r a.er $n.er; echo $n.er; done >>all.erg");
    assert_eq!(census(&scratch, "-classes all.erg"), census(&scratch, "-classes a.er"));
}
