//! Keeps every thread of a process stopped, for a snapshot.

use nix::errno::Errno;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Prober, request};
use crate::arch::Context;
use crate::procfs::{self, Pid, Stat, TaskId};

#[derive(Clone, Copy, Debug)]
pub struct HeldThread {
    pub tid: Pid,
    pub context: Context,
}

/// How a stopped thread goes on: the request, and the signal that it is to get.
pub(super) type WayOn = (libc::c_uint, i32);

#[derive(Default)]
pub(super) struct Hold {
    /// The threads that have been asked to stop, and have not.
    awaited: FxHashSet<Pid>,
    stopped: FxHashMap<Pid, (Context, WayOn)>,
}

impl Hold {
    pub fn includes(&self, tid: Pid) -> bool {
        self.awaited.contains(&tid) || self.stopped.contains_key(&tid)
    }

    pub fn keep(&mut self, tid: Pid, context: Context, way_on: WayOn) {
        self.awaited.remove(&tid);
        self.stopped.insert(tid, (context, way_on));
    }

    pub fn forget(&mut self, tid: Pid) {
        self.awaited.remove(&tid);
        self.stopped.remove(&tid);
    }
}

fn is_alive(thread: TaskId) -> bool {
    thread.open("stat").and_then(|file| Stat::read(&file)).is_some_and(|stat| !stat.is_dead())
}

impl Prober {
    /// Asks the threads of a process to stop, and gives them once they all have. Call it again
    /// until then, and [`release`](Self::release) in the end.
    pub fn hold(&mut self, pid: Pid) -> Result<Option<Vec<HeldThread>>, Errno> {
        // A main thread that exits before the others is not reported.
        if self.hold.awaited.contains(&pid) && !is_alive(TaskId::main(pid)) {
            self.hold.forget(pid);
        }
        if !self.hold.awaited.is_empty() {
            return Ok(None);
        }
        // A thread may have started another before it stopped.
        for thread in procfs::threads(pid) {
            if !self.hold.includes(thread.tid) && is_alive(thread) {
                let attached = self.attach(thread.tid, false).map(drop);
                // It may be a new thread of an intercepted process, and so traced already.
                match request(libc::PTRACE_INTERRUPT, thread.tid, 0) {
                    Ok(()) => _ = self.hold.awaited.insert(thread.tid),
                    Err(cause) if is_alive(thread) => return Err(attached.err().unwrap_or(cause)),
                    Err(_) => self.forget(thread.tid),
                }
            }
        }
        let threads = self.hold.stopped.iter().map(|(&tid, &(context, _))| HeldThread { tid, context });
        Ok(self.hold.awaited.is_empty().then(|| threads.collect()))
    }

    /// Lets the held threads go on. One that has yet to stop does so as after any probe.
    pub fn release(&mut self) {
        for (tid, (_, way_on)) in std::mem::take(&mut self.hold).stopped {
            self.resume(tid, way_on);
        }
    }
}
