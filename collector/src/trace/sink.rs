//! Gathers events, so that the catalog is locked once for many.

use erprof_format::{Blocks, Event, EventKind, IoOperation, StreamId, Writer};

use super::TraceOptions;
use crate::link::Link;

const BATCH: usize = 512;
/// Each with `failed` false and true.
const IO_OPERATIONS: [IoOperation; 5] =
    [IoOperation::Read, IoOperation::Write, IoOperation::Open, IoOperation::Close, IoOperation::Other];
const BLOCKS: [Blocks; 4] = [Blocks::Allocated, Blocks::Temporary, Blocks::Leaked, Blocks::AtPeak];

/// One of the streams that tracing writes.
#[derive(Clone, Copy)]
pub enum Stream {
    Heap(Blocks),
    HeapSize,
    Sync,
    JavaObjects,
    Io(IoOperation, bool),
}

impl Stream {
    const COUNT: usize = BLOCKS.len() + 3 + 2 * IO_OPERATIONS.len();

    #[inline]
    fn index(self) -> usize {
        match self {
            Self::Heap(blocks) => blocks as usize,
            Self::HeapSize => BLOCKS.len(),
            Self::Sync => BLOCKS.len() + 1,
            Self::JavaObjects => BLOCKS.len() + 2,
            Self::Io(operation, failed) => BLOCKS.len() + 3 + 2 * operation as usize + usize::from(failed),
        }
    }
}

pub struct Sink {
    pub link: Link,
    /// A stream that was not asked for has no id.
    streams: [(Option<StreamId>, Vec<Event>); Stream::COUNT],
}

impl Sink {
    /// Defines every stream but Java's at once, so that a metric exists even if nothing adds to it.
    pub fn new(link: Link, options: &TraceOptions) -> Self {
        let mut kinds = Vec::new();
        if let Some(interval) = options.heap_interval() {
            kinds
                .extend(BLOCKS.map(|blocks| {
                    (Stream::Heap(blocks), EventKind::Heap { blocks, sampled: interval != 0 })
                }));
            kinds.push((Stream::HeapSize, EventKind::HeapSize));
        }
        kinds.extend(options.any_wait_threshold().map(|_| (Stream::Sync, EventKind::Sync)));
        for failed in [false, true].into_iter().filter(|_| options.io()) {
            kinds.extend(
                IO_OPERATIONS
                    .map(|operation| (Stream::Io(operation, failed), EventKind::Io { operation, failed })),
            );
        }
        let mut sink = Self { link, streams: Default::default() };
        kinds.into_iter().for_each(|(stream, kind)| sink.define(stream, kind));
        sink
    }

    /// Begins a stream, unless that has been done.
    pub fn define(&mut self, stream: Stream, kind: EventKind) {
        self.streams[stream.index()].0.get_or_insert_with(|| self.link.catalog.lock().writer.stream(kind));
    }

    #[inline]
    pub fn put(&mut self, stream: Stream, event: Event) {
        let events = &mut self.streams[stream.index()].1;
        events.push(event);
        if events.len() == BATCH {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        for (id, events) in self.streams.iter_mut().filter(|(_, events)| !events.is_empty()) {
            if let Some(id) = *id {
                self.link.catalog.lock().writer.events(id, events);
            }
            events.clear();
        }
    }

    /// Whether anything is traced. If not, the library is only there for the collector API.
    pub fn is_wanted(&self) -> bool {
        self.streams.iter().any(|(id, _)| id.is_some())
    }

    /// Says which events are missing.
    pub fn notice(&self, text: &str) {
        self.note(text);
        self.link.catalog.lock().speak();
    }

    /// The same, for what the user need not hear at once.
    pub fn note(&self, text: &str) {
        self.link.catalog.lock().note(text, Writer::gap);
    }
}
