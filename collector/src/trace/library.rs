//! Puts the embedded library where the dynamic loader can read it, and no other user can.

use std::fs::{self, DirBuilder, File};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

use super::shared;

const CONTENTS: &[u8] = include_bytes!(env!("PRELOAD_LIBRARY"));
/// The samplers know the library by this part of its name.
pub const NAME: &str = "libcollect-preload";

pub struct Library {
    pub path: PathBuf,
    /// Holds the contents, unless a file does.
    _memory: Option<File>,
}

impl Library {
    /// A file in the user's cache outlasts the collector, as a descendant that starts programs
    /// may. Memory needs no writable place from which code may run.
    pub fn unpack() -> io::Result<Self> {
        if let Some(path) = cached() {
            return Ok(Self { path, _memory: None });
        }
        let mut memory = shared::memory_file(NAME)?;
        memory.write_all(CONTENTS)?;
        shared::seal(&memory, nix::fcntl::SealFlag::F_SEAL_WRITE)?;
        Ok(Self { path: shared::path_of(&memory), _memory: Some(memory) })
    }
}

/// Whether only this user and root can rename what is in a folder, or the folder itself.
fn is_safe(folder: &Path) -> bool {
    folder.ancestors().all(|folder| {
        folder.metadata().is_ok_and(|folder| {
            [0, geteuid().as_raw()].contains(&folder.uid())
                && (folder.mode() & 0o022 == 0 || folder.mode() & libc::S_ISVTX != 0)
        })
    })
}

fn is_private(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.uid() == geteuid().as_raw() && file.mode() & 0o077 == 0)
}

fn cached() -> Option<PathBuf> {
    let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    // Under sudo, the home may be another user's.
    let existing = [&*cache, cache.parent()?].into_iter().find_map(|folder| folder.canonicalize().ok())?;
    let usable = is_safe(&existing) && !statvfs(&existing).ok()?.flags().contains(FsFlags::ST_NOEXEC);
    usable.then(|| DirBuilder::new().recursive(true).mode(0o700).create(cache.join("erprof")))?.ok()?;
    let folder = cache.join("erprof").canonicalize().ok()?;
    // The loader splits its list at blanks and colons, and expands names after a dollar.
    let plain = !folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte));
    (plain && is_safe(&folder) && is_private(&folder)).then_some(())?;

    let path = folder.join(format!("{NAME}-{:016x}.so", rustc_hash::FxBuildHasher.hash_one(CONTENTS)));
    if !(is_private(&path) && path.is_file() && fs::read(&path).is_ok_and(|contents| contents == CONTENTS)) {
        let mut draft = tempfile::NamedTempFile::new_in(&folder).ok()?;
        draft.write_all(CONTENTS).ok()?;
        draft.persist(&path).ok()?;
    }
    Some(path)
}
