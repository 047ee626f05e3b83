//! Building programs, and reading them through the library.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use erprof_symbols::{Binary, Detail, Function, Symbolized, companions};
use tempfile::TempDir;

/// The sources of the C program, whose chain `outer;middle;leaf` most tests look for.
pub const STEPS: &str = "steps.c other.c";

/// A temporary folder with a copy of every test program.
pub struct Workshop(TempDir);

impl Workshop {
    /// `None`, and a note on stderr, if one of `tools` is not installed.
    pub fn with(tools: &[&str]) -> Option<Self> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_installed =
            |tool: &str| std::env::split_paths(&path).any(|folder| folder.join(tool).is_file());
        if let Some(missing) = tools.iter().find(|tool| !is_installed(tool)) {
            skip(&format!("{missing} is not installed"));
            return None;
        }
        let workshop = Self(tempfile::tempdir().unwrap());
        workshop.run(&format!("cp '{}'/tests/programs/* .", env!("CARGO_MANIFEST_DIR")));
        Some(workshop)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    /// Runs a shell script in the folder, and returns what it printed.
    pub fn run(&self, script: &str) -> String {
        let output = Command::new("sh").args(["-ec", script]).current_dir(self.path("")).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn open(&self, name: &str) -> Binary {
        open(&self.path(name))
    }
}

/// Writes past the test harness, which would hide the note.
pub fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    std::io::stderr().write_all(format!("skipped {test}: {reason}\n").as_bytes()).unwrap();
}

pub fn open(path: &Path) -> Binary {
    Binary::open(path, path).unwrap()
}

/// Copies a binary and its companions into `folder`, as the collector does. Returns their names.
pub fn archive(original: &Path, folder: &Path) -> Vec<String> {
    fs::copy(original, folder.join("binary")).unwrap();
    let companions = companions(&File::open(original).unwrap(), original);
    for companion in &companions {
        fs::copy(&companion.path, folder.join(&companion.archive_name)).unwrap();
    }
    companions.into_iter().map(|companion| companion.archive_name).collect()
}

pub fn function(binary: &Binary, name: &str) -> Function {
    let found = binary.functions().into_iter().find(|function| function.name == name);
    found.unwrap_or_else(|| panic!("no function {name}"))
}

/// The address of every instruction of the functions that `wanted` accepts.
pub fn instructions(binary: &Binary, wanted: impl Fn(&Function) -> bool) -> Vec<u64> {
    let code = binary.functions().into_iter().filter(wanted).filter_map(|function| function.code);
    code.flat_map(|code| binary.disassemble(code)).map(|instruction| instruction.address).collect()
}

pub fn symbolize_all(binary: &Binary) -> Symbolized {
    binary.symbolize(&instructions(binary, |_| true), Detail::Lines)
}

/// Every distinct chain, as `outer;middle;leaf`.
pub fn chains(symbolized: &Symbolized) -> BTreeSet<String> {
    let name = |frame: &erprof_symbols::Frame| symbolized.functions[frame.function].name.as_str();
    symbolized.chains().map(|chain| chain.iter().map(name).collect::<Vec<_>>().join(";")).collect()
}

#[track_caller]
pub fn assert_has_chain(binary: &Binary, chain: &str) {
    let chains = chains(&symbolize_all(binary));
    assert!(chains.contains(chain), "no {chain} in {chains:#?}");
}
