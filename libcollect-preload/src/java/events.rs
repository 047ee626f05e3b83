//! Waits for monitors, parked threads and sampled objects.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use erprof_trace_protocol::{JavaFrame, LockKind, Record};

use super::stacks::Agent;
use super::tables::{Jni, Jvmti, Vm, jni, jvmti, out};
use crate::arch;
use crate::hook::invoke;
use crate::session::{self, Session};

/// The tool interface, once the agent has started.
static TOOL: AtomicUsize = AtomicUsize::new(0);
/// The id of the field in which a thread holds what it is parked for.
static BLOCKER_FIELD: AtomicUsize = AtomicUsize::new(0);
static PARK: AtomicUsize = AtomicUsize::new(0);

/// Asks a JVM that has just been created for the events that are to be traced.
pub fn start(session: &Session, vm: Vm, env: Jni) -> Option<()> {
    let (tool, settings) = (vm.jvmti()?, session.settings);
    let events = [
        (jvmti::MONITOR_WAIT, wait_begins as *const ()),
        (jvmti::MONITOR_WAITED, notified as *const ()),
        (jvmti::MONITOR_CONTENDED_ENTER, wait_begins as *const ()),
        (jvmti::MONITOR_CONTENDED_ENTERED, entered as *const ()),
        (jvmti::SAMPLED_OBJECT_ALLOC, allocated as *const ()),
    ];
    let [waits @ .., objects] = events.map(|(event, _)| event);
    let mut callbacks = [0; jvmti::SAMPLED_OBJECT_ALLOC + 1 - jvmti::FIRST_EVENT];
    events.iter().for_each(|&(event, callback)| callbacks[event - jvmti::FIRST_EVENT] = callback as usize);
    let text = |text: &core::ffi::CStr| text.as_ptr() as usize;
    // SAFETY: the arguments are as the headers declare them.
    unsafe {
        let thread = env.call(jni::FIND_CLASS, [text(c"java/lang/Thread")]);
        if env.call(jni::EXCEPTION_CHECK, []) as u8 == 0 {
            BLOCKER_FIELD.store(
                env.call(jni::GET_FIELD_ID, [thread, text(c"parkBlocker"), text(c"Ljava/lang/Object;")]),
                Relaxed,
            );
        }
        env.call(jni::EXCEPTION_CLEAR, []);
        env.call(jni::DELETE_LOCAL_REF, [thread]);
        let add = |mut capabilities: u128| tool.attempt(jvmti::ADD_CAPABILITIES, [out(&mut capabilities)]);
        let enable = |event| tool.attempt(jvmti::SET_EVENT_NOTIFICATION_MODE, [1, event, 0]);
        add(jvmti::CAN_GET_SOURCE_FILE_NAME
            | jvmti::CAN_GET_LINE_NUMBERS
            | jvmti::CAN_GENERATE_MONITOR_EVENTS)?;
        tool.attempt(jvmti::SET_EVENT_CALLBACKS, [out(&mut callbacks), size_of_val(&callbacks)])?;
        if settings.java_wait_threshold.is_some() {
            waits.into_iter().try_for_each(enable)?;
            TOOL.store(tool.address(), Release);
        }
        // This comes last, since only one agent at a time can sample objects.
        if let Some(interval) = settings.java_heap_interval {
            add(jvmti::CAN_GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS)?;
            tool.attempt(jvmti::SET_HEAP_SAMPLING_INTERVAL, [interval as usize])?;
            enable(objects)?;
        }
    }
    Some(())
}

fn now() -> u64 {
    session::get().map_or(0, |session| session.settings.clock.now().ticks)
}

/// The start is kept by the JVM, since a virtual thread may go on in another thread of the kernel's.
extern "C" fn wait_begins(tool: Jvmti) {
    arch::local().is_in_java_wait.set(true);
    // SAFETY: it keeps a word for the current thread.
    unsafe { tool.call(jvmti::SET_THREAD_LOCAL_STORAGE, [0, now() as usize]) };
}

extern "C" fn notified(tool: Jvmti, env: Jni, _thread: usize, object: usize) {
    monitor_wait_ends(tool, env, object, LockKind::Notification);
}

extern "C" fn entered(tool: Jvmti, env: Jni, _thread: usize, object: usize) {
    monitor_wait_ends(tool, env, object, LockKind::Monitor);
}

fn monitor_wait_ends(tool: Jvmti, env: Jni, object: usize, kind: LockKind) {
    // SAFETY: both are about the current thread's word.
    let start = unsafe {
        let start = tool.get(jvmti::GET_THREAD_LOCAL_STORAGE, 0);
        tool.call(jvmti::SET_THREAD_LOCAL_STORAGE, [0, 0]);
        start
    };
    wait_ends(tool, env, start as u64, || (kind, object));
}

/// Records a wait, unless it is brief or its `start` was not seen. `subject` gives its object.
fn wait_ends(tool: Jvmti, env: Jni, start: u64, subject: impl FnOnce() -> (LockKind, usize)) {
    arch::local().is_in_java_wait.set(false);
    let ticks = now().saturating_sub(start);
    let is_long = |session: &&Session| {
        start != 0 && session.settings.java_wait_threshold.is_some_and(|least| ticks >= least)
    };
    let Some(session) = session::get().filter(is_long) else { return };
    Agent::record(session, tool, env, |agent| {
        let (kind, object) = subject();
        let address = agent.class_of(object);
        (Record::Wait { kind, address, ticks }, JavaFrame::Method { id: 0, bytecode: 0 })
    });
}

/// Gives the function to register in place of the JVM's `Unsafe.park`.
pub fn wrap_park(real: usize) -> usize {
    PARK.store(real, Relaxed);
    park as *const () as usize
}

unsafe extern "C" fn park(env: Jni, this: usize, is_absolute: usize, time: usize) {
    let (tool, start) = (TOOL.load(Acquire), now());
    arch::local().is_in_java_wait.set(tool != 0);
    // SAFETY: the JVM's own call. The field is one of every thread's, and the references that are
    // made here end with this native method.
    unsafe {
        invoke(PARK.load(Relaxed), [env.address(), this, is_absolute, time, 0, 0]);
        if tool != 0 {
            wait_ends(Jvmti::at(tool), env, start, || {
                let (mut thread, field) = (0, BLOCKER_FIELD.load(Relaxed));
                let found = Jvmti::at(tool)
                    .attempt(jvmti::GET_CURRENT_THREAD, [out(&mut thread)])
                    .filter(|()| field != 0);
                (LockKind::Blocker, found.map_or(0, |()| env.call(jni::GET_OBJECT_FIELD, [thread, field])))
            });
        }
    }
}

extern "C" fn allocated(tool: Jvmti, env: Jni, _thread: usize, _object: usize, class: usize, size: u64) {
    if let Some(session) = session::get() {
        Agent::record(session, tool, env, |agent| {
            (Record::JavaObject { size }, JavaFrame::New { class: agent.class(class) })
        });
    }
}
