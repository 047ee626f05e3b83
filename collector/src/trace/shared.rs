//! The memory shared with the target. It has no name: only this user can reach it, through /proc.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use erprof_trace_protocol::{Address, Bank, Region, Settings};
use memmap2::MmapRaw;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};

/// Under `ulimit -v`, the banks get one part in this many of our address space.
const ADDRESS_SPACE_PARTS: u64 = 8;

pub fn memory_file(name: &str) -> io::Result<File> {
    let file = File::from(memfd_create(name, MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
    file.set_permissions(Permissions::from_mode(0o600))?;
    Ok(file)
}

/// Fixes the size for good, so that no mapping of the file can be made to fault.
pub fn seal(file: &File, also: SealFlag) -> io::Result<()> {
    let seals = SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL | also;
    Ok(fcntl(file, FcntlArg::F_ADD_SEALS(seals)).map(drop)?)
}

pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
}

pub struct Shared {
    /// Never unmapped: the kernel writes to it when the collector ends.
    pub region: &'static Region,
    pub banks: &'static [Bank],
    pub address: Address,
    _file: File,
}

impl Shared {
    /// The hooks stay on for as long as the calling thread lives, or until [`close`].
    pub fn create(settings: Settings) -> io::Result<Self> {
        let file = memory_file("erprof-trace")?;
        let limit = |resource| getrlimit(resource).map(|(soft, _)| soft);
        let affordable = Region::banks_within(limit(Resource::RLIMIT_AS)? / ADDRESS_SPACE_PARTS).max(1);
        let count = Region::banks_within(limit(Resource::RLIMIT_FSIZE)?).min(affordable);
        if count == 0 {
            let least = Region::bytes_with(1).div_ceil(1 << 20);
            return Err(io::Error::other(format!("`ulimit -f` must allow {least} MB")));
        }
        file.set_len(Region::bytes_with(count))?;
        seal(&file, SealFlag::empty())?;
        let memory = Box::leak(Box::new(MmapRaw::map_raw(&file)?));
        memory.advise(memmap2::Advice::DontDump)?;
        let start = memory.as_ptr().cast::<Region>();
        // SAFETY: the mapping holds the region and that many banks for ever, and any bytes are valid in them.
        let (region, banks) = unsafe { (&*start, std::slice::from_raw_parts(start.add(1).cast(), count)) };
        region.header.configure(settings);
        close_at_thread_end(region)?;
        let address = Address {
            pid: std::process::id(),
            descriptor: file.as_raw_fd() as u32,
            inode: file.metadata()?.ino(),
        };
        Ok(Self { region, banks, address, _file: file })
    }
}

/// Turns the hooks off, in every process.
pub fn close(region: &Region) {
    region.header.reader.store(0, SeqCst);
}

/// Makes the region's `reader` this thread's one robust futex. Unlike a robust mutex's, the list
/// stays in private memory, out of the target's reach.
fn close_at_thread_end(region: &'static Region) -> io::Result<()> {
    let list: &[AtomicUsize; 4] = Box::leak(Box::default());
    let [first, offset, _pending, entry] = list;
    first.store(entry.as_ptr().addr(), Relaxed);
    entry.store(first.as_ptr().addr(), Relaxed);
    offset.store(region.header.reader.as_ptr().addr().wrapping_sub(entry.as_ptr().addr()), Relaxed);
    region.header.reader.store(nix::unistd::gettid().as_raw() as u32, SeqCst);
    // SAFETY: the first three words are a `robust_list_head`, and are never freed.
    let result = unsafe { libc::syscall(libc::SYS_set_robust_list, first.as_ptr(), 3 * size_of::<usize>()) };
    Ok(nix::errno::Errno::result(result).map(drop)?)
}
