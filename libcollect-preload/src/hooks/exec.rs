//! Follows the start of other programs, whatever environment they are given. One that could not
//! reach the collector gets an environment without the library, and so starts undisturbed.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::fence;

use erprof_trace_protocol::{ADDRESS_VARIABLE, ExecStage, Record, is_foreign, variables};

use super::files::NAMELESS;
use super::stdio::open_stream;
use crate::arch;
use crate::environment::{Changed, Environment};
use crate::hook::{Call, Hook, invoke};
use crate::process::PROCESS;
use crate::recorder::with_recorder;
use crate::sys::{self, system_call};
use crate::text::Text;
use crate::{modules, session};

unsafe extern "C" {
    static mut environ: usize;
}

fn own_environment() -> usize {
    // SAFETY: libc defines it.
    unsafe { environ }
}

hooks! { Always, plain;
    execve | execvpe => |call| exec(call.hook, call.frame.arguments, call.argument(0), 2);
    execveat => |call| exec(call.hook, call.frame.arguments, call.argument(1), 3);
    fexecve => |call| exec(call.hook, call.frame.arguments, 0, 2);
    execv => |call| exec_path(call, &execve::HOOK, call.argument(1), own_environment());
    execvp => |call| exec_path(call, &execvpe::HOOK, call.argument(1), own_environment());
    execl => |call| exec_list(call, &execve::HOOK, false);
    execlp => |call| exec_list(call, &execvpe::HOOK, false);
    execle => |call| exec_list(call, &execve::HOOK, true);
    system => |call| {
        prepare_shell(call);
        call.forward()
    };
    popen => |call| {
        prepare_shell(call);
        open_stream(call, NAMELESS)
    };
    posix_spawn | posix_spawnp => spawn;
}

hooks! { Always, detour;
    vfork => |call| {
        let real = call.hook.next();
        // The child will borrow this thread's lane, which must not be opened in its name.
        if let Some(session) = session::get().filter(|session| session.region.header.is_read()) {
            with_recorder(session, |_| {});
        }
        real
    };
}

fn report(stage: ExecStage, pid: u32, since: u64, program: usize) {
    if let Some(session) = session::get().filter(|session| session.region.header.is_read()) {
        with_recorder(session, |recorder| {
            recorder.name.clear();
            recorder.name.push_untrusted(program);
            recorder.lane.put_text(session, Record::Exec { stage, pid, since }, recorder.name.bytes());
        });
    }
}

fn names_foreign_program(program: usize) -> bool {
    let mut path = Text::<512>::EMPTY;
    path.push_untrusted(program);
    let is_file =
        || sys::status(path.c_str()).is_some_and(|file| file.st_mode & libc::S_IFMT == libc::S_IFREG);
    // A bare name may be meant for a search of the PATH.
    let file = (path.bytes().contains(&b'/') && is_file()).then(|| sys::open(path.c_str(), libc::O_RDONLY));
    let mut start = [0_u8; 1024];
    if let Some(file) = file.flatten() {
        // SAFETY: the buffer has that length.
        unsafe { system_call(libc::SYS_read, [file, start.as_mut_ptr() as usize, start.len()]) };
        sys::close(file);
    }
    is_foreign(&start)
}

/// How a new program will start, and the environment to give it in place of `given`.
fn prepare(program: usize, given: usize) -> (ExecStage, Option<Changed>) {
    let (Some(library), Some(address)) = (modules::own(), session::address_text()) else {
        return (ExecStage::Untraced, None);
    };
    // SAFETY: the program passes an environment.
    let given = unsafe { Environment::at(given) };
    let traced = session::get()
        .is_some_and(|session| session.is_within_reach() && PROCESS.identity(session).is_some())
        && given.first_item(ADDRESS_VARIABLE).is_none_or(|named| named == address)
        && sys::can_read(library.name)
        && !names_foreign_program(program);
    let changed = given.changed(variables(library.name.to_bytes(), address), traced);
    (if traced { ExecStage::Expected } else { ExecStage::Untraced }, changed)
}

