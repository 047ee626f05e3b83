//! A report stays right whatever becomes of the files that it is about.

use super::{assert_refused, build};
use crate::support::Scratch;

fn archived(scratch: &Scratch) -> String {
    scratch.ok("find a.er -path '*archive*' -type f").stdout
}

#[test]
fn by_default_a_report_survives_a_rebuild_a_deletion_and_a_move() {
    let scratch = Scratch::new();
    build(&scratch, "phases.c");
    scratch.ok("objcopy --only-keep-debug phases phases.debug && objcopy --strip-all --add-gnu-debuglink=phases.debug phases");
    let before =
        scratch.ok("collect app -o a.er ./phases a >/dev/null && display export -f folded a.er").stdout;
    assert!(before.contains("main;phase_a"), "{before}");
    for change in ["cc -Dphase_a=renamed phases.c -o phases", "rm phases phases.debug"] {
        assert_eq!(scratch.ok(&format!("{change} && display export -f folded a.er")).stdout, before);
    }
    assert_eq!(
        scratch.ok("mkdir far && mv a.er far/b.er && display export -f folded far/b.er").stdout,
        before
    );
}

#[test]
fn a_program_that_is_replaced_during_the_run_is_two_objects() {
    let scratch = Scratch::new();
    build(&scratch, "phases.c");
    scratch.ok("cc -O2 -Dphase_a=renamed phases.c -o next");
    scratch.ok("collect app -o a.er sh -c './phases a; mv next phases; ./phases a; rm phases'");
    let stacks = scratch.folded("a.er", "totalcpu");
    stacks.assert_about(&["phase_a"], 0.2);
    stacks.assert_about(&["renamed"], 0.2);
}

#[test]
fn each_mode_copies_what_it_names() {
    let scratch = Scratch::new();
    build(&scratch, "phases.c");
    scratch.write("idle.c", "int idle(void) { return 0; }");
    scratch.ok("cc -g -shared -fPIC idle.c -o libidle.so && cc -g phases.c -o phases -Wl,--no-as-needed,-rpath,$PWD -L. -lidle");
    for (mode, expected) in [
        ("off", [false, false, false, false]),
        ("usedldobjects", [true, false, false, false]),
        ("ldobjects", [true, true, false, false]),
        ("on", [true, true, false, false]),
        ("usedsrc", [true, false, true, false]),
        ("src", [true, true, true, true]),
    ] {
        scratch.ok(&format!("collect app -a {mode} -O a.er ./phases a"));
        let files = archived(&scratch);
        assert_eq!(
            ["/phases-", "/libidle.so-", "/phases.c", "/idle.c"].map(|name| files.contains(name)),
            expected,
            "{mode}: {files}"
        );
    }
}

#[test]
fn archiving_afterwards_takes_only_the_build_that_was_recorded() {
    let scratch = Scratch::new();
    build(&scratch, "phases.c");
    scratch.ok(
        "collect app -a off -o a.er ./phases a && cp phases kept && cc -Dphase_a=renamed phases.c -o phases",
    );
    assert_refused(&scratch, "collect archive -q a.er", "rebuilt");
    let stacks = scratch.folded("a.er", "totalcpu");
    assert_eq!(stacks.under(&["renamed"]) + stacks.under(&["phase_a"]), 0);
    scratch.ok("mv kept phases && ln -s .bin/erprof gprofng && ./gprofng archive -a usedsrc a.er && rm phases phases.c");
    scratch.folded("a.er", "totalcpu").assert_about(&["phase_a"], 0.2);
    assert!(scratch.ok("display text -source phase_a a.er").stdout.contains("SPIN(200)"));
    assert_refused(&scratch, "collect archive none.er", "does not exist");
}
