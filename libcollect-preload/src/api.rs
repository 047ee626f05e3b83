//! gprofng's collector API. Each call is one packet to the collector, and returns once that has
//! acted on it. The names with a trailing underscore are Fortran's.

use core::ffi::c_char;

use crate::arch::Saved;
use crate::modules::Loaded;
use crate::session;
use crate::sys::{self, system_call};
use crate::text::Text;

/// A command letter, at most 255 bytes of label, and the null that ends a [`Text`].
type Packet = Text<257>;

pub fn send(packet: &[u8]) {
    session::start();
    let Some(session) = session::get().filter(|session| session.region.header.is_read()) else { return };
    let mut address = Text::<32>::EMPTY;
    address.push(&(libc::AF_UNIX as u16).to_ne_bytes());
    address.append(format_args!("\0erprof-{}", session.address.pid));
    let (address, kind) = (address.bytes(), (libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC) as usize);
    let patiently = |number, arguments: [usize; 4]| loop {
        // SAFETY: each pointer below comes with the length of its memory.
        match unsafe { system_call(number, [arguments[0], arguments[1], arguments[2], arguments[3], 0, 0]) } {
            result if result == -libc::EINTR as isize => {}
            result => break usize::try_from(result).ok(),
        }
    };
    let Some(socket) = patiently(libc::SYS_socket, [libc::AF_UNIX as usize, kind, 0, 0]) else { return };
    let mut answer = 0_u8;
    patiently(libc::SYS_connect, [socket, address.as_ptr() as usize, address.len(), 0])
        .and_then(|_| {
            patiently(
                libc::SYS_sendto,
                [socket, packet.as_ptr() as usize, packet.len(), libc::MSG_NOSIGNAL as usize],
            )
        })
        .and_then(|_| patiently(libc::SYS_read, [socket, &raw mut answer as usize, 1, 0]));
    sys::close(socket);
}

macro_rules! commands {
    ($($($name:ident)|+ => $packet:literal;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {
            send($packet);
        }
    )+)*};
}

commands! {
    collector_pause | collector_pause_ => b"p";
    collector_resume | collector_resume_ => b"r";
    collector_terminate_expt | collector_terminate_expt_ => b"t";
}

macro_rules! labelled_commands {
    ($($name:ident | $fortran:ident => $letter:literal;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(label: *const c_char) {
            let mut packet = Packet::format(format_args!($letter));
            packet.push_untrusted(label as usize);
            send(packet.bytes());
        }

        /// Fortran passes the length apart, and pads with blanks.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $fortran(label: *const u8, length: usize) {
            let mut packet = Packet::format(format_args!($letter));
            if !label.is_null() {
                // SAFETY: the program passes a string of that length. Older compilers pass an `int`.
                packet.push(unsafe { core::slice::from_raw_parts(label, length as u32 as usize) }.trim_ascii_end());
            }
            send(packet.bytes());
        }
    )*};
}

labelled_commands! {
    collector_sample | collector_sample_ => "s";
    collector_snapshot | collector_snapshot_ => "h";
}

/// Names generated code. The arguments are its name, an alias, its source, its start and its size.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn collector_func_load() {
    extern "C" fn handle(frame: &Saved) {
        let [name, _, _, start, size, _] = frame.arguments;
        // HotSpot calls this for each of its stubs wherever it finds it, and would wait each time.
        let caller = Loaded::around(frame.return_address as usize);
        if !caller.is_some_and(|caller| caller.name.to_bytes().ends_with(b"/libjvm.so")) {
            let mut packet = Packet::format(format_args!("f{start:x} {:x} ", (size as i32).max(0)));
            packet.push_untrusted(name);
            send(packet.bytes());
        }
    }
    entry!(plain handle)
}

#[unsafe(no_mangle)]
extern "C" fn collector_func_unload(start: usize) {
    send(Packet::format(format_args!("u{start:x} 0 ")).bytes());
}
