//! Converts the events of one program image.

use anyhow::Result;
use erprof_format::{
    Descriptor, DescriptorId, Event, EventKind, Frame, IoOperation, Lock, LockKind, Marker, ProcessId,
    StackId, StreamId, Thread, ThreadId, Writer,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::heap::{self, Heap};
use super::log::Log;
use super::maps::{Contents, Mapping, Maps};
use super::packets::{Field, Layout};
use super::stacks::{CUT, Stacks};
use crate::objects::{Objects, Wanted};

const IO_OPERATIONS: [IoOperation; 5] =
    [IoOperation::Read, IoOperation::Write, IoOperation::Open, IoOperation::Close, IoOperation::Other];

/// What all the images of an experiment add to.
pub struct Sink<'a> {
    pub writer: Writer,
    pub objects: Objects<'a>,
    /// When the first image began, on the clock of packets.
    pub start: u64,
    /// The last time that was seen, counted from `start`.
    pub end: u64,
    pub tally: Tally,
    pub streams: Streams,
}

/// Each is defined when an image first has its file.
#[derive(Default)]
pub struct Streams {
    clock: Option<StreamId>,
    sync: Option<StreamId>,
    io: Option<Vec<StreamId>>,
    heap: Option<heap::Streams>,
}

/// What the reader must be told of.
#[derive(Default)]
pub struct Tally {
    pub missing_stacks: u64,
    pub blind_reallocs: u64,
    pub has_lost_events: bool,
}

pub struct Image<'a, 's> {
    sink: &'a mut Sink<'s>,
    log: &'a Log,
    maps: &'a Maps,
    stacks: &'a Stacks<'a>,
    process: ProcessId,
    name: &'a str,
    threads: FxHashMap<u32, ThreadId>,
    known_stacks: FxHashMap<(u64, usize), StackId>,
    unused_stacks: FxHashSet<u64>,
    pub cpu_time: u64,
}

/// The fields that every packet has.
struct Common {
    thread: Field,
    cpu: Field,
    stack: Field,
}

