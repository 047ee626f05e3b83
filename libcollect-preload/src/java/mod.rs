//! The Java agent, for what cannot be seen from outside: waits, allocations and the options of `-J`.
//!
//! A JVM announces an agent that comes by its environment or attaches later, and lists one that is
//! among its options. So this one stands between the launcher and `JNI_CreateJavaVM`, and asks for
//! the tool interface as any native code may.

mod events;
mod stacks;
mod tables;

use core::slice;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use erprof_trace_protocol::Record;

pub use self::stacks::Named;
use self::tables::{Jni, Vm, jni};
use crate::hook::invoke;
use crate::recorder::with_recorder;
use crate::session::{self, Session};
use crate::sys;

/// The JVM's own functions.
static CREATE: AtomicUsize = AtomicUsize::new(0);
static FIRST_NATIVE: AtomicUsize = AtomicUsize::new(0);
/// The JVM's table of JNI functions, and the copy that its first thread has for a while.
static TABLE: AtomicUsize = AtomicUsize::new(0);
static COPY: [AtomicUsize; jni::FUNCTIONS] = [const { AtomicUsize::new(0) }; jni::FUNCTIONS];

// What `RTLD_NEXT` and `RTLD_DEFAULT` find depends on the caller, so those see no frame of ours.
hooks! { Java, detour;
    dlsym => |call| {
        let (real, handle, name) = (call.hook.next(), call.argument(0), call.argument(1));
        let is_library = ![libc::RTLD_NEXT, libc::RTLD_DEFAULT].contains(&(handle as _));
        // SAFETY: the program passes a C string.
        let is_ours = || stand_in(unsafe { sys::bytes_of(name) }).is_some();
        if is_library && session::tracing(Family::Java).is_some() && is_ours() { look_up as *const () as usize } else { real }
    };
}

/// What takes the place of a function, and where the real one is kept.
fn stand_in(name: &[u8]) -> Option<(*const (), &'static AtomicUsize)> {
    match name {
        b"JNI_CreateJavaVM" => Some((create as *const (), &CREATE)),
        b"Java_java_lang_System_registerNatives" => Some((first_native as *const (), &FIRST_NATIVE)),
        _ => None,
    }
}

unsafe extern "C" fn look_up(handle: usize, name: usize) -> usize {
    // SAFETY: the program's own call.
    let (real, name) =
        unsafe { (invoke(dlsym::HOOK.next(), [handle, name, 0, 0, 0, 0]), sys::bytes_of(name)) };
    let Some((ours, kept)) = stand_in(name).filter(|_| real != 0) else { return real };
    kept.store(real, Relaxed);
    ours as usize
}

/// `JavaVMInitArgs`
#[repr(C)]
#[derive(Clone, Copy)]
struct Arguments {
    version: i32,
    count: i32,
    /// Each is a C string, and a pointer that goes with it.
    options: *const [usize; 2],
    ignores_unknown: u8,
}

impl Arguments {
    /// With those of `-J` at the end, where they override the others.
    ///
    /// # Safety
    /// The options must be as described.
    unsafe fn extended(self, session: &Session) -> Option<Self> {
        let (added, own) = (session.region.jvm_options(), usize::try_from(self.count).ok()?);
        let count = own + added.clone().count();
        let memory = sys::map(count * size_of::<[usize; 2]>(), None)?;
        // SAFETY: the new memory has room for all, and the rest is the caller's promise.
        let (options, own) = unsafe {
            (slice::from_raw_parts_mut(memory as _, count), (0..own).map(|index| *self.options.add(index)))
        };
        options
            .iter_mut()
            .zip(own.chain(added.map(|text| [text, 0])))
            .for_each(|(slot, option)| *slot = option);
        Some(Self { count: count as i32, options: options.as_ptr(), ..self })
    }
}

unsafe extern "C" fn create(vm: *mut Vm, env: *mut Jni, arguments: &Arguments) -> usize {
    // SAFETY: the program's own call, which on success has stored both interfaces.
    unsafe {
        let mut arguments =
            session::get().and_then(|session| arguments.extended(session)).unwrap_or(*arguments);
        let result =
            invoke(CREATE.load(Relaxed), [vm as usize, env as usize, tables::out(&mut arguments), 0, 0, 0]);
        if let Some(session) =
            session::get().filter(|session| result as i32 == 0 && session.settings.traces_java())
        {
            report(session, events::start(session, *vm, *env).is_some());
        }
        result
    }
}

fn report(session: &Session, works: bool) {
    with_recorder(session, |recorder| recorder.lane.put(session, Record::JavaAgent { works }));
}

/// The first native method that a JVM calls. Soon after, it registers `Unsafe.park`, on which all
/// of `java.util.concurrent` waits. To register that again later would have it print a warning.
unsafe extern "C" fn first_native(env: *mut *const usize, class: usize) -> usize {
    // SAFETY: the JVM's own call. A thread's interface is its pointer to the table.
    unsafe {
        match session::get() {
            Some(session) if CREATE.load(Relaxed) == 0 => report(session, false),
            Some(session) if session.settings.java_wait_threshold.is_some() => {
                COPY.iter().enumerate().for_each(|(index, slot)| slot.store(*(*env).add(index), Relaxed));
                COPY[jni::REGISTER_NATIVES].store(register as *const () as usize, Relaxed);
                TABLE.store(env.replace(COPY.as_ptr().cast()) as usize, Relaxed);
            }
            _ => {}
        }
        invoke(FIRST_NATIVE.load(Relaxed), [env as usize, class, 0, 0, 0, 0])
    }
}

/// Each method is its name, its descriptor and its function.
unsafe extern "C" fn register(
    env: *mut *const usize,
    class: usize,
    methods: *const [usize; 3],
    count: i32,
) -> usize {
    let (table, interface) = (TABLE.load(Relaxed) as *const usize, env as usize);
    // SAFETY: the JVM's own call, in parts, with a function of the same type in place of one.
    unsafe {
        let real = |methods: &[[usize; 3]]| {
            invoke(
                *table.add(jni::REGISTER_NATIVES),
                [interface, class, methods.as_ptr() as usize, methods.len(), 0, 0],
            )
        };
        let methods = if count > 0 { slice::from_raw_parts(methods, count as usize) } else { &[] };
        let is_park = |&[name, descriptor, _]: &[usize; 3]| {
            sys::bytes_of(name) == b"park" && sys::bytes_of(descriptor) == b"(ZJ)V"
        };
        let Some(index) = methods.iter().position(is_park) else { return real(methods) };
        *env = table;
        let [name, descriptor, park] = methods[index];
        let parts =
            [&methods[..index], &[[name, descriptor, events::wrap_park(park)]], &methods[index + 1..]];
        parts.into_iter().map(real).find(|&result| result as i32 != 0).unwrap_or(0)
    }
}
