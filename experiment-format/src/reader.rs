//! Reads a recording. Every id that it hands out is valid in the recording's tables.

use std::borrow::Cow;

use crate::chunk::{self, Span};
use crate::directory::has_writer;
use crate::record::Record;
use crate::store::{Medium, Store};
use crate::totals::Totals;
use crate::{
    Collection, Descriptor, End, Error, Event, EventKind, Frame, Header, LoadObject, Lock, LockKind, Pause,
    Process, SamplePoint, SnapshotFile, StackId, StackNode, StackTotal, StreamId, Symbol, Thread, codec,
    columns,
};

/// How far a recording got.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum State {
    /// The collector closed it.
    Finished(End),
    /// The collector is still writing.
    Live,
    /// The collector was killed or ran out of disk, or the log was cut or altered since.
    #[default]
    Interrupted,
}

/// Everything in a recording but its events.
#[derive(Debug, Default)]
pub struct Recording {
    /// What was run, and how.
    pub header: Header,
    /// How far it got.
    pub state: State,
    /// The kind of each stream.
    pub streams: Vec<EventKind>,
    /// Executables and libraries.
    pub objects: Vec<LoadObject>,
    /// Program images; the first is the target's.
    pub processes: Vec<Process>,
    /// Threads; the first is the target's main thread.
    pub threads: Vec<Thread>,
    /// Distinct frames.
    pub frames: Vec<Frame>,
    /// The tree of stacks. Entry 0 stands for [`StackId::EMPTY`] and has no valid frame. One stack
    /// may have several entries.
    pub stacks: Vec<StackNode>,
    /// What I/O calls acted on.
    pub descriptors: Vec<Descriptor>,
    /// What threads waited for.
    pub locks: Vec<Lock>,
    /// Functions that are known by name.
    pub symbols: Vec<Symbol>,
    /// The pauses of Java's garbage collectors.
    pub collections: Vec<Collection>,
    /// Snapshots of resource usage, in order.
    pub sample_points: Vec<SamplePoint>,
    /// When recording was paused.
    pub pauses: Vec<Pause>,
    /// The collector's warnings, which reports must show.
    pub notices: Vec<String>,
    /// How many of them say that traced events are missing.
    pub gaps: usize,
    stack_count: usize,
    stored_totals: Vec<Vec<StackTotal>>,
    log_store: Store,
    event_store: Store,
    /// The length of the event file before the log was read, so that the log defines all it uses.
    event_bytes: u64,
    written_event_bytes: u64,
}