impl<'a, 's> Image<'a, 's> {
    pub fn new(
        sink: &'a mut Sink<'s>,
        log: &'a Log,
        maps: &'a Maps,
        stacks: &'a Stacks,
        (process, name): (ProcessId, &'a str),
    ) -> Self {
        let (threads, known_stacks) = Default::default();
        let mut image = Self {
            sink,
            log,
            maps,
            stacks,
            process,
            name,
            threads,
            known_stacks,
            unused_stacks: stacks.ids().collect(),
            cpu_time: 0,
        };
        image.thread(log.pid, log.start);
        image
    }

    /// Whether the events of this file can be converted.
    pub fn knows(file: &str) -> bool {
        matches!(file, "profile" | "heaptrace" | "synctrace" | "iotrace")
    }

    pub fn add(&mut self, layout: &Layout, file: &[u8]) -> Result<()> {
        let [thread, cpu, stack] = layout.fields(["LWPID", "CPUID", "FRINFO"])?;
        let (common, packets) = (Common { thread, cpu, stack }, layout.sorted(file)?);
        let last = packets.last().map_or(0, |&(time, _)| time.saturating_sub(self.sink.start));
        self.sink.end = self.sink.end.max(last);
        match layout.file.as_str() {
            "profile" => self.add_clock(layout, &common, &packets),
            "heaptrace" => self.add_heap(layout, &common, &packets),
            "synctrace" => self.add_sync(layout, &common, &packets),
            _ => self.add_io(layout, &common, &packets),
        }
    }

    /// Whether more stacks are without an event than the threads can have been about to write as they ended.
    pub fn has_stray_stacks(&self) -> bool {
        self.unused_stacks.len() >= self.threads.len()
    }

    fn thread(&mut self, tid: u32, time: u64) -> ThreadId {
        let (process, start) = (self.process, time.saturating_sub(self.sink.start));
        let define =
            || self.sink.writer.thread(Thread { process, tid, name: self.name.into(), start, end: None });
        *self.threads.entry(tid).or_insert_with(define)
    }

    /// Without its stack and its values.
    fn moment(&mut self, common: &Common, (time, packet): (u64, &[u8])) -> Event {
        let thread = self.thread(common.thread.of(packet) as u32, time);
        self.unused_stacks.remove(&common.stack.of(packet));
        let cpu = common.cpu.of(packet).try_into().unwrap_or(0);
        Event { time: time.saturating_sub(self.sink.start), thread, cpu, ..Event::default() }
    }

    fn event(&mut self, common: &Common, (time, packet): (u64, &[u8]), values: [u64; 4]) -> Event {
        let (id, own_time) = (common.stack.of(packet), time.saturating_sub(self.log.start));
        let key = (id, self.maps.epoch(own_time));
        let stack = self.known_stacks.get(&key).copied().unwrap_or_else(|| {
            let addresses = self.stacks.addresses(id);
            self.sink.tally.missing_stacks += u64::from(addresses.is_none() && id != 0);
            let frames: Vec<_> =
                addresses.into_iter().flatten().rev().map(|address| self.frame(address, own_time)).collect();
            let stack = self.sink.writer.stack(frames);
            *self.known_stacks.entry(key).or_insert(stack)
        });
        Event { stack, values, ..self.moment(common, (time, packet)) }
    }

    fn frame(&mut self, address: u64, time: u64) -> Frame {
        let Sink { writer, objects, .. } = self.sink;
        match self.maps.at(address, time) {
            _ if address == CUT => Frame::Marker(Marker::TruncatedStack),
            None => Frame::Marker(Marker::Unknown),
            Some(Mapping { contents: Contents::Function { object, name }, .. }) => {
                objects.named(object, name, 0, writer)
            }
            Some(Mapping { contents: Contents::File { path, offset }, addresses, .. }) => {
                let number = objects.number(Wanted { path: path.clone(), ..Wanted::default() });
                objects.frame(number, offset.wrapping_add(address - addresses.start), writer)
            }
        }
    }

    fn add_clock(&mut self, layout: &Layout, common: &Common, packets: &[(u64, &[u8])]) -> Result<()> {
        let [ticks] = layout.fields(["NTICK"])?;
        let stream = *self.sink.streams.clock.get_or_insert_with(|| self.sink.writer.stream(EventKind::Cpu));
        for &packet in packets {
            let time = ticks.of(packet.1).saturating_mul(self.log.clock_interval_ns);
            self.cpu_time = self.cpu_time.saturating_add(time);
            let event = self.event(common, packet, [time, 0, 0, 0]);
            self.sink.writer.event(stream, event);
        }
        Ok(())
    }

    fn add_sync(&mut self, layout: &Layout, common: &Common, packets: &[(u64, &[u8])]) -> Result<()> {
        let [began, object] = layout.fields(["SRQST", "SOBJ"])?;
        let stream = *self.sink.streams.sync.get_or_insert_with(|| self.sink.writer.stream(EventKind::Sync));
        let mut locks = FxHashMap::default();
        for &packet in packets {
            let lock = Lock {
                kind: LockKind::Unknown,
                process: self.process,
                address: object.of(packet.1),
                global: None,
            };
            let lock = *locks.entry(lock.address).or_insert_with(|| self.sink.writer.lock(lock));
            let event = self.event(
                common,
                packet,
                [packet.0.saturating_sub(began.of(packet.1)), lock.0.into(), 0, 0],
            );
            self.sink.writer.event(stream, event);
        }
        Ok(())
    }

    fn add_heap(&mut self, layout: &Layout, common: &Common, packets: &[(u64, &[u8])]) -> Result<()> {
        const ALLOCATE: u64 = 0;
        const FREE: u64 = 1;
        const RESIZE: u64 = 2;
        const MAP: u64 = 3;
        const UNMAP: u64 = 4;
        let fields = layout.fields(["HTYPE", "HSIZE", "HVADDR", "HOVADDR"])?;
        let mut heap = Heap::new(
            *self.sink.streams.heap.get_or_insert_with(|| heap::Streams::define(&mut self.sink.writer)),
        );
        for &packet in packets {
            let [kind, bytes, address, old] = fields.map(|field| field.of(packet.1));
            let takes = matches!(kind, ALLOCATE | RESIZE | MAP);
            let event = if takes { self.event(common, packet, [0; 4]) } else { self.moment(common, packet) };
            let (writer, addresses) = (&mut self.sink.writer, address..address.saturating_add(bytes));
            if kind == RESIZE {
                self.sink.tally.blind_reallocs += u64::from(old == 0);
                heap.free(event, old, writer);
            }
            match kind {
                _ if address == 0 => {}
                ALLOCATE | RESIZE => heap.allocate(event, address, bytes, writer),
                FREE => heap.free(event, address, writer),
                MAP if !addresses.is_empty() => heap.map(event, addresses, writer),
                UNMAP if !addresses.is_empty() => heap.unmap(event, addresses, writer),
                _ => {}
            }
        }
        heap.finish(&mut self.sink.writer);
        Ok(())
    }

    fn add_io(&mut self, layout: &Layout, common: &Common, packets: &[(u64, &[u8])]) -> Result<()> {
        let [kind, number, bytes, began, original, path] =
            layout.fields(["IOTYPE", "IOFD", "IONBYTE", "IORQST", "IOOFD", "IOFNAME"])?;
        let kinds = [false, true]
            .into_iter()
            .flat_map(|failed| IO_OPERATIONS.map(|operation| EventKind::Io { operation, failed }));
        let define = || kinds.map(|kind| self.sink.writer.stream(kind)).collect();
        let streams: Vec<_> = self.sink.streams.io.get_or_insert_with(define).clone();
        let mut files =
            Files { process: self.process, open: FxHashMap::default(), paths: FxHashMap::default() };
        for &(time, packet) in packets {
            let kind = kind.of(packet) as usize;
            let stream = *streams
                .get(kind)
                .ok_or_else(|| anyhow::anyhow!("it is damaged: a call is of no known kind"))?;
            let (operation, writer) = (IO_OPERATIONS.get(kind), &mut self.sink.writer);
            let descriptor = match (operation, u32::try_from(number.of(packet)), path.text(packet)) {
                (Some(IoOperation::Open), Ok(number), path) => {
                    files.open(number, path, original.of(packet) as u32, writer)
                }
                (_, Ok(number), _) => files.get(number, operation == Some(&IoOperation::Close), writer),
                (_, Err(_), path) => files.path(path, writer),
            };
            let moved = if matches!(operation, Some(IoOperation::Read | IoOperation::Write)) {
                bytes.of(packet)
            } else {
                0
            };
            let values = [time.saturating_sub(began.of(packet)), moved, descriptor.0.into(), 0];
            let event = self.event(common, (time, packet), values);
            self.sink.writer.event(stream, event);
        }
        Ok(())
    }
}

/// What the I/O calls of an image act on. Only those that open a file, or take a path, name it.
struct Files {
    process: ProcessId,
    open: FxHashMap<u32, (DescriptorId, String)>,
    paths: FxHashMap<String, DescriptorId>,
}

impl Files {
    fn name(&self, number: u32) -> String {
        let standard = ["stdin", "stdout", "stderr"].get(number as usize).map(|&name| name.to_owned());
        let opened = self.open.get(&number).map(|(_, name)| name.clone());
        opened.or(standard).unwrap_or_else(|| format!("descriptor {number}"))
    }

    /// Without a path, it is a copy of `original`.
    fn open(&mut self, number: u32, path: String, original: u32, writer: &mut Writer) -> DescriptorId {
        let name = if path.is_empty() { self.name(original) } else { path };
        let id =
            writer.descriptor(Descriptor { process: self.process, number: Some(number), name: name.clone() });
        self.open.insert(number, (id, name));
        id
    }

    fn get(&mut self, number: u32, closes: bool, writer: &mut Writer) -> DescriptorId {
        let known = self.open.get(&number).map(|&(id, _)| id);
        let id = known.unwrap_or_else(|| self.open(number, String::new(), number, writer));
        if closes {
            self.open.remove(&number);
        }
        id
    }

    fn path(&mut self, path: String, writer: &mut Writer) -> DescriptorId {
        let name = if path.is_empty() { "<Other I/O>".to_owned() } else { path };
        let define = |name: &String| {
            writer.descriptor(Descriptor { process: self.process, number: None, name: name.clone() })
        };
        *self.paths.entry(name).or_insert_with_key(define)
    }
}
