//! The functions that are replaced, family by family.

mod cxx;
mod exec;
mod files;
mod heap;
mod io;
mod stdio;
mod sync;

use core::sync::atomic::Ordering::Relaxed;

use crate::hook::{Family, Hook};
use crate::process::PROCESS;
use crate::session;

hooks! { Always, plain;
    dlclose => |call| {
        let result = call.forward();
        PROCESS.forget_code();
        result
    };
}

// The loader searches the paths of whoever calls it, so it must not see a frame of ours.
hooks! { Always, detour;
    dlopen => |call| {
        let real = call.hook.next();
        if let Some(session) = session::get().filter(|_| call.int(1) & libc::RTLD_DEEPBIND != 0) {
            session.region.header.deep_bound.store(1, Relaxed);
        }
        real
    };
}

/// Whether a hook with nothing to trace can leave everything to the next definition.
pub fn can_bypass(hook: &Hook) -> bool {
    hook.family != Family::Heap || hook.exists()
}

/// Routes the busiest functions around their hooks, as far as the settings allow.
pub fn take_shortcuts() {
    if let Some(session) = session::tracing(Family::Heap) {
        heap::take_shortcuts(session);
        cxx::take_shortcuts();
    }
    if let Some(session) = session::tracing(Family::Sync) {
        sync::take_shortcuts(session);
    }
}
