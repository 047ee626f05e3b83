//! Finds a process's map and dump, and follows them as they grow.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::formats::{Entry, Format};
use crate::clock::{MILLISECOND, SECOND};
use crate::code;
use crate::procfs::{self, Pid, Region, Stat, TaskId};

/// How much is read at once, and how much may go by without a whole entry.
const STRETCH: u64 = 1 << 20;
const LONGEST_ENTRY: usize = 64 << 20;
/// Files are sought ever more rarely.
const SEARCH_RESTS: (u64, u64) = (5 * MILLISECOND, SECOND);

struct Tail {
    file: File,
    format: Format,
    unparsed: Vec<u8>,
}

impl Tail {
    fn new(file: File, format: Format) -> Self {
        Self { file, format, unparsed: Vec::new() }
    }

    fn read(&mut self, entries: &mut Vec<Entry>) {
        while self.unparsed.len() < LONGEST_ENTRY
            && let Ok(1..) = (&self.file).take(STRETCH).read_to_end(&mut self.unparsed)
        {
            let mut rest = &self.unparsed[..];
            entries.extend(std::iter::from_fn(|| self.format.take(&mut rest)).flatten());
            self.unparsed.drain(..self.unparsed.len() - rest.len());
        }
    }
}

pub struct Files {
    pid: Pid,
    /// Anyone may write to /tmp, and process ids recur. So a map must be its process's user's,
    /// and no older than that process.
    owner: u32,
    birth: SystemTime,
    map: Option<Tail>,
    dump: Option<Tail>,
    next_search: u64,
    rest: u64,
}

impl Files {
    pub fn of(pid: Pid) -> Self {
        let owner = Path::new(&format!("/proc/{pid}"))
            .metadata()
            .map_or(nix::unistd::geteuid().as_raw(), |folder| folder.uid());
        // File times are coarse, and the process may have ended a moment ago.
        let age = Stat::of_process(pid).map_or(0, |stat| stat.age()) + SECOND;
        let birth = SystemTime::now() - Duration::from_nanos(age);
        Self { pid, owner, birth, map: None, dump: None, next_search: 0, rest: SEARCH_RESTS.0 }
    }

    /// The entries that have been written since the last time.
    pub fn read(&mut self, now: u64) -> Vec<Entry> {
        if self.map.is_none() && self.dump.is_none() && now >= self.next_search {
            self.search();
            (self.next_search, self.rest) =
                (now.saturating_add(self.rest), SEARCH_RESTS.1.min(2 * self.rest));
        }
        let mut entries = Vec::new();
        self.map.iter_mut().chain(&mut self.dump).for_each(|tail| tail.read(&mut entries));
        entries
    }

    /// A runtime that writes both says the same in each, and the map says it sooner.
    fn search(&mut self) {
        let map = |pid| PathBuf::from(format!("/tmp/perf-{pid}.map"));
        let [within, _] = code::routes(self.pid, &map(procfs::own_pid_of(self.pid).unwrap_or(self.pid)));
        self.map = [within, map(self.pid)]
            .iter()
            .find_map(|path| self.open_map(path))
            .map(|file| Tail::new(file, Format::Map));
        // A runtime maps its dump, so that profilers learn where that is.
        let is_dump = |region: &Region| {
            let name = region.path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("jit-") && name.ends_with(".dump")
        };
        if self.map.is_none() {
            let region = procfs::regions(TaskId::main(self.pid), "x").into_iter().find(is_dump);
            let file = region.and_then(|region| code::open_mapped(self.pid, &region));
            self.dump = file.map(|file| Tail::new(file, Format::Dump(None)));
        }
    }

    fn open_map(&self, path: &Path) -> Option<File> {
        let file =
            File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(path).ok()?;
        let found = file.metadata().ok()?;
        (found.is_file() && found.uid() == self.owner && found.modified().ok()? >= self.birth).then_some(file)
    }
}
