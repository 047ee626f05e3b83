//! The executable and its libraries, as the dynamic loader has them.

use core::ffi::{CStr, c_int, c_void};
use core::mem::MaybeUninit;
use core::slice;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use erprof_trace_protocol::Record;
use erprof_unwind::{FrameSection, Module, Section};
use libc::{Elf64_Ehdr, Elf64_Phdr};

use crate::arch::PAGE;
use crate::lane::Writer;
use crate::lookup::{self, LinkMap};
use crate::process::PROCESS;
use crate::session::Session;

use crate::text::Path;

/// glibc's `_dl_find_object`, or 0 before version 2.35.
static FIND_OBJECT: AtomicUsize = AtomicUsize::new(0);
static mut EXECUTABLE: Path = Path::EMPTY;

/// `struct dl_find_object`.
#[repr(C)]
struct Found {
    flags: u64,
    start: *const Elf64_Ehdr,
    end: usize,
    map: *const LinkMap,
    rest: [usize; 8],
}

pub fn prepare() {
    FIND_OBJECT.store(lookup::next_definition(c"_dl_find_object").unwrap_or(0), Relaxed);
    let executable = &raw mut EXECUTABLE;
    // SAFETY: this runs once, before anything reads it.
    unsafe { (*executable).read_link(format_args!("/proc/self/exe")) };
}

pub fn executable_path() -> &'static [u8] {
    let executable = &raw const EXECUTABLE;
    // SAFETY: only `prepare` writes it.
    unsafe { (*executable).bytes() }
}

pub fn own() -> Option<Loaded> {
    Loaded::around(own as *const () as usize)
}

/// A module that is in use, and so stays loaded.
#[derive(Clone, Copy)]
pub struct Loaded {
    pub bias: usize,
    /// As the loader was given it; empty for the executable.
    pub name: &'static CStr,
    segments: &'static [Elf64_Phdr],
}

impl Loaded {
    pub fn around(address: usize) -> Option<Self> {
        // SAFETY: the pointer is the function's; the loader's tables describe mapped memory.
        unsafe {
            let find: Option<unsafe extern "C" fn(usize, *mut Found) -> c_int> =
                core::mem::transmute(FIND_OBJECT.load(Relaxed));
            let Some(find) = find else { return Self::search(address) };
            let mut found = MaybeUninit::uninit();
            let found = (find(address, found.as_mut_ptr()) == 0).then(|| found.assume_init())?;
            let name = CStr::from_ptr((*found.map).name as _);
            // An executable with gaps is reported segment by segment.
            let (table, count) = if name.is_empty() {
                (libc::getauxval(libc::AT_PHDR) as usize, libc::getauxval(libc::AT_PHNUM) as usize)
            } else {
                let header = Some(&*found.start).filter(|header| header.e_ident.starts_with(b"\x7fELF"))?;
                (found.start as usize + header.e_phoff as usize, header.e_phnum.into())
            };
            // Tools that rewrite libraries may move the table out of the first page.
            if !name.is_empty() && table - found.start as usize >= PAGE {
                return Self::search(address);
            }
            Some(Self { bias: (*found.map).bias, name, segments: slice::from_raw_parts(table as _, count) })
        }
    }

