//! What records do to the state of the traced processes, and which events they become.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use erprof_format::{
    Event, EventKind, IoOperation, JAVA_METHODS, Lock, LockId, LockKind, ProcessId, SymbolId, ThreadId,
};
use erprof_hotspot::LineTable;
use erprof_trace_protocol::{self as protocol, Entry, Record};
use rustc_hash::FxHashMap;

use super::TraceOptions;
use super::census::{Census, Question};
use super::descriptors::Descriptors;
use super::heap::{Block, Change, Heap, Scale};
use super::java;
use super::launches::Launches;

use super::sink::{Sink, Stream};
use super::stacks::{LastStack, Module, Space};
use super::timebase::Timebase;
use crate::clock::{MILLISECOND, SECOND};
use crate::procfs::{Pid, TaskId};

/// How often the resident memory of an idle heap is looked at, among few processes and among many.
const IDLE_STEP: u64 = SECOND;
const IDLE_STEP_PER_PROCESS: u64 = 4 * MILLISECOND;

/// One program in one process.
struct Image {
    /// As the target numbers images.
    number: u32,
    pid: Pid,
    /// Nothing if `-F` leaves it out.
    traced: Option<Traced>,
}

struct Traced {
    process: ProcessId,
    space: Space,
    heap: Option<Heap>,
    descriptors: Descriptors,
    locks: FxHashMap<(protocol::LockKind, u64), LockId>,
    java_scale: Scale,
}

/// The thread that writes a lane.
pub struct Author {
    /// Where its image is kept, for as long as that has this number.
    slot: usize,
    image: u32,
    thread: Option<ThreadId>,
    stack: LastStack,
    /// Those of the Java method that it is about to name.
    lines: LineTable,
}

pub struct Images {
    pub sink: Sink,
    pub timebase: Timebase,
    pub launches: Launches,
    options: TraceOptions,
    slots: Vec<Option<Image>>,
    slots_by_pid: FxHashMap<Pid, usize>,
    free_slots: Vec<usize>,
}

fn text_of(entry: &Entry) -> PathBuf {
    OsString::from_vec(entry.text().collect()).into()
}

impl Images {
    pub fn new(sink: Sink, timebase: Timebase, options: TraceOptions) -> Self {
        Self {
            sink,
            timebase,
            launches: Launches::default(),
            options,
            slots: Vec::new(),
            slots_by_pid: FxHashMap::default(),
            free_slots: Vec::new(),
        }
    }

    pub fn pids(&self) -> impl ExactSizeIterator<Item = Pid> {
        self.slots_by_pid.keys().copied()
    }

    /// Whether the author's image is still running.
    pub fn knows(&self, author: &Author) -> bool {
        self.slots[author.slot].as_ref().is_some_and(|image| image.number == author.image)
    }

    /// The process has exited, or has become another program.
    pub fn end(&mut self, pid: Pid) {
        let Some(slot) = self.slots_by_pid.remove(&pid) else { return };
        self.free_slots.push(slot);
        if let Some(heap) = self.slots[slot].take().and_then(|image| image.traced?.heap) {
            heap.close(&mut self.sink);
        }
    }

    pub fn answer(&mut self, question: &Question) {
        let image = self.slots_by_pid.get(&question.pid).and_then(|&slot| self.slots[slot].as_mut());
        if let Some(Traced { process, heap: Some(heap), .. }) = image.and_then(|image| image.traced.as_mut())
        {
            let _ = question.caught_up.send(());
            let _ = question.answer.send(Census { process: *process, blocks: heap.census(&mut self.sink) });
        }
    }

    pub fn tick(&mut self) {
        let idle_step = IDLE_STEP.max(IDLE_STEP_PER_PROCESS * self.pids().len() as u64);
        for heap in self.slots.iter_mut().filter_map(|image| image.as_mut()?.traced.as_mut()?.heap.as_mut()) {
            heap.tick(self.timebase.now(), idle_step, &mut self.sink);
        }
    }

    #[cold]
    fn introduce(&mut self, entry: &Entry, number: u32, task: TaskId, own_allocator: bool) -> Author {
        let (executable, pid) = (text_of(entry), task.pid);
        let time = self.timebase.time(entry.stamp.ticks);
        let thread =
            self.sink.is_wanted().then(|| self.sink.link.identify(task, time, &executable)).flatten();
        let author = |slot| Author {
            slot,
            image: number,
            thread,
            stack: LastStack::default(),
            lines: LineTable::default(),
        };
        if let Some(known) =
            self.slots_by_pid.get(&pid).map(|&slot| author(slot)).filter(|known| self.knows(known))
        {
            return known;
        }
        self.end(pid);
        self.launches.arrive(pid, entry.stamp.ticks);
        let interval = self.options.heap_interval();
        if thread.is_some() {
            self.launches.examine(&executable, self.options.io(), &self.sink);
            if own_allocator && interval.is_some() {
                self.launches.excuse(&executable, "heap calls", "it has a malloc of its own", &self.sink);
            }
        }
        let traced = thread.map(|thread| Traced {
            process: self.sink.link.catalog.lock().writer.process_of(thread),
            space: Space::of(pid),
            heap: interval.filter(|_| !own_allocator).map(|interval| Heap::new(pid, thread, interval)),
            descriptors: Descriptors::default(),
            locks: FxHashMap::default(),
            java_scale: Scale::new(pid, self.options.java_heap_interval().unwrap_or(0)),
        });
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(Image { number, pid, traced });
        self.slots_by_pid.insert(pid, slot);
        author(slot)
    }