impl Recording {
    pub(crate) fn read(log_store: &Store, event_store: Store) -> Result<Self, Error> {
        let (log, log_path) = (log_store.open()?, log_store.path());
        let mut recording = Self {
            state: if matches!(&log, Medium::File(log) if has_writer(log)) {
                State::Live
            } else {
                State::Interrupted
            },
            event_bytes: event_store.length(),
            log_store: log_store.clone(),
            event_store,
            ..Self::default()
        };
        let mut understood = 0;
        let read = |span: Span| Some((span.read(&log)?, span.end()));
        'log: for (chunk, end) in chunk::spans(&log, log.length()).map_while(read) {
            let mut bytes = &chunk[..];
            while !bytes.is_empty() {
                if codec::decode(&mut bytes).and_then(|record| recording.apply(record)).is_none() {
                    break 'log;
                }
            }
            understood = end;
        }
        // Nothing cuts a log in memory, but the writer takes records of any size.
        if matches!(log, Medium::Memory(_)) && understood < log.length() {
            return Err(Error::Damaged(log_path.to_owned(), "a text in it is too long"));
        }
        if recording.stacks.is_empty() {
            return Err(Error::Damaged(log_path.to_owned(), "its header is unreadable"));
        }
        if matches!(recording.state, State::Finished(_)) {
            recording.event_bytes = recording.written_event_bytes;
        }
        recording.stack_count = recording.stacks.len();
        Ok(recording)
    }

    /// How many stack ids there are, even after [`shed`](Self::shed).
    pub fn stack_count(&self) -> usize {
        self.stack_count
    }

    /// Frees the frames, stacks and totals, which are most of its memory. Its events can still be
    /// read, and [`totals`](Self::totals) reads the log again.
    pub fn shed(&mut self) {
        (self.frames, self.stacks, self.stored_totals) = Default::default();
    }

    /// Adds a record, unless it is out of place or uses an undefined id.
    fn apply(&mut self, record: Record) -> Option<()> {
        if matches!(record, Record::Header(_)) != self.stacks.is_empty() {
            return None;
        }
        match record {
            Record::Header(header) => {
                self.header = *header;
                self.stacks.push(StackNode::default());
            }
            Record::Stream(kind) => {
                self.streams.push(kind);
                self.stored_totals.push(Vec::new());
            }
            Record::Object(object) => self.objects.push(object),
            Record::Process(process) => {
                let known = process.parent.is_none_or(|parent| parent.index() < self.processes.len())
                    && process.executable.is_none_or(|object| object.index() < self.objects.len());
                known.then(|| self.processes.push(process))?;
            }
            Record::Thread(thread) => {
                self.processes.get(thread.process.index())?;
                self.threads.push(thread);
            }
            Record::ThreadName(thread, name) => self.threads.get_mut(thread.index())?.name = name,
            Record::ThreadEnd(thread, time) => self.threads.get_mut(thread.index())?.end = Some(time),
            Record::Frame(frame) => self.defines(frame).then(|| self.frames.push(frame))?,
            Record::FrameChange(id, frame) => {
                self.defines(frame).then_some(())?;
                *self.frames.get_mut(id.index())? = frame;
            }
            Record::Collection(collection) => {
                self.processes.get(collection.process.index())?;
                self.collections.push(collection);
            }
            Record::Stacks(stacks) => {
                self.stacks.reserve(stacks.len());
                for (distance, frame) in stacks {
                    self.frames.get(frame.index())?;
                    let parent = StackId((self.stacks.len() as u32).checked_sub(distance)?);
                    self.stacks.get(parent.index())?;
                    self.stacks.push(StackNode { parent, frame });
                }
            }
            Record::Descriptor(descriptor) => {
                self.processes.get(descriptor.process.index())?;
                self.descriptors.push(descriptor);
            }
            Record::Lock(lock) => {
                self.processes.get(lock.process.index())?;
                if let LockKind::Monitor(class) | LockKind::Notification(class) | LockKind::Blocker(class) =
                    lock.kind
                {
                    self.symbols.get(class.index())?;
                }
                lock.global
                    .is_none_or(|(object, _)| object.index() < self.objects.len())
                    .then(|| self.locks.push(lock))?;
            }
            Record::Symbol(symbol) => {
                self.objects.get(symbol.object.index())?;
                self.symbols.push(symbol);
            }
            Record::SamplePoint(point) => self.sample_points.push(point),
            Record::Pause(start) => self.pauses.push(Pause { start, end: None }),
            Record::Resume(time) => self.pauses.last_mut()?.end = Some(time),
            Record::Notice(text) => self.notices.push(text),
            Record::Gap(text) => {
                self.gaps += 1;
                self.notices.push(text);
            }
            Record::Totals(stream, rows) => {
                rows.iter().all(|row| row.stack.index() < self.stacks.len()).then_some(())?;
                self.stored_totals.get_mut(stream.index())?.extend(rows);
            }
            Record::End(end, event_bytes) => {
                self.state = State::Finished(end);
                self.written_event_bytes = event_bytes;
            }
        }
        Some(())
    }

    /// Its whole heap snapshots, in order.
    pub fn snapshots(&self) -> impl Iterator<Item = SnapshotFile> + use<> {
        SnapshotFile::beside(self.event_store.path())
    }

    /// Whether all that a frame refers to is defined.
    fn defines(&self, frame: Frame) -> bool {
        match frame {
            Frame::Code { object, .. } => object.index() < self.objects.len(),
            Frame::Anonymous { process, .. } => process.index() < self.processes.len(),
            Frame::Marker(_) => true,
            Frame::Named { symbol, .. } => symbol.index() < self.symbols.len(),
        }
    }

    /// The frames of a stack, innermost first. It must not have been [`shed`](Self::shed).
    pub fn frames_of(&self, stack: StackId) -> impl Iterator<Item = Frame> {
        std::iter::successors(Some(stack), |stack| Some(self.stacks[stack.index()].parent))
            .take_while(|&stack| stack != StackId::EMPTY)
            .map(|stack| self.frames[self.stacks[stack.index()].frame.index()])
    }

    /// Whether the event file of a finished recording has been cut or removed since.
    pub fn events_are_cut(&self) -> bool {
        self.event_store.length() < self.written_event_bytes
    }

    /// The totals of each stream. An unfinished recording stores none, so its readable events
    /// are summed.
    pub fn totals(&self) -> Result<Cow<'_, [Vec<StackTotal>]>, Error> {
        if matches!(self.state, State::Finished(_)) {
            if !self.stacks.is_empty() {
                return Ok(Cow::Borrowed(&self.stored_totals));
            }
            let again = Self::read(&self.log_store, self.event_store.clone())?;
            let shape = |it: &Self| (it.state, it.stack_count, it.streams.len());
            if again.header != self.header || shape(&again) != shape(self) {
                return Err(Error::Damaged(self.log_store.path().into(), "it changed while it was open"));
            }
            return Ok(Cow::Owned(again.stored_totals));
        }
        let file = self.events()?;
        let mut totals: Vec<Totals> = self.streams.iter().map(|_| Totals::default()).collect();
        let mut events = Vec::new();
        for chunk in file.chunks() {
            if let Ok(stream) = file.read(chunk, &mut events) {
                totals[stream.index()].add(&events, self.streams[stream.index()].amounts());
            }
        }
        Ok(totals.into_iter().map(|totals| totals.rows).collect())
    }

    /// Opens the events.
    pub fn events(&self) -> Result<EventFile<'_>, Error> {
        let file = self.event_store.open()?;
        let chunks: Vec<_> =
            chunk::spans(&file, file.length().min(self.event_bytes)).map(EventChunk).collect();
        if chunks.last().map_or(0, |chunk| chunk.0.end()) < self.written_event_bytes {
            return Err(Error::Damaged(self.event_store.path().into(), "events are missing from it"));
        }
        Ok(EventFile { recording: self, file, chunks })
    }
}

