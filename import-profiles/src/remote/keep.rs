//! Keeps a download where pprof and jeprof would.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};

use crate::Options;

const MAX_PART_CHARACTERS: usize = 64;

fn folder(options: &Options) -> Result<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(if options.is_jeprof { "jeprof" } else { "pprof" }));
    options.variable("TMPDIR").map(PathBuf::from).or_else(usual).context("there is no home folder")
}

/// Part of a file's name that can lead to no other folder, hide no file and pass for no option.
fn plain(text: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || ".-_+".contains(c) { c } else { '_' };
    text.trim_start_matches(['.', '-']).chars().take(MAX_PART_CHARACTERS).map(safe).collect()
}

/// Writes `PROGRAM.TIME.HOST`, with `.pprof.SERVICE` for all but CPU profiles, and never over a file.
pub fn save(
    bytes: &[u8],
    program: &str,
    host: &str,
    service: Option<&str>,
    options: &Options,
) -> Result<PathBuf> {
    let folder = folder(options)?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
    let program = Some(plain(program.rsplit('/').next().unwrap_or_default())).filter(|name| !name.is_empty());
    let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let suffix = service.map(|service| format!(".pprof.{}", plain(service))).unwrap_or_default();
    let name = format!("{}.{time}.{}{suffix}", program.as_deref().unwrap_or("unknown"), plain(host));
    let (mut path, mut repeat) = (folder.join(&name), 1);
    loop {
        match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                repeat += 1;
                path = folder.join(format!("{name}.{repeat}"));
            }
            file => {
                file.and_then(|mut file| file.write_all(bytes))
                    .with_context(|| format!("cannot write {path:?}"))?;
                return Ok(path);
            }
        }
    }
}
