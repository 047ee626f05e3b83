//! The executables and libraries of a process, for the names of their variables.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use erprof_symbols::Binary;
use object::{Object, ObjectSegment};
use rustc_hash::FxHashMap;

use super::layout::Layout;
use crate::code::{self, Elf};
use crate::procfs::{self, Region, TaskId};

struct ModuleFile {
    name: String,
    /// Where its segments are linked, from the start of the first one's page.
    extent: Range<u64>,
    binary: Binary,
}

/// The files that have been opened, by path and inode. Symbols are read when a name is first wanted.
#[derive(Default)]
pub struct Files(FxHashMap<(PathBuf, u64), Option<Arc<ModuleFile>>>);

pub struct Module {
    start: u64,
    file: Arc<ModuleFile>,
}

/// In order of address.
pub struct Modules(Vec<Module>);

impl ModuleFile {
    fn open(route: &Path, path: &Path) -> Option<Self> {
        let (object, image, _) = code::open(route, path)?;
        let elf = Elf::parse(image.bytes()).ok()?;
        let start = elf.segments().map(|segment| segment.address()).min()?;
        let end = elf.segments().map(|segment| segment.address().saturating_add(segment.size())).max()?;
        let extent = start - start % procfs::page_size()..end;
        Some(Self { name: object.name().to_owned(), extent, binary: Binary::open(route, path).ok()? })
    }

    /// The very file that is mapped. One that has been replaced is marked as deleted, and only the
    /// links in `/proc` still lead to it.
    fn behind(task: TaskId, region: &Region) -> Option<Self> {
        let executable = (procfs::executable(task.tid).as_ref() == Some(&region.path))
            .then(|| PathBuf::from(format!("/proc/{}/exe", task.tid)));
        let mut routes =
            code::routes(task.tid, &region.path).into_iter().chain(executable).chain([region.link(task.tid)]);
        routes.find_map(|route| Self::open(&route, procfs::undeleted(&region.path)))
    }
}

impl Modules {
    pub fn open(layout: &Layout, files: &mut Files) -> Self {
        let mut modules: Vec<Module> = Vec::new();
        for area in layout.areas.iter().filter(|area| area.is_file() && area.region.offset == 0) {
            let region = &area.region;
            let open = || ModuleFile::behind(layout.task, region).map(Arc::new);
            // Several segments of a small file may begin on its first page.
            if modules.last().is_none_or(|module| !module.holds(region.start))
                && let Some(file) = files.0.entry((region.path.clone(), region.inode)).or_insert_with(open)
            {
                modules.push(Module { start: region.start, file: file.clone() });
            }
        }
        Self(modules)
    }

    pub fn around(&self, address: u64) -> Option<&Module> {
        self.0[..self.0.partition_point(|module| module.start <= address)]
            .last()
            .filter(|module| module.holds(address))
    }
}

impl Module {
    fn holds(&self, address: u64) -> bool {
        self.file.extent.contains(&self.linked(address))
    }

    fn linked(&self, address: u64) -> u64 {
        address.wrapping_sub(self.start).wrapping_add(self.file.extent.start)
    }

    pub fn is_libc(&self) -> bool {
        self.file.name.starts_with("libc.so") || self.file.name.starts_with("libc-")
    }

    /// The symbol around an address.
    pub fn variable(&self, address: u64) -> Option<String> {
        self.file.binary.variable(self.linked(address)).map(|(name, _)| name)
    }

    /// The same, or else the file and the address in it.
    pub fn describe(&self, address: u64) -> String {
        self.variable(address).unwrap_or_else(|| format!("{}+{:#x}", self.file.name, self.linked(address)))
    }
}
