//! The target's living processes and threads, however an engine learns of them.

mod books;
mod history;
mod pace;
mod task;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use erprof_format::{Frame, ObjectId, Process, ProcessId, Thread, ThreadId};
use erprof_unwind::{Memory, Registers, Scratch};
use rustc_hash::{FxHashMap, FxHashSet};

pub use books::Books;
pub use history::History;
pub use pace::{Pace, off_beat};
pub use task::{Queueing, Run, Slumber, Task};

use crate::clock::Clock;
use crate::code::{self, AddressSpace, GeneratedRules, Library, Trace};
use crate::java::{self, Java};
use crate::options::values::Follow;
use crate::procfs::{self, Pid, Stat, TaskId};

/// What a process is running.
#[derive(Clone, Default)]
pub struct Program {
    pub name: String,
    pub path: PathBuf,
    pub object: Option<ObjectId>,
    pub has_leak_checker: bool,
    pub space: AddressSpace,
    /// As in [`Stat`], if that was read.
    pub layout: Option<(u64, u64)>,
}

impl Program {
    /// `command` is the kernel's name for it: the name that was run, which for a script or a link
    /// is not the executable's, but cut to 15 bytes.
    pub fn new(command: &str, path: &Path, space: AddressSpace) -> Self {
        let file = procfs::undeleted(path).file_name().unwrap_or_default().to_string_lossy();
        let name = if command.len() == 15 && file.starts_with(command) { &file } else { command }.to_owned();
        let object = space
            .mappings()
            .find(|mapping| mapping.region.path == path)
            .and_then(|mapping| mapping.object.as_ref());
        Self {
            name,
            path: procfs::undeleted(path).to_owned(),
            object: object.map(|object| object.id),
            has_leak_checker: object.is_some_and(|object| object.has_leak_checker()),
            space,
            layout: None,
        }
    }
}

/// A process, from its fork or exec to its exec or exit.
#[derive(Default)]
pub struct Image {
    /// Absent if `-F` leaves it out.
    pub id: Option<ProcessId>,
    pub program: Program,
    pub threads: BTreeSet<Pid>,
    pub java: Java,
    pub generated: GeneratedRules,
    /// It is probed until this time, because its stacks ran past the kernel's copy.
    pub probed_until: u64,
    /// Frames at which a copy ended early, at a page that had never been touched.
    pub gaps: FxHashSet<Frame>,
    /// For the ptrace engine: the process's CPU clock, and how much of it known threads explain.
    pub clock: u64,
    pub explained: u64,
}

/// Which processes are recorded.
#[derive(Clone)]
pub struct Scope {
    pub target: Pid,
    pub follow: Follow,
}

impl Scope {
    pub fn includes(&self, pid: Pid, program: &str) -> bool {
        pid == self.target || self.follow.includes(program)
    }
}

pub struct Tasks {
    pub images: FxHashMap<Pid, Image>,
    pub threads: FxHashMap<Pid, Task>,
    pub library: Library,
    pub books: Books,
    pub pace: Pace,
    pub history: History,
    /// Processes that have ended, and when, but whose usage may not have passed to a parent yet.
    pub ended: Vec<(Pid, u64)>,
    /// Whether `-F` has left anything out.
    pub is_partial: bool,
    /// The target's own first thread. It takes what belongs to no thread in particular.
    pub first_thread: Option<ThreadId>,
    pub process_count: usize,
    pub scope: Scope,
    clock: Clock,
    profiles_java: bool,
    scratch: Box<Scratch>,
}

impl Tasks {
    pub fn new(
        scope: Scope,
        books: Books,
        pace: Pace,
        history: History,
        clock: Clock,
        profiles_java: bool,
    ) -> Self {
        Self {
            images: FxHashMap::default(),
            threads: FxHashMap::default(),
            library: Library::new(books.catalog.clone()),
            books,
            pace,
            history,
            ended: Vec::new(),
            is_partial: false,
            first_thread: None,
            process_count: 0,
            scope,
            clock,
            profiles_java,
            scratch: Box::default(),
        }
    }

