//! Keeps every thread of a process stopped, for a snapshot.
//!
//! After a stop, calls such as `epoll_wait` begin their timeout again, and under periodic stops
//! would never end. So a thread that has slept on since the last stop is left asleep, with the
//! registers that it had then.

use nix::errno::Errno;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Prober, request, restarted};
use crate::arch::Context;
use crate::procfs::{self, Asleep, Pid, Stat, TaskId};

#[derive(Clone, Copy, Debug)]
pub struct HeldThread {
    pub tid: Pid,
    pub context: Context,
    /// If it was left asleep, how often it had gone to sleep.
    sleeps: Option<u64>,
}

impl HeldThread {
    /// Whether it was left asleep, and has not stayed so.
    pub fn has_stirred(&self, pid: Pid) -> bool {
        let is_where_it_was = || {
            let asleep = TaskId { pid, tid: self.tid }.open("syscall").and_then(|file| Asleep::read(&file));
            asleep.is_some_and(|now| {
                (now.sp, Some(now.call)) == (self.context.stack_pointer(), self.context.call())
            })
        };
        self.sleeps.is_some() && !(is_where_it_was() && sleeps_of(self.tid) == self.sleeps)
    }
}

fn sleeps_of(tid: Pid) -> Option<u64> {
    procfs::switches(tid).map(|[voluntary, _]| voluntary)
}

/// How a stopped thread goes on: the request, and the signal that it is to get.
pub(super) type WayOn = (libc::c_uint, i32);

#[derive(Default)]
pub(super) struct Hold {
    /// The threads that have been asked to stop, and have not.
    awaited: FxHashSet<Pid>,
    stopped: FxHashMap<Pid, (Context, WayOn)>,
    left_asleep: FxHashMap<Pid, HeldThread>,
    /// The threads whose calls an earlier stop restarted.
    restarted: FxHashMap<Pid, HeldThread>,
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
            if let Some(sleeper) =
                self.hold.restarted.remove(&thread.tid).filter(|known| !known.has_stirred(pid))
            {
                self.hold.left_asleep.insert(thread.tid, sleeper);
            }
            if !self.hold.includes(thread.tid)
                && !self.hold.left_asleep.contains_key(&thread.tid)
                && is_alive(thread)
            {
                let attached = self.attach(thread.tid, false).map(drop);
                match attached.and_then(|()| request(libc::PTRACE_INTERRUPT, thread.tid, 0)) {
                    Ok(()) => _ = self.hold.awaited.insert(thread.tid),
                    Err(cause) if is_alive(thread) => return Err(cause),
                    Err(_) => self.forget(thread.tid),
                }
            }
        }
        let threads =
            self.hold.stopped.iter().map(|(&tid, &(context, _))| HeldThread { tid, context, sleeps: None });
        let threads = threads.chain(self.hold.left_asleep.values().copied());
        Ok(self.hold.awaited.is_empty().then(|| threads.collect()))
    }

    /// Lets the held threads go on. One that has yet to stop does so as after any probe.
    pub fn release(&mut self) {
        let Hold { stopped, left_asleep, restarted: earlier, .. } = std::mem::take(&mut self.hold);
        let is_there = |(tid, _): &(Pid, _)| procfs::process_of(*tid).is_some();
        self.hold.restarted = earlier.into_iter().filter(is_there).chain(left_asleep).collect();
        for (tid, (context, way_on)) in stopped {
            if restarted(context).is_some() {
                let sleeps = Some(sleeps_of(tid).unwrap_or(0) + 1);
                self.hold.restarted.insert(tid, HeldThread { tid, context, sleeps });
            }
            self.resume(tid, way_on);
        }
    }
}
