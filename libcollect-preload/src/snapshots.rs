//! What heap snapshots need from inside the process.

use core::ffi::{c_int, c_void};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use erprof_trace_protocol::Snapshots;

use crate::arch::{PAGE, SAVED_REGISTER_BYTES};
use crate::hook::{Family, invoke};
use crate::modules::Loaded;
use crate::process::PROCESS;
use crate::{api, lookup, session, sys};

/// glibc maps every larger block afresh.
const LARGEST_CLEARED: usize = 32 << 20;
/// In the word before a block of glibc's.
const IS_MAPPED: usize = 2;
/// `exit` does nothing but call the function that runs the handlers.
const EXIT_CODE_BYTES: usize = 64;
/// The most stack that lies between `exit` and a handler.
const EXIT_STACK_WORDS: usize = 128;

/// The address of libc's `exit`.
static EXIT: AtomicUsize = AtomicUsize::new(0);
/// The address of the allocator's `malloc_usable_size`, or 0.
static USABLE_SIZE: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    fn __cxa_atexit(
        handler: extern "C" fn(*mut c_void),
        argument: *mut c_void,
        library: *mut c_void,
    ) -> c_int;
}

hooks! { Always, plain;
    _exit | _Exit | quick_exit => |call| {
        ask(call.frame.caller_stack());
        call.forward()
    };
    sbrk => |call| {
        static HAS_TOLD: AtomicUsize = AtomicUsize::new(0);
        let is_growing = call.argument(0) as isize > 0 && mode() != Snapshots::Off;
        if is_growing && HAS_TOLD.swap(sys::pid() as usize, Relaxed) != sys::pid() as usize {
            api::send(b"b");
        }
        call.forward()
    };
}

pub fn mode() -> Snapshots {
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

/// Asks only the library that `malloc` comes from about its blocks.
pub fn find_usable_size(malloc: usize) {
    let is_allocators =
        |function: &usize| Loaded::around(malloc).is_some_and(|module| module.extent().contains(function));
    USABLE_SIZE
        .store(lookup::next_definition(c"malloc_usable_size").filter(is_allocators).unwrap_or(0), Relaxed);
}

/// How many bytes of a block the program may use, if the allocator tells.
///
/// # Safety
/// The block must be live, or null.
pub unsafe fn usable_size(block: usize) -> Option<usize> {
    let function = Some(USABLE_SIZE.load(Relaxed)).filter(|&function| function != 0)?;
    // SAFETY: the caller's promise.
    Some(unsafe { invoke(function, [block, 0, 0, 0, 0, 0]) })
}

/// Clears a block, from `start` on, of the pointers that an earlier one left there.
///
/// # Safety
/// The block must be live and have that size, and nobody may rely on those contents.
#[cold]
pub unsafe fn clear(block: usize, start: usize, size: usize) {
    let words = block as *mut usize;
    // SAFETY: the caller's promise; and the word before the block is read only if it is on its page.
    unsafe {
        let is_fresh =
            size > LARGEST_CLEARED || (size > PAGE && block % PAGE == 16 && *words.sub(1) & IS_MAPPED != 0);
        if is_fresh || !block.is_multiple_of(8) {
            return;
        }
        for word in (start.div_ceil(8)..usable_size(block).unwrap_or(size) / 8).map(|index| words.add(index))
        {
            // A page that is only read takes no memory.
            if word.read_volatile() != 0 {
                word.write_volatile(0);
            }
        }
    }
}