    /// The recording's clock, if there may be a JVM to profile.
    pub fn java_clock(&self) -> Option<Clock> {
        (self.profiles_java && self.library.has_jvm).then_some(self.clock)
    }

    pub fn define_process(
        &mut self,
        pid: Pid,
        parent: Option<ProcessId>,
        program: &Program,
        start: u64,
    ) -> Option<ProcessId> {
        let process = Process {
            pid: pid as u32,
            parent,
            executable: program.object,
            name: program.name.clone(),
            start,
        };
        let id = self
            .scope
            .includes(pid, &program.name)
            .then(|| self.books.catalog.lock().writer.process(process));
        self.is_partial |= id.is_none();
        self.history.add_process(pid, &program.path, id);
        id
    }

    pub fn define_thread(
        &mut self,
        task: TaskId,
        process: Option<ProcessId>,
        name: &str,
        start: u64,
    ) -> Option<ThreadId> {
        let thread =
            Thread { process: process?, tid: task.tid as u32, name: name.to_owned(), start, end: None };
        let id = self.books.catalog.lock().writer.thread(thread);
        self.first_thread.get_or_insert(id);
        self.history.add_thread(task.tid, process?, start, id);
        Some(id)
    }

    /// Begins a process by fork or, if `pid` is running something already, by exec.
    pub fn begin_image(&mut self, pid: Pid, parent_pid: Pid, program: Program, now: u64) {
        let parent = self.images.get(&pid).or(self.images.get(&parent_pid)).and_then(|image| image.id);
        let mut image =
            Image { id: self.define_process(pid, parent, &program, now), program, ..Image::default() };
        // The kernel's counts run on through an exec, in the one thread that is left.
        let replaced = self.remove_image(pid).unwrap_or_default();
        self.begin_jit((pid, &image), parent_pid, &replaced, now);
        (image.clock, image.explained) = (replaced.clock, replaced.explained);
        self.process_count += usize::from(image.id.is_some() && replaced.id.is_none());
        let survivor =
            Some(pid).filter(|pid| replaced.threads.contains(pid)).or(replaced.threads.first().copied());
        let survivor = survivor.and_then(|tid| self.close_thread(tid, now));
        replaced.threads.iter().for_each(|&tid| drop(self.close_thread(tid, now)));
        let name = image.program.name.clone();
        self.images.insert(pid, image);
        if let Some(task) = self.begin_thread(TaskId::main(pid), name, now)
            && let Some(survivor) = survivor
        {
            task.succeed(survivor);
        }
    }

    /// Keeps the names of an earlier program's code from a new image, and gives a forked one its parent's.
    fn begin_jit(&self, (pid, image): (Pid, &Image), parent: Pid, replaced: &Image, start: u64) {
        let (Some(process), catalog) = (image.id, &mut self.books.catalog.lock()) else { return };
        let since_exec =
            replaced.program.space.has_generated_code().then(|| self.clock.now().saturating_sub(start));
        catalog.open_jit(pid, process, since_exec);
        let original = self.images.get(&parent).filter(|original| {
            (&original.program.path, original.program.layout) == (&image.program.path, image.program.layout)
        });
        if let Some(original) =
            original.and_then(|original| original.id).filter(|_| image.program.space.has_generated_code())
        {
            catalog.with_jit(parent, original, |jit, catalog| {
                catalog.with_jit(pid, process, |child, catalog| jit.bequeath(child, catalog))
            });
        }
    }

    fn remove_image(&mut self, pid: Pid) -> Option<Image> {
        let image = self.images.remove(&pid)?;
        image.id.inspect(|&process| self.books.catalog.lock().close_jit(process));
        Some(image)
    }

