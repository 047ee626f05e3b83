//! What we inherited before Rust's runtime changed it, so that the target can inherit the same.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

/// A closed pipe or a file size limit must be an error for us, and not our death.
const IGNORED: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];

struct Inherited {
    /// The disposition of each of `IGNORED`.
    dispositions: [libc::sighandler_t; 2],
    /// Which of stdin, stdout and stderr were closed. The runtime opens /dev/null on those.
    closed: [bool; 3],
    /// The address and length of our command line.
    command_line: (usize, usize),
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

/// glibc runs this before `main`, with `main`'s arguments.
#[used]
#[unsafe(link_section = ".init_array")]
static CAPTURE: extern "C" fn(c_int, *const *const c_char) = capture;

extern "C" fn capture(count: c_int, arguments: *const *const c_char) {
    // SAFETY: the kernel lays out `count` strings, one after another. No handler is installed.
    let inherited = unsafe {
        let arguments = std::slice::from_raw_parts(arguments, count as usize);
        let length = arguments.iter().map(|&argument| CStr::from_ptr(argument).count_bytes() + 1).sum();
        Inherited {
            dispositions: IGNORED.map(|signal| libc::signal(signal, libc::SIG_IGN)),
            closed: [0, 1, 2].map(|descriptor| libc::fcntl(descriptor, libc::F_GETFD) < 0),
            command_line: (arguments.first().map_or(0, |&first| first as usize), length),
        }
    };
    let _ = INHERITED.set(inherited);
}

/// Undoes the runtime's changes, in a child that is about to exec.
pub fn restore() {
    let Some(inherited) = INHERITED.get() else { return };
    for (signal, disposition) in IGNORED.into_iter().zip(inherited.dispositions) {
        super::signals::set_disposition(signal, disposition);
    }
    for descriptor in (0..3).filter(|&descriptor| inherited.closed[descriptor as usize]) {
        // SAFETY: nothing owns these descriptors.
        unsafe { libc::close(descriptor) };
    }
}

/// Blanks what `ps` shows of this process's command line, in a child that never reads it again.
pub fn blank_command_line() {
    if let Some(&Inherited { command_line: (start @ 1.., length), .. }) = INHERITED.get() {
        // SAFETY: the strings are writable and ours, and Rust keeps no reference into them.
        unsafe { std::ptr::write_bytes(start as *mut u8, 0, length) };
    }
}

/// Lets go of all that we inherited but stderr, so that a pipe ends when the target closes it.
pub fn release_descriptors() {
    for descriptor in
        crate::procfs::numbered_entries("/proc/self/fd").into_iter().filter(|&number| number > 2)
    {
        // SAFETY: each descriptor that we opened is close-on-exec, so the others have no owner.
        unsafe {
            if libc::fcntl(descriptor, libc::F_GETFD) == 0 {
                libc::close(descriptor);
            }
        }
    }
    if let Ok(null) = std::fs::File::options().read(true).write(true).open("/dev/null") {
        let _ = (nix::unistd::dup2_stdin(&null), nix::unistd::dup2_stdout(&null));
    }
}
