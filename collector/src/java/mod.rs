//! Java, from outside: finds JVMs among the target's processes, and reads them as they run.

mod collections;
mod options;
mod threads;

use std::fs::File;
use std::os::unix::fs::FileExt;

use erprof_format::{Frame, JAVA_METHODS, JVM_STUBS, ProcessId, Symbol, SymbolId};
use erprof_hotspot::{
    Context, Error, Layout, LineTable, MethodText, Names, Remote, Startup, UNKNOWN_CODE, Walker,
};
use erprof_unwind::{Memory, Pc, Registers, Stop};
use nix::errno::Errno;
use object::{Object, ObjectSymbol};

use collections::Collections;
pub use options::{JavaChoice, JvmOptions, Launch};
use threads::ThreadNames;

use crate::catalog::SharedCatalog;
use crate::clock::Clock;
use crate::code::{Elf, Mapping, read_into};
use crate::procfs::Pid;
use crate::tasks::{Books, Image, Tasks};

/// The memory of a process as it is now.
#[derive(Clone, Copy)]
struct Live(Pid);

impl Remote for Live {
    fn gather(&self, stretches: &[(u64, usize)], buffer: &mut [u8]) -> Option<()> {
        (read_into(self.0, stretches, buffer).ok()? == buffer.len()).then_some(())
    }
}

impl Names for SharedCatalog {
    fn method(&mut self, method: MethodText<'_>, lines: &LineTable) -> SymbolId {
        self.lock().symbol(JAVA_METHODS, |object| method.symbol(object, lines))
    }

    fn stub(&mut self, name: &str) -> SymbolId {
        self.lock().symbol(JVM_STUBS, |object| Symbol::plain(object, name))
    }
}

/// What is known of the JVM in a process.
#[derive(Default)]
pub enum Java {
    #[default]
    Absent,
    /// With the address of its count of threads.
    Starting(u64),
    Running(Box<Jvm>),
    Unreadable,
}

impl Java {
    pub fn running(&mut self) -> Option<&mut Jvm> {
        if let Self::Running(jvm) = self { Some(jvm) } else { None }
    }

    /// The code that a JVM runs before it can be read is still that JVM's.
    pub fn claim(&self, frames: &mut [Frame], catalog: &SharedCatalog) {
        if let Self::Starting(_) = self {
            let symbol = catalog.clone().stub(UNKNOWN_CODE);
            let generated = frames.iter_mut().filter(|frame| matches!(frame, Frame::Anonymous { .. }));
            generated
                .for_each(|frame| *frame = Frame::Named { symbol, line: 0, address: 0, is_inlined: false });
        }
    }
}

/// Has the JVM's compilers say which method and line each instruction belongs to, for as long as it
/// is kept. By default they say so only at safepoints, which would then get all the samples.
struct Precision {
    /// Unlike a process id, this never comes to mean another program's memory.
    memory: File,
    flag: u64,
}

impl Precision {
    fn set(&self, is_on: bool) -> std::io::Result<()> {
        self.memory.write_all_at(&[is_on.into()], self.flag)
    }
}

impl Drop for Precision {
    fn drop(&mut self) {
        let _ = self.set(false);
    }
}

pub struct Jvm {
    memory: Live,
    catalog: SharedCatalog,
    clock: Clock,
    walker: Walker,
    threads: Option<ThreadNames>,
    collections: Option<Collections>,
    _precision: Option<Precision>,
}

