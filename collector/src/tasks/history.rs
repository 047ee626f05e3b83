//! Who had which process and thread id, for trace events that are read after their thread ended.

use std::path::{Path, PathBuf};

use erprof_format::{ProcessId, ThreadId};
use rustc_hash::FxHashMap;

use super::{Program, Tasks};
use crate::code::AddressSpace;
use crate::procfs::{Pid, TaskId};

#[derive(Default)]
pub struct History {
    is_kept: bool,
    processes: FxHashMap<Pid, Vec<(PathBuf, Option<ProcessId>)>>,
    threads: FxHashMap<Pid, Vec<(ProcessId, u64, ThreadId)>>,
}

impl History {
    pub fn new(is_kept: bool) -> Self {
        Self { is_kept, ..Self::default() }
    }

    pub fn add_process(&mut self, pid: Pid, executable: &Path, id: Option<ProcessId>) {
        if self.is_kept {
            self.processes.entry(pid).or_default().push((executable.to_owned(), id));
        }
    }

    pub fn add_thread(&mut self, tid: Pid, process: ProcessId, start: u64, id: ThreadId) {
        if self.is_kept {
            self.threads.entry(tid).or_default().push((process, start, id));
        }
    }

    /// The images of a process that ran this executable, oldest first.
    fn images(&self, pid: Pid, executable: &Path) -> Vec<Option<ProcessId>> {
        let images = self.processes.get(&pid).into_iter().flatten();
        images.filter(|(path, _)| path == executable).map(|&(_, id)| id).collect()
    }
}

impl Tasks {
    /// The thread that had this id at this time, unless `-F` leaves it out. One that came and went
    /// unseen by the engine is defined now.
    pub fn identify(&mut self, task: TaskId, time: u64, executable: &Path) -> Option<ThreadId> {
        let images = self.history.images(task.pid, executable);
        let known = self.history.threads.get(&task.tid).into_iter().flatten();
        let known: Vec<_> = known.filter(|(process, ..)| images.contains(&Some(*process))).collect();
        // The ptrace engine dates a thread from when it found it, which can be after the event.
        if let Some(&&(.., thread)) = known.iter().rfind(|(_, start, _)| *start <= time).or(known.first()) {
            return Some(thread);
        }
        let program = Program::new(
            &executable.file_name().unwrap_or_default().to_string_lossy(),
            executable,
            AddressSpace::default(),
        );
        let process =
            images.last().copied().unwrap_or_else(|| self.define_process(task.pid, None, &program, time));
        self.define_thread(task, process, &program.name, time)
    }
}
