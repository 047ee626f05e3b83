//! Damaged and foreign files.

use std::fs::{self, File};
use std::path::Path;

use erprof_symbols::{Binary, Detail, Error, companions};

use crate::support::{STEPS, Workshop, assert_has_chain, function, instructions};

/// Asks every kind of question. Whether the file opened.
fn exercise(path: &Path, addresses: &[u64], source: &str) -> bool {
    companions(&File::open(path).unwrap(), path);
    let Ok(binary) = Binary::open(path, path) else { return false };
    let symbolized = binary.symbolize(addresses, Detail::Lines);
    assert_eq!(symbolized.chains().filter(|chain| !chain.is_empty()).count(), addresses.len());
    for code in binary.functions().into_iter().filter_map(|function| function.code).take(20) {
        binary.disassemble(code.clone());
        binary.lines_of_code(code);
    }
    binary.source_files();
    binary.lines_of_source(source);
    true
}

#[test]
fn changed_bytes_and_truncation_cause_no_panic() {
    const ROUNDS: usize = 400;
    let Some(workshop) = Workshop::with(&["gcc", "g++", "clang"]) else { return };
    for build in [
        format!("gcc -g -O2 {STEPS}"),
        format!("gcc -g -O2 -gz -flto {STEPS}"),
        format!("clang -g -O2 -gsplit-dwarf {STEPS}"),
        "g++ -g -O2 -DINLINE shapes.cpp".into(),
    ] {
        workshop.run(&format!("{build} -Wl,-z,noseparate-code -o whole"));
        let (whole, path) = (fs::read(workshop.path("whole")).unwrap(), workshop.path("damaged"));
        let addresses = instructions(&workshop.open("whole"), |_| true);
        let mut state = 0x9e37_79b9_7f4a_7c15u64;
        let mut random = |limit: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % limit
        };
        let mut opened = 0;
        for round in 0..ROUNDS {
            let mut bytes = whole.clone();
            for _ in 0..=random(24) {
                let (start, byte) = (random(bytes.len() - 8), [0, 0xff, random(256) as u8][random(3)]);
                bytes[start..][..[1, 1, 8][random(3)]].fill(byte);
            }
            if round % 10 == 0 {
                bytes.truncate(random(bytes.len()));
            }
            fs::write(&path, bytes).unwrap();
            opened += usize::from(exercise(&path, &addresses, workshop.path("steps.h").to_str().unwrap()));
        }
        assert!(opened > ROUNDS / 2);
    }
}

#[test]
fn other_files_are_refused_by_kind() {
    let Some(workshop) = Workshop::with(&["mkfifo"]) else { return };
    workshop.run("mkfifo pipe; touch empty");
    let error = |name| Binary::open(&workshop.path(name), &workshop.path(name)).err().unwrap();
    assert!(matches!([error("pipe"), error(".")], [Error::NotRegular, Error::NotRegular]));
    assert!(matches!([error("steps.c"), error("empty")], [Error::Foreign, Error::Foreign]));
    assert!(matches!(error("missing"), Error::Io(_)));
}

#[test]
fn a_pipe_in_place_of_a_debug_file_is_not_opened() {
    let Some(workshop) = Workshop::with(&["gcc", "mkfifo"]) else { return };
    workshop.run(&format!(
        "gcc -g -O2 {STEPS} -o steps; cp steps link; objcopy -g --add-gnu-debuglink=link steps; rm link; mkfifo link"
    ));
    assert_has_chain(&workshop.open("steps"), "outer");
    assert_eq!(companions(&File::open(workshop.path("steps")).unwrap(), &workshop.path("steps")), []);
}

#[test]
fn a_symbol_that_expands_without_limit_stays_mangled() {
    let Some(workshop) = Workshop::with(&["gcc"]) else { return };
    // Each parameter is a template of two of the one before.
    let parameters: String =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY".chars().map(|c| format!("S_IS{c}_S{c}_E")).collect();
    let symbol = format!("_Z1f1AIiE{parameters}");
    workshop.run(&format!("gcc {STEPS} -Douter={symbol} -o steps"));
    assert_eq!(function(&workshop.open("steps"), &symbol).short_name, symbol);
}
