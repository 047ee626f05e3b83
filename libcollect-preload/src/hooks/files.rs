//! The calls that make, end and control descriptors, and those that act on paths.

use erprof_trace_protocol::IoOperation::{Open, Other};
use libc::AT_FDCWD;

use super::io::{self, Timed};
use crate::descriptors::{Subject, note_served};
use crate::hook::Call;
use crate::process::PROCESS;

hooks! { Io, plain;
    open | open64 | __open_2 | __open64_2 | creat | creat64
    | mkstemp | mkstemp64 | mkostemp | mkostemp64 | mkstemps | mkstemps64 | mkostemps | mkostemps64
        => |call| create(call, Subject::Path(AT_FDCWD, call.argument(0)));
    openat | openat64 | __openat_2 | __openat64_2 => |call| create(call, Subject::Path(call.int(0), call.argument(1)));
    dup | dup2 | dup3 => |call| create(call, Subject::Descriptor(call.int(0)));
    accept | accept4 => |call| {
        note_served(call.int(0));
        create(call, Subject::Descriptor(call.int(0)))
    };
    socket => |call| create(call, NAMELESS);
    pipe | pipe2 => |call| create_pair(call, call.argument(0));
    socketpair => |call| create_pair(call, call.argument(3));
    fcntl | fcntl64 => |call| match call.int(1) {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => create(call, Subject::Descriptor(call.int(0))),
        // A process group comes back as a negative number.
        libc::F_GETOWN => call.forward(),
        _ => control(call),
    };
    close => |call| io::close(call, call.int(0));
    closedir => |call| {
        // SAFETY: the program passes an open directory, or the null that `closedir` refuses.
        let descriptor = if call.argument(0) == 0 { -1 } else { unsafe { libc::dirfd(call.argument(0) as _) } };
        PROCESS.descriptors.forget(descriptor..=descriptor);
        call.forward()
    };
    close_range => |call| {
        PROCESS.descriptors.forget(call.int(0)..=i32::try_from(call.argument(1) as u32).unwrap_or(i32::MAX));
        call.forward()
    };
    closefrom => |call| {
        PROCESS.descriptors.forget(call.int(0).max(0)..=i32::MAX);
        call.forward()
    };
    fsync | fdatasync | syncfs | sync_file_range | ftruncate | ftruncate64 | fallocate | fallocate64
    | flock | lockf | lockf64 | listen | shutdown => control;
    lseek | lseek64 => |call| {
        let timed = Timed::forward(call);
        timed.report(Other, Subject::Descriptor(call.int(0)), (timed.result as isize != -1).then_some(0))
    };
    connect | bind => |call| {
        let (timed, socket) = (Timed::forward(call), call.int(0));
        // The socket now has an address to be named after; or, if it is still connecting, will have.
        PROCESS.descriptors.forget(socket..=socket);
        timed.report(Other, Subject::Descriptor(socket), timed.status());
        if timed.status().is_none() {
            PROCESS.descriptors.forget(socket..=socket);
        }
        timed.result
    };
    sync => |call| Timed::forward(call).report(Other, NAMELESS, Some(0));
    msync => |call| on_path(call, NAMELESS);
    mkdir | rmdir | unlink | remove | rename | truncate | truncate64
        => |call| on_path(call, Subject::Path(AT_FDCWD, call.argument(0)));
    mkdirat | unlinkat | renameat | renameat2 => |call| on_path(call, Subject::Path(call.int(0), call.argument(1)));
}

/// The subject of a call that concerns no one file.
pub const NAMELESS: Subject = Subject::Path(AT_FDCWD, 0);

/// Reports a call that made `descriptor`, or that failed on `origin`.
pub fn opened(timed: Timed<'_>, descriptor: Option<i32>, origin: Subject) -> usize {
    let Some(descriptor) = descriptor else { return timed.report(Open, origin, None) };
    PROCESS.descriptors.forget(descriptor..=descriptor);
    timed.report(Open, Subject::Descriptor(descriptor), Some(0))
}

fn create(call: Call<'_>, origin: Subject) -> usize {
    let timed = Timed::forward(call);
    opened(timed, timed.int().map(|descriptor| descriptor as i32), origin)
}

fn create_pair(call: Call<'_>, pair: usize) -> usize {
    let timed = Timed::forward(call);
    // SAFETY: on success the kernel has stored two descriptors there.
    let pair = timed.int().map(|_| unsafe { *(pair as *const [i32; 2]) });
    if let Some([_, second]) = pair {
        PROCESS.descriptors.forget(second..=second);
    }
    opened(timed, pair.map(|[first, _]| first), NAMELESS)
}

fn control(call: Call<'_>) -> usize {
    let timed = Timed::forward(call);
    timed.report(Other, Subject::Descriptor(call.int(0)), timed.status())
}

fn on_path(call: Call<'_>, path: Subject) -> usize {
    let timed = Timed::forward(call);
    timed.report(Other, path, timed.status())
}