    pub fn begin_thread(&mut self, id: TaskId, name: String, now: u64) -> Option<&mut Task> {
        let image = self.images.get_mut(&id.pid)?;
        image.threads.insert(id.tid);
        let (process, has_leak_checker) = (image.id, image.program.has_leak_checker);
        // Its id is in use only if we missed the end of another thread.
        self.close_thread(id.tid, now);
        self.pace.task_began();
        let thread = self.define_thread(id, process, &name, now);
        let task = self.threads.entry(id.tid).or_insert(Task::new(id, thread, name, now));
        task.has_leak_checker = has_leak_checker;
        Some(task)
    }

    fn close_thread(&mut self, tid: Pid, now: u64) -> Option<Task> {
        let mut task = self.threads.remove(&tid)?;
        task.run_until(now, &mut self.pace);
        task.settle(&mut self.books, now, true);
        if let Some(thread) = task.thread {
            self.books.catalog.lock().writer.thread_end(thread, now);
        }
        Some(task)
    }

    pub fn end_thread(&mut self, tid: Pid, now: u64) {
        let Some(task) = self.close_thread(tid, now) else { return };
        self.pace.task_ended(task.account.used);
        let pid = task.id.pid;
        if self
            .images
            .get_mut(&pid)
            .is_some_and(|image| image.threads.remove(&tid) && image.threads.is_empty())
        {
            self.remove_image(pid);
            self.ended.push((pid, now));
        }
    }

    pub fn rename(&mut self, tid: Pid, name: &str) {
        if let Some(task) = self.threads.get_mut(&tid).filter(|task| task.name != name) {
            (task.name, task.java_name) = (name.to_owned(), None);
            if let Some(thread) = task.thread {
                self.books.catalog.lock().writer.thread_name(thread, name);
            }
        }
    }

    /// Brings a thread up to date from `/proc`: it or its process may be new, or have run an exec.
    pub fn look_up(&mut self, id: TaskId, now: u64) -> Option<Stat> {
        // In the middle of an exec there is no code yet.
        let stat = Stat::read(&id.open("stat")?).filter(|stat| !stat.is_dead() && stat.layout.0 != 0)?;
        if self
            .images
            .get(&id.pid)
            .is_none_or(|image| image.program.layout.is_some_and(|layout| layout != stat.layout))
        {
            let relative =
                self.images.get(&stat.parent).map(|parent| parent.program.space.clone()).unwrap_or_default();
            let space = AddressSpace::read(id, &mut self.library, &relative).unwrap_or_default();
            let program = Program::new(&stat.name, &procfs::executable(id.tid).unwrap_or_default(), space);
            self.begin_image(id.pid, stat.parent, Program { layout: Some(stat.layout), ..program }, now);
        }
        if !self.threads.contains_key(&id.tid) {
            self.begin_thread(id, stat.name.clone(), now);
        }
        self.rename(id.tid, &stat.name);
        self.threads.get_mut(&id.tid)?.cpu = stat.cpu;
        Some(stat)
    }

    /// Reads a process's mappings afresh.
    pub fn reread_space(&mut self, id: TaskId) {
        if let Some(image) = self.images.get_mut(&id.pid)
            && let Some(space) = AddressSpace::read(id, &mut self.library, &image.program.space)
        {
            image.program.space = space;
        }
    }

    /// Walks a stack of a process, unless that is not being recorded.
    pub fn walk(&mut self, pid: Pid, registers: Registers, memory: &mut impl Memory) -> Option<Trace> {
        let clock = self.java_clock();
        let image = self.images.get_mut(&pid).filter(|_| !self.books.paused)?;
        clock.inspect(|&clock| java::look_for_jvm(pid, image, &self.books, clock));
        let mut trace = code::walk(pid, image, registers, memory, &mut self.scratch)?;
        image.java.claim(&mut trace.frames, &self.books.catalog);
        if trace.generated().next().is_some() {
            self.books.catalog.lock().with_jit(pid, image.id?, |jit, catalog| {
                // A JVM needs no map: only the first moments of its code lack names.
                jit.samples += usize::from(!self.library.has_jvm);
                jit.note(trace.generated(), catalog);
            });
        }
        Some(trace)
    }
}