    /// Acts on a record of the lane that `author` writes, unless it is out of place there.
    #[inline(always)]
    pub fn apply(&mut self, author: &mut Option<Author>, entry: &Entry) -> Option<()> {
        if let Record::Thread { image, pid, tid, own_allocator } = entry.record {
            *author = Some(self.introduce(
                entry,
                image,
                TaskId { pid: pid as Pid, tid: tid as Pid },
                own_allocator,
            ));
            return Some(());
        }
        let Self { sink, timebase, launches, slots, options, .. } = self;
        let author = author.as_mut()?;
        let image = slots[author.slot].as_mut().filter(|image| image.number == author.image)?;
        let time = timebase.time(entry.stamp.ticks);
        if let Record::Exec { stage, pid, since } = entry.record {
            launches.note(stage, pid as Pid, since, time, text_of(entry));
        }
        let (Some(thread), Some(Traced { process, space, heap, descriptors, locks, java_scale })) =
            (author.thread, &mut image.traced)
        else {
            return Some(());
        };
        let (cpu, catalog) = (entry.stamp.cpu.into(), &sink.link.catalog);
        let block = |address, time| Block { address, time, thread, cpu, count: 1, ..Block::default() };
        match entry.record {
            Record::Allocate { address, size } => {
                let stack = author.stack.of(entry, space, *process, catalog)?;
                heap.as_mut()?.change(
                    Change::Allocate,
                    Block { stack, bytes: size, ..block(address, time) },
                    sink,
                );
            }
            Record::Free { address, release } => {
                // Its stamp may be an earlier record's, but it was not there at the last reading.
                heap.as_mut()?.change(
                    Change::Free(release),
                    block(address, time.max(timebase.before())),
                    sink,
                );
            }
            Record::Restore { address } => heap.as_mut()?.change(Change::Restore, block(address, time), sink),
            Record::Io { operation, failed, number, ticks, bytes } => {
                let descriptor = descriptors.id(number, *process, catalog);
                let stack = author.stack.of(entry, space, *process, catalog)?;
                let values = [timebase.duration(ticks), bytes, descriptor.0.into(), 0];
                sink.put(
                    Stream::Io(stored_operation(operation), failed),
                    Event { time, thread, cpu, stack, values },
                );
            }
            Record::Wait { kind, address, ticks } => {
                let lock = *locks.entry((kind, address)).or_insert_with(|| {
                    let mut catalog = catalog.lock();
                    let (kind, address) = stored_lock(kind, address, |class| space.java.class(class, "", &mut catalog));
                    let global = space.place(address);
                    global.inspect(|&(object, _)| catalog.archiver.need(object));
                    catalog.writer.lock(Lock { kind, process: *process, address, global })
                });
                let values = [timebase.duration(ticks), lock.0.into(), 0, 0];
                let stack = author.stack.of(entry, space, *process, catalog)?;
                sink.put(Stream::Sync, Event { time, thread, cpu, stack, values });
            }
            Record::Frames => author.stack.amend(entry)?,
            Record::Describe { number, descriptor } => {
                descriptors.describe(number, descriptor, &text_of(entry), *process, catalog);
            }
            Record::Module { bias, start, end, own } => {
                let object = (!own).then(|| sink.link.object(image.pid, &text_of(entry)));
                space.map(Module { start, end, bias, object });
            }
            Record::JavaAgent { works: false } => sink.notice(
                "the Java agent could not do all its work in a JVM, so objects, waits or the options of -J may be missing",
            ),
            Record::JavaAgent { works: true } => {
                catalog.lock().nominal(JAVA_METHODS);
                options.java_heap_interval().inspect(|_| sink.define(Stream::JavaObjects, EventKind::JavaObjects));
            }
            Record::JavaLines => java::add_lines(&mut author.lines, entry),
            Record::JavaMethod { id } => {
                space.java.define_method(id, entry, std::mem::take(&mut author.lines), &mut catalog.lock());
            }
            Record::JavaClass { id } => space.java.define_class(id, entry),
            Record::JavaObject { size } => {
                let stack = author.stack.of(entry, space, *process, catalog)?;
                sink.put(Stream::JavaObjects, java_scale.weigh(Block { stack, bytes: size, ..block(0, time) }).event());
            }
            Record::Thread { .. } | Record::Leave | Record::Exec { .. } => {}
        }
        Some(())
    }
}

fn stored_operation(operation: protocol::IoOperation) -> IoOperation {
    match operation {
        protocol::IoOperation::Read => IoOperation::Read,
        protocol::IoOperation::Write => IoOperation::Write,
        protocol::IoOperation::Open => IoOperation::Open,
        protocol::IoOperation::Close => IoOperation::Close,
        protocol::IoOperation::Other => IoOperation::Other,
    }
}

/// A lock's kind and address. In place of an address, a Java object has its class.
fn stored_lock(
    kind: protocol::LockKind,
    address: u64,
    class: impl FnOnce(u64) -> SymbolId,
) -> (LockKind, u64) {
    let kind = match kind {
        protocol::LockKind::Mutex => LockKind::Mutex,
        protocol::LockKind::ReadWrite => LockKind::ReadWrite,
        protocol::LockKind::Condition => LockKind::Condition,
        protocol::LockKind::Semaphore => LockKind::Semaphore,
        protocol::LockKind::Barrier => LockKind::Barrier,
        protocol::LockKind::Join => LockKind::Join,
        protocol::LockKind::Futex => LockKind::Futex,
        protocol::LockKind::Monitor => return (LockKind::Monitor(class(address)), 0),
        protocol::LockKind::Notification => return (LockKind::Notification(class(address)), 0),
        protocol::LockKind::Blocker => return (LockKind::Blocker(class(address)), 0),
    };
    (kind, address)
}
