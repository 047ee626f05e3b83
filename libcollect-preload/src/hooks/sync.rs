//! Waits: for locks, conditions, semaphores, barriers, threads and bare futexes.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use erprof_trace_protocol::{LockKind, Record};

use crate::hook::{Call, Family, invoke};
use crate::process::PROCESS;
use crate::recorder::with_recorder;
use crate::session::{self, Session};

hooks! { Sync, plain;
    pthread_mutex_lock | pthread_mutex_timedlock | pthread_mutex_clocklock | mtx_lock | mtx_timedlock
        => |call| wait(call, LockKind::Mutex, call.argument(0));
    pthread_rwlock_rdlock | pthread_rwlock_timedrdlock | pthread_rwlock_clockrdlock
    | pthread_rwlock_wrlock | pthread_rwlock_timedwrlock | pthread_rwlock_clockwrlock
        => |call| wait(call, LockKind::ReadWrite, call.argument(0));
    pthread_cond_clockwait | cnd_wait | cnd_timedwait => |call| wait(call, LockKind::Condition, call.argument(0));
    sem_wait | sem_timedwait | sem_clockwait => |call| wait(call, LockKind::Semaphore, call.argument(0));
    pthread_barrier_wait => |call| wait(call, LockKind::Barrier, call.argument(0));
    pthread_join | pthread_timedjoin_np | pthread_clockjoin_np | thrd_join => |call| wait(call, LockKind::Join, 0);
}

// A hook catches the callers of every version, and the two versions lay a condition out
// differently. So all who touch one are led to the current version.
hooks! { Sync, plain;
    pthread_cond_wait | pthread_cond_timedwait => |call| wait(call, LockKind::Condition, call.argument(0));
    pthread_cond_init | pthread_cond_destroy | pthread_cond_signal | pthread_cond_broadcast => stand_aside;
}

// Some system calls return twice, or on another stack, and none of those may see a frame of ours.
hooks! { Always, detour;
    syscall => |call| {
        let real = call.hook.next();
        match call.argument(0) as i64 {
            libc::SYS_futex if is_futex_wait(call.int(2)) => futex_wait as *const () as usize,
            libc::SYS_futex_waitv => futex_wait as *const () as usize,
            libc::SYS_close => {
                PROCESS.descriptors.forget(call.int(1)..=call.int(1));
                real
            }
            libc::SYS_dup2 | libc::SYS_dup3 => {
                PROCESS.descriptors.forget(call.int(2)..=call.int(2));
                real
            }
            libc::SYS_execve => direct_exec as *const () as usize,
            _ => real,
        }
    };
}

fn stand_aside(call: Call<'_>) -> usize {
    call.hook.bypass();
    call.forward()
}

fn is_futex_wait(operation: i32) -> bool {
    use libc::{FUTEX_LOCK_PI, FUTEX_LOCK_PI2, FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAIT_REQUEUE_PI};
    [FUTEX_WAIT, FUTEX_WAIT_BITSET, FUTEX_WAIT_REQUEUE_PI, FUTEX_LOCK_PI, FUTEX_LOCK_PI2]
        .contains(&(operation & libc::FUTEX_CMD_MASK))
}

#[unsafe(naked)]
extern "C" fn futex_wait() {
    extern "C" fn handle(frame: &crate::arch::Saved) -> usize {
        let call = Call { hook: &syscall::HOOK, frame };
        let [number, a, b, c, d, e] = frame.arguments;
        let address = if number == libc::SYS_futex as usize { a } else { 0 };
        // SAFETY: the program's own call. `syscall` always reads a seventh argument from the stack.
        timed(call, LockKind::Futex, address, || unsafe {
            let real: unsafe extern "C" fn(usize, ...) -> usize = core::mem::transmute(call.hook.next());
            real(number, a, b, c, d, e, *frame.argument_address(6))
        })
    }
    entry!(plain handle)
}

/// `syscall(SYS_execve, ...)`, as the call that it stands for.
unsafe extern "C" fn direct_exec(_number: usize, path: usize, arguments: usize, environment: usize) -> isize {
    // SAFETY: the program's own call.
    unsafe {
        invoke(super::exec::execve::HOOK.route(), [path, arguments, environment, 0, 0, 0]) as i32 as isize
    }
}

fn wait(call: Call<'_>, kind: LockKind, address: usize) -> usize {
    call.hook.next();
    timed(call, kind, address, || call.forward())
}

#[inline(always)]
fn timed(call: Call<'_>, kind: LockKind, address: usize, real: impl FnOnce() -> usize) -> usize {
    let Some(session) = session::tracing(Family::Sync) else { return real() };
    let start = session.settings.clock.now().ticks;
    let result = real();
    let ticks = session.settings.clock.now().ticks.saturating_sub(start);
    if Some(ticks) >= session.settings.wait_threshold && session.is_recording() {
        record_wait(session, call, Record::Wait { kind, address: address as u64, ticks }, address);
    }
    result
}

#[inline(never)]
fn record_wait(session: &Session, call: Call<'_>, record: Record, address: usize) {
    let local = crate::arch::local();
    if local.is_in_java_wait.get() || local.is_in_agent.get() {
        return;
    }
    with_recorder(session, |recorder| {
        // A global lock is named after its module's symbol.
        recorder.stack.general.announce(session, &mut recorder.lane, address);
        recorder.event(session, call, record);
    });
}

/// A lock that can be had at once is no wait, and needs no clock.
pub fn take_shortcuts(session: &Session) {
    /// The index of `__kind` among a mutex's words, and its flag for a robust one.
    const KIND: usize = 4;
    const ROBUST: u32 = 16;

    unsafe extern "C" fn lock_mutex(mutex: usize) -> usize {
        // SAFETY: the program passes a mutex.
        unsafe {
            // Trying a robust mutex that is beyond recovery would leave it locked.
            if (*(mutex as *const AtomicU32).add(KIND)).load(Relaxed) & ROBUST == 0
                && libc::pthread_mutex_trylock(mutex as _) == 0
            {
                return 0;
            }
            pthread_mutex_lock::traced(mutex)
        }
    }

    unsafe extern "C" fn lock_to_read(lock: usize) -> usize {
        // SAFETY: the program passes a lock.
        unsafe {
            if libc::pthread_rwlock_tryrdlock(lock as _) == 0 {
                0
            } else {
                pthread_rwlock_rdlock::traced(lock)
            }
        }
    }

    unsafe extern "C" fn lock_to_write(lock: usize) -> usize {
        // SAFETY: the program passes a lock.
        unsafe {
            if libc::pthread_rwlock_trywrlock(lock as _) == 0 {
                0
            } else {
                pthread_rwlock_wrlock::traced(lock)
            }
        }
    }

    if session.settings.wait_threshold != Some(0) {
        pthread_mutex_lock::HOOK.set_route(lock_mutex as *const ());
        pthread_rwlock_rdlock::HOOK.set_route(lock_to_read as *const ());
        pthread_rwlock_wrlock::HOOK.set_route(lock_to_write as *const ());
    }
}