/// A batch of events of one stream, not yet read.
#[derive(Clone, Copy, Debug)]
pub struct EventChunk(Span);

/// The events of a recording. Its chunks can be read in any order, by several threads at once.
#[derive(Debug)]
pub struct EventFile<'a> {
    recording: &'a Recording,
    file: Medium,
    chunks: Vec<EventChunk>,
}

impl EventFile<'_> {
    /// Every whole chunk.
    pub fn chunks(&self) -> &[EventChunk] {
        &self.chunks
    }

    /// Replaces the contents of `events` with those of a chunk, and returns their stream.
    pub fn read(&self, chunk: &EventChunk, events: &mut Vec<Event>) -> Result<StreamId, Error> {
        let Recording { streams, threads, stack_count, descriptors, locks, event_store, .. } = self.recording;
        let defined = |kind: &EventKind, event: &Event| {
            let refers_well = match kind {
                EventKind::Io { .. } => event.values[2] < descriptors.len() as u64,
                EventKind::Sync => event.values[1] < locks.len() as u64,
                _ => true,
            };
            refers_well && event.thread.index() < threads.len() && event.stack.index() < *stack_count
        };
        (chunk.0.read(&self.file).and_then(|bytes| columns::decode(&bytes, events)))
            .filter(|stream| {
                streams
                    .get(stream.index())
                    .is_some_and(|kind| events.iter().all(|event| defined(kind, event)))
            })
            .ok_or_else(|| Error::Damaged(event_store.path().into(), "a chunk of events is unreadable"))
    }
}
