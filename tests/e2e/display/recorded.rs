//! Reports on real recordings of programs whose shape is known.

use std::fs;

use crate::support::{Scratch, installed, project};

const THIRDS: &str = "tests/e2e/display/fixtures/thirds.c";

/// The first value in the CSV row that holds `text`.
#[track_caller]
fn value(csv: &str, text: &str) -> f64 {
    let row = csv.lines().find(|row| row.contains(text)).unwrap_or_else(|| panic!("no {text:?} in:\n{csv}"));
    row.split(',').find_map(|field| field.parse().ok().filter(|_| field.contains('.'))).unwrap()
}

#[test]
fn inlined_code_is_charged_to_its_own_line_and_shown_at_its_call() {
    let scratch = Scratch::new();
    scratch.build(THIRDS);
    scratch.ok("collect app -p hi -o x.er ./thirds 100000000 20 200");
    let report = |commands| scratch.ok(&format!("display text -printmode csv {commands} x.er")).stdout;
    let line_of = |text| {
        1 + fs::read_to_string(project(THIRDS)).unwrap().lines().position(|line| line.contains(text)).unwrap()
    };
    let lines = report("-metrics e%totalcpu -lines");
    assert!(value(&lines, &format!("scramble, line {} in", line_of("scramble's loop"))) > 90., "{lines}");
    let source = report("-metrics e%totalcpu -source second");
    assert!(
        (38. ..62.).contains(&value(&source, "second's call")) && source.contains("<Inlined: scramble>"),
        "{source}"
    );
    let disasm = report("-metrics e%totalcpu -disasm second");
    let instructions = disasm.lines().filter(|row| row.starts_with("instruction,"));
    let sum: f64 = instructions.map(|row| value(row, "instruction")).sum();
    assert!((sum - value(&report("-metrics i%totalcpu -functions"), ",second")).abs() < 0.01, "{disasm}");
    assert!(disasm.contains("imul") && disasm.contains("<second+0x"), "{disasm}");
}

/// Checks that `function` is one row, and holds most of the time on both sides.
#[track_caller]
fn assert_pairs(scratch: &Scratch, function: &str) {
    scratch.ok("collect app -p hi -o old.er ./old && collect app -p hi -o new.er ./new");
    let csv = scratch
        .ok("display text -printmode csv -metrics i%totalcpu -compare on -functions old.er new.er")
        .stdout;
    let rows: Vec<_> = csv.lines().filter(|row| row.contains(function)).collect();
    assert!(
        rows.len() == 1 && rows[0].split(',').take(2).all(|share| share.parse::<f64>().unwrap() > 70.),
        "{csv}"
    );
}

#[test]
fn a_function_pairs_with_its_clone_in_a_renamed_build() {
    let scratch = Scratch::new();
    let source = "__attribute__((noinline)) static long work(long n, long step) {\n\
                  volatile long sum = 0; while (n--) sum += step; return sum; }\n\
                  int main(void) { return work(600000000, 3) == 0; }\n";
    scratch.write("old.c", source);
    scratch.write("new.c", source);
    scratch.ok("gcc -O0 -g old.c -o old && gcc -O3 -no-pie new.c -o new && nm new | grep 'work\\.'");
    assert_pairs(&scratch, "work");
}

#[test]
fn a_comparison_warns_of_a_function_whose_lines_have_moved() {
    let scratch = Scratch::new();
    scratch.build(THIRDS);
    scratch.ok("(echo; cat thirds.c) > moved.c && cc -O2 -g moved.c -o moved && cc -O1 -g thirds.c -o same");
    scratch
        .ok("for name in thirds moved same; do collect app -p hi -o $name.er ./$name 30000000 1 100; done");
    let warns = |other| {
        scratch
            .ok(&format!("display text -compare on -source second thirds.er {other}.er"))
            .stderr
            .contains("other lines")
    };
    assert_eq!(["moved", "same"].map(warns), [true, false]);
}

#[test]
fn a_debug_section_that_cannot_be_decompressed_is_warned_of() {
    let scratch = Scratch::new();
    scratch.write("app.c", "#include <stdlib.h>\nint main(void) { return !malloc(1); }\n");
    scratch.ok("cc -g -gz app.c -o app && collect app -a off -H on -O run.er ./app");
    assert_eq!(scratch.ok("display text -lines run.er").stderr, "");
    scratch.ok("start=$(objdump -h app | awk '$2 == \".debug_info\" { print $6 }'); \
         printf damaged | dd of=app bs=1 seek=$((0x$start + 24)) conv=notrunc");
    let run = scratch.ok("display text -lines run.er");
    assert!(run.stdout.contains("main") && run.stderr.contains("app may lack lines"), "{run:?}");
}

