//! How a libc function is replaced.
//!
//! The exported name only jumps to the hook's *route*. That starts out as an entry which saves the
//! caller's registers and runs the hook's body; where there is nothing to trace it becomes the
//! real function, and the hook costs one jump.

use core::ffi::CStr;

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicPtr, AtomicUsize};

use crate::arch::Saved;
use crate::{lookup, session, sys};

/// Which option a hook serves.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Heap,
    Io,
    Sync,
    /// The Java agent's.
    Java,
    /// Needed whatever is traced.
    Always,
}

#[repr(C)]
pub struct Hook {
    route: AtomicPtr<()>,
    next: AtomicUsize,
    pub name: &'static CStr,

    pub family: Family,
}

/// Stands in for a function that this libc lacks.
extern "C" fn absent() -> isize {
    sys::set_errno(libc::ENOSYS);
    -1
}

impl Hook {
    pub const fn new(entry: *mut (), name: &'static str, family: Family) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!() };
        Self { route: AtomicPtr::new(entry), next: AtomicUsize::new(0), name, family }
    }

    pub fn all() -> &'static [Self] {
        unsafe extern "C" {
            static __start_erprof_hooks: u8;
            static __stop_erprof_hooks: u8;
        }
        let (start, stop) = (&raw const __start_erprof_hooks, &raw const __stop_erprof_hooks);
        // SAFETY: the linker puts these names around a section that holds only hooks.
        unsafe { core::slice::from_raw_parts(start.cast(), (stop.addr() - start.addr()) / size_of::<Self>()) }
    }

    /// The function that the program would have called without this library.
    #[inline]
    pub fn next(&self) -> usize {
        match self.next.load(Relaxed) {
            0 => self.resolve(),
            next => next,
        }
    }

    /// [`next`](Self::next), for a route that is only set after it is known.
    #[inline]
    pub fn resolved(&self) -> usize {
        self.next.load(Relaxed)
    }

    pub fn exists(&self) -> bool {
        self.next() != absent as *const () as usize
    }

    #[cold]
    fn resolve(&self) -> usize {
        session::start();
        if self.resolved() == 0 {
            self.next
                .store(lookup::next_definition(self.name).unwrap_or(absent as *const () as usize), Relaxed);
        }
        self.resolved()
    }

    #[inline]
    pub fn route(&self) -> usize {
        self.route.load(Relaxed) as usize
    }

    pub fn set_route(&self, function: *const ()) {
        self.route.store(function.cast_mut(), Relaxed);
    }

    pub fn bypass(&self) {
        self.set_route(self.next() as *const ());
    }
}

/// Calls a C function of up to six integer or pointer arguments.
///
/// # Safety
/// As for that function.
#[inline(always)]
pub unsafe fn invoke(function: usize, [a, b, c, d, e, f]: [usize; 6]) -> usize {
    type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, ...) -> usize;
    // SAFETY: the ABI lets a function ignore registers that it has no parameters for.
    unsafe { core::mem::transmute::<usize, Function>(function)(a, b, c, d, e, f) }
}

/// A call in progress.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub hook: &'static Hook,
    pub frame: &'a Saved,
}

impl Call<'_> {
    #[inline(always)]
    pub fn argument(self, index: usize) -> usize {
        self.frame.arguments[index]
    }

    /// An argument of type `int`.
    #[inline(always)]
    pub fn int(self, index: usize) -> i32 {
        self.argument(index) as i32
    }

    /// Makes the real call.
    #[inline(always)]
    pub fn forward(self) -> usize {
        // SAFETY: it is the call that the program made.
        unsafe { invoke(self.hook.next(), self.frame.arguments) }
    }
}

macro_rules! export {
    (fronted $name:ident) => {};
    ($form:ident $name:ident) => {
        #[unsafe(naked)]
        #[unsafe(export_name = stringify!($name))]
        extern "C" fn exported() {
            jump_through!(HOOK)
        }
    };
}

/// Defines hooks: `name | name... => |call| result;`. Each becomes a module with its `HOOK`.
/// `$form` is one of [`entry!`]'s.
macro_rules! hooks {
    ($family:ident, $form:ident; $($($name:ident)|+ => $body:expr;)*) => {$($(
        #[allow(non_snake_case, reason = "named as libc names it")]
        pub mod $name {
            use super::*;
            use crate::hook::{Call, Family, Hook};

            #[used]
            #[unsafe(link_section = "erprof_hooks")]
            pub static HOOK: Hook =
                Hook::new(traced as *mut (), concat!(stringify!($name), "\0"), Family::$family);

            export!($form $name);

            /// Takes as many arguments as the real function does.
            #[unsafe(naked)]
            pub unsafe extern "C" fn traced(first: usize) -> usize {
                entry!($form handle)
            }

            extern "C" fn handle(frame: &crate::arch::Saved) -> usize {
                let body: fn(Call<'_>) -> usize = $body;
                body(Call { hook: &HOOK, frame })
            }
        }
    )+)*};
}
