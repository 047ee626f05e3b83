//! Debug information that is compressed or kept elsewhere, before and after archiving.

use std::collections::BTreeSet;

use erprof_symbols::{Binary, Symbolized};

use crate::support::{STEPS, Workshop, archive, assert_has_chain, chains, symbolize_all};

const STRIP: &str =
    "objcopy --only-keep-debug steps steps.debug; objcopy -S --add-gnu-debuglink=steps.debug steps";

/// Every chain with its lines and sources, free of addresses and of the order of indices.
fn described(symbolized: &Symbolized) -> BTreeSet<String> {
    let level = |frame: &erprof_symbols::Frame| {
        let function = &symbolized.functions[frame.function];
        let line = frame.line.map(|line| (&symbolized.files[line.file], line.number));
        format!("{} {:?} {line:?};", function.name, function.source)
    };
    let with_lines = symbolized.chains().filter(|chain| chain[0].line.is_some());
    with_lines.map(|chain| chain.iter().map(level).collect()).collect()
}

/// Builds the program plainly and again with `options` and `script`. Both must read alike, and so
/// must an archived copy, with `companions` files, once the originals are gone.
fn check(tools: &[&str], compiler: &str, options: &str, script: &str, companions: usize) {
    let Some(workshop) = Workshop::with(tools) else { return };
    workshop.run(&format!(
        "{compiler} -O2 {STEPS} -o plain; {compiler} -O2 {options} {STEPS} -o steps; {script}"
    ));
    let expected = described(&symbolize_all(&workshop.open("plain")));
    assert_has_chain(&workshop.open("steps"), "outer;middle;leaf");
    let before = symbolize_all(&workshop.open("steps"));
    assert_eq!(described(&before), expected, "{compiler} {options}; {script}");

    let (original, folder) = (workshop.path("steps"), tempfile::tempdir().unwrap());
    assert_eq!(archive(&original, folder.path()).len(), companions, "{compiler} {options}; {script}");
    drop(workshop);
    assert_eq!(symbolize_all(&Binary::open(&folder.path().join("binary"), &original).unwrap()), before);
}

#[test]
fn compressed_sections() {
    for format in ["zlib", "zlib-gnu", "zstd"] {
        check(&["gcc"], "gcc -g", "", &format!("objcopy --compress-debug-sections={format} steps"), 0);
    }
}

#[test]
fn a_debuglink_leads_beside_the_binary_or_into_its_debug_folder() {
    check(&["gcc"], "gcc -g", "", STRIP, 1);
    check(
        &["gcc"],
        "gcc -g",
        "-Wl,--build-id=none",
        &format!("{STRIP}; mkdir .debug; mv steps.debug .debug"),
        1,
    );
}

#[test]
fn dwz_files() {
    for options in ["", "-5"] {
        let dwz = format!("cp steps twin; mkdir shared; dwz {options} -m shared/common -r steps twin");
        check(&["gcc", "dwz"], "gcc -g", "", &dwz, 1);
        check(&["gcc", "dwz"], "gcc -g", "", &format!("{dwz}; {STRIP}"), 2);
    }
}

#[test]
fn split_dwarf() {
    for compiler in ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"] {
        check(&["gcc", "clang"], compiler, "-gsplit-dwarf", "ls *.dwo", 2);
    }
    check(&["gcc"], "gcc -g", "-gsplit-dwarf -gz", STRIP, 3);
}

#[test]
fn split_dwarf_packages() {
    check(&["gcc", "dwp"], "gcc -gdwarf-4", "-gsplit-dwarf", "dwp -e steps; rm *.dwo", 1);
    check(
        &["clang", "llvm-dwp"],
        "clang -gdwarf-5",
        "-gsplit-dwarf",
        "llvm-dwp *.dwo -o steps.dwp; rm *.dwo",
        1,
    );
}

#[test]
fn mini_debug_info_names_local_functions() {
    let Some(workshop) = Workshop::with(&["gcc", "xz"]) else { return };
    workshop.run(&format!(
        "gcc -O2 {STEPS} -o steps; objcopy --only-keep-debug steps mini; xz mini
         objcopy -S --add-section .gnu_debugdata=mini.xz steps"
    ));
    assert_has_chain(&workshop.open("steps"), "scaled");
}

#[test]
fn the_debug_files_of_another_build_are_ignored() {
    let dwz = "cp steps twin; dwz -m common -r steps twin";
    for (options, script, file) in [
        ("", STRIP, "steps.debug"),
        ("-Wl,--build-id=none", STRIP, "steps.debug"),
        ("-gsplit-dwarf", "true", "*.dwo"),
        ("", dwz, "common"),
    ] {
        let Some(workshop) = Workshop::with(&["gcc", "dwz"]) else { return };
        let build = |defines| format!("gcc -O2 -g {options} {defines} {STEPS} -o steps; {script}");
        workshop.run(&format!(
            "{}; mkdir old; mv {file} old; {}; mv old/* .",
            build("-Dleaf=lost"),
            build("")
        ));
        let chains = chains(&symbolize_all(&workshop.open("steps")));
        assert!(!chains.iter().any(|chain| chain.contains("lost")), "{file}: {chains:?}");
        assert_eq!(archive(&workshop.path("steps"), &workshop.path("old")), [""; 0]);
    }
}
