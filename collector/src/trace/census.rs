//! How a snapshot gets the live blocks of a process from the intake.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crossbeam_channel::{Receiver, Sender};
use erprof_format::ProcessId;
use erprof_trace_protocol::Region;

use super::heap::Block;
use crate::procfs::Pid;

/// The live blocks of a process, in no order.
pub struct Census {
    pub process: ProcessId,
    pub blocks: Vec<Block>,
}

pub(super) struct Question {
    pub pid: Pid,
    /// Told when all the process's records have been read, unless its heap is not traced.
    pub caught_up: Sender<()>,
    pub answer: Sender<Census>,
}

#[derive(Clone)]
pub struct Registry {
    pub(super) questions: Sender<Question>,
    pub(super) region: &'static Region,
    pub(super) has_paused: Arc<AtomicBool>,
}

impl Registry {
    /// Asks about a stopped process. Once this returns, the answer no longer depends on what the
    /// process does. There is none if its heap is not traced.
    pub fn ask(&self, pid: Pid) -> Option<Receiver<Census>> {
        let ((caught_up, ready), (answer, answered)) =
            (crossbeam_channel::bounded(1), crossbeam_channel::bounded(1));
        self.questions.send(Question { pid, caught_up, answer }).ok()?;
        self.region.header.ring_bell();
        ready.recv().ok().map(|()| answered)
    }

    /// Whether blocks may have been allocated without being recorded.
    pub fn has_paused(&self) -> bool {
        self.has_paused.load(SeqCst) || self.region.header.lost.load(SeqCst) != 0
    }
}
