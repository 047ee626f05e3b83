//! What heap snapshots need from inside the process.

use core::ffi::{c_int, c_void};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use erprof_trace_protocol::Snapshots;

use crate::arch::SAVED_REGISTER_BYTES;
use crate::hook::Family;
use crate::process::PROCESS;
use crate::{api, lookup, session};

/// Larger blocks mostly come fresh from the kernel, and may never be used in full.
const LARGEST_CLEARED: usize = 1 << 20;
/// `exit` does nothing but call the function that runs the handlers.
const EXIT_CODE_BYTES: usize = 64;
/// The most stack that lies between `exit` and a handler.
const EXIT_STACK_WORDS: usize = 128;

/// The address of libc's `exit`.
static EXIT: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
}

hooks! { Always, plain;
    _exit | _Exit => |call| {
        ask(call.frame.caller_stack());
        call.forward()
    };
}

fn mode() -> Snapshots {
    session::tracing(Family::Heap).map_or(Snapshots::Off, |session| session.settings.snapshots)
}

/// Runs as a constructor, before libc has registered the handler that runs the destructors. Handlers
/// run in reverse, so ours runs after those.
pub fn watch_exit() {
    if mode() == Snapshots::AtExit {
        EXIT.store(lookup::next_definition(c"exit").unwrap_or(0), Relaxed);
        // SAFETY: the library is never unloaded, and with no library named no `dlclose` runs the handler.
        unsafe { __cxa_atexit(at_exit, core::ptr::null_mut(), core::ptr::null_mut()) };
    }
}

/// The frames of `exit` lie where `main`'s did, and their unused words still hold its pointers. Of
/// those frames, only the registers that they saved count.
extern "C" fn at_exit(_: *mut c_void) {
    let marker = 0_usize;
    let here = (&raw const marker).expose_provenance();
    let mut places = (0..EXIT_STACK_WORDS).map(|index| here + 8 * index);
    let returns_to_exit = |&place: &usize| {
        // SAFETY: the search ends within the frames of our callers, which are on this stack.
        let word = unsafe { (place as *const usize).read_volatile() };
        (1..EXIT_CODE_BYTES).contains(&word.wrapping_sub(EXIT.load(Relaxed)))
    };
    ask(places.find(returns_to_exit).map_or(0, |place| place - SAVED_REGISTER_BYTES));
}

fn ask(stack_floor: usize) {
    if mode() == Snapshots::AtExit && !PROCESS.is_borrowed() {
        let mut packet = [b'x'; 9];
        packet[1..].copy_from_slice(&stack_floor.to_ne_bytes());
        api::send(&packet);
    }
}

/// Clears a new block of the pointers that an earlier one left there.
///
/// # Safety
/// The block must have that size, and contents that nobody relies on.
#[cold]
pub unsafe fn clear(block: usize, size: usize) {
    for index in (0..size / 8).take_while(|_| size <= LARGEST_CLEARED && block.is_multiple_of(8)) {
        // SAFETY: the caller's promise. A page that is only read takes no memory.
        unsafe {
            let word = (block as *mut usize).add(index);
            if word.read_volatile() != 0 {
                word.write_volatile(0);
            }
        }
    }
}
