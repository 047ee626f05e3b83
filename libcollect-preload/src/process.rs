//! What the threads of one process share. A forked child finds it all zeroed.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::descriptors::Descriptors;
use crate::java::Named;
use crate::modules::Announced;
use crate::recorder::Slots;
use crate::session::Session;
use crate::stack::Rules;
use crate::sys;

/// Aligned to a page, so that nothing else is zeroed with it.
#[repr(C, align(4096))]
pub struct Process {
    /// The image's number and the process id, or 0 until they are needed.
    identity: AtomicU64,
    /// Counts calls of `dlclose`, after which any address may mean something else.
    pub unloads: AtomicU32,
    /// The stamper that has had the process to itself lately, or 0.
    pub soloist: AtomicUsize,
    pub slots: Slots,
    pub announced: Announced,
    pub java_names: Named,
    pub rules: Rules,
    pub descriptors: Descriptors,
}

// SAFETY: it consists of atomics, for which zeros are valid.
pub static PROCESS: Process = unsafe { core::mem::zeroed() };

/// Not a process id: marks a process whose ids mean nothing to the collector.
const FOREIGN: u32 = u32::MAX;

pub fn prepare() -> bool {
    // SAFETY: zeros are its state at the start.
    unsafe { sys::seclude(&raw const PROCESS as usize, size_of::<Process>()) }
}

impl Process {
    /// The number of this image and its process id, unless it is in a new pid namespace.
    pub fn identity(&self, session: &Session) -> Option<(u32, u32)> {
        if self.identity.load(Relaxed) == 0 {
            let image = session.region.header.images.fetch_add(1, Relaxed);
            let pid = if is_foreign(session) { FOREIGN } else { sys::pid() };
            let _ =
                self.identity.compare_exchange(0, u64::from(image) << 32 | u64::from(pid), SeqCst, SeqCst);
        }
        let identity = self.identity.load(SeqCst);
        Some(((identity >> 32) as u32, identity as u32)).filter(|&(_, pid)| pid != FOREIGN)
    }

    /// Whether the caller is a `vfork` child: it shares this memory, but not the descriptors.
    pub fn is_borrowed(&self) -> bool {
        self.identity.load(Relaxed) as u32 != sys::pid()
    }

    pub fn forget_code(&self) {
        self.announced.clear();
        self.rules.clear();
        self.unloads.fetch_add(1, SeqCst);
    }
}

fn is_foreign(session: &Session) -> bool {
    // Without /proc, only the first process of a namespace can tell.
    match sys::status(c"/proc/self/ns/pid") {
        Some(namespace) => namespace.st_ino != session.settings.pid_namespace,
        None => sys::parent_is_hidden(),
    }
}
