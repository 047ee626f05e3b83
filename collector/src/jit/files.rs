//! Finds a process's map and dump, and follows them as they grow.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::formats::{Entry, Format};
use crate::clock::{MILLISECOND, SECOND};
use crate::code;
use crate::procfs::{self, Pid, Region, Stat, TaskId};

/// How much is read at once, and how much may go by without a whole entry.
const STRETCH: usize = 16 << 10;
const LONGEST_ENTRY: usize = 64 << 20;
/// How much of what has been read is read again, to notice that the file has been begun anew.
const OVERLAP: u64 = 64;
/// Files are sought ever more rarely.
const SEARCH_RESTS: (u64, u64) = (5 * MILLISECOND, SECOND);
/// The times of files and of processes both go in steps of up to 10 ms.
const COARSENESS: u64 = 20 * MILLISECOND;

/// A place in a file, with the bytes that lead up to it.
#[derive(Clone, Default)]
pub struct Bookmark {
    offset: u64,
    before: Vec<u8>,
}

struct Tail {
    file: File,
    format: Format,
    read: Bookmark,
    unparsed: Vec<u8>,
}

impl Tail {
    fn new(file: File, format: Format, read: Bookmark) -> Self {
        Self { file, format, read, unparsed: Vec::new() }
    }

    fn read(&mut self, entries: &mut Vec<Entry>) {
        let mut buffer = [0; STRETCH];
        while self.unparsed.len() < LONGEST_ENTRY
            && let Ok(length) =
                self.file.read_at(&mut buffer, self.read.offset - self.read.before.len() as u64)
        {
            match buffer[..length].strip_prefix(&self.read.before[..]) {
                Some([]) => return,
                Some(more) => {
                    let before = buffer[length.saturating_sub(OVERLAP as usize)..length].to_vec();
                    self.read = Bookmark { offset: self.read.offset + more.len() as u64, before };
                    self.parse(more, entries);
                }
                None => {
                    (self.read, self.unparsed, self.format) =
                        (Bookmark::default(), Vec::new(), self.format.anew())
                }
            }
        }
    }

    fn parse(&mut self, more: &[u8], entries: &mut Vec<Entry>) {
        self.unparsed.extend(more);
        let mut rest = &self.unparsed[..];
        entries.extend(std::iter::from_fn(|| self.format.take(&mut rest)).flatten());
        self.unparsed.drain(..self.unparsed.len() - rest.len());
    }
}

/// Where a process's map is, and whose it must be, since anyone may write to /tmp.
struct MapPlace {
    pid: Pid,
    /// Differs in a container.
    own_pid: Pid,
    owner: u32,
}

impl MapPlace {
    fn of(pid: Pid) -> Self {
        let folder = Path::new(&format!("/proc/{pid}")).metadata();
        let owner = folder.map_or(nix::unistd::geteuid().as_raw(), |folder| folder.uid());
        Self { pid, own_pid: procfs::own_pid_of(pid).unwrap_or(pid), owner }
    }

    fn open(&self) -> Option<File> {
        let [within, outside] =
            code::routes(self.pid, &PathBuf::from(format!("/tmp/perf-{}.map", self.own_pid)));
        // Once a process has gone, so has its view of the file system.
        let has_gone = self.own_pid == self.pid && !within.parent()?.exists();
        let options = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).clone();
        let file = options.open(if has_gone { outside } else { within }).ok()?;
        file.metadata().is_ok_and(|found| found.is_file() && found.uid() == self.owner).then_some(file)
    }
}

/// The end of a map that a new program finds in its place, and may append to. An earlier process of
/// the same id wrote it, or else the program that was `replaced` so long ago.
pub fn end_of_stale_map(pid: Pid, replaced: Option<u64>) -> Option<Bookmark> {
    let file = MapPlace::of(pid).open()?;
    let age = replaced.or_else(|| Some(Stat::of_process(pid)?.age() + COARSENESS))?;
    let found = file.metadata().ok()?;
    (found.modified().ok()? < SystemTime::now() - Duration::from_nanos(age)).then_some(())?;
    let mut before = vec![0; found.len().min(OVERLAP) as usize];
    let start = found.len() - before.len() as u64;
    file.read_exact_at(&mut before, start).ok().map(|()| Bookmark { offset: found.len(), before })
}

pub struct Files {
    place: MapPlace,
    stale: Bookmark,
    map: Option<Tail>,
    dump: Option<Tail>,
    next_search: u64,
    rest: u64,
}

impl Files {
    pub fn of(pid: Pid, stale: Bookmark) -> Self {
        Self { place: MapPlace::of(pid), stale, map: None, dump: None, next_search: 0, rest: SEARCH_RESTS.0 }
    }

    /// The entries that have been written since the last time.
    pub fn read(&mut self, now: u64) -> Vec<Entry> {
        if now >= self.next_search {
            self.search();
            (self.next_search, self.rest) = (now + self.rest, SEARCH_RESTS.1.min(2 * self.rest));
        }
        let mut entries = Vec::new();
        self.map.iter_mut().chain(&mut self.dump).for_each(|tail| tail.read(&mut entries));
        entries
    }

    /// Has the next reading look for files that have not been found.
    pub fn search_soon(&mut self) {
        self.next_search = 0;
    }

    /// The last line of a map, if that was left without an end.
    pub fn rest(&mut self) -> Vec<Entry> {
        let mut entries = Vec::new();
        self.map.iter_mut().for_each(|map| map.parse(b"\n", &mut entries));
        entries
    }

    fn search(&mut self) {
        if self.map.is_none() {
            self.map = self.place.open().map(|file| Tail::new(file, Format::Map, self.stale.clone()));
        }
        // A runtime maps its dump, so that profilers learn where that is.
        let is_dump = |region: &Region| {
            let name = region.path.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with("jit-") && name.ends_with(".dump")
        };
        if self.dump.is_none() {
            let region = procfs::regions(TaskId::main(self.place.pid), "x").into_iter().find(is_dump);
            let file = region.and_then(|region| code::open_mapped(self.place.pid, &region));
            self.dump = file.map(|file| Tail::new(file, Format::Dump(None), Bookmark::default()));
        }
    }
}
