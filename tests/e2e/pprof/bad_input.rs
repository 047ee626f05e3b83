//! What cannot be read gets one line that says why.

use super::assert_refused;
use crate::support::Scratch;

#[test]
fn a_bad_file_is_refused_by_every_front_end() {
    let scratch = Scratch::new();
    scratch.write("cut.heap", "heap profile: 2: 16 [2: 16] @ heapprofile\n1: 8 [1: 8] @ 0x11\n");
    scratch.ok("echo words > notes; : > empty; seq -f 'a;b %g' 9999 | gzip | head -c 999 > cut.gz; truncate -s 513M huge");
    scratch.write("name", format!("a;{} 1\n", "b".repeat(6 << 20)));
    scratch.write("remark", format!("%warn {}\na;b 1\n", "b".repeat(17 << 20)));
    scratch.write("long.erg", format!("#analyzer experiment group\n{}", "notes\n".repeat(100_001)));
    scratch.write("nested.erg", "#analyzer experiment group\nlong.erg\n");
    let cases = [
        ("name", "limit of 1 MiB"),
        ("remark", "too long"),
        ("long.erg", "limit of 100000 experiments"),
        ("nested.erg", "do not nest"),
        ("notes", "any format"),
        ("empty", "empty"),
        ("cut.heap", "truncated"),
        ("cut.gz", "truncated"),
        ("huge", "limit of 512 MiB"),
        ("./cpu.prfo", "does not exist"),
    ];
    for (file, cause) in cases {
        assert_refused(&scratch, &format!("display pprof {file}"), cause);
        assert_refused(&scratch, &format!("display text -functions {file}"), cause);
    }
    scratch.ok("head -c 32M /dev/zero | gzip > part; for n in $(seq 17); do cat part; done > bomb");
    assert_refused(&scratch, "display pprof bomb", "decompresses to more than the limit");
}

#[test]
fn what_a_profile_lacks_is_explained() {
    let scratch = Scratch::new();
    let rows = "  t*: 1: 8 [0: 0]\n  t4: 1: 8 [0: 0]";
    scratch.write(
        "heap",
        format!("--- symbol\n0x10 f\n---\nheap_v2/1\n{rows} io\n@ 0x11\n{rows}\nMAPPED_LIBRARIES:\n"),
    );
    scratch.write("stacks", "a;b 1\n");
    assert_refused(&scratch, "display pprof --alloc_space heap", "prof_accum");
    assert_refused(&scratch, "display pprof --thread=5 heap", "the threads are 4 io");
    assert_refused(&scratch, "display pprof --thread=1 stacks", "does not tell threads apart");
    assert_refused(&scratch, "display pprof heap stacks", "unlike the other inputs");
    assert_refused(&scratch, "display pprof --disasm=f heap", "name the program");
    assert_refused(&scratch, "display pprof", "name a profile");
}

#[test]
fn a_name_cannot_move_the_cursor() {
    let scratch = Scratch::new();
    scratch.write("stacks", "main;\x1b[2Jwipe 1\n");
    for options in ["--text --stacks", "--collapsed", "--callgrind", "--dot", "--svg", "--raw"] {
        let output = scratch.ok(&format!("display pprof {options} stacks")).stdout;
        assert!(output.contains("wipe") && !output.contains('\x1b'), "{options}");
    }
}