#[test]
fn rust_functions_pair_whatever_their_hashes() {
    if !installed(&["rustc"]) {
        return;
    }
    let scratch = Scratch::new();
    let source = "#[inline(never)] fn work<T>(item: T) { for _ in 0..600_000_000 { std::hint::black_box(&item); } }\n\
                  fn main() { work(1u8) }\n";
    scratch.write("app.rs", source);
    for name in ["old", "new"] {
        // rustc may be installed where only the user who runs the tests can reach it.
        let mut rustc = std::process::Command::new("rustc");
        rustc
            .args(["-O", "-C", &format!("metadata={name}"), "-o"])
            .arg(scratch.path(name))
            .arg(scratch.path("app.rs"));
        assert!(rustc.status().unwrap().success());
    }
    scratch.ok("test \"$(nm -j old | grep 3app4work)\" != \"$(nm -j new | grep 3app4work)\"");
    assert_pairs(&scratch, "app::work");
}

#[test]
fn check_names_the_function_that_was_slowed() {
    let scratch = Scratch::new();
    scratch.build(THIRDS);
    scratch.ok("collect app -p hi -o base.er ./thirds 50000000 20 100; collect app -p hi -o new.er ./thirds 50000000 20 500");
    let run = scratch.run("display check --max-increase 10% --function '^second$' base.er new.er");
    assert!(run.status == 1 && run.stdout.contains("Responsible: second, through scramble"), "{run:?}");
    scratch.ok("display check --max-increase 10% --function '^second$' new.er base.er");
}

#[test]
fn check_notices_one_more_allocation() {
    let scratch = Scratch::new();
    let source = "#include <stdlib.h>\nint main(int argc, char **argv) { for (int n = atoi(argv[1]); n; n--) free(malloc(8)); }\n";
    scratch.write("churn.c", source);
    scratch
        .ok("gcc -O0 churn.c -o churn && for n in 1000 1001; do collect app -H on -o $n.er ./churn $n; done");
    let status =
        |runs| scratch.run(&format!("display check --metric heapalloccnt --max-increase 0 {runs}")).status;
    assert_eq!(["1000.er 1001.er", "1000.er 1000.er", "1001.er 1000.er"].map(status), [1, 0, 0]);
}

#[test]
fn descendants_can_be_left_out() {
    let scratch = Scratch::new();
    scratch.build(THIRDS);
    scratch.ok("cp thirds other && collect app -p hi -o x.er sh -c './thirds 20000000 1 100; ./other 20000000 1 100; true'");
    let programs = |which| {
        let csv = scratch.ok(&format!("display text -en_desc {which} -printmode csv -processes x.er")).stdout;
        ["thirds, Process", "other, Process"].map(|program| csv.contains(program))
    };
    assert_eq!(["on", "=oth", "off"].map(programs), [[true, true], [false, true], [false, false]]);
}

#[test]
fn one_script_runs_under_gprofng_and_here() {
    if !installed(&["gprofng"]) {
        return;
    }
    const TITLES: [&str; 7] = [
        "Functions sorted",
        "Callers and callees sorted",
        "Functions Call Tree",
        "Lines sorted",
        "PCs sorted",
        "Objects sorted",
        "Load Object:",
    ];
    let titles = |report: &str| {
        report
            .lines()
            .filter_map(|line| TITLES.into_iter().find(|title| line.starts_with(title)))
            .collect::<Vec<_>>()
    };
    let [theirs, ours] = ["gprofng", "erprof"].map(|tool| {
        let scratch = Scratch::new();
        scratch.copy(THIRDS);
        scratch.copy("tests/e2e/display/fixtures/gprofng.script");
        scratch.write("nested.script", "threads\n");
        scratch.write(".gprofng.rc", "dmetrics e.%totalcpu\ndsort e.totalcpu\nen_desc on\n");
        scratch.ok("cc -O2 -gdwarf-4 thirds.c -o thirds");
        for name in ["one", "two"] {
            scratch
                .ok(&format!("{tool} collect app -p lo -H on -i on -o {name}.er ./thirds 300000000 1 100"));
        }
        let run = scratch.ok(&format!("{tool} display text -script gprofng.script one.er && cat report.txt"));
        assert!(!run.stderr.contains("Error") && !run.stderr.contains("display: "), "{tool}: {}", run.stderr);
        titles(&run.stdout.replace("No garbage collections", "Objects sorted by metric: "))
    });
    assert!(ours.len() > 30);
    assert_eq!(ours, theirs);
}

#[test]
fn the_source_of_a_function_holds_its_openmp_regions() {
    let scratch = Scratch::new();
    scratch.write(
        "a.c",
        "#include <stdlib.h>
        void *volatile kept;
        void work(void) {
        #pragma omp parallel for num_threads(2)
          for (int i = 0; i < 50; i++)
            kept = malloc(8);
        }
        int main() { work(); }",
    );
    scratch.ok(
        "gcc -O2 -g -fopenmp -fno-optimize-sibling-calls a.c && collect app -p off -H on -O a.er ./a.out",
    );
    let listing = scratch.ok("display text -metrics i.heapalloccnt -source work a.er").stdout;
    let line = listing.lines().find(|line| line.contains("malloc(8)"));
    assert!(line.is_some_and(|line| line.split_whitespace().any(|word| word == "50")), "{listing}");
}
