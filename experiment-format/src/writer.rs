//! Appends a recording.

use std::io;

use rustc_hash::FxHashMap;

use crate::columns::{self, MAX_BATCH};
use crate::record::Record;
use crate::store::Medium;
use crate::totals::Totals;
use crate::{
    Collection, Descriptor, DescriptorId, End, Event, EventKind, Frame, FrameId, Header, LoadObject, Lock,
    LockId, ObjectId, Process, ProcessId, SamplePoint, StackId, StackNode, StackTotal, StreamId, Symbol,
    SymbolId, Thread, ThreadId, chunk, codec,
};

/// Events in a chunk: few enough to stay in the processor's cache until they are encoded.
const BATCH: usize = MAX_BATCH / 4;
const ROWS_PER_RECORD: usize = 1 << 14;
const LOG_CHUNK_BYTES: usize = 256 << 10;
/// Deep and varied recursion makes new stacks without end. Past this many, the writer forgets
/// them, and defines again those that recur.
const MAX_REMEMBERED_STACKS: usize = 3 << 20;

struct Stream {
    kind: EventKind,
    batch: Vec<Event>,
    totals: Totals,
}

/// Writes one recording, and hands out its ids.
///
/// After a write fails nothing more is written, so the files stay a readable prefix. The failure
/// is reported by [`flush`](Self::flush) and [`finish`](Self::finish).
pub struct Writer {
    log: Medium,
    events: Medium,
    event_bytes: u64,
    failure: Option<io::ErrorKind>,
    unwritten: Vec<u8>,
    unwritten_stacks: Vec<(u32, FrameId)>,
    streams: Vec<Stream>,
    frames: FxHashMap<Frame, FrameId>,
    stacks: FxHashMap<StackNode, StackId>,
    objects: u32,
    processes: u32,
    /// The image of each thread.
    threads: Vec<ProcessId>,
    frame_count: u32,
    stack_count: u32,
    descriptors: u32,
    locks: u32,
    symbols: u32,
}

fn next(count: &mut u32) -> u32 {
    std::mem::replace(count, *count + 1)
}

impl Writer {
    pub(crate) fn begin(events: Medium, log: Medium, header: Header) -> io::Result<Self> {
        let mut writer = Self {
            log,
            events,
            event_bytes: 0,
            failure: None,
            unwritten: Vec::new(),
            unwritten_stacks: Vec::new(),
            streams: Vec::new(),
            frames: FxHashMap::default(),
            stacks: FxHashMap::default(),
            objects: 0,
            processes: 0,
            threads: Vec::new(),
            frame_count: 0,
            stack_count: 0,
            descriptors: 0,
            locks: 0,
            symbols: 0,
        };
        writer.put(&Record::Header(Box::new(header)));
        writer.flush()?;
        Ok(writer)
    }

    /// Begins a series of events.
    pub fn stream(&mut self, kind: EventKind) -> StreamId {
        self.put(&Record::Stream(kind.clone()));
        self.streams.push(Stream { kind, batch: Vec::new(), totals: Totals::default() });
        StreamId(self.streams.len() as u32 - 1)
    }

    /// Defines a load object.
    pub fn object(&mut self, object: LoadObject) -> ObjectId {
        self.put(&Record::Object(object));
        ObjectId(next(&mut self.objects))
    }

    /// Defines a program image.
    pub fn process(&mut self, process: Process) -> ProcessId {
        self.put(&Record::Process(process));
        ProcessId(next(&mut self.processes))
    }

    /// Defines a thread.
    pub fn thread(&mut self, thread: Thread) -> ThreadId {
        self.threads.push(thread.process);
        self.put(&Record::Thread(thread));
        ThreadId(self.threads.len() as u32 - 1)
    }

    /// The image that a thread of this writer runs in.
    pub fn process_of(&self, thread: ThreadId) -> ProcessId {
        self.threads[thread.index()]
    }

    /// Renames a thread.
    pub fn thread_name(&mut self, thread: ThreadId, name: &str) {
        self.put(&Record::ThreadName(thread, name.to_owned()));
    }

    /// Notes when a thread ended.
    pub fn thread_end(&mut self, thread: ThreadId, time: u64) {
        self.put(&Record::ThreadEnd(thread, time));
    }

    /// Defines something that I/O calls act on.
    pub fn descriptor(&mut self, descriptor: Descriptor) -> DescriptorId {
        self.put(&Record::Descriptor(descriptor));
        DescriptorId(next(&mut self.descriptors))
    }

    /// Defines something that threads wait for.
    pub fn lock(&mut self, lock: Lock) -> LockId {
        self.put(&Record::Lock(lock));
        LockId(next(&mut self.locks))
    }

    /// Defines a function that is known by name.
    pub fn symbol(&mut self, symbol: Symbol) -> SymbolId {
        self.put(&Record::Symbol(symbol));
        SymbolId(next(&mut self.symbols))
    }

    /// The id of a frame, which is defined on first use.
    pub fn frame(&mut self, frame: Frame) -> FrameId {
        let fresh = FrameId(self.frame_count);
        let id = *self.frames.entry(frame).or_insert(fresh);
        if id == fresh {
            self.frame_count += 1;
            self.put(&Record::Frame(frame));
        }
        id
    }

