//! The other programs that some outputs need.

use std::io::{ErrorKind, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use crate::messages::say;

const BROWSERS: [&str; 5] = ["xdg-open", "x-www-browser", "google-chrome", "chromium", "firefox"];

fn missing(program: &str, package: &str, cause: std::io::Error) -> Error {
    match cause.kind() {
        ErrorKind::NotFound => anyhow!("`{program}` was not found; install the package {package}"),
        _ => anyhow!("cannot run `{program}`: {cause}"),
    }
}

/// What Graphviz makes of a graph.
pub fn render(graph: &[u8], format: &str) -> Result<Vec<u8>> {
    let mut input = tempfile::tempfile()?;
    input.write_all(graph)?;
    input.rewind()?;
    let drawn = Command::new("dot").arg(format!("-T{format}")).stdin(input).output();
    let drawn = drawn.map_err(|cause| missing("dot", "graphviz, or use --svg", cause))?;
    ensure!(drawn.status.success(), "`dot` failed: {}", String::from_utf8_lossy(&drawn.stderr).trim());
    Ok(drawn.stdout)
}

/// A file that only this user can read. It stays, since a viewer may open it after we have ended.
fn keep(bytes: &[u8], suffix: &str) -> Result<PathBuf> {
    let mut file = tempfile::Builder::new()
        .prefix("erprof-")
        .suffix(suffix)
        .tempfile()
        .context("cannot make a temporary file")?;
    file.write_all(bytes)?;
    Ok(file.keep()?.1)
}

/// Runs a viewer that is in the package of its name. At a prompt it is not waited for.
pub fn show(viewer: &str, options: &[String], bytes: &[u8], suffix: &str, waits: bool) -> Result<()> {
    let path = keep(bytes, suffix)?;
    let started = Command::new(viewer).args(options).arg(&path).stdin(Stdio::null()).spawn();
    let mut child = started
        .map_err(|cause| missing(viewer, viewer, cause))
        .with_context(|| format!("cannot show {path:?}"))?;
    if waits {
        ensure!(child.wait()?.success(), "`{viewer}` could not show {path:?}");
        std::fs::remove_file(path)?;
    }
    Ok(())
}

pub fn browse(bytes: &[u8], suffix: &str) -> Result<()> {
    let path = keep(bytes, suffix)?;
    say(&format!("Loading web page file://{}", path.display()));
    let chosen = std::env::var("BROWSER").unwrap_or_default();
    for browser in chosen.split(':').chain(BROWSERS) {
        let mut words = browser.split_whitespace().filter(|&word| word != "%s");
        let Some(program) = words.next() else { continue };
        if Command::new(program)
            .args(words)
            .arg(&path)
            .stdin(Stdio::null())
            .status()
            .is_ok_and(|status| status.success())
        {
            return Ok(());
        }
    }
    bail!("no browser could show {path:?}; set BROWSER, or install the package xdg-utils")
}
