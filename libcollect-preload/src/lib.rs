//! The library that runs inside a target, and reports its heap, I/O and lock calls. It is
//! also the Java agent.
//!
//! Its code may be entered before any constructor, from a signal handler, in a `vfork` child or on
//! a nearly full stack, and may be left by `longjmp`, an exception or cancellation. Hence:
//! - It never allocates, locks or keeps a descriptor, and makes its system calls directly, which
//!   leaves `errno` alone.
//! - Nothing is held, and nothing awaits dropping, across a call to the real function.
//! - What it knows of a process lies in memory that the kernel zeroes in a forked child, which so
//!   begins afresh however it was made.

// Ordinary builds of the workspace unwind on panic, which takes `std`.
#![cfg_attr(panic = "abort", no_std)]

#[macro_use]
mod arch;
#[macro_use]
mod hook;

mod api;
mod banks;
mod descriptors;
mod environment;
mod hooks;
mod java;
mod lane;
mod lookup;
mod modules;
mod process;
mod recorder;
mod sampling;
mod session;
mod snapshots;
mod stack;
mod stamper;
mod sys;
mod text;

#[link(name = "c")]
unsafe extern "C" {}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: abort has no preconditions.
    unsafe { libc::abort() }
}
