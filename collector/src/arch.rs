//! All that is particular to x86-64.

use erprof_unwind::{REGISTER_COUNT, Registers};
use libc::user_regs_struct;

/// perf's bits for the general registers, the stack pointer and the instruction pointer.
pub const PERF_REGISTERS: u64 = 0xff_01ff;

/// From the values of [`PERF_REGISTERS`], in the order of their bits.
pub fn from_perf(values: [u64; REGISTER_COUNT]) -> Registers {
    let [ax, bx, cx, dx, si, di, bp, sp, ip, r8, r9, r10, r11, r12, r13, r14, r15] = values;
    Registers::all([ax, dx, cx, bx, si, di, bp, sp, r8, r9, r10, r11, r12, r13, r14, r15, ip])
}

/// System calls that wait, and that the kernel resumes after a stop with their deadline intact.
pub const RESUMABLE_WAITS: [i64; 12] = {
    use libc::*;
    [
        SYS_futex,
        SYS_nanosleep,
        SYS_clock_nanosleep,
        SYS_poll,
        SYS_ppoll,
        SYS_select,
        SYS_pselect6,
        SYS_wait4,
        SYS_waitid,
        SYS_pause,
        SYS_rt_sigsuspend,
        SYS_restart_syscall,
    ]
};

/// System calls that wait, and begin their timeout again when they are restarted.
pub const RESTARTED_WAITS: [i64; 5] = {
    use libc::*;
    [SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semtimedop]
};

/// How far below the stack pointer a function may keep its variables.
pub const RED_ZONE: u64 = 128;
/// At least the size of glibc's control block for a thread.
pub const THREAD_BLOCK_BYTES: u64 = 2432;

/// The registers of a thread in a ptrace stop.
#[derive(Clone, Copy, Debug)]
pub struct Context(pub user_regs_struct);

impl Context {
    pub fn is_64_bit(&self) -> bool {
        self.0.cs == 0x33
    }

    pub fn registers(&self) -> Registers {
        from_perf(self.general_registers())
    }

    pub fn stack_pointer(&self) -> u64 {
        self.0.rsp
    }

    /// The address of the thread's control block.
    pub fn thread_pointer(&self) -> u64 {
        self.0.fs_base
    }

    /// In perf's order.
    pub fn general_registers(&self) -> [u64; REGISTER_COUNT] {
        let r = &self.0;
        [
            r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp, r.rsp, r.rip, r.r8, r.r9, r.r10, r.r11, r.r12,
            r.r13, r.r14, r.r15,
        ]
    }

    /// The system call that it is in, or on its way out of.
    pub fn call(&self) -> Option<i64> {
        Some(self.0.orig_rax as i64).filter(|&call| call >= 0)
    }

    /// Whether it was in the kernel. A page fault, unlike an interrupt, sets the resume flag.
    pub fn was_in_kernel(&self) -> bool {
        const RESUME_FLAG: u64 = 1 << 16;
        self.call().is_some() || self.0.eflags & RESUME_FLAG != 0
    }

    pub fn result(&self) -> i64 {
        self.0.rax as i64
    }

    pub fn with_result(self, result: i64) -> Self {
        Self(user_regs_struct { rax: result as u64, ..self.0 })
    }

    pub fn arguments(&self) -> [u64; 6] {
        [self.0.rdi, self.0.rsi, self.0.rdx, self.0.r10, self.0.r8, self.0.r9]
    }

    /// Back at the `syscall` instruction that it has just left, about to make another call.
    pub fn calling(self, call: i64, [rdi, rsi, rdx, r10, r8, r9]: [u64; 6]) -> Self {
        Self(user_regs_struct {
            rip: self.0.rip.wrapping_sub(2),
            rax: call as u64,
            orig_rax: !0,
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            ..self.0
        })
    }
}