/// Runs `real`, which uses `memory` and may never return. A `vfork` child then leaves the memory
/// to its parent, whose next child frees it.
fn holding(purpose: usize, memory: Option<Changed>, real: impl FnOnce() -> usize) -> usize {
    let hold = |memory: (usize, usize)| {
        let (address, bytes) = arch::local().exec_memory[purpose].replace(memory);
        if bytes != 0 {
            // SAFETY: it was made for an exec that is over.
            unsafe { sys::unmap(address, bytes) };
        }
    };
    hold(memory.map_or((0, 0), |memory| (memory.address, memory.bytes)));
    let result = real();
    hold((0, 0));
    result
}

/// Calls `real`, whose argument at `index` is the environment.
fn exec(real: &Hook, mut arguments: [usize; 6], program: usize, index: usize) -> usize {
    let (real, pid) = (real.next(), sys::pid());
    // Said before looking: a collector that is leaving then either is seen to be gone, or waits.
    report(ExecStage::Expected, pid, u64::MAX, program);
    fence(SeqCst);
    let (stage, changed) = prepare(program, arguments[index]);
    if stage != ExecStage::Expected {
        report(stage, pid, u64::MAX, program);
    }
    arguments[index] = changed.as_ref().map_or(arguments[index], |changed| changed.address);
    // SAFETY: the program's own call.
    let result = holding(0, changed, || unsafe { invoke(real, arguments) });
    report(ExecStage::Failed, pid, u64::MAX, 0);
    result
}

fn exec_path(call: Call<'_>, real: &Hook, list: usize, environment: usize) -> usize {
    exec(real, [call.argument(0), list, environment, 0, 0, 0], call.argument(0), 2)
}

/// Gathers the arguments of the `execl` family, which follow the path up to a null.
fn exec_list(call: Call<'_>, real: &Hook, with_environment: bool) -> usize {
    // SAFETY: only arguments that the caller passed are read.
    let argument = |index: usize| unsafe { *call.frame.argument_address(index + 1) };
    let count = (0..).take_while(|&index| argument(index) != 0).count();
    let bytes = (count + 1) * size_of::<usize>();
    let Some(address) = sys::map(bytes, None) else {
        sys::set_errno(libc::ENOMEM);
        return usize::MAX;
    };
    // SAFETY: the new, zeroed memory has room for the arguments and a null.
    (0..count).for_each(|index| unsafe { *(address as *mut usize).add(index) = argument(index) });
    let environment = if with_environment { argument(count + 1) } else { own_environment() };
    holding(1, Some(Changed { address, bytes }), || exec_path(call, real, address, environment))
}

fn spawn(call: Call<'_>) -> usize {
    let real = call.hook.next();
    let [pid_out, program, actions, attributes, list, given] = call.frame.arguments;
    let since = session::get().map_or(0, |session| session.settings.clock.now().ticks);
    let (stage, changed) = prepare(program, given);
    let environment = changed.as_ref().map_or(given, |changed| changed.address);
    let mut pid = 0_u32;
    let pid_out = if pid_out == 0 { &raw mut pid } else { pid_out as *mut u32 };
    let arguments = [pid_out.expose_provenance(), program, actions, attributes, list, environment];
    // SAFETY: the program's own call, which on success has stored the child's id.
    unsafe {
        let result = holding(0, changed, || invoke(real, arguments));
        if result as i32 == 0 {
            report(stage, *pid_out, since, program);
        }
        result
    }
}

/// `system` and `popen` pass on the process's own environment, through no hook. A changed one must
/// stay for good, as other threads may be reading it.
fn prepare_shell(call: Call<'_>) {
    call.hook.next();
    let (stage, changed) = prepare(0, own_environment());
    if let Some(changed) = changed {
        // SAFETY: programs may assign to it, and libc copies an array that is not its own.
        unsafe { environ = changed.address };
    }
    if stage == ExecStage::Untraced {
        report(stage, 0, u64::MAX, c"/bin/sh".as_ptr() as usize);
    }
}
