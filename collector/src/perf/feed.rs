//! The records of all rings, in order of time.
//!
//! The recorder empties the rings whenever it wakes. A thread that does nothing else empties them
//! when they fill up sooner, so that no record is lost while the recorder is busy.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::record::Record;
use super::ring::Ring;

/// Holds one sample.
const SMALLEST_RING: usize = 128 << 10;
/// What any user may lock for each processor.
const ALLOWED_RING: usize = 512 << 10;
/// Holds 64 samples, since each takes room for a whole copy of the stack.
const LARGEST_RING: usize = 4 << 20;
const ALL_RINGS: usize = 32 << 20;
/// Bounds our memory when the recorder stalls. Beyond it the kernel drops records, and says so.
const MOST_WAITING_BYTES: usize = 32 << 20;

struct Shared {
    rings: Vec<Ring>,
    /// The bytes in the queue. Held while draining, and until the batch is queued.
    waiting: Mutex<usize>,
}

impl Shared {
    fn waiting(&self) -> MutexGuard<'_, usize> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn drain(&self, records: &mut Vec<Record>) {
        self.rings.iter().for_each(|ring| ring.drain(records));
    }
}

pub struct Feed {
    shared: Arc<Shared>,
    batches: Receiver<Vec<Record>>,
    /// Read already, but too new to be sure that nothing older is still to come.
    backlog: Vec<Record>,
    /// The thread ends when this is closed.
    _lifeline: UnixStream,
}

impl Feed {
    /// Opens a ring for each processor.
    pub fn open(cpus: &[u32]) -> io::Result<Self> {
        let mut bytes = (ALL_RINGS / cpus.len().next_power_of_two()).clamp(ALLOWED_RING, LARGEST_RING);
        let rings = loop {
            match cpus.iter().map(|&cpu| Ring::open(cpu, bytes)).collect() {
                Ok(rings) => break rings,
                // Locked memory is rationed, and other recordings of this user draw on it too.
                Err(_) if bytes > SMALLEST_RING => bytes /= 2,
                Err(cause) => return Err(cause),
            }
        };
        let shared = Arc::new(Shared { rings, waiting: Mutex::new(0) });
        let (queue, batches) = crossbeam_channel::unbounded();
        let (lifeline, threads_end) = UnixStream::pair()?;
        let for_thread = shared.clone();
        std::thread::Builder::new()
            .name("drain".into())
            .spawn(move || keep_draining(&for_thread, &queue, &threads_end))?;
        Ok(Self { shared, batches, backlog: Vec::new(), _lifeline: lifeline })
    }

    pub fn rings(&self) -> &[Ring] {
        &self.shared.rings
    }

    /// The records from before `time`, which must have passed. Whatever led to one of them, such
    /// as the mapping that a sample lies in, was published before that time too.
    pub fn take_until(&mut self, time: u64) -> Vec<Record> {
        let (mut waiting, mut newest) = (self.shared.waiting(), Vec::new());
        let batches: Vec<_> = self.batches.try_iter().collect();
        self.shared.drain(&mut newest);
        *waiting = 0;
        drop(waiting);
        self.backlog.extend(batches.into_iter().flatten().chain(newest));
        self.backlog.sort_by_key(|record| record.time);
        let newer = self.backlog.split_off(self.backlog.partition_point(|record| record.time < time));
        std::mem::replace(&mut self.backlog, newer)
    }
}

fn keep_draining(shared: &Shared, queue: &Sender<Vec<Record>>, lifeline: &UnixStream) {
    let descriptors =
        std::iter::once(lifeline.as_fd()).chain(shared.rings.iter().map(|ring| ring.owner.0.as_fd()));
    let mut watched: Vec<_> =
        descriptors.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
    while poll(&mut watched, PollTimeout::NONE).is_err() || watched[0].any() != Some(true) {
        let (mut waiting, mut batch) = (shared.waiting(), Vec::new());
        if *waiting > MOST_WAITING_BYTES {
            drop(waiting);
            std::thread::sleep(Duration::from_millis(1));
            continue;
        }
        shared.drain(&mut batch);
        *waiting += batch.iter().map(Record::size).sum::<usize>();
        let _ = queue.send(batch);
    }
}
