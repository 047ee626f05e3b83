//! Names from `addr2line`, for the binaries of another processor.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{Level, Options};

const TOOL: &str = "addr2line";

fn tool(options: &Options) -> Result<PathBuf> {
    let list =
        options.tools.clone().or_else(|| options.variable("TOOLS")?.into_string().ok()).unwrap_or_default();
    let tools: Vec<_> = list.split(',').filter(|entry| !entry.is_empty()).collect();
    let named = tools.iter().find_map(|entry| entry.strip_prefix(TOOL)?.strip_prefix(':')).map(PathBuf::from);
    let prefixes: Vec<_> = tools.iter().filter(|entry| !entry.contains(':')).collect();
    let mut prefixed = prefixes.iter().map(|prefix| PathBuf::from(format!("{prefix}{TOOL}")));
    (named
        .or_else(|| prefixed.find(|path| path.is_file()))
        .or_else(|| prefixes.is_empty().then(|| TOOL.into())))
    .with_context(|| format!("there is no {TOOL} with any of the prefixes {prefixes:?}"))
}

/// The levels at each link address, outermost first.
pub fn symbolize(binary: &Path, addresses: &[u64], options: &Options) -> Result<Vec<Vec<Level>>> {
    let mut questions = tempfile::tempfile()?;
    questions.write_all(
        addresses.iter().map(|address| format!("{address:#x}\n")).collect::<String>().as_bytes(),
    )?;
    questions.rewind()?;
    let tool = tool(options)?;
    let answer =
        (Command::new(&tool).args(["-a", "-f", "-i", "-e"]).arg(binary).stdin(questions).output())
            .with_context(|| format!("cannot run {tool:?}; install binutils-multiarch, or give --tools"))?;
    let mut chains: Vec<Vec<Level>> = Vec::new();
    let text = String::from_utf8_lossy(&answer.stdout);
    let mut lines = text.lines();
    while let Some(name) = lines.next() {
        if name.starts_with("0x") {
            chains.push(Vec::new());
        } else if let Some((chain, source)) = chains.last_mut().zip(lines.next()).filter(|_| name != "??") {
            let (file, line) = source.rsplit_once(':').unwrap_or_default();
            let line = line.split(' ').next().and_then(|line| line.parse().ok()).unwrap_or(0);
            chain.insert(0, Level::new(name, (line > 0).then_some(file), line));
        }
    }
    ensure!(
        answer.status.success() && chains.len() == addresses.len(),
        "{tool:?} cannot read it; install binutils-multiarch, or give --tools"
    );
    Ok(chains)
}
