//! The C allocator. A block is recorded after it is handed out and before it is taken back, so no
//! other thread can report its address in between.

use core::mem::MaybeUninit;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, SeqCst};

use erprof_trace_protocol::{Record, Release, Snapshots};

use crate::arch::{self, PAGE};
use crate::hook::{Call, Family, invoke};
use crate::recorder::with_recorder;
use crate::sampling::SAMPLED;
use crate::session::{self, Session};
use crate::snapshots;

hooks! { Heap, fronted;
    malloc => |call| allocate(call, call.argument(0), || call.forward());
    realloc => |call| resize(call, call.argument(1));
    free => |call| {
        release(call.argument(0), false);
        call.forward()
    };
}

hooks! { Heap, plain;
    valloc => |call| allocate(call, call.argument(0), || call.forward());
    calloc => |call| track(call, call.argument(0).saturating_mul(call.argument(1)), || call.forward());
    memalign | aligned_alloc => |call| allocate(call, call.argument(1), || call.forward());
    pvalloc => |call| allocate(call, call.argument(0).div_ceil(PAGE).saturating_mul(PAGE), || call.forward());
    posix_memalign => |call| {
        let mut status = 0;
        allocate(call, call.argument(2), || {
            status = call.forward();
            // SAFETY: on success the allocator has stored the block there.
            if status as i32 == 0 { unsafe { *(call.argument(0) as *const usize) } } else { 0 }
        });
        status
    };
    reallocarray => |call| resize(call, call.argument(1).saturating_mul(call.argument(2)));
    free_sized | free_aligned_sized => deallocate;
}

/// Runs `real`, and records the new block that it returns.
#[inline(always)]
pub fn allocate(call: Call<'_>, size: usize, real: impl FnOnce() -> usize) -> usize {
    let block = track(call, size, real);
    if block != 0 && snapshots::mode() != Snapshots::Off {
        // SAFETY: it has just been allocated.
        unsafe { snapshots::clear(block, 0, size) };
    }
    block
}

/// The same, for a block whose contents count.
#[inline(always)]
fn track(call: Call<'_>, size: usize, real: impl FnOnce() -> usize) -> usize {
    let local = arch::local();
    let (earlier, progress) = (local.last_block.replace(0), local.sampler.progress());
    let block = real();
    // Allocators build some of their functions on others, whose hooks then saw the block first.
    if local.last_block.get() == !block || local.sampler.progress() != progress {
        return block;
    }
    local.last_block.set(if block == 0 { earlier } else { !block });
    if block != 0
        && let Some(session) = session::tracing(Family::Heap)
    {
        record_block(session, call, block, size);
    }
    block
}

#[inline(never)]
fn record_block(session: &Session, call: Call<'_>, block: usize, size: usize) {
    let interval = session.settings.heap_interval.unwrap_or(0);
    if (interval != 0 && !arch::local().sampler.takes(session, interval, size))
        || !session.is_recording()
        || arch::local().is_in_agent.get()
    {
        return;
    }
    if interval != 0 {
        SAMPLED.insert(block);
    }
    let record = Record::Allocate { address: block as u64, size: size as u64 };
    with_recorder(session, |recorder| recorder.event(session, call, record));
}

/// Records that a block is about to be given up, and returns the session if it did. A pause makes
/// no difference: the block would be taken for a leak.
#[inline(always)]
fn release(block: usize, resizing: bool) -> Option<&'static Session> {
    let local = arch::local();
    let newest = local.last_block.get() == !block;
    if newest && !resizing {
        local.last_block.set(0);
    }
    let session = session::tracing(Family::Heap).filter(|session| session.region.header.is_read())?;
    if block == 0 || (session.settings.heap_interval != Some(0) && !SAMPLED.remove(block)) {
        return None;
    }
    let release = match (resizing, newest && local.sampler.just_sampled()) {
        (true, _) => Release::Resize,
        (false, true) => Release::Temporary,
        (false, false) => Release::Plain,
    };
    with_recorder(session, |recorder| {
        recorder.lane.put(session, Record::Free { address: block as u64, release })
    })?;
    Some(session)
}

