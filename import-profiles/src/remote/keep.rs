//! Keeps a download where pprof and jeprof would.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};

const MAX_PART_CHARACTERS: usize = 64;

fn folder(is_jeprof: bool) -> Result<PathBuf> {
    let mut variables = ["PPROF_TMPDIR", "JEPROF_TMPDIR"];
    variables.rotate_left(is_jeprof.into());
    let chosen = variables.into_iter().filter_map(std::env::var_os).find(|folder| !folder.is_empty());
    let usual = || Some(std::env::home_dir()?.join(if is_jeprof { "jeprof" } else { "pprof" }));
    chosen.map(PathBuf::from).or_else(usual).context("there is no home folder")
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
    is_jeprof: bool,
) -> Result<PathBuf> {
    let folder = folder(is_jeprof)?;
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
