//! One perf event: describing, opening and controlling it.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

use perf_event_open_sys::bindings::*;
use perf_event_open_sys::{ioctls, perf_event_open};

use crate::procfs::Pid;

/// How much of the stack a sample holds: a record must stay under 64 KiB.
pub const STACK_COPY_BYTES: u64 = 65_000;

/// What an event counts, in the kernel's terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Code {
    pub kind: u32,
    pub config: [u64; 3],
}

impl Code {
    pub const CLOCK: Self = Self::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK as u64);
    const NOTHING: Self = Self::new(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY as u64);

    pub const fn new(kind: u32, config: u64) -> Self {
        Self { kind, config: [config, 0, 0] }
    }
}

#[derive(Clone, Copy)]
pub struct Description(perf_event_attr);

impl Description {
    /// A disabled event that counts user mode. All our records have the same leading and trailing
    /// fields, which `record.rs` relies on.
    fn of(code: Code) -> Self {
        let mut attributes = perf_event_attr {
            type_: code.kind,
            size: size_of::<perf_event_attr>() as u32,
            config: code.config[0],
            sample_type: (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME).into(),
            read_format: (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING).into(),
            clockid: libc::CLOCK_MONOTONIC,
            ..perf_event_attr::default()
        };
        attributes.__bindgen_anon_3.config1 = code.config[1];
        attributes.__bindgen_anon_4.config2 = code.config[2];
        attributes.set_disabled(1);
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        attributes.set_use_clockid(1);
        attributes.set_sample_id_all(1);
        Self(attributes)
    }

    /// An event that only owns a ring, and wakes its reader when that holds so many bytes.
    pub fn ring(wake_at: u32) -> Self {
        let mut this = Self::of(Code::NOTHING);
        this.0.set_watermark(1);
        this.0.__bindgen_anon_2.wakeup_watermark = wake_at;
        this
    }

    /// Forks, execs, exits, executable mappings and context switches.
    pub fn life_cycle() -> Self {
        let mut this = Self::of(Code::NOTHING);
        this.0.set_inherit(1);
        this.0.set_task(1);
        this.0.set_comm(1);
        this.0.set_comm_exec(1);
        this.0.set_mmap(1);
        this.0.set_mmap2(1);
        this.0.set_context_switch(1);
        this
    }

    /// Registers and a copy of the stack, once in each `period` occurrences.
    pub fn sampling(code: Code, period: u64, sees_kernel: bool) -> Self {
        let mut this = Self::of(code);
        this.0.set_inherit(1);
        this.0.set_exclude_kernel((!sees_kernel).into());
        this.0.set_exclude_hv((!sees_kernel).into());
        this.0.__bindgen_anon_1.sample_period = period;
        this.0.sample_type |= u64::from(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
        this.0.sample_regs_user = crate::arch::PERF_REGISTERS;
        this.0.sample_stack_user = STACK_COPY_BYTES as u32;
        this
    }

    /// To switch quickly between related threads, the kernel swaps their events, timers and all.
    /// A thread could then run for several intervals without a sample. From Linux 6.12, an event
    /// like this in a thread prevents that; earlier kernels refuse it.
    pub fn bound_to_its_thread(mut self) -> Self {
        self.0.sample_type |= u64::from(PERF_SAMPLE_READ);
        self
    }

    pub fn enabled_on_exec(mut self, enabled: bool) -> Self {
        self.0.set_enable_on_exec(enabled.into());
        self
    }

    /// For a thread (0 is ourselves) on one processor. An inherited event cannot span processors.
    pub fn open(mut self, tid: Pid, cpu: u32) -> io::Result<Event> {
        // SAFETY: the attributes are initialised, and their size is set.
        let descriptor = checked(unsafe {
            perf_event_open(&mut self.0, tid, cpu as i32, -1, PERF_FLAG_FD_CLOEXEC.into())
        })?;
        // SAFETY: the descriptor is new, so nothing else owns it.
        Ok(Event(unsafe { File::from_raw_fd(descriptor) }))
    }
}

fn checked(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// An event's count, with those that inherited it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count {
    pub value: u64,
    /// How long it was really counting.
    pub running: u64,
}

pub struct Event(pub File);

impl Event {
    /// The id that its samples, and those of its heirs, carry.
    pub fn id(&self) -> io::Result<u64> {
        let mut id = 0;
        // SAFETY: the kernel writes one u64.
        checked(unsafe { ioctls::ID(self.0.as_raw_fd(), &mut id) }).map(|_| id)
    }

    pub fn write_to(&self, ring: &Self) -> io::Result<()> {
        // SAFETY: takes no pointer.
        checked(unsafe { ioctls::SET_OUTPUT(self.0.as_raw_fd(), ring.0.as_raw_fd()) }).map(drop)
    }

    /// Also switches those that inherited it.
    pub fn switch(&self, on: bool) {
        let request = if on { ioctls::ENABLE } else { ioctls::DISABLE };
        // SAFETY: takes no pointer.
        unsafe { request(self.0.as_raw_fd(), 0) };
    }

    pub fn count(&self) -> Count {
        let mut words = [[0; 8]; 3];
        let _ = (&self.0).read(words.as_flattened_mut());
        let [value, _enabled, running] = words.map(u64::from_ne_bytes);
        Count { value, running }
    }
}
