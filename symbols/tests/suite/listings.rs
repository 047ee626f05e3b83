//! What listings are made from: functions, line tables, source files and instructions.

use erprof_symbols::Detail;

use crate::support::{STEPS, Workshop, function, instructions};

fn built(compiler: &str) -> Option<Workshop> {
    let workshop = Workshop::with(&[compiler, "objdump", "nm"])?;
    workshop.run(&format!("{compiler} -O2 -g {STEPS} -o steps"));
    Some(workshop)
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim(), 16).unwrap()
}

#[test]
fn functions_are_those_that_nm_lists() {
    let Some(workshop) = built("gcc") else { return };
    let functions = workshop.open("steps").functions();
    assert!(functions.is_sorted_by_key(|function| function.code.clone().unwrap().start));
    for line in workshop.run("nm -S steps | grep -iE '^[0-9a-f]+ [0-9a-f]+ t '").lines() {
        let [start, size, _, symbol] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let found = functions.iter().find(|function| function.mangled == symbol).expect(symbol);
        assert_eq!(found.code, Some(hex(start)..hex(start) + hex(size)));
    }
}

#[test]
fn instructions_are_those_that_objdump_prints() {
    let Some(workshop) = built("gcc") else { return };
    let binary = workshop.open("steps");
    for name in ["main", "outer", "trailing_"] {
        let listing = workshop.run(&format!("objdump --disassemble={name} --no-show-raw-insn steps"));
        let theirs: Vec<_> = listing.lines().filter_map(|line| line.split_once(":\t")).collect();
        let ours = binary.disassemble(function(&binary, name).code.unwrap());
        assert_eq!(ours.len(), theirs.len());
        for (ours, (address, text)) in ours.iter().zip(theirs) {
            assert_eq!(ours.address, hex(address));
            let words = |text: &str| {
                Vec::from_iter(text.split('#').next().unwrap().split_whitespace().map(String::from))
            };
            let mut expected = words(text);
            if let Some(target) = ours.target {
                assert_eq!(target, hex(&expected[1]));
                expected[1].insert_str(0, "0x");
                expected[2] = expected[2].replace(".constprop.0", "");
            }
            // Padding has many spellings.
            if !text.contains("nop") && !text.starts_with("xchg") {
                assert_eq!(words(&ours.text), expected);
            }
        }
        assert!(ours.array_windows().all(|[one, next]| one.address + u64::from(one.length) == next.address));
    }
}

#[test]
fn a_call_through_the_global_offset_table_is_named() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    workshop.run(&format!("gcc -O2 -fno-plt {STEPS} -o steps"));
    let binary = workshop.open("steps");
    let main = binary.disassemble(function(&binary, "main").code.unwrap());
    assert!(
        main.iter().any(|call| call.text.starts_with("call   *") && call.text.ends_with("<puts>")),
        "{main:#?}"
    );
}

#[test]
fn rows_give_each_instruction_its_own_chain_and_lines() {
    for workshop in ["gcc", "clang"].into_iter().filter_map(built) {
        let binary = workshop.open("steps");
        let table = binary.lines_of_code(function(&binary, "outer").code.unwrap());
        assert!(table.rows.array_windows().all(|[row, next]| row.end <= next.start));
        let addresses = instructions(&binary, |function| function.name == "outer");
        let direct = binary.symbolize(&addresses, Detail::Lines);
        let numbers = |chain: &[erprof_symbols::Frame]| -> Option<Vec<u32>> {
            chain.iter().map(|frame| Some(frame.line?.number)).collect()
        };
        for (address, chain) in addresses.iter().zip(direct.chains()) {
            let row = table.rows.iter().position(|row| row.contains(address));
            assert_eq!(row.and_then(|row| numbers(table.symbolized.frames(row))), numbers(chain));
        }
    }
}

#[test]
fn a_header_s_rows_come_from_every_file_that_includes_it() {
    let Some(workshop) = built("gcc") else { return };
    let table = workshop.open("steps").lines_of_source(workshop.path("steps.h").to_str().unwrap());
    let mut hosts: Vec<_> =
        table.symbolized.chains().map(|chain| &table.symbolized.functions[chain[0].function].name).collect();
    assert_eq!(hosts.len(), table.rows.len());
    hosts.dedup();
    assert_eq!(hosts, ["outer", "other", "unused"]);
}

#[test]
fn source_files_are_listed_in_all_or_by_address() {
    let Some(workshop) = built("gcc") else { return };
    let binary = workshop.open("steps");
    let [other, steps, header] =
        ["other.c", "steps.c", "steps.h"].map(|name| workshop.path(name).display().to_string());
    let all = binary.source_files();
    assert!([&other, &steps, &header].iter().all(|file| all.contains(file)), "{all:?}");
    assert_eq!(
        binary.source_files_at(&instructions(&binary, |function| function.name == "other")),
        [other, header]
    );
}
