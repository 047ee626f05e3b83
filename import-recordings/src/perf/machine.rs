//! What this machine has of the files that a recording refers to.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, anyhow, ensure};
use erprof_format::Identity;

use crate::objects::{Found, Wanted};

/// What a conversion needs besides the recording.
pub trait Surroundings {
    fn binary(&self, wanted: &Wanted) -> Result<Found>;
    /// The `kallsyms` of the kernel that has this build id, or failing that, this release.
    fn kernel_symbols(&self, build_id: Option<&[u8]>, release: &str) -> Option<String>;
    fn jit_map(&self, pid: u32) -> Option<String>;
    /// When the recording was last written to.
    fn recorded(&self) -> SystemTime;
}

pub struct Machine<'a> {
    recording: &'a Path,
    owner: u32,
    recorded: SystemTime,
}

impl<'a> Machine<'a> {
    pub fn around(recording: &'a Path) -> Result<Self> {
        let file = recording.metadata()?;
        Ok(Self { recording, owner: file.uid(), recorded: file.modified()? })
    }
}

/// The folder in which perf keeps its copy of a build.
fn cached(build_id: &[u8]) -> Option<PathBuf> {
    let digits: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let cache = std::env::var_os("PERF_BUILDID_DIR").map(PathBuf::from);
    let (first, rest) = digits.split_at_checked(2)?;
    Some(
        cache
            .or_else(|| Some(std::env::home_dir()?.join(".debug")))?
            .join(".build-id")
            .join(first)
            .join(rest),
    )
}

fn text(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(Some(path).filter(|path| path.is_file())?).ok()?).into_owned())
}

impl Surroundings for Machine<'_> {
    fn binary(&self, wanted @ Wanted { path, build_id, .. }: &Wanted) -> Result<Found> {
        let original = Path::new(path);
        let Some(build_id) = build_id else { return Found::on_trust(wanted, self.recorded) };
        let open = |path: &Path| {
            let found = Found::at(path)?;
            // perf keeps at most 20 bytes, and older releases pad with zeros.
            let is_same = |own: &[u8]| own.iter().chain([0; 20].iter()).zip(build_id).all(|(a, b)| a == b);
            ensure!(
                matches!(&found.identity, Identity::BuildId(own) if is_same(own)),
                "it has changed since the recording"
            );
            Ok(found)
        };
        open(original).or_else(|reason| {
            let copies =
                cached(build_id).into_iter().flat_map(|folder| ["elf", "vdso"].map(|name| folder.join(name)));
            let beside = original.file_name().map(|name| self.recording.with_file_name(name));
            let found = copies.chain(beside).find_map(|path| open(&path).ok());
            found.ok_or_else(|| {
                anyhow!("it is neither in perf's build-id cache nor beside the recording, and {reason}")
            })
        })
    }

    fn kernel_symbols(&self, build_id: Option<&[u8]>, release: &str) -> Option<String> {
        let is_running = match build_id.filter(|id| !id.is_empty()) {
            Some(id) => fs::read("/sys/kernel/notes")
                .is_ok_and(|notes| notes.windows(id.len()).any(|bytes| bytes == id)),
            None => text("/proc/sys/kernel/osrelease".as_ref()).is_some_and(|own| own.trim() == release),
        };
        let copy = || text(&cached(build_id?)?.join("kallsyms"));
        copy().or_else(|| text("/proc/kallsyms".as_ref()).filter(|_| is_running))
    }

    fn jit_map(&self, pid: u32) -> Option<String> {
        // Anyone can write to /tmp, so like perf, trust only some owners.
        let path = PathBuf::from(format!("/tmp/perf-{pid}.map"));
        let owner = path.metadata().ok()?.uid();
        text(&path).filter(|_| owner == 0 || self.owner == 0 || owner == self.owner)
    }

    fn recorded(&self) -> SystemTime {
        self.recorded
    }
}
