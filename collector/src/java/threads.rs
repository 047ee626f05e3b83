//! Gives a JVM's threads their Java names.

use std::collections::BTreeSet;

use erprof_hotspot::{Layout, Threads};
use rustc_hash::FxHashMap;

use super::Live;
use crate::catalog::SharedCatalog;
use crate::clock::Budget;
use crate::procfs::Pid;
use crate::tasks::Task;

/// What the main thread is called once `main` has returned.
const AFTER_MAIN: &str = "DestroyJavaVM";

pub struct ThreadNames {
    threads: Threads,
    memory: Live,
    /// For reading all names again, which a program may change at any time.
    rereading: Budget,
}

impl ThreadNames {
    pub fn new(layout: &Layout, memory: Live) -> Option<Self> {
        Some(Self { threads: Threads::new(layout, &memory)?, memory, rereading: Budget::one_part_in(2000) })
    }

    /// Names the threads that are new and, as often as is affordable, all of them.
    pub fn refresh(
        &mut self,
        own: &BTreeSet<Pid>,
        tasks: &mut FxHashMap<Pid, Task>,
        catalog: &SharedCatalog,
        now: u64,
    ) {
        let Self { threads, memory, rereading } = self;
        let mut read = |only_new: bool| {
            for thread in threads.list(memory).unwrap_or_default().into_iter().rev() {
                let tid = threads.tid(thread, memory).filter(|tid| own.contains(tid));
                let Some(task) = tid.and_then(|tid| tasks.get_mut(&tid)) else { continue };
                if only_new && task.java_name.is_some() {
                    return;
                }
                let name = threads.name(thread, memory).filter(|name| name != AFTER_MAIN);
                if let Some((thread, name)) =
                    task.thread.zip(name).filter(|(_, name)| task.java_name.as_ref() != Some(name))
                {
                    catalog.lock().writer.thread_name(thread, &name);
                    task.java_name = Some(name);
                }
            }
        };
        if rereading.allows(now) { rereading.spend_on(now, || read(false)) } else { read(true) }
    }
}
