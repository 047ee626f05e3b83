//! Prints the functions at the hexadecimal addresses on stdin, in the layout of `addr2line -aif`.
//!
//! Usage: `symbolize [--no-lines] BINARY`. It is for comparing names and speed with other tools.

use std::error::Error;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Instant;

use erprof_symbols::{Binary, Detail};

fn main() -> Result<(), Box<dyn Error>> {
    let path =
        PathBuf::from(std::env::args_os().skip(1).last().ok_or("usage: symbolize [--no-lines] BINARY")?);
    let no_lines = std::env::args_os().any(|argument| argument == "--no-lines");
    let addresses = io::read_to_string(io::stdin())?
        .split_whitespace()
        .map(|word| u64::from_str_radix(word.trim_start_matches("0x"), 16))
        .collect::<Result<Vec<_>, _>>()?;

    let began = Instant::now();
    let detail = if no_lines { Detail::Functions } else { Detail::Lines };
    let symbolized = Binary::open(&path, &path)?.symbolize(&addresses, detail);
    eprintln!("{} addresses in {:.2?}", addresses.len(), began.elapsed());

    let mut out = BufWriter::new(io::stdout().lock());
    for (address, chain) in addresses.iter().zip(symbolized.chains()) {
        writeln!(out, "{address:#x}")?;
        for frame in chain.iter().rev() {
            let (file, number) =
                frame.line.map_or(("??", 0), |line| (&symbolized.files[line.file], line.number));
            writeln!(out, "{}\n{file}:{number}", symbolized.functions[frame.function].name)?;
        }
    }
    Ok(out.flush()?)
}
