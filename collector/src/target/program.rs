//! Finding the program, and what its file says about how to treat it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, eaccess};

use crate::code::{Binary, has_leak_checker};

/// Why a program could not be started.
#[derive(Debug, thiserror::Error)]
#[error("cannot run {program:?}: {reason}")]
pub struct CannotRun {
    program: PathBuf,
    reason: &'static str,
    /// As a shell would give it.
    pub status: u8,
}

impl CannotRun {
    pub fn new(program: &Path, cause: Errno) -> Self {
        let reason = match cause {
            Errno::ENOENT if program.is_file() && has_slash(program) => {
                "its interpreter or loader is missing"
            }
            Errno::ENOENT if program.is_file() => "it is not on PATH; put ./ before its name",
            Errno::ENOENT if !has_slash(program) => "it is not on PATH",
            Errno::EACCES if program.is_dir() => "it is a directory",
            _ => cause.desc(),
        };
        Self { program: program.to_owned(), reason, status: if cause == Errno::ENOENT { 127 } else { 126 } }
    }
}

fn has_slash(path: &Path) -> bool {
    path.as_os_str().as_bytes().contains(&b'/')
}

#[derive(Debug)]
pub struct Program {
    pub path: PathBuf,
    /// It calls the collector API through symbols that it expects a library to define.
    pub imports_api: bool,
    /// Why it would behave differently if we stayed attached with ptrace.
    pub shuns_tracers: Option<&'static str>,
}

impl Program {
    /// Looks where a shell would.
    pub fn find(name: &OsStr) -> Result<Self, CannotRun> {
        let name = Path::new(name);
        let runnable = |path: &Path| {
            eaccess(path, AccessFlags::X_OK).and(if path.is_file() { Ok(()) } else { Err(Errno::EACCES) })
        };
        if has_slash(name) {
            runnable(name).map_err(|cause| CannotRun::new(name, cause))?;
            return Ok(Self::inspect(name.to_owned()));
        }
        let folders = std::env::var_os("PATH").unwrap_or_else(|| "/bin:/usr/bin".into());
        let in_folder = |folder: PathBuf| {
            if folder.as_os_str().is_empty() { Path::new(".").join(name) } else { folder.join(name) }
        };
        let found = std::env::split_paths(&folders).map(in_folder).find(|path| runnable(path).is_ok());
        found.map(Self::inspect).ok_or_else(|| CannotRun::new(name, Errno::ENOENT))
    }

    pub fn inspect(path: PathBuf) -> Self {
        let is_set_id = path.metadata().is_ok_and(|file| file.mode() & (libc::S_ISUID | libc::S_ISGID) != 0);
        let binary = crate::code::open(&path, &path).map(|(_, binary, _)| binary);
        let shuns_tracers = match &binary {
            _ if is_set_id => Some("it would lose its privileges"),
            Some(binary) if has_leak_checker(binary) => Some("its leak checker would fail"),
            _ => None,
        };
        Self { path, imports_api: binary.as_ref().is_some_and(imports_api), shuns_tracers }
    }
}

/// Whether it expects a library to define the collector API.
fn imports_api(binary: &Binary) -> bool {
    binary.has_dynamic_symbol(|name, is_import| is_import && name.starts_with(b"collector_"))
}
