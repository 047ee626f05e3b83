//! What the library asks of the kernel and of libc.

use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;

pub use erprof_trace_protocol::arch::system_call;

use crate::arch::PAGE;

pub fn errno() -> i32 {
    // SAFETY: libc gives each thread a valid location.
    unsafe { *libc::__errno_location() }
}

pub fn set_errno(value: i32) {
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = value };
}

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let saved = errno();
    let result = work();
    set_errno(saved);
    result
}

/// Makes a system call that takes no pointer.
fn query<const N: usize>(number: i64, arguments: [usize; N]) -> isize {
    // SAFETY: the callers in this module pass plain numbers.
    unsafe { system_call(number, arguments) }
}

pub fn pid() -> u32 {
    query(libc::SYS_getpid, []) as u32
}

pub fn tid() -> u32 {
    query(libc::SYS_gettid, []) as u32
}

/// Whether the parent is outside this process's pid namespace.
pub fn parent_is_hidden() -> bool {
    query(libc::SYS_getppid, []) == 0
}

pub fn thread_has_ended(pid: u32, tid: u32) -> bool {
    query(libc::SYS_tgkill, [pid as usize, tid as usize, 0]) == -libc::ESRCH as isize
}

pub fn yield_processor() {
    query(libc::SYS_sched_yield, []);
}

pub fn close(descriptor: usize) {
    query(libc::SYS_close, [descriptor]);
}

/// New memory: zeroed and private, or shared through a descriptor.
pub fn map(bytes: usize, descriptor: Option<usize>) -> Option<usize> {
    let private = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let flags = descriptor.map_or(private, |_| libc::MAP_SHARED) as usize;
    let access = (libc::PROT_READ | libc::PROT_WRITE) as usize;
    usize::try_from(query(libc::SYS_mmap, [0, bytes, access, flags, descriptor.unwrap_or(usize::MAX), 0]))
        .ok()
}

/// Another mapping of the shared memory that is mapped at `page`, from there on.
pub fn map_again(page: usize, bytes: usize) -> Option<usize> {
    // An old size of 0 leaves the old mapping as it is.
    usize::try_from(query(libc::SYS_mremap, [page, 0, bytes, libc::MREMAP_MAYMOVE as usize])).ok()
}

/// # Safety
/// Nothing may use the memory afterwards.
pub unsafe fn unmap(address: usize, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { system_call(libc::SYS_munmap, [address, bytes]) };
}

/// Leaves memory out of forked children and of core files. A snapshot knows it for ours by that.
///
/// # Safety
/// Zeros must be valid in it.
pub unsafe fn seclude(address: usize, bytes: usize) -> bool {
    // SAFETY: the caller's promise.
    [libc::MADV_WIPEONFORK, libc::MADV_DONTDUMP]
        .into_iter()
        .all(|advice| unsafe { advise(address, bytes, advice) })
}

/// # Safety
/// The advice must not take away anything in use.
pub unsafe fn advise(address: usize, bytes: usize, advice: i32) -> bool {
    // SAFETY: the caller's promise.
    unsafe { system_call(libc::SYS_madvise, [address, bytes, advice as usize]) == 0 }
}

/// Whether the page around `address` can be read. The kernel copies a signal set in before it
/// looks at what to do with it.
pub fn is_readable(address: usize) -> bool {
    let page = address & !(PAGE - 1);
    // SAFETY: the operation is invalid, so nothing changes.
    page != 0
        && unsafe { system_call(libc::SYS_rt_sigprocmask, [usize::MAX, page, 0, 8]) }
            == -libc::EINVAL as isize
}

pub fn with_signals_blocked(work: impl FnOnce()) {
    let swap = |mask: u64| {
        let mut old = 0_u64;
        let call = [libc::SIG_SETMASK as usize, &raw const mask as usize, &raw mut old as usize, 8];
        // SAFETY: both pointers are valid.
        unsafe { system_call(libc::SYS_rt_sigprocmask, call) };
        old
    };
    let old = swap(u64::MAX);
    work();
    swap(old);
}

pub fn on_signal_stack() -> bool {
    let mut stack = libc::stack_t { ss_sp: core::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: `stack` is writable.
    unsafe { system_call(libc::SYS_sigaltstack, [0, &raw mut stack as usize]) };
    stack.ss_flags & libc::SS_ONSTACK != 0
}

pub fn status(path: &CStr) -> Option<libc::stat> {
    let mut status = MaybeUninit::uninit();
    let call = [libc::AT_FDCWD as usize, path.as_ptr() as usize, status.as_mut_ptr() as usize, 0];
    // SAFETY: both pointers are valid, and success fills `status`.
    unsafe { (system_call(libc::SYS_newfstatat, call) == 0).then(|| status.assume_init()) }
}

pub fn can_read(path: &CStr) -> bool {
    let call = [libc::AT_FDCWD as usize, path.as_ptr() as usize, libc::R_OK as usize];
    // SAFETY: the path is a C string.
    unsafe { system_call(libc::SYS_faccessat, call) == 0 }
}

pub fn open(path: &CStr, flags: i32) -> Option<usize> {
    let call = [libc::AT_FDCWD as usize, path.as_ptr() as usize, (flags | libc::O_CLOEXEC) as usize];
    // SAFETY: the path is a C string.
    usize::try_from(unsafe { system_call(libc::SYS_openat, call) }).ok()
}

/// Where the kernel put the arguments and the environment, above all frames of the main thread.
pub fn main_stack_top() -> usize {
    unsafe extern "C" {
        static __libc_stack_end: usize;
    }
    // SAFETY: the loader sets it before it runs any other code.
    unsafe { __libc_stack_end }
}

/// # Safety
/// `pointer` must be a C string that outlives the result.
pub unsafe fn bytes_of<'a>(pointer: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer as *const c_char) }.to_bytes()
}
