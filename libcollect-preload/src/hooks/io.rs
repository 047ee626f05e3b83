//! Timing an I/O call and reporting it, and the calls that move bytes through a descriptor.

use erprof_trace_protocol::IoOperation::{self, Read, Write};
use erprof_trace_protocol::Record;

use crate::descriptors::Subject;
use crate::hook::{Call, Family};
use crate::process::PROCESS;
use crate::recorder::with_recorder;
use crate::session::{self, Session};

hooks! { Io, plain;
    read | pread | pread64 | readv | preadv | preadv64 | preadv2 | preadv64v2
    | __read_chk | __pread_chk | __pread64_chk => |call| transfer(call, Read);
    recvmsg => |call| receive(call, call.int(2));
    recv | recvfrom => |call| receive(call, call.int(3));
    __recv_chk | __recvfrom_chk => |call| receive(call, call.int(4));
    write | pwrite | pwrite64 | writev | pwritev | pwritev64 | pwritev2 | pwritev64v2 | send | sendto | sendmsg
        => |call| transfer(call, Write);
    recvmmsg => |call| transfer_messages(call, Read);
    sendmmsg => |call| transfer_messages(call, Write);
    sendfile | sendfile64 => |call| copy(call, call.int(1), call.int(0));
    copy_file_range | splice => |call| copy(call, call.int(0), call.int(2));
}

/// A finished call that is yet to be reported.
#[derive(Clone, Copy)]
pub struct Timed<'a> {
    pub result: usize,
    call: Call<'a>,
    ticks: u64,
    /// Set if the call is to be recorded.
    session: Option<&'static Session>,
}

/// The session, if I/O is being recorded just now.
#[inline]
pub fn recording(call: Call<'_>) -> Option<&'static Session> {
    call.hook.next();
    session::tracing(Family::Io).filter(|session| session.is_recording())
}

impl<'a> Timed<'a> {
    #[inline(always)]
    pub fn run(call: Call<'a>, real: impl FnOnce() -> usize) -> Self {
        let session = recording(call);
        let now = || session.map_or(0, |session| session.settings.clock.now().ticks);
        let start = now();
        let result = real();
        Self { result, call, ticks: now().saturating_sub(start), session }
    }

    #[inline(always)]
    pub fn forward(call: Call<'a>) -> Self {
        Self::run(call, || call.forward())
    }

    /// The result as a count, which a failed call lacks.
    pub fn count(&self) -> Option<usize> {
        usize::try_from(self.result as isize).ok()
    }

    /// [`count`](Self::count), for a function that returns `int`.
    pub fn int(&self) -> Option<usize> {
        usize::try_from(self.result as i32).ok()
    }

    /// No bytes, or a failure, for a function that returns `int`.
    pub fn status(&self) -> Option<usize> {
        self.int().map(|_| 0)
    }

    /// Records the call as having moved `bytes`, or as failed, and passes its result on.
    pub fn report(self, operation: IoOperation, subject: Subject, bytes: Option<usize>) -> usize {
        self.report_as(operation, bytes, |session, recorder| {
            PROCESS.descriptors.number(session, recorder, subject)
        })
    }

    #[inline(always)]
    fn report_as(
        self,
        operation: IoOperation,
        bytes: Option<usize>,
        number: impl FnOnce(&Session, &mut crate::recorder::Recorder) -> u32,
    ) -> usize {
        if let Some(session) = self.session {
            with_recorder(session, |recorder| {
                let (number, failed, bytes) =
                    (number(session, recorder), bytes.is_none(), bytes.unwrap_or(0) as u64);
                recorder.event(
                    session,
                    self.call,
                    Record::Io { operation, failed, number, ticks: self.ticks, bytes },
                );
            });
        }
        self.result
    }
}

fn transfer(call: Call<'_>, operation: IoOperation) -> usize {
    let timed = Timed::forward(call);
    timed.report(operation, Subject::Descriptor(call.int(0)), timed.count())
}

/// What is only peeked at counts when it is read.
fn receive(call: Call<'_>, flags: i32) -> usize {
    let timed = Timed::forward(call);
    let bytes = timed.count().map(|count| if flags & libc::MSG_PEEK == 0 { count } else { 0 });
    timed.report(Read, Subject::Descriptor(call.int(0)), bytes)
}

fn transfer_messages(call: Call<'_>, operation: IoOperation) -> usize {
    let timed = Timed::forward(call);
    let messages = call.argument(1) as *const libc::mmsghdr;
    // SAFETY: the kernel has just filled in that many messages.
    let bytes = timed
        .int()
        .map(|count| (0..count).map(|index| unsafe { (*messages.add(index)).msg_len } as usize).sum());
    timed.report(operation, Subject::Descriptor(call.int(0)), bytes)
}

/// A copy within the kernel is a read and a write, which share its time.
fn copy(call: Call<'_>, source: i32, sink: i32) -> usize {
    let mut timed = Timed::forward(call);
    if timed.count().is_some() {
        timed.ticks /= 2;
        timed.report(Read, Subject::Descriptor(source), timed.count());
    }
    timed.report(Write, Subject::Descriptor(sink), timed.count())
}

/// A call that ends a descriptor, and returns `int`. The descriptor is named while it still exists,
/// and forgotten before another thread can be given it.
pub fn close(call: Call<'_>, descriptor: i32) -> usize {
    let subject = Subject::Descriptor(descriptor);
    let number = recording(call).and_then(|session| {
        with_recorder(session, |recorder| PROCESS.descriptors.number(session, recorder, subject))
    });
    PROCESS.descriptors.forget(descriptor..=descriptor);
    let timed = Timed::forward(call);
    number.map_or(timed.result, |number| timed.report_as(IoOperation::Close, timed.status(), |_, _| number))
}