    /// The slower way, which takes the loader's lock.
    fn search(address: usize) -> Option<Self> {
        unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, query: *mut c_void) -> c_int {
            // SAFETY: the loader describes a module, and passes on the pointer that it was given.
            unsafe {
                let (info, (address, found)) = (&*info, &mut *query.cast::<(usize, Option<Loaded>)>());
                let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
                let module =
                    Loaded { bias: info.dlpi_addr as usize, name: CStr::from_ptr(info.dlpi_name), segments };
                *found = module.extent().contains(address).then_some(module);
                found.is_some().into()
            }
        }
        let mut query = (address, None::<Self>);
        // SAFETY: `visit` expects this query.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut query).cast()) };
        query.1
    }

    fn of_type(&self, kind: u32) -> impl DoubleEndedIterator<Item = &'static Elf64_Phdr> + use<> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    pub fn extent(&self) -> core::ops::Range<usize> {
        let start = self.of_type(libc::PT_LOAD).next().map_or(0, |first| first.p_vaddr);
        let end = self.of_type(libc::PT_LOAD).next_back().map_or(0, |last| last.p_vaddr + last.p_memsz);
        self.bias.wrapping_add(start as usize)..self.bias.wrapping_add(end as usize)
    }

    /// The readable segment around one of the module's own addresses.
    fn segment(&self, address: u64) -> Option<Section<'static>> {
        let segment = self.of_type(libc::PT_LOAD).find(|segment| {
            segment.p_flags & libc::PF_R != 0 && address.wrapping_sub(segment.p_vaddr) < segment.p_memsz
        })?;
        let start = self.bias.wrapping_add(segment.p_vaddr as usize);
        // SAFETY: the loader mapped it readable.
        let bytes = unsafe { slice::from_raw_parts(start as *const u8, segment.p_memsz as usize) };
        Some(Section { address: segment.p_vaddr, bytes })
    }

    fn bytes_from(&self, address: u64) -> Option<Section<'static>> {
        Some(Section { address, bytes: self.segment(address)?.split_at(address)?.1 })
    }

    /// What it takes to walk through the code around `address`.
    pub fn for_walking(&self, address: usize) -> Module<'static> {
        let frames = || {
            let header = self.bytes_from(self.of_type(libc::PT_GNU_EH_FRAME).next()?.p_vaddr)?;
            Some(FrameSection::WithHeader(self.bytes_from(FrameSection::eh_frame_address(header)?)?, header))
        };
        let first = self.of_type(libc::PT_LOAD).next().and_then(|first| self.segment(first.p_vaddr));
        let header = first.filter(|first| first.bytes.starts_with(b"\x7fELF"));
        let entry = header
            .and_then(|header| header.bytes.get(core::mem::offset_of!(Elf64_Ehdr, e_entry)..)?.first_chunk());
        Module {
            code: self.segment(address.wrapping_sub(self.bias) as u64).unwrap_or_default(),
            entry: entry.map_or(0, |&entry| u64::from_ne_bytes(entry)),
            frames: [frames(), None],
            go: None,
        }
    }

    /// Tells the collector of the module, unless that has been done. Needs a few kilobytes of stack.
    pub fn announce(&self, session: &Session, lane: &mut Writer) {
        let extent = self.extent();
        if PROCESS.announced.contains(extent.start) {
            return;
        }
        // The kernel's name for the file is absolute, and right after any change of directory.
        let mut path = Path::EMPTY;
        let named = self.of_type(libc::PT_LOAD).any(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            let (start, end) =
                (start & !(PAGE - 1), (start + segment.p_filesz as usize).next_multiple_of(PAGE));
            path.read_link(format_args!("/proc/self/map_files/{start:x}-{end:x}"))
        });
        if !named {
            path.push(if self.name.is_empty() { executable_path() } else { self.name.to_bytes() });
        }
        let own = extent.contains(&(own as *const () as usize));
        let record = Record::Module {
            bias: self.bias as u64,
            start: extent.start as u64,
            end: extent.end as u64,
            own,
        };
        lane.put_text(session, record, path.bytes());
        PROCESS.announced.insert(extent.start);
        // The file may not be there for long.
        session.region.header.ring_bell();
    }
}

/// The start of most modules that the collector knows. Announcing one twice does no harm.
pub struct Announced([AtomicUsize; 1021]);

impl Announced {
    fn slot(&self, start: usize) -> &AtomicUsize {
        &self.0[start / PAGE % self.0.len()]
    }

    pub fn contains(&self, start: usize) -> bool {
        self.slot(start).load(Acquire) == start
    }

    fn insert(&self, start: usize) {
        self.slot(start).store(start, Release);
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|slot| slot.store(0, Relaxed));
    }
}
