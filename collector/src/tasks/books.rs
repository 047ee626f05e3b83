//! Where settled samples become events.

use erprof_format::{Event, EventKind, Frame, StreamId, ThreadId, WaitReason};

use crate::accounts::{Place, Sample};
use crate::catalog::SharedCatalog;
use crate::options::Settings;

pub struct Books {
    pub catalog: SharedCatalog,
    pub cpu: Option<StreamId>,
    pub wait: Option<StreamId>,
    /// Counters that are worked out from the scheduler's records, where they cannot be sampled.
    pub switches: Option<StreamId>,
    pub migrations: Option<StreamId>,
    /// Whether the engine takes no samples in the kernel.
    pub blind_to_kernel: bool,
    pub paused: bool,
    /// The CPU time posted so far.
    pub charged: u64,
}

impl Books {
    pub fn open(catalog: SharedCatalog, settings: &Settings) -> Self {
        let stream = |wanted: bool, kind| wanted.then(|| catalog.lock().writer.stream(kind));
        Self {
            cpu: stream(settings.interval.is_some(), EventKind::Cpu),
            wait: stream(settings.options.wall, EventKind::Wait),
            switches: None,
            migrations: None,
            blind_to_kernel: false,
            paused: false,
            charged: 0,
            catalog,
        }
    }

    /// Does nothing for a stream or a thread that is not being recorded.
    pub fn post(&mut self, stream: Option<StreamId>, thread: Option<ThreadId>, samples: &[Sample]) {
        self.post_with(stream, thread, samples, 0);
    }

    pub fn post_waits(&mut self, thread: Option<ThreadId>, samples: &[Sample], reason: WaitReason) {
        self.post_with(self.wait, thread, samples, reason as u64);
    }

    fn post_with(
        &mut self,
        stream: Option<StreamId>,
        thread: Option<ThreadId>,
        samples: &[Sample],
        detail: u64,
    ) {
        let Some((stream, thread)) = stream.zip(thread) else { return };
        let writer = &mut self.catalog.lock().writer;
        for &Sample { time, cpu, place, weight } in samples.iter().filter(|sample| sample.weight > 0) {
            let stack = match place {
                Place::Stack(stack) => stack,
                Place::Row(marker) => writer.stack([Frame::Marker(marker)]),
            };
            let mut event = Event { time, thread, cpu, stack, ..Event::default() };
            event.values[..2].copy_from_slice(&[weight, detail]);
            writer.event(stream, event);
            self.charged += if Some(stream) == self.cpu { weight } else { 0 };
        }
    }
}
