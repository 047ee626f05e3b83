//! C streams. libc's own reads and writes beneath them pass through no hook, so a stream's calls
//! count the bytes that the program gave or got.

use erprof_trace_protocol::IoOperation::{self, Other, Read, Write};
use libc::AT_FDCWD;

use super::files::{NAMELESS, opened};
use super::io::{self, Timed};
use crate::descriptors::Subject;
use crate::hook::{Call, Hook, invoke};
use crate::sys;

unsafe extern "C" {
    static stdin: usize;
    static stdout: usize;
    fn fileno_unlocked(stream: usize) -> i32;
    fn ferror_unlocked(stream: usize) -> i32;
}

fn input() -> usize {
    // SAFETY: libc defines it.
    unsafe { stdin }
}

fn output() -> usize {
    // SAFETY: libc defines it.
    unsafe { stdout }
}

hooks! { Io, plain;
    fopen | fopen64 => |call| open_stream(call, Subject::Path(AT_FDCWD, call.argument(0)));
    freopen | freopen64 => |call| {
        let old = descriptor_of(call.argument(2)).unwrap_or(-1);
        crate::process::PROCESS.descriptors.forget(old..=old);
        open_stream(call, Subject::Path(AT_FDCWD, call.argument(0)))
    };
    tmpfile | tmpfile64 => |call| open_stream(call, NAMELESS);
    fclose | pclose => |call| descriptor_of(call.argument(0)).map_or_else(|| call.forward(), |descriptor| io::close(call, descriptor));
    fflush | fflush_unlocked | fseek | fseeko | fseeko64 | fsetpos | fsetpos64 => |call| {
        let timed = Timed::forward(call);
        match call.argument(0) {
            0 => timed.report(Other, NAMELESS, timed.status()),
            stream => report(timed, Other, stream, timed.status()),
        }
    };
    rewind => |call| report(Timed::forward(call), Other, call.argument(0), Some(0));

    fread | fread_unlocked => |call| items(call, Read, call.argument(1), call.argument(3));
    __fread_chk | __fread_unlocked_chk => |call| items(call, Read, call.argument(2), call.argument(4));
    fgets | fgets_unlocked => |call| get_line(call, call.argument(2));
    __fgets_chk | __fgets_unlocked_chk => |call| get_line(call, call.argument(3));
    getline => |call| get(Timed::forward(call), call.argument(2), Timed::count);
    getdelim | __getdelim => |call| get(Timed::forward(call), call.argument(3), Timed::count);
    fgetc | getc | _IO_getc | fgetc_unlocked | getc_unlocked => |call| get(Timed::forward(call), call.argument(0), one);
    getchar | getchar_unlocked => |call| get(Timed::forward(call), input(), one);
    vfscanf | __isoc99_vfscanf | __isoc23_vfscanf => |call| scan(call, call.argument(0), || call.forward());
    vscanf | __isoc99_vscanf | __isoc23_vscanf => |call| scan(call, input(), || call.forward());

    fwrite | fwrite_unlocked => |call| items(call, Write, call.argument(1), call.argument(3));
    fputs | fputs_unlocked => |call| put_text(call, call.argument(1), 0);
    puts => |call| put_text(call, output(), 1);
    fputc | putc | _IO_putc | fputc_unlocked | putc_unlocked => |call| put(Timed::forward(call), call.argument(1), one);
    putchar | putchar_unlocked => |call| put(Timed::forward(call), output(), one);
    vfprintf | __vfprintf_chk => |call| put(Timed::forward(call), call.argument(0), Timed::int);
    vprintf | __vprintf_chk => |call| put(Timed::forward(call), output(), Timed::int);
    vdprintf | __vdprintf_chk => |call| print_to_descriptor(call, Timed::forward(call));
}

hooks! { Io, variadic;
    fprintf => |call| put(print(call, &vfprintf::HOOK, 2), call.argument(0), Timed::int);
    __fprintf_chk => |call| put(print(call, &__vfprintf_chk::HOOK, 3), call.argument(0), Timed::int);
    printf => |call| put(print(call, &vprintf::HOOK, 1), output(), Timed::int);
    __printf_chk => |call| put(print(call, &__vprintf_chk::HOOK, 2), output(), Timed::int);
    dprintf => |call| print_to_descriptor(call, print(call, &vdprintf::HOOK, 2));
    __dprintf_chk => |call| print_to_descriptor(call, print(call, &__vdprintf_chk::HOOK, 3));
    fscanf => |call| scan(call, call.argument(0), || with_list(call, &vfscanf::HOOK, 2));
    __isoc99_fscanf => |call| scan(call, call.argument(0), || with_list(call, &__isoc99_vfscanf::HOOK, 2));
    __isoc23_fscanf => |call| scan(call, call.argument(0), || with_list(call, &__isoc23_vfscanf::HOOK, 2));
    scanf => |call| scan(call, input(), || with_list(call, &vscanf::HOOK, 1));
    __isoc99_scanf => |call| scan(call, input(), || with_list(call, &__isoc99_vscanf::HOOK, 1));
    __isoc23_scanf => |call| scan(call, input(), || with_list(call, &__isoc23_vscanf::HOOK, 1));
}

