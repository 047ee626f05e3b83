//! Finding the right binaries, and believing no others.

use super::{TCMALLOC, Text, assert_refused, install_script, shop};
use crate::support::{Scratch, installed};

const REPORT: &str = "display pprof --alloc_objects";

fn profiled() -> Option<Scratch> {
    shop().inspect(|scratch| drop(scratch.ok(&format!("{TCMALLOC} ./shop && mv exact.0001.heap heap"))))
}

#[test]
fn a_moved_or_renamed_program_is_used() {
    let Some(scratch) = profiled() else { return };
    let expected = Text::of(&scratch, &format!("{REPORT} heap"));
    scratch.ok("mkdir -p root/bin && cp shop root/bin/ && mv shop renamed");
    let lost = scratch.ok(&format!("{REPORT} heap"));
    assert!(lost.stderr.contains("shop is missing") && lost.stdout.contains(" 0x0000"), "{lost:?}");
    for arguments in [
        "renamed heap",
        "root/bin/shop heap",
        "--lib_prefix=none,root/bin heap",
        "--add_lib=root/bin/shop heap",
    ] {
        assert_eq!(Text::of(&scratch, &format!("{REPORT} {arguments}")), expected, "{arguments}");
    }
    assert!(scratch.ok(&format!("{REPORT} renamed heap")).stderr.contains("is used in its place"));
}

#[test]
fn a_file_of_debug_information_serves_as_the_program() {
    let Some(scratch) = profiled() else { return };
    scratch.ok("objcopy --only-keep-debug shop shop.debug && strip shop");
    assert_eq!(Text::of(&scratch, &format!("{REPORT} shop.debug heap")).flat("churn"), 500.);
    assert!(scratch.ok(&format!("{REPORT} heap")).stderr.contains("newer than the profile"));
}

#[test]
fn the_wrong_program_names_nothing() {
    let Some(scratch) = profiled() else { return };
    assert_refused(&scratch, &format!("{REPORT} /bin/ls heap"), "wrong program: the profile was taken of");
    let unused = scratch.ok(&format!("display export -f pprof -o named heap && {REPORT} /bin/ls named"));
    assert!(unused.stderr.contains("is the wrong program, and is not used"), "{unused:?}");
    scratch.ok("g++ -O0 -g -pthread shop.cpp -o shop");
    assert_refused(&scratch, &format!("{REPORT} shop heap"), "does not match the build that was profiled");
    let unasked = scratch.ok(&format!("{REPORT} heap"));
    assert!(
        unasked.stderr.contains("does not match the build") && !unasked.stdout.contains("churn"),
        "{unasked:?}"
    );
}

#[test]
fn a_namesake_is_chosen_by_its_printed_name() {
    let Some(scratch) = profiled() else { return };
    let all = Text::of(&scratch, &format!("{REPORT} heap"));
    let namesakes: Vec<_> = all.rows.keys().filter(|name| name.starts_with("stock@")).collect();
    let chosen = Text::of(&scratch, &format!("{REPORT} --focus='{}|{{lambda' heap", namesakes[0]));
    assert!(chosen.rows.contains_key(namesakes[0]) && !chosen.rows.contains_key(namesakes[1]));
    assert_eq!(
        scratch.ok(&format!("{REPORT} --list={} heap", namesakes[1])).stdout.matches("ROUTINE").count(),
        1
    );
}

#[test]
fn addresses_are_named_with_or_without_a_map() {
    let Some(scratch) = profiled() else { return };
    let map = "sed -n '/MAPPED/,$p' heap";
    let address = r"grep -E '\[ *500:' heap | awk '{ print $(NF - 4); print $(NF - 3) }'";
    let named = scratch.ok(&format!("({map}; {address}; echo 0x1) | display pprof --symbols shop"));
    assert_eq!(named.stdout, "churn\nmain\n??\n");
    let linked = r#"nm shop | awk '/churn/ { print "0x" $1 }'"#;
    assert_eq!(scratch.ok(&format!("{linked} | display pprof --symbols shop")).stdout, "churn\n");
    scratch.ok(&format!(
        "printf 'heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x%x\n' $(($({linked}) + 1)) > bare"
    ));
    assert_eq!(Text::of(&scratch, &format!("{REPORT} --add_lib shop bare")).flat("churn"), 1.);
}

#[test]
fn another_processor_s_program_is_named_by_the_given_tools() {
    if !installed(&["as", "ld", "addr2line"]) {
        return;
    }
    let scratch = Scratch::new();
    scratch.write("old.s", ".globl _start\n.type _start, @function\n_start:\n nop\n ret\n.size _start, 2\n");
    scratch.write("heap", "heap profile: 1: 8 [1: 8] @ heapprofile\n1: 8 [1: 8] @ 0x9001\n");
    install_script(&scratch, "cross-addr2line", "addr2line \"$@\" | sed s/_start/crossed/");
    scratch.ok("as --32 -g old.s -o old.o && ld -m elf_i386 -Ttext=0x9000 old.o -o old");
    assert_eq!(Text::of(&scratch, &format!("{REPORT} old heap")).flat("_start"), 1.);
    for command in [
        format!("{REPORT} --tools=./none-,./cross-"),
        format!("JEPROF_TOOLS=addr2line:./cross-addr2line {REPORT}"),
    ] {
        assert_eq!(Text::of(&scratch, &format!("{command} old heap")).flat("crossed"), 1.);
    }
}

#[test]
fn rust_s_allocations_are_charged_to_the_code_above_its_allocator() {
    if !installed(&["rustc", "google-pprof"]) {
        return;
    }
    let scratch = Scratch::new();
    let source = "struct Pile; impl Default for Pile { #[inline(never)] fn default() -> Self { \
        std::hint::black_box(Vec::from_iter(std::iter::repeat_n(7u8, 100_000)).leak()); Pile } } fn main() { Pile::default(); }";
    scratch.write("pile.rs", source);
    // The compiler may be closed to an ordinary user.
    let built = std::process::Command::new("rustc")
        .args(["--edition=2021", "-Copt-level=1", "-Cdebuginfo=line-tables-only", "pile.rs"])
        .current_dir(scratch.path(""))
        .status();
    assert!(built.unwrap().success());
    let text =
        Text::of(&scratch, &format!("{TCMALLOC} ./pile && display pprof --show_bytes exact.0001.heap"));
    assert_eq!(text.flat("<pile::Pile as core::default::Default>::default"), 100_000.);
}
