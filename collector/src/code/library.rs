//! The files that the target has mapped. Each is opened when first seen, before it can be replaced.

use std::cell::OnceCell;
use std::fs::{File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use erprof_format::{Identity, JVM_LIBRARY, LoadObject, ObjectId};
use erprof_unwind::elf::{self, Binary};
use memmap2::{Mmap, MmapMut};
use rustc_hash::FxHashMap;

use crate::archive::Contents;
use crate::catalog::SharedCatalog;
use crate::procfs::{self, Pid, Region};

/// Names under which shared memory appears in the kernel's list of mappings.
const MEMORY_NAMES: [&str; 5] = ["//anon", "/memfd:", "/dev/zero", "/anon_hugepage", "/SYSV"];

/// A load object, and what has been learnt about unwinding through it.
pub struct Object {
    pub id: ObjectId,
    /// Absent if the file could not be read.
    pub binary: Option<Binary>,
    /// Our own preload, which appears in no stack.
    pub is_hidden: bool,
    pub is_jvm: bool,
    has_leak_checker: OnceCell<bool>,
}

impl Object {
    pub fn has_leak_checker(&self) -> bool {
        *self.has_leak_checker.get_or_init(|| self.binary.as_ref().is_some_and(has_leak_checker))
    }
}

/// Whether it is built with LeakSanitizer, which traces the program's threads at its exit.
pub fn has_leak_checker(binary: &Binary) -> bool {
    binary.has_dynamic_symbol(|name, _| matches!(name, b"__asan_init" | b"__lsan_init"))
}

/// One version of a file: its device, inode and time of last change.
type Version = (u64, u64, SystemTime);

fn version(file: &Metadata) -> Version {
    let changed =
        SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    (file.dev(), file.ino(), changed)
}

/// The names by which a file that a process knows as `path` may be reached, even from another
/// mount namespace or after it was deleted.
pub fn routes(pid: Pid, path: &Path) -> [PathBuf; 2] {
    [Path::new(&format!("/proc/{pid}/root")).join(path.strip_prefix("/").unwrap_or(path)), path.to_owned()]
}

fn open_regular(route: &Path) -> Option<File> {
    route.is_file().then(|| File::options().read(true).custom_flags(libc::O_NONBLOCK).open(route).ok())?
}

/// Opens a file of data that a process has mapped, and keeps changing.
pub fn open_mapped(pid: Pid, region: &Region) -> Option<File> {
    routes(pid, &region.path).iter().find_map(|route| open_regular(route))
}

/// Opens an ELF file, and describes it for the experiment under the name `path`.
pub fn open(route: &Path, path: &Path) -> Option<(LoadObject, Binary, File)> {
    let file = open_regular(route)?;
    let binary = Binary::parse(elf::map(&file)?)?;
    let identity = Identity::of(binary.build_id.as_deref(), &file.metadata().ok()?);
    Some((LoadObject { path: path.to_string_lossy().into_owned(), identity }, binary, file))
}

pub struct Library {
    /// Whether any process has mapped a JVM.
    pub has_jvm: bool,
    catalog: SharedCatalog,
    objects: FxHashMap<(PathBuf, Option<Version>), Option<Rc<Object>>>,
}

impl Library {
    pub fn new(catalog: SharedCatalog) -> Self {
        Self { has_jvm: false, catalog, objects: FxHashMap::default() }
    }

    /// The object behind a region that was mapped `age` nanoseconds ago, unless it is plain memory.
    pub fn object(&mut self, pid: Pid, region: &Region, age: u64) -> Option<Rc<Object>> {
        let path = procfs::undeleted(&region.path);
        let name = path.to_string_lossy();
        if name != "[vdso]" && (!path.is_absolute() || region.inode == 0) {
            return None;
        }
        let found = locate(pid, region, age);
        let key = (path.to_owned(), found.as_ref().map(|(_, version)| *version));
        let load = || {
            let opened = match found {
                Some((route, _)) => {
                    open(&route, path).map(|(object, binary, file)| (object, binary, Contents::File(file)))
                }
                None if name == "[vdso]" => vdso(),
                None => None,
            };
            let (object, binary, contents) = match opened {
                Some((object, binary, contents)) => (object, Some(binary), Some(contents)),
                None if MEMORY_NAMES.iter().any(|memory| name.starts_with(memory)) => return None,
                None => (LoadObject { path: name.to_string(), identity: Identity::Unreadable }, None, None),
            };
            let is_hidden = object.name().contains(crate::trace::LIBRARY_NAME);
            let is_jvm = object.name() == JVM_LIBRARY;
            self.has_jvm |= is_jvm;
            Some(Rc::new(Object {
                id: self.catalog.lock().object(object, contents),
                binary,
                is_hidden,
                is_jvm,
                has_leak_checker: OnceCell::new(),
            }))
        };
        self.objects.entry(key).or_insert_with(load).clone()
    }
}

/// The vDSO is the kernel's, so ours is the same as the target's.
fn own_vdso() -> Option<Mmap> {
    let regions = procfs::regions(procfs::TaskId::main(std::process::id() as i32), "x");
    let vdso = regions.iter().find(|region| region.path.as_os_str() == "[vdso]")?;
    // SAFETY: the kernel keeps this mapping readable and unchanged for as long as we run.
    let bytes =
        unsafe { std::slice::from_raw_parts(vdso.start as *const u8, (vdso.end - vdso.start) as usize) };
    let mut copy = MmapMut::map_anon(bytes.len()).ok()?;
    copy.copy_from_slice(bytes);
    copy.make_read_only().ok()
}

fn vdso() -> Option<(LoadObject, Binary, Contents)> {
    let binary = Binary::parse(own_vdso()?)?;
    let identity = Identity::BuildId(binary.build_id.clone().unwrap_or_default());
    let contents = Contents::Bytes(binary.bytes().to_vec());
    Some((LoadObject { path: "[vdso]".to_owned(), identity }, binary, contents))
}

/// Finds the very file that is mapped, and not a successor at the same path.
fn locate(pid: Pid, region: &Region, age: u64) -> Option<(PathBuf, Version)> {
    let mapped_at = SystemTime::now() - Duration::from_nanos(age);
    let examine = |route: PathBuf| Some((version(&route.metadata().ok()?), route));
    // The links in /proc lead to the file itself, whatever has happened to its name.
    let linked = || {
        let links = [PathBuf::from(format!("/proc/{pid}/exe")), region.link(pid)];
        links.into_iter().filter_map(examine).find(|((_, inode, _), _)| *inode == region.inode)
    };
    // Inode numbers are reused, and overlay file systems report others, so go by the time.
    let named = || {
        routes(pid, &region.path)
            .into_iter()
            .filter_map(examine)
            .find(|((_, _, changed), _)| *changed <= mapped_at)
    };
    // Only root may follow the link to memory, where our own library may be. We hold that open.
    let held = || {
        let own =
            crate::trace::is_own_file(&region.path).then(|| std::fs::read_dir("/proc/self/fd").ok())??;
        own.flatten()
            .filter_map(|entry| examine(entry.path()))
            .find(|((_, inode, _), _)| *inode == region.inode)
    };
    // A clock that is ahead, as a file server's can be, leaves only the inode to go by.
    let skewed = || {
        examine(region.path.clone())
            .filter(|((_, inode, changed), _)| *inode == region.inode && *changed > SystemTime::now())
    };
    region
        .path
        .is_absolute()
        .then(|| named().or_else(linked).or_else(held).or_else(skewed))?
        .map(|(version, route)| (route, version))
}
