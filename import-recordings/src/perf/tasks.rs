//! Processes, threads and mappings, as perf's records change them. Only those with samples are written.

use std::rc::Rc;

use erprof_format::{Process, ProcessId, Thread, ThreadId, Writer};
use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use crate::objects::Objects;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mapping {
    /// An address plus `shift` is an offset in the file of this number.
    File {
        number: usize,
        shift: u64,
    },
    Anonymous,
}

pub type Space = RangeMap<u64, Mapping>;

#[derive(Default)]
struct Task {
    name: String,
    start: u64,
    id: Option<ThreadId>,
}

/// What a process is running now.
#[derive(Default)]
struct Image {
    /// A child shares its parent's until one of them changes it.
    space: Rc<Space>,
    executable: Option<usize>,
    /// The nearest forebear that was written.
    parent: Option<ProcessId>,
    start: u64,
    id: Option<ProcessId>,
    tasks: FxHashMap<u32, Task>,
}

#[derive(Default)]
pub struct Tasks {
    images: FxHashMap<u32, Image>,
}

/// Where a sample was taken.
pub struct Whereabouts<'a> {
    pub pid: u32,
    pub process: ProcessId,
    pub thread: ThreadId,
    pub space: &'a Space,
}

impl Tasks {
    pub fn fork(&mut self, (pid, tid): (u32, u32), (parent_pid, parent_tid): (u32, u32), time: u64) {
        let parent = self.images.entry(parent_pid).or_default();
        let name = parent.tasks.get(&parent_tid).map(|task| task.name.clone()).unwrap_or_default();
        if pid != parent_pid {
            let (space, executable) = (parent.space.clone(), parent.executable);
            let child = Image {
                space,
                executable,
                parent: parent.id.or(parent.parent),
                start: time,
                ..Image::default()
            };
            self.images.insert(pid, child);
        }
        self.images.entry(pid).or_default().tasks.insert(tid, Task { name, start: time, id: None });
    }

    pub fn exec(&mut self, pid: u32, time: u64) {
        let image = self.images.entry(pid).or_default();
        *image = Image { parent: image.id.or(image.parent), start: time, ..Image::default() };
    }

    pub fn rename(&mut self, (pid, tid): (u32, u32), name: String, writer: &mut Writer) {
        let image = self.images.entry(pid).or_default();
        let task = image.tasks.entry(tid).or_insert_with(|| Task { start: image.start, ..Task::default() });
        task.id.inspect(|&id| writer.thread_name(id, &name));
        task.name = name;
    }

    /// The thread stays known, since it is still sampled on its way out.
    pub fn exit(&mut self, (pid, tid): (u32, u32), time: u64, writer: &mut Writer) {
        self.images
            .get(&pid)
            .and_then(|image| image.tasks.get(&tid)?.id)
            .inspect(|&id| writer.thread_end(id, time));
    }

    pub fn map(&mut self, pid: u32, start: u64, length: u64, mapping: Mapping) {
        let image = self.images.entry(pid).or_default();
        if let Mapping::File { number, .. } = mapping {
            image.executable.get_or_insert(number);
        }
        if let Some(end) = start.checked_add(length).filter(|_| length > 0) {
            Rc::make_mut(&mut image.space).insert(start..end, mapping);
        }
    }

    pub fn locate(
        &mut self,
        (pid, tid): (u32, u32),
        objects: &mut Objects,
        writer: &mut Writer,
    ) -> Whereabouts<'_> {
        let Image { space, executable, parent, start, id, tasks } = self.images.entry(pid).or_default();
        let or_number = |name: Option<&String>, id| match name.filter(|name| !name.is_empty()) {
            Some(name) => name.clone(),
            None if id == 0 => "swapper".to_owned(),
            None => format!(":{id}"),
        };
        let process = *id.get_or_insert_with(|| {
            let executable = executable.map(|file| objects.get(file, writer).id);
            let name = or_number(tasks.get(&pid).map(|task| &task.name), pid);
            writer.process(Process { pid, parent: *parent, executable, name, start: *start })
        });
        let Task { name, start, id } = tasks.entry(tid).or_default();
        let define = || {
            writer.thread(Thread { process, tid, name: or_number(Some(name), tid), start: *start, end: None })
        };
        Whereabouts { pid, process, thread: *id.get_or_insert_with(define), space }
    }
}