    /// Says what a frame stands for, in all its uses so far and to come.
    pub fn change_frame(&mut self, frame: Frame, meaning: Frame) {
        let id = self.frame(frame);
        self.put(&Record::FrameChange(id, meaning));
    }

    /// Gives later uses of a frame an id of their own, since it has come to mean something else.
    pub fn retire_frame(&mut self, frame: Frame) {
        self.frames.remove(&frame);
    }

    /// Adds pauses of a garbage collector.
    pub fn collection(&mut self, collection: Collection) {
        self.put(&Record::Collection(collection));
    }

    /// The id of the stack in which `parent` calls `frame`, which is defined on first use.
    pub fn call(&mut self, parent: StackId, frame: FrameId) -> StackId {
        if self.stacks.len() == MAX_REMEMBERED_STACKS {
            self.stacks.clear();
        }
        let fresh = StackId(self.stack_count + 1);
        let id = *self.stacks.entry(StackNode { parent, frame }).or_insert(fresh);
        if id == fresh {
            self.stack_count += 1;
            self.unwritten_stacks.push((id.0 - parent.0, frame));
            if self.unwritten_stacks.len() == ROWS_PER_RECORD {
                self.write_log();
            }
        }
        id
    }

    /// The id of a whole stack, given outermost frame first.
    pub fn stack(&mut self, frames: impl IntoIterator<Item = Frame>) -> StackId {
        frames.into_iter().fold(StackId::EMPTY, |parent, frame| {
            let frame = self.frame(frame);
            self.call(parent, frame)
        })
    }

    /// Adds an event to a stream of this writer.
    #[inline]
    pub fn event(&mut self, stream: StreamId, event: Event) {
        let batch = &mut self.streams[stream.index()].batch;
        batch.push(event);
        if batch.len() == BATCH {
            self.write_batch(stream);
        }
    }

    /// Adds several events to a stream of this writer.
    pub fn events(&mut self, stream: StreamId, mut events: &[Event]) {
        while !events.is_empty() {
            let batch = &mut self.streams[stream.index()].batch;
            let (now, later) = events.split_at(events.len().min(BATCH - batch.len()));
            batch.extend_from_slice(now);
            if batch.len() == BATCH {
                self.write_batch(stream);
            }
            events = later;
        }
    }

    /// Adds a snapshot of resource usage.
    pub fn sample_point(&mut self, point: SamplePoint) {
        self.put(&Record::SamplePoint(point));
    }

    /// Notes that recording stopped for a while.
    pub fn pause(&mut self, time: u64) {
        self.put(&Record::Pause(time));
    }

    /// Notes that recording went on.
    pub fn resume(&mut self, time: u64) {
        self.put(&Record::Resume(time));
    }

    /// Adds a warning that reports must show.
    pub fn notice(&mut self, text: &str) {
        self.put(&Record::Notice(text.to_owned()));
    }

    /// Adds a notice that says which traced events are missing.
    pub fn gap(&mut self, text: &str) {
        self.put(&Record::Gap(text.to_owned()));
    }

    /// Writes out all that was added.
    pub fn flush(&mut self) -> io::Result<()> {
        self.write_log();
        for stream in 0..self.streams.len() {
            self.write_batch(StreamId(stream as u32));
        }
        self.failure.map_or(Ok(()), |kind| Err(kind.into()))
    }

    /// The totals of a stream's flushed events.
    pub fn totals(&self, stream: StreamId) -> &[StackTotal] {
        &self.streams[stream.index()].totals.rows
    }

    /// Writes the totals and closes the recording.
    pub fn finish(mut self, end: End) -> io::Result<()> {
        self.flush()?;
        for (index, stream) in std::mem::take(&mut self.streams).into_iter().enumerate() {
            for rows in stream.totals.rows.chunks(ROWS_PER_RECORD) {
                self.put(&Record::Totals(StreamId(index as u32), rows.to_vec()));
            }
        }
        self.put(&Record::End(end, self.event_bytes));
        self.flush()
    }

    fn put(&mut self, record: &Record) {
        codec::encode(record, &mut self.unwritten);
        if self.unwritten.len() >= LOG_CHUNK_BYTES {
            self.write_log();
        }
    }

    fn write_log(&mut self) {
        if !self.unwritten_stacks.is_empty() {
            codec::encode(&Record::Stacks(std::mem::take(&mut self.unwritten_stacks)), &mut self.unwritten);
        }
        if self.failure.is_none() && !self.unwritten.is_empty() {
            self.failure = chunk::append(&mut self.log, &self.unwritten).err().map(|cause| cause.kind());
        }
        self.unwritten.clear();
    }

    fn write_batch(&mut self, id: StreamId) {
        // Definitions reach the disk before the events that use them.
        self.write_log();
        let Stream { kind, batch, totals } = &mut self.streams[id.index()];
        if self.failure.is_none() && !batch.is_empty() {
            totals.add(batch, kind.amounts());
            match chunk::append(&mut self.events, &columns::encode(id, batch, kind.width())) {
                Ok(bytes) => self.event_bytes += bytes,
                Err(cause) => self.failure = Some(cause.kind()),
            }
        }
        batch.clear();
    }
}