/// Frees through a function that the program's libraries may lack.
pub fn deallocate(call: Call<'_>) -> usize {
    release(call.argument(0), false);
    let real = if call.hook.exists() { call.hook } else { &free::HOOK };
    // SAFETY: the program's own call; without that function, `malloc` has stood in for its twin.
    unsafe { invoke(real.next(), call.frame.arguments) }
}

#[inline(always)]
fn resize(call: Call<'_>, size: usize) -> usize {
    let old = call.argument(0);
    let released = release(old, size != 0);
    // SAFETY: the program passes a block of its own.
    let kept =
        (snapshots::mode() != Snapshots::Off).then(|| unsafe { snapshots::usable_size(old) }).flatten();
    let block = track(call, size, || call.forward());
    if let Some(kept) = kept.filter(|_| block != 0) {
        // SAFETY: only the old contents count.
        unsafe { snapshots::clear(block, kept, size) };
    }
    if let Some(session) = released.filter(|_| block == 0 && size != 0) {
        if session.settings.heap_interval != Some(0) {
            SAMPLED.insert(old);
        }
        with_recorder(session, |recorder| {
            recorder.lane.put(session, Record::Restore { address: old as u64 })
        });
    }
    block
}

/// Whether blocks are sampled. Most calls then need nothing but the three fronts below.
static SAMPLING: AtomicBool = AtomicBool::new(false);

/// # Safety
/// As for the function, which takes one argument or both.
#[inline(always)]
unsafe fn pass_to(function: usize, first: usize, second: MaybeUninit<usize>) -> usize {
    type Function = unsafe extern "C" fn(usize, MaybeUninit<usize>) -> usize;
    // SAFETY: the caller's promise.
    unsafe { core::mem::transmute::<usize, Function>(function)(first, second) }
}

#[unsafe(export_name = "malloc")]
unsafe extern "C" fn malloc_front(size: usize) -> usize {
    let hook = &malloc::HOOK;
    // SAFETY: the program's own call.
    unsafe {
        if arch::local().sampler.passes_over(size) {
            return pass_to(hook.resolved(), size, MaybeUninit::uninit());
        }
        pass_to(hook.route(), size, MaybeUninit::uninit())
    }
}

#[unsafe(export_name = "free")]
unsafe extern "C" fn free_front(block: usize) -> usize {
    let hook = &free::HOOK;
    // SAFETY: the program's own call.
    unsafe {
        if SAMPLING.load(Acquire) && !SAMPLED.may_hold(block) {
            return pass_to(hook.resolved(), block, MaybeUninit::uninit());
        }
        core::hint::cold_path();
        pass_to(hook.route(), block, MaybeUninit::uninit())
    }
}

#[unsafe(export_name = "realloc")]
unsafe extern "C" fn realloc_front(block: usize, size: usize) -> usize {
    let (hook, sampler) = (&realloc::HOOK, &arch::local().sampler);
    let progress = sampler.progress();
    // SAFETY: the program's own call.
    unsafe {
        if size >= progress || SAMPLED.may_hold(block) {
            return pass_to(hook.route(), block, MaybeUninit::new(size));
        }
        let block = pass_to(hook.resolved(), block, MaybeUninit::new(size));
        // Unless `malloc` did the work, and counted it.
        if size != 0 && sampler.progress() == progress {
            sampler.passes_over(size);
        }
        block
    }
}

pub fn take_shortcuts(session: &Session) {
    /// A forked child would otherwise sample the same blocks as its siblings.
    extern "C" fn reseed() {
        if let Some(session) = session::get() {
            arch::local().sampler.reseed(session, session.settings.heap_interval.unwrap_or(0));
        }
    }

    if session.settings.snapshots != Snapshots::Off {
        snapshots::find_usable_size(malloc::HOOK.next());
    }
    if session.settings.heap_interval != Some(0) {
        SAMPLING.store(true, SeqCst);
        // SAFETY: the handler is async-signal-safe.
        unsafe { libc::pthread_atfork(None, None, Some(reseed)) };
    }
}
