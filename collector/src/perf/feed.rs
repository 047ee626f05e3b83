//! The records of all rings, in order of time.
//!
//! The recorder empties the rings whenever it wakes. A thread that does nothing else empties them
//! when they fill up sooner, so that no record is lost while the recorder is busy.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::record::Record;
use super::ring::Ring;

/// Holds one sample.
const SMALLEST_RING: usize = 128 << 10;
/// What any user may lock for each processor.
const ALLOWED_RING: usize = 512 << 10;
const ALL_RINGS: usize = 16 << 20;
/// Bounds our memory when the recorder stalls. Beyond it the kernel drops records, and says so.
const WAITING_BATCHES: usize = 16;

struct Shared {
    rings: Vec<Ring>,
    /// Held while draining, and until the batch is queued.
    turn: Mutex<()>,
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
    /// Opens a ring of up to `bytes` for each processor.
    pub fn open(cpus: &[u32], bytes: usize) -> io::Result<Self> {
        let mut bytes = bytes.min((ALL_RINGS / cpus.len().next_power_of_two()).max(ALLOWED_RING));
        let rings = loop {
            match cpus.iter().map(|&cpu| Ring::open(cpu, bytes)).collect() {
                Ok(rings) => break rings,
                // Locked memory is rationed, and other recordings of this user draw on it too.
                Err(_) if bytes > SMALLEST_RING => bytes /= 2,
                Err(cause) => return Err(cause),
            }
        };
        let shared = Arc::new(Shared { rings, turn: Mutex::new(()) });
        let (queue, batches) = crossbeam_channel::bounded(WAITING_BATCHES);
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
        let turn = self.shared.turn.lock().unwrap_or_else(PoisonError::into_inner);
        self.backlog.extend(self.batches.try_iter().flatten());
        self.shared.rings.iter().for_each(|ring| ring.drain(&mut self.backlog));
        drop(turn);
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
        if queue.is_full() {
            std::thread::sleep(Duration::from_millis(1));
            continue;
        }
        let _turn = shared.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let mut batch = Vec::new();
        shared.rings.iter().for_each(|ring| ring.drain(&mut batch));
        let _ = queue.send(batch);
    }
}
