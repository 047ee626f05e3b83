//! Stacks are whole and right, however the program was built.

use erprof_format::Frame;

use super::{build, for_each_user, recording};
use crate::support::{Scratch, installed};

/// Builds `awkward_frames.c`, and checks that nearly all its time is on whole stacks.
fn assert_whole(scratch: &Scratch, compiler: &str) -> String {
    scratch.copy("tests/programs/common.h");
    scratch.copy("tests/programs/awkward_frames.c");
    let run =
        scratch.ok(&format!("{compiler} awkward_frames.c -o frames && collect app -p hi -o a.er ./frames"));
    let stacks = scratch.folded("a.er", "totalcpu");
    let whole = stacks.under(&["_start", "main", "compare", "realigned", "on_signal", "leaf_work"]);
    assert!(whole > 100_000_000 && whole == stacks.under(&["leaf_work"]), "{stacks:?}");
    assert!(
        stacks.under(&["<Truncated-stack>"]) + stacks.under(&["<Unknown>"]) < stacks.total() / 50,
        "{stacks:?}"
    );
    run.stdout
}

fn callers_equal_glibcs_backtrace(scratch: &Scratch) {
    let backtrace = assert_whole(scratch, "cc -O2 -g");
    let expected: Vec<u64> = backtrace.lines().map(|line| u64::from_str_radix(line, 16).unwrap()).collect();
    let recording = recording(scratch, "a.er");
    let totals = recording.totals().unwrap();
    let agrees = |stack| {
        let frames: Vec<Frame> = recording.frames_of(stack).collect();
        // We keep an address within the call, and glibc the one after it.
        let same = |(frame, after): (&Frame, &u64)| matches!(frame, Frame::Code { address, .. } if after.wrapping_sub(*address) <= 1);
        frames.len() > expected.len() && frames.iter().rev().zip(expected.iter().rev()).all(same)
    };
    let agreed: u64 = totals[0].iter().filter(|row| agrees(row.stack)).map(|row| row.sums[0]).sum();
    assert!(expected.len() >= 9, "{backtrace}");
    assert_eq!(agreed, scratch.folded("a.er", "totalcpu").under(&["leaf_work"]));
}

fn deep_stacks_are_recovered_under_their_own_callers(scratch: &Scratch) {
    build(scratch, "big_frames.c");
    scratch.ok("collect app -p hi -o a.er ./big_frames");
    let stacks = scratch.folded("a.er", "totalcpu");
    stacks.assert_about(&["main", "by_first", "huge", "first_work"], 0.45);
    stacks.assert_about(&["main", "by_second", "huge", "second_work"], 0.15);
    stacks.assert_about(&["main", "by_sparse", "sparse_work"], 0.2);
    assert_eq!(stacks.under(&["by_first", "second_work"]) + stacks.under(&["by_second", "first_work"]), 0);
    assert_eq!(
        stacks.under(&["first_work"]),
        stacks.under(&["main", "first_work"]) + stacks.under(&["<Truncated-stack>", "first_work"])
    );
}

for_each_user!(callers_equal_glibcs_backtrace, deep_stacks_are_recovered_under_their_own_callers);

#[test]
fn a_static_executable_has_no_header_for_its_frames() {
    assert_whole(&Scratch::new(), "cc -O2 -static -Wl,--no-eh-frame-hdr");
}

#[test]
fn a_fixed_address_executable() {
    assert_whole(&Scratch::new(), "cc -O2 -no-pie -fno-pie");
}

#[test]
fn lld_shares_pages_between_segments_and_describes_no_plt() {
    if installed(&["ld.lld"]) {
        assert_whole(&Scratch::new(), "cc -O2 -fuse-ld=lld -Wl,-z,lazy");
    }
}

#[test]
fn frames_described_only_in_a_compressed_debug_frame() {
    assert_whole(&Scratch::new(), "cc -O2 -g -gz -fno-asynchronous-unwind-tables");
}

#[test]
fn frames_with_only_frame_pointers() {
    assert_whole(&Scratch::new(), "cc -O0 -fno-asynchronous-unwind-tables");
}

#[test]
fn a_stack_past_the_depth_limit_keeps_its_leaf_and_is_marked() {
    let scratch = Scratch::new();
    scratch.copy("tests/targets/deep_recursion.c");
    scratch.ok("sed -i s/5000L/30000L/';'s/5001/30001/';'s/'(5000)'/'(30000)'/ deep_recursion.c && cc -O2 deep_recursion.c");
    scratch.ok("collect app -o a.er ./a.out");
    let stacks = scratch.folded("a.er", "totalcpu");
    stacks.assert_about(&["<Truncated-stack>", "descend", "leaf_work"], 0.4);
    assert_eq!(stacks.under(&["main", "leaf_work"]), 0);
}
