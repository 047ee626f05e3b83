//! Each thread's means of recording, and how a hook gets hold of them.

use core::cell::{Cell, UnsafeCell};
use core::ptr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, compiler_fence};

use erprof_trace_protocol::Record;

use crate::hook::Call;
use crate::lane::Writer;
use crate::process::PROCESS;
use crate::sampling::Sampler;
use crate::session::Session;
use crate::stack::Stack;
use crate::text::Path;
use crate::{arch, sys};

/// How many signal handlers may interrupt hooks, one within another.
const MAX_NESTING: usize = 8;
/// How many slots a new thread tries for one whose thread has ended.
const REUSE_TRIES: usize = 4;

/// A thread's own variables. They start as zeros, and survive a fork.
pub struct Local {
    slot: AtomicPtr<Slot>,
    pub sampler: Sampler,
    /// The complement of the last block allocated, so that no leak checker takes it for a pointer.
    pub last_block: Cell<usize>,
    pub starting: Cell<bool>,
    /// What the JVM allocates meanwhile is for the agent, and not the program's.
    pub is_in_agent: Cell<bool>,
    /// The native waits meanwhile are part of one that the agent records.
    pub is_in_java_wait: Cell<bool>,

    /// The address and size of the environment and of the arguments that an `exec` is using, or
    /// was using in a `vfork` child.
    pub exec_memory: [Cell<(usize, usize)>; 2],
}

/// Valid, and not yet connected, as zeros.
#[repr(C)]
pub struct Recorder {
    pub lane: Writer,
    pub stack: Stack,
    pub name: Path,
}

impl Recorder {
    /// Records an event with the stack of `call`, which ends in the real function.
    #[inline(always)]
    pub fn event(&mut self, session: &Session, call: Call<'_>, record: Record) {
        self.stack.record(session, &mut self.lane, call, record);
    }
}

/// A recorder in a mapping of its own, which is never removed and is zeroed by a fork.
#[repr(C)]
struct Slot {
    /// The stack position of the hook that is using it, or 0.
    user: AtomicUsize,
    tid: AtomicU32,
    /// For hooks that interrupt that one.
    nested: AtomicPtr<Slot>,
    older: AtomicPtr<Slot>,
    recorder: UnsafeCell<Recorder>,
}

fn follow(link: &AtomicPtr<Slot>) -> Option<&'static Slot> {
    // SAFETY: links are null, or point to slots.
    unsafe { link.load(Acquire).as_ref() }
}

/// All slots of a process. Hooks run even after a thread's destructors, so a slot is never given
/// back: a later thread finds that its owner has ended.
pub struct Slots {
    newest: AtomicPtr<Slot>,
    next_to_try: AtomicPtr<Slot>,
}

impl Slots {
    fn reuse(&self, pid: u32, tid: u32) -> Option<&'static Slot> {
        for _ in 0..REUSE_TRIES {
            let slot = follow(&self.next_to_try).or_else(|| follow(&self.newest))?;
            self.next_to_try.store(slot.older.load(Acquire), Release);
            let owner = slot.tid.load(Relaxed);
            if sys::thread_has_ended(pid, owner)
                && slot.tid.compare_exchange(owner, tid, SeqCst, Relaxed).is_ok()
            {
                slot.nested.store(ptr::null_mut(), Relaxed);
                slot.reclaim();
                return Some(slot);
            }
        }
        None
    }

    fn create(&self, tid: u32) -> Option<&'static Slot> {
        let address = sys::map(size_of::<Slot>(), None)?;
        // SAFETY: the memory is new, and zeros are valid in a slot.
        let slot = unsafe { sys::seclude(address, size_of::<Slot>()).then(|| &*(address as *const Slot))? };
        slot.tid.store(tid, Relaxed);
        slot.older.store(self.newest.swap(address as *mut Slot, SeqCst), Release);
        Some(slot)
    }
}

impl Slot {
    /// Takes it over from a thread or a hook that is gone, wherever that stopped.
    fn reclaim(&self) {
        self.user.store(usize::MAX, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: its last user will never run again.
        let recorder = unsafe { &mut *self.recorder.get() };
        recorder.lane.restart();
        recorder.stack.restart();
        compiler_fence(SeqCst);
        self.user.store(0, Relaxed);
    }

    /// Whether a `longjmp` has left its user, as a hook at `position` can tell: a signal handler
    /// would be deeper in the same stack, or on the signal stack.
    fn is_abandoned(&self, position: usize) -> bool {
        position >= self.user.load(Relaxed) && !sys::on_signal_stack()
    }
}

#[cold]
fn find_slot(session: &Session, position: usize) -> Option<&'static Slot> {
    let (_, pid) = PROCESS.identity(session)?;
    let mut link = &arch::local().slot;
    for _ in 0..MAX_NESTING {
        let Some(slot) = follow(link) else {
            let tid = sys::tid();
            let slot = PROCESS.slots.reuse(pid, tid).or_else(|| PROCESS.slots.create(tid))?;
            link.store(ptr::from_ref(slot).cast_mut(), Release);
            return Some(slot);
        };
        if slot.user.load(Relaxed) != 0 && slot.is_abandoned(position) {
            slot.reclaim();
        }
        if slot.user.load(Relaxed) == 0 {
            return Some(slot);
        }
        link = &slot.nested;
    }
    None
}

/// Lends `work` a recorder with an open lane, or counts an event as lost.
#[inline(always)]
pub fn with_recorder<T>(session: &Session, work: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
    let marker = 0_u8;
    let position = (&raw const marker).addr();
    let free = follow(&arch::local().slot).filter(|slot| slot.user.load(Relaxed) == 0);
    let mut result = None;
    if let Some(slot) = free.or_else(|| find_slot(session, position)) {
        slot.user.store(position, Relaxed);
        compiler_fence(SeqCst);
        // SAFETY: the slot belongs to this thread, whose signal handlers now keep off it.
        let recorder = unsafe { &mut *slot.recorder.get() };
        if recorder.lane.open(session) {
            result = Some(work(recorder));
        }
        compiler_fence(SeqCst);
        slot.user.store(0, Relaxed);
    }
    if result.is_none() {
        session.region.header.lost.fetch_add(1, Relaxed);
    }
    result
}