/// A stream in memory, or one that the program implements, has none.
fn descriptor_of(stream: usize) -> Option<i32> {
    // SAFETY: the program passes an open stream.
    let descriptor = (stream != 0).then(|| sys::keeping_errno(|| unsafe { fileno_unlocked(stream) }));
    descriptor.filter(|&descriptor| descriptor >= 0)
}

fn report(timed: Timed<'_>, operation: IoOperation, stream: usize, bytes: Option<usize>) -> usize {
    descriptor_of(stream)
        .map_or(timed.result, |descriptor| timed.report(operation, Subject::Descriptor(descriptor), bytes))
}

pub fn open_stream(call: Call<'_>, origin: Subject) -> usize {
    let timed = Timed::forward(call);
    opened(timed, descriptor_of(timed.result), origin)
}

/// What to report of a call that moved nothing: the end of the file is no failure.
fn nothing(stream: usize) -> Option<usize> {
    // SAFETY: the program passes an open stream.
    (stream != 0 && unsafe { ferror_unlocked(stream) } == 0).then_some(0)
}

fn one(timed: &Timed<'_>) -> Option<usize> {
    timed.int().map(|_| 1)
}

fn get<'a>(timed: Timed<'a>, stream: usize, bytes: fn(&Timed<'a>) -> Option<usize>) -> usize {
    report(timed, Read, stream, bytes(&timed).or_else(|| nothing(stream)))
}

fn put<'a>(timed: Timed<'a>, stream: usize, bytes: fn(&Timed<'a>) -> Option<usize>) -> usize {
    report(timed, Write, stream, bytes(&timed))
}

fn items(call: Call<'_>, operation: IoOperation, size: usize, stream: usize) -> usize {
    let timed = Timed::forward(call);
    let bytes = Some(timed.result.saturating_mul(size)).filter(|&bytes| bytes != 0);
    report(timed, operation, stream, bytes.or_else(|| nothing(stream)))
}

fn get_line(call: Call<'_>, stream: usize) -> usize {
    get(Timed::forward(call), stream, |line| {
        // SAFETY: the result is null, or the line.
        (line.result != 0).then(|| unsafe { sys::bytes_of(line.result) }.len())
    })
}

fn put_text(call: Call<'_>, stream: usize, newlines: usize) -> usize {
    let timed = Timed::forward(call);
    // SAFETY: the real function has just read the string.
    report(
        timed,
        Write,
        stream,
        timed.int().map(|_| unsafe { sys::bytes_of(call.argument(0)) }.len() + newlines),
    )
}

/// Passes a variadic call on to its twin, which takes a `va_list` after the `named` arguments.
fn with_list(call: Call<'_>, twin: &Hook, named: usize) -> usize {
    let (mut arguments, mut list) = (call.frame.arguments, call.frame.rest(named));
    arguments[named] = (&raw mut list).expose_provenance();
    // SAFETY: libc does the same with the program's call.
    unsafe { invoke(twin.next(), arguments) }
}

fn print<'a>(call: Call<'a>, twin: &Hook, named: usize) -> Timed<'a> {
    Timed::run(call, || with_list(call, twin, named))
}

fn print_to_descriptor(call: Call<'_>, timed: Timed<'_>) -> usize {
    timed.report(Write, Subject::Descriptor(call.int(0)), timed.int())
}

/// Only the stream's position tells how much `scanf` took, and a pipe has none.
fn scan(call: Call<'_>, stream: usize, real: impl FnOnce() -> usize) -> usize {
    if io::recording(call).is_none() || descriptor_of(stream).is_none() {
        return real();
    }
    // SAFETY: the program passes an open stream.
    let position = || sys::keeping_errno(|| unsafe { libc::ftello(stream as _) });
    let start = position();
    let timed = Timed::run(call, real);
    let bytes = if start < 0 { 0 } else { usize::try_from(position() - start).unwrap_or(0) };
    report(timed, Read, stream, timed.int().or_else(|| nothing(stream)).map(|_| bytes))
}
