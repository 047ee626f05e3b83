//! Comparison with `addr2line -i`, and with `llvm-symbolizer` where that errs.

use std::path::Path;

use erprof_symbols::{Detail, Frame, Symbolized};

use crate::support::{Workshop, open};

pub const PEERS: [&str; 2] = ["addr2line", "llvm-symbolizer"];

/// A name that is not demangled, a file's last component and a line.
type Level = (String, Option<(String, u32)>);

fn base_name(path: &str) -> String {
    path.rsplit('/').next().unwrap().to_owned()
}

fn ask(workshop: &Workshop, command: &str, binary: &Path) -> Vec<Vec<Level>> {
    let output = workshop.run(&format!("{command} -aif -e '{}' < addresses", binary.display()));
    let mut lines = output.lines().filter(|line| !line.is_empty());
    let mut chains: Vec<Vec<Level>> = Vec::new();
    while let Some(name) = lines.next() {
        if name.starts_with("0x") {
            chains.push(Vec::new());
            continue;
        }
        let place = lines.next().unwrap().split(" (discriminator").next().unwrap();
        let (file, number) = place.rsplit_once(':').unwrap();
        let line = number.parse().ok().filter(|&number| number > 0).map(|number| (base_name(file), number));
        chains.last_mut().unwrap().insert(0, (name.to_owned(), line));
    }
    chains
}

/// The peers take a function's own part, inlined again, for a call. Then we have only the inner level.
fn agrees(symbolized: &Symbolized, ours: &[Frame], theirs: &[Level]) -> bool {
    let is_named = |frame: &Frame, name: &str| {
        let function = &symbolized.functions[frame.function];
        let stem = |name: &str| name.split(['.', '<', '@']).next().unwrap().replace("__GI_", "");
        let mut known = [&function.mangled, &function.name].into_iter().chain(&function.aliases);
        known.any(|known| stem(known) == stem(name))
            || function.short_name.ends_with(&format!("::{}", stem(name)))
    };
    let mut theirs = theirs.iter();
    let is_next = |frame: &Frame| {
        let own = frame.line.map(|line| (base_name(&symbolized.files[line.file]), line.number));
        theirs.by_ref().take(2).take_while(|(name, _)| is_named(frame, name)).any(|(_, line)| *line == own)
    };
    ours.iter().all(is_next) && theirs.next().is_none()
}

/// Checks the names, files and lines of every level at those `addresses` that have a line.
pub fn assert_agrees(workshop: &Workshop, binary: &Path, addresses: &[u64]) {
    let list: String = addresses.iter().map(|address| format!("{address:#x}\n")).collect();
    std::fs::write(workshop.path("addresses"), list).unwrap();
    let binutils = ask(workshop, "addr2line", binary);
    let llvm = ask(workshop, "llvm-symbolizer --output-style=GNU --no-demangle", binary);
    let ours = open(binary).symbolize(addresses, Detail::Lines);
    let mut inlined = 0;
    for (index, chain) in ours.chains().enumerate() {
        let (binutils, llvm) = (&binutils[index], &llvm[index]);
        let has_line =
            chain.iter().any(|frame| frame.line.is_some()) || llvm.iter().any(|level| level.1.is_some());
        assert!(
            !has_line || agrees(&ours, chain, binutils) || agrees(&ours, chain, llvm),
            "{} at {:#x}:\n{:?}\n{binutils:?}\n{llvm:?}",
            binary.display(),
            addresses[index],
            chain.iter().map(|frame| (&ours.functions[frame.function], frame.line)).collect::<Vec<_>>(),
        );
        inlined += usize::from(chain.len() > 1);
    }
    assert!(inlined > 0, "nothing in {} was inlined", binary.display());
}
