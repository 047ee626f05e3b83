//! Heap snapshots: the live blocks of a process, and the pointers to them.
//!
//! ```text
//! this thread: stop every thread ──────────────────────────► let them go
//! worker:                        └► census, layout, capture ─┴► graph ─► NAME.er
//! ```
//!
//! The process waits only while its memory is read. Which block a pointer lies in, and which it
//! points to, is worked out afterwards.

mod capture;
mod graph;
mod layout;
mod memory;
mod modules;
mod types;
mod when;
mod worker;

use std::collections::{HashSet, VecDeque};
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender};
pub use when::When;
use worker::{Job, Progress};
pub use worker::{Tally, Worker};

use crate::catalog::SharedCatalog;
use crate::clock::{Clock, MILLISECOND, SECOND};
use crate::probe::Prober;
use crate::procfs::Pid;

/// How long a thread may take to stop.
const PATIENCE: u64 = 5 * SECOND;
/// A thread that ends, unlike one that stops, may not wake us.
const GLANCE: u64 = 10 * MILLISECOND;

/// A snapshot that is wanted.
pub struct Order {
    pub pid: Pid,
    pub occasion: Occasion,
    /// Waits until this is dropped.
    pub _caller: Option<UnixStream>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Occasion {
    Labelled(String),
    /// The process has run its destructors. In the thread that ends it, the stack below this
    /// address is that of `exit`.
    Exit {
        stack_floor: u64,
    },
}

#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    Stopping {
        order: Order,
        since: u64,
    },
    Reading(Order),
    Analysing,
}

/// Takes the snapshots that are ordered, one at a time.
pub struct Snapshots {
    /// The processes that have called `sbrk`.
    pub sharing_break: HashSet<Pid>,
    orders: VecDeque<Order>,
    stage: Stage,
    jobs: Sender<Job>,
    progress: Receiver<Progress>,
    worker: JoinHandle<Tally>,
    catalog: SharedCatalog,
    clock: Clock,
}

impl Snapshots {
    pub fn start(worker: Worker) -> std::io::Result<Self> {
        let ((jobs, queue), (report, progress)) =
            (crossbeam_channel::unbounded(), crossbeam_channel::unbounded());
        let (catalog, clock) = (worker.catalog.clone(), worker.clock);
        let worker = std::thread::Builder::new()
            .name("snapshots".into())
            .spawn(move || worker.run(&queue, &report))?;
        Ok(Self {
            sharing_break: HashSet::new(),
            orders: VecDeque::new(),
            stage: Stage::Idle,
            jobs,
            progress,
            worker,
            catalog,
            clock,
        })
    }

    pub fn order(&mut self, order: Order) {
        self.orders.push_back(order);
    }

    pub fn is_idle(&self) -> bool {
        self.orders.is_empty() && matches!(self.stage, Stage::Idle)
    }

    /// Whether a process is stopped, or is being stopped.
    pub fn holds_a_process(&self) -> bool {
        matches!(self.stage, Stage::Stopping { .. } | Stage::Reading(_))
    }

    /// When to call [`advance`](Self::advance), if nothing wakes us sooner.
    pub fn deadline(&self) -> Option<u64> {
        matches!(self.stage, Stage::Stopping { .. }).then(|| self.clock.now() + GLANCE)
    }

    /// Drops the orders that have not been begun.
    pub fn cancel_orders(&mut self) {
        self.orders.clear();
    }

    /// Goes on as far as it can without waiting.
    pub fn advance(&mut self, prober: &mut Prober) {
        while let Ok(progress) = self.progress.try_recv() {
            prober.release();
            let next = if progress == Progress::Done { Stage::Idle } else { Stage::Analysing };
            if let (Progress::Spoilt, Stage::Reading(order)) =
                (progress, std::mem::replace(&mut self.stage, next))
            {
                self.orders.push_front(order);
            }
        }
        if self.worker.is_finished() {
            prober.release();
            (self.orders, self.stage) = Default::default();
        }
        loop {
            let (order, since) = match std::mem::take(&mut self.stage) {
                Stage::Idle if let Some(order) = self.orders.pop_front() => (order, self.clock.now()),
                Stage::Stopping { order, since } => (order, since),
                other => return self.stage = other,
            };
            let obstacle = match prober.hold(order.pid) {
                Ok(Some(threads)) if threads.is_empty() => None,
                Ok(Some(threads)) => {
                    let (pid, occasion) = (order.pid, order.occasion.clone());
                    let shares_break = self.sharing_break.contains(&pid);
                    let _ = self.jobs.send(Job { pid, occasion, threads, since, shares_break });
                    return self.stage = Stage::Reading(order);
                }
                Ok(None) if self.clock.now() < since + PATIENCE => {
                    return self.stage = Stage::Stopping { order, since };
                }
                Ok(None) => Some("one of its threads would not stop"),
                Err(_) => Some("it could not be stopped with ptrace"),
            };
            prober.release();
            if let Some(obstacle) = obstacle {
                self.catalog.lock().notice(&format!("a heap snapshot of a process is missing: {obstacle}"));
            }
        }
    }

    /// Waits until the last snapshot is written.
    pub fn finish(self) -> Tally {
        drop(self.jobs);
        self.worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
