//! Inlined frames and lines, from each compiler and version of DWARF.

use erprof_symbols::Detail;

use crate::peers::{PEERS, assert_agrees};
use crate::support::{STEPS, Workshop, assert_has_chain, chains, instructions, symbolize_all};

fn check(compiler: &str, option_sets: &[&str]) {
    let Some(workshop) = Workshop::with(&[compiler, "ld.lld", PEERS[0], PEERS[1]]) else { return };
    for options in option_sets {
        workshop.run(&format!("{compiler} -O2 {options} {STEPS} -o steps"));
        let binary = workshop.open("steps");
        assert_has_chain(&binary, "outer;middle;leaf");
        let addresses =
            instructions(&binary, |function| ["outer", "main", "scaled"].contains(&&*function.name));
        assert_agrees(&workshop, &workshop.path("steps"), &addresses);
    }
}

#[test]
fn gcc_agrees_with_addr2line() {
    check("gcc", &["-gdwarf-5", "-gdwarf-4", "-g1", "-g -gdwarf64", "-g -static", "-g -fuse-ld=lld"]);
}

#[test]
fn clang_agrees_with_addr2line() {
    check("clang", &["-gdwarf-5", "-gdwarf-4", "-gline-tables-only", "-g -flto=thin -fuse-ld=lld"]);
}

#[test]
fn link_time_optimisation_inlines_across_files() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    workshop.run(&format!("gcc -O2 -g -flto {STEPS} -o steps"));
    let binary = workshop.open("steps");
    assert_has_chain(&binary, "main;other;middle;leaf");
    let other =
        symbolize_all(&binary).functions.into_iter().find(|function| function.name == "other").unwrap();
    assert_eq!(other.source.as_deref(), workshop.path("other.c").to_str());
}

#[test]
fn a_part_that_was_inlined_again_is_no_call_but_inlined_recursion_is() {
    let Some(workshop) = Workshop::with(&["gcc", "addr2line"]) else { return };
    workshop.run("gcc -O2 -g parts.c -o parts");
    let binary = workshop.open("parts");
    let addresses = instructions(&binary, |function| function.name == "guarded");
    let symbolized = binary.symbolize(&addresses, Detail::Lines);
    let mut rejoined = 0;
    for (address, chain) in addresses.iter().zip(symbolized.chains()) {
        let places = workshop.run(&format!("addr2line -ise parts {address:x} | cut -d' ' -f1"));
        rejoined += places.lines().count() - 1;
        let lines: Vec<_> =
            chain.iter().map(|frame| format!("parts.c:{}", frame.line.unwrap().number)).collect();
        assert_eq!(lines, places.lines().take(1).collect::<Vec<_>>());
    }
    assert!(rejoined > 0);
    assert_has_chain(&binary, "descend;descend");
    assert_has_chain(&binary, "expanded;expanded;expanded");
}

#[test]
fn discarded_functions_claim_nothing() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    workshop.run("gcc -O2 -g -ffunction-sections -Wl,--gc-sections other.c steps.c -o steps");
    let binary = workshop.open("steps");
    assert_has_chain(&binary, "outer;middle;leaf");
    assert_has_chain(&binary, "other;middle;leaf");
    let start = binary.symbolize(&instructions(&binary, |function| function.name == "_start"), Detail::Lines);
    assert!(start.chains().all(|chain| chain.len() == 1 && chain[0].line.is_none()));
}

#[test]
fn every_level_has_its_line_and_source_but_lines_only_on_request() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    workshop.run("mkdir build; cd build; gcc -O2 -g ../steps.c ./../other.c -o ../steps");
    let binary = workshop.open("steps");
    let addresses = instructions(&binary, |function| function.name == "outer");
    let lines = binary.symbolize(&addresses, Detail::Lines);
    let levels: Vec<_> = (lines.chains().find(|chain| chain.len() == 3).unwrap().iter())
        .map(|frame| (&lines.functions[frame.function], frame.line.unwrap()))
        .inspect(|(function, line)| assert_eq!(function.source.as_ref(), Some(&lines.files[line.file])))
        .map(|(function, line)| (function.is_inlined(), lines.files[line.file].clone().into(), line.number))
        .collect();
    let (source, header) = (workshop.path("steps.c"), workshop.path("steps.h"));
    assert_eq!(levels, [(false, source, 11), (true, header.clone(), 9), (true, header, 4)]);

    let plain = binary.symbolize(&addresses, Detail::Functions);
    assert_eq!((&plain.functions, chains(&plain)), (&lines.functions, chains(&lines)));
    assert!(plain.chains().flatten().all(|frame| frame.line.is_none()));
}

#[test]
fn addresses_may_come_in_any_order_and_repeat() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    workshop.run(&format!("gcc -O2 -g {STEPS} -o steps"));
    let binary = workshop.open("steps");
    let sorted = instructions(&binary, |_| true);
    let both: Vec<u64> = sorted.iter().rev().chain(&sorted).copied().collect();
    let (expected, actual) =
        (binary.symbolize(&sorted, Detail::Lines), binary.symbolize(&both, Detail::Lines));
    assert!(actual.chains().skip(sorted.len()).eq((0..sorted.len()).rev().map(|index| actual.frames(index))));
    assert_eq!(chains(&actual), chains(&expected));
}
