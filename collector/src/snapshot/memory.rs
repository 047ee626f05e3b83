//! The mappings of a stopped process, and their contents.

use std::fs::File;
use std::io::{self, ErrorKind, IoSliceMut};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};

use crate::procfs::{self, Region, TaskId};

/// Pages read at once: few enough to stay in the processor's cache until they are scanned.
const STRETCH_PAGES: usize = 64;
/// Entries of `pagemap` read at once.
const MAP_PAGES: usize = 1 << 14;
/// In `pagemap`: the page is in memory, or in swap.
const IN_USE: u64 = 0b11 << 62;

/// One mapping.
pub struct Area {
    pub region: Region,
    pub is_readable: bool,
    pub is_writable: bool,
    /// Whether any of its pages has been used.
    pub is_touched: bool,
    /// Whether it is left out of both forked children and core files.
    pub is_secluded: bool,
}

impl Area {
    pub fn range(&self) -> Range<u64> {
        self.region.start..self.region.end
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.region.path.as_os_str() == name
    }

    /// Whether it is the code or the constants of a file, or of the kernel.
    pub fn holds_constants(&self) -> bool {
        !self.is_writable && (self.is_file() || self.is_named("[vdso]"))
    }

    pub fn is_file(&self) -> bool {
        self.region.inode != 0
    }
}

/// In order of address.
pub fn areas(task: TaskId) -> io::Result<Vec<Area>> {
    let text = std::fs::read(format!("/proc/{}/task/{}/smaps", task.pid, task.tid))?;
    let mut areas: Vec<Area> = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        let mut words = line.split(|&byte| byte == b' ').filter(|word| !word.is_empty());
        match (words.next(), areas.last_mut()) {
            (Some(b"Rss:" | b"Swap:" | b"Private_Hugetlb:" | b"Shared_Hugetlb:"), Some(area)) => {
                area.is_touched |= words.next() != Some(b"0");
            }
            (Some(b"VmFlags:"), Some(area)) => {
                area.is_secluded = words.filter(|&flag| flag == b"wf" || flag == b"dd").count() == 2
            }
            _ => areas.extend(Region::parse(line).map(|(region, permissions)| Area {
                region,
                is_readable: permissions.contains('r'),
                is_writable: permissions.contains('w'),
                is_touched: false,
                is_secluded: false,
            })),
        }
    }
    Ok(areas)
}

/// Reads only the pages that the process has used: to read others would give it page tables.
pub struct Pages {
    task: TaskId,
    page_map: File,
    page: usize,
    entries: Vec<[u8; 8]>,
    words: Vec<[u8; 8]>,
}

impl Pages {
    pub fn of(task: TaskId) -> io::Result<Self> {
        let (page_map, page) =
            (task.open("pagemap").ok_or(ErrorKind::NotFound)?, procfs::page_size() as usize);
        let (entries, words) = (vec![[0; 8]; MAP_PAGES], vec![[0; 8]; STRETCH_PAGES * page / 8]);
        Ok(Self { task, page_map, page, entries, words })
    }

    /// Shows `visit` each stretch of words within `range`, in order, with its address.
    pub fn read(&mut self, range: Range<u64>, mut visit: impl FnMut(u64, &[[u8; 8]])) -> io::Result<()> {
        let range = range.start.next_multiple_of(8) as usize..range.end as usize;
        let end_page = range.end.div_ceil(self.page);
        for first_page in (range.start / self.page..end_page).step_by(MAP_PAGES) {
            let entries = &mut self.entries[..MAP_PAGES.min(end_page - first_page)];
            self.page_map.read_exact_at(entries.as_flattened_mut(), 8 * first_page as u64)?;
            let is_used = |entry: &[u8; 8]| u64::from_ne_bytes(*entry) & IN_USE != 0;
            let mut address = first_page * self.page;
            for run in
                entries.chunk_by(|a, b| is_used(a) == is_used(b)).flat_map(|run| run.chunks(STRETCH_PAGES))
            {
                let base = address.max(range.start);
                address += run.len() * self.page;
                let words = &mut self.words[..address.min(range.end).saturating_sub(base) / 8];
                if is_used(&run[0]) {
                    let length = copy(self.task, base, words.as_flattened_mut())?;
                    visit(base as u64, &words[..length / 8]);
                }
            }
        }
        Ok(())
    }
}

/// Gives how many bytes could be read. A device's memory cannot.
fn copy(task: TaskId, base: usize, bytes: &mut [u8]) -> io::Result<usize> {
    let remote = [RemoteIoVec { base, len: bytes.len() }];
    match process_vm_readv(nix::unistd::Pid::from_raw(task.tid), &mut [IoSliceMut::new(bytes)], &remote) {
        Err(Errno::EFAULT) => Ok(0),
        other => Ok(other?),
    }
}
