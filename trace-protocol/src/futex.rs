//! Sleeping on a word that several processes share.

use core::sync::atomic::AtomicU32;
use core::time::Duration;

use crate::arch::system_call;

/// Sleeps while `word` holds `value`, for at most `limit`. May return early.
pub fn wait(word: &AtomicU32, value: u32, limit: Duration) {
    let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    let call = [word.as_ptr() as usize, libc::FUTEX_WAIT as usize, value as usize, &raw const limit as usize];
    // SAFETY: both pointers are valid, and the kernel writes through neither.
    unsafe { system_call(libc::SYS_futex, call) };
}

/// Wakes the thread that sleeps on `word`.
pub fn wake(word: &AtomicU32) {
    // SAFETY: the kernel uses the pointer only as a name.
    unsafe { system_call(libc::SYS_futex, [word.as_ptr() as usize, libc::FUTEX_WAKE as usize, 1]) };
}
