//! The JVM's three tables of functions. The numbers are those of `jni.h` and `jvmti.h`, which never
//! change them.

use crate::hook::invoke;
use crate::sys;

const JVMTI_VERSION_11: usize = 0x300b_0000;

/// A pointer to a pointer to a table, as each of the three interfaces is.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Interface<const FIRST: usize>(usize);

/// Only the JVM makes these, as the arguments of its calls to us.
pub type Vm = Interface<0>;
pub type Jni = Interface<0>;
/// Its functions are counted from 1.
pub type Jvmti = Interface<1>;

pub mod jni {
    pub const GET_ENV: usize = 6;
    pub const FIND_CLASS: usize = 6;
    pub const EXCEPTION_CLEAR: usize = 17;
    pub const DELETE_LOCAL_REF: usize = 23;
    pub const GET_OBJECT_CLASS: usize = 31;
    pub const GET_FIELD_ID: usize = 94;
    pub const GET_OBJECT_FIELD: usize = 95;
    pub const REGISTER_NATIVES: usize = 215;
    pub const EXCEPTION_CHECK: usize = 228;
    /// As of Java 9. A JVM calls none of the later ones as it starts.
    pub const FUNCTIONS: usize = 234;
}

pub mod jvmti {
    pub const SET_EVENT_NOTIFICATION_MODE: usize = 2;
    pub const GET_CURRENT_THREAD: usize = 18;
    pub const DEALLOCATE: usize = 47;
    pub const GET_CLASS_SIGNATURE: usize = 48;
    pub const GET_SOURCE_FILE_NAME: usize = 50;
    pub const GET_METHOD_NAME: usize = 64;
    pub const GET_METHOD_DECLARING_CLASS: usize = 65;
    pub const GET_LINE_NUMBER_TABLE: usize = 70;
    pub const GET_THREAD_LOCAL_STORAGE: usize = 102;
    pub const SET_THREAD_LOCAL_STORAGE: usize = 103;
    pub const GET_STACK_TRACE: usize = 104;
    pub const SET_EVENT_CALLBACKS: usize = 122;
    pub const ADD_CAPABILITIES: usize = 142;
    pub const SET_HEAP_SAMPLING_INTERVAL: usize = 156;

    pub const CAN_GET_SOURCE_FILE_NAME: u128 = 1 << 11;
    pub const CAN_GET_LINE_NUMBERS: u128 = 1 << 12;
    pub const CAN_GENERATE_MONITOR_EVENTS: u128 = 1 << 28;
    pub const CAN_GENERATE_SAMPLED_OBJECT_ALLOC_EVENTS: u128 = 1 << 43;

    pub const FIRST_EVENT: usize = 50;
    pub const MONITOR_WAIT: usize = 73;
    pub const MONITOR_WAITED: usize = 74;
    pub const MONITOR_CONTENDED_ENTER: usize = 75;
    pub const MONITOR_CONTENDED_ENTERED: usize = 76;
    pub const SAMPLED_OBJECT_ALLOC: usize = 86;
}

/// The address of a place for the JVM to write to.
pub fn out<T>(place: &mut T) -> usize {
    core::ptr::from_mut(place).expose_provenance()
}

impl<const FIRST: usize> Interface<FIRST> {
    /// # Safety
    /// It must be 0, which may not be called, or what [`address`](Self::address) gave.
    pub unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    pub fn address(self) -> usize {
        self.0
    }

    /// # Safety
    /// As for the function of that number.
    pub unsafe fn call<const N: usize>(self, number: usize, arguments: [usize; N]) -> usize {
        let all = core::array::from_fn(|index| {
            if index == 0 { self.0 } else { arguments.get(index - 1).copied().unwrap_or(0) }
        });
        // SAFETY: the table has that function; the rest is the caller's promise.
        unsafe { invoke(*(*(self.0 as *const *const usize)).add(number - FIRST), all) }
    }
}

impl Vm {
    pub fn jvmti(self) -> Option<Jvmti> {
        let mut tool = 0;
        // SAFETY: it writes one pointer.
        (unsafe { self.call(jni::GET_ENV, [out(&mut tool), JVMTI_VERSION_11]) } as i32 == 0)
            .then_some(Interface(tool))
    }
}

impl Jvmti {
    /// # Safety
    /// As for the function of that number.
    pub unsafe fn attempt<const N: usize>(self, number: usize, arguments: [usize; N]) -> Option<()> {
        // SAFETY: the caller's promise.
        (unsafe { self.call(number, arguments) } as i32 == 0).then_some(())
    }

    /// What a function of one argument and one result gives, or 0.
    ///
    /// # Safety
    /// As for that function. Any further results must be optional.
    pub unsafe fn get(self, number: usize, subject: usize) -> usize {
        let mut result = 0;
        // SAFETY: the caller's promise.
        unsafe { self.attempt(number, [subject, out(&mut result)]) }.map_or(0, |()| result)
    }

    /// Takes over memory that one of its functions has allocated, or null.
    ///
    /// # Safety
    /// It must be that.
    pub unsafe fn own(self, address: usize) -> Owned {
        Owned { tool: self, address }
    }
}

/// Memory that the JVM has handed over.
pub struct Owned {
    tool: Jvmti,
    pub address: usize,
}

impl Owned {
    /// # Safety
    /// It must be a C string, or null.
    pub unsafe fn text(&self) -> &[u8] {
        // SAFETY: the caller's promise.
        if self.address == 0 { &[] } else { unsafe { sys::bytes_of(self.address) } }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the JVM allocated it, and ignores null.
        unsafe { self.tool.call(jvmti::DEALLOCATE, [self.address]) };
    }
}
