//! The C allocator. A block is recorded after it is handed out and before it is taken back, so no
//! other thread can report its address in between.

use erprof_trace_protocol::{Record, Release};

use crate::arch::{self, PAGE};
use crate::hook::{Call, Family, invoke};
use crate::recorder::with_recorder;
use crate::sampling::SAMPLED;
use crate::session::{self, Session};

hooks! { Heap, plain, None;
    malloc | valloc => |call| allocate(call, call.argument(0), || call.forward());
    calloc => |call| allocate(call, call.argument(0).saturating_mul(call.argument(1)), || call.forward());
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
    realloc => |call| resize(call, call.argument(1));
    reallocarray => |call| resize(call, call.argument(1).saturating_mul(call.argument(2)));
    free => |call| {
        release(call.argument(0), false);
        call.forward()
    };
    free_sized | free_aligned_sized => deallocate;
}

/// Runs `real`, and records the block that it returns.
#[inline(always)]
pub fn allocate(call: Call<'_>, size: usize, real: impl FnOnce() -> usize) -> usize {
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
    if (interval != 0 && !arch::local().sampler.takes(session, interval, size)) || !session.is_recording() {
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
    let block = allocate(call, size, || call.forward());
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

pub fn take_shortcuts(session: &Session) {
    type Function = unsafe extern "C" fn(usize) -> usize;

    unsafe extern "C" fn sampled_malloc(size: usize) -> usize {
        // SAFETY: the program's own call.
        unsafe {
            if arch::local().sampler.passes_over(size) {
                return core::mem::transmute::<usize, Function>(malloc::HOOK.resolved())(size);
            }
            malloc::traced(size)
        }
    }

    unsafe extern "C" fn sampled_free(block: usize) -> usize {
        // SAFETY: the program's own call.
        unsafe {
            if !SAMPLED.may_hold(block) {
                return core::mem::transmute::<usize, Function>(free::HOOK.resolved())(block);
            }
            free::traced(block)
        }
    }

    unsafe extern "C" fn sampled_realloc(block: usize, size: usize) -> usize {
        type Resize = unsafe extern "C" fn(usize, usize) -> usize;
        let sampler = &arch::local().sampler;
        let progress = sampler.progress();
        // SAFETY: the program's own call.
        unsafe {
            if size >= progress || SAMPLED.may_hold(block) {
                return core::mem::transmute::<Function, Resize>(realloc::traced)(block, size);
            }
            let block = core::mem::transmute::<usize, Resize>(realloc::HOOK.resolved())(block, size);
            if size != 0 && sampler.progress() == progress {
                sampler.passes_over(size);
            }
            block
        }
    }

    /// A forked child would otherwise sample the same blocks as its siblings.
    extern "C" fn reseed() {
        if let Some(session) = session::get() {
            arch::local().sampler.reseed(session, session.settings.heap_interval.unwrap_or(0));
        }
    }

    if session.settings.heap_interval != Some(0) {
        malloc::HOOK.set_route(sampled_malloc as *const ());
        free::HOOK.set_route(sampled_free as *const ());
        realloc::HOOK.set_route(sampled_realloc as *const ());
        // SAFETY: the handler is async-signal-safe.
        unsafe { libc::pthread_atfork(None, None, Some(reseed)) };
    }
}