impl Jvm {
    fn attach(
        pid: Pid,
        process: ProcessId,
        library: &Mapping,
        books: &Books,
        clock: Clock,
    ) -> Result<Java, Error> {
        let (memory, mut catalog) = (Live(pid), books.catalog.clone());
        let binary =
            library.object.as_ref().and_then(|object| object.binary.as_ref()).ok_or(Error::Foreign)?;
        let elf = Elf::parse(binary.bytes()).map_err(|_| Error::Foreign)?;
        let bias = library.bias().ok_or(Error::Foreign)?;
        let exports = |name: &str| {
            let symbol = elf.dynamic_symbols().find(|symbol| symbol.name_bytes() == Ok(name.as_bytes()))?;
            Some(symbol.address().wrapping_add(bias))
        };
        // Opened first, so that it is the memory in which the tables are then found.
        let writable = File::options().write(true).open(format!("/proc/{pid}/mem"));
        let layout = match Layout::read(&memory, &exports)? {
            Startup::Loading => return Ok(Java::Absent),
            Startup::Starting(thread_count) => return Ok(Java::Starting(thread_count)),
            Startup::Ready(layout) => layout,
        };
        let walker =
            Walker::new(&layout, &mut Context { memory: &memory, names: &mut catalog, now: clock.now() })?;
        catalog.lock().nominal(JAVA_METHODS);
        let precision = layout.precision_flag(&memory).and_then(|flag| {
            let precision = writable.map(|memory| Precision { memory, flag });
            let refused = "the JVM's flag DebugNonSafepoints could not be set, so inlined methods may be given \
                           their neighbours' time";
            let set = precision.and_then(|precision| precision.set(true).map(|()| precision));
            set.inspect_err(|_| catalog.lock().notice(refused)).ok()
        });
        let collections = Collections::open(&layout, memory, process, catalog.clone(), clock);
        if collections.is_none() {
            catalog.lock().notice("garbage collections are not recorded for a JVM that has -XX:-UsePerfData");
        }
        let threads = ThreadNames::new(&layout, memory);
        Ok(Java::Running(Box::new(Self {
            memory,
            catalog,
            clock,
            walker,
            threads,
            collections,
            _precision: precision,
        })))
    }

    pub fn contains(&self, address: u64) -> bool {
        self.walker.contains(address)
    }

    /// Adds the frames in generated code from a position on, and gives the native frame beyond them.
    pub fn walk(
        &mut self,
        from: (Pc, &Registers),
        stack: &mut dyn Memory,
        frames: &mut Vec<Frame>,
    ) -> Result<(Pc, Registers), Stop> {
        let context = &mut Context { memory: &self.memory, names: &mut self.catalog, now: self.clock.now() };
        self.walker.walk(from, stack, context, frames)
    }
}

/// Attaches to the JVM in a process, once there is one and it has started.
pub fn look_for_jvm(pid: Pid, image: &mut Image, books: &Books, clock: Clock) {
    let is_due = match image.java {
        // A child that a JVM has forked has its library, but only one thread.
        Java::Absent => image.threads.len() > 1,
        Java::Starting(thread_count) => Layout::is_ready(&Live(pid), thread_count),
        Java::Running(_) | Java::Unreadable => false,
    };
    let Some(process) = image.id.filter(|_| is_due) else { return };
    let is_jvm = |mapping: &&Mapping| mapping.object.as_ref().is_some_and(|object| object.is_jvm);
    let Some(library) = image.program.space.mappings().find(is_jvm) else { return };
    let has_gone = || {
        matches!(read_into(pid, &[(library.region.start, 1)], &mut [0]), Err(Errno::ESRCH | Errno::EFAULT))
    };
    image.java = Jvm::attach(pid, process, library, books, clock).unwrap_or_else(|cause| {
        if !has_gone() {
            let path = &library.region.path;
            books
                .catalog
                .lock()
                .notice(&format!("the JVM {path:?} is profiled as native code only, as {cause}"));
        }
        Java::Unreadable
    });
}

/// Takes in what the JVMs have to tell apart from stacks.
pub fn keep_up(tasks: &mut Tasks) {
    let Some(clock) = tasks.java_clock() else { return };
    for (&pid, image) in &mut tasks.images {
        look_for_jvm(pid, image, &tasks.books, clock);
        let Some(jvm) = image.java.running() else { continue };
        jvm.collections.iter_mut().for_each(|collections| collections.poll(tasks.books.paused));
        if let Some(names) = &mut jvm.threads {
            names.refresh(&image.threads, &mut tasks.threads, &jvm.catalog, clock.now());
        }
    }
}
