//! All that is particular to x86-64.

use core::arch::{asm, global_asm, naked_asm};
use core::mem::MaybeUninit;

use erprof_unwind::{CALLEE_SAVED, Registers};

use crate::recorder::Local;

pub const PAGE: usize = 4096;
/// The most that a function pushes of its caller's registers, just below its return address.
pub const SAVED_REGISTER_BYTES: usize = 8 * CALLEE_SAVED.len();

/// The frame that [`entry!`] builds. It begins as a `va_list`'s register area does.
#[repr(C)]
pub struct Saved {
    pub arguments: [usize; 6],
    vectors: MaybeUninit<[u128; 8]>,
    pub frame_pointer: u64,
    pub return_address: u64,
}

impl Saved {
    /// The caller's stack pointer, where any further arguments lie.
    #[inline]
    pub fn caller_stack(&self) -> usize {
        (&raw const *self).expose_provenance() + size_of::<Self>()
    }

    /// Where the integer argument of this index is.
    pub fn argument_address(&self, index: usize) -> *const usize {
        match self.arguments.get(index) {
            Some(argument) => argument,
            None => (self.caller_stack() + 8 * (index - self.arguments.len())) as *const usize,
        }
    }

    /// The arguments of a variadic hook that follow its `named` ones.
    pub fn rest(&self, named: usize) -> VaList {
        VaList { integer: 8 * named as u32, vector: 48, stack: self.caller_stack(), registers: self }
    }
}

#[repr(C)]
pub struct VaList {
    integer: u32,
    vector: u32,
    stack: usize,
    registers: *const Saved,
}

/// The body of a function that jumps to the address in a static.
macro_rules! jump_through {
    ($slot:path) => {
        core::arch::naked_asm!(".cfi_startproc", "jmp qword ptr [rip + {}]", ".cfi_endproc", sym $slot)
    };
}

/// The body of a function that passes its [`Saved`] frame to `$handler`.
/// - `plain` returns the handler's result.
/// - `fronted` is the same, for a hook whose exported function is written by hand.
/// - `variadic` also saves the floating-point arguments.
/// - `detour` jumps to the address that the handler returns, as if it had never been called.
macro_rules! entry {
    (plain $handler:path) => { entry!($handler, "", "", "ret") };
    (fronted $handler:path) => { entry!(plain $handler) };
    (variadic $handler:path) => {
        entry!($handler, ".irp n,0,1,2,3,4,5,6,7\n movups [rsp + 48 + 16 * \\n], xmm\\n\n .endr", "", "ret")
    };
    (detour $handler:path) => {
        entry!(
            $handler,
            "",
            "pop rdi\n pop rsi\n pop rdx\n pop rcx\n pop r8\n pop r9",
            "jmp rax"
        )
    };
    ($handler:path, $before:literal, $after:literal, $exit:literal) => {
        core::arch::naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "add rsp, -128",
            "push r9\n push r8\n push rcx\n push rdx\n push rsi\n push rdi",
            $before,
            "mov rdi, rsp",
            "call {}",
            $after,
            "leave",
            ".cfi_def_cfa rsp, 8",
            ".cfi_restore rbp",
            $exit,
            ".cfi_endproc",
            sym $handler,
        )
    };
}

// `thread_local!` would go through `__tls_get_addr`, which may call `malloc`.
global_asm!(
    ".section .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl erprof_local",
    ".hidden erprof_local",
    "erprof_local: .zero {}",
    ".text",
    const size_of::<Local>(),
);

/// The thread's control block, which glibc puts at the top of its stack.
#[inline]
pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the ABI keeps the block's own address in its first word.
    unsafe { asm!("mov {}, fs:0", out(reg) pointer, options(nostack, nomem, pure, preserves_flags)) };
    pointer
}

#[inline]
pub fn local() -> &'static Local {
    let offset: usize;
    // SAFETY: the loader fills in the offset of each thread's zeroed copy, and zeros are valid in
    // a `Local`. It is not `Sync`, so the reference stays within the thread.
    unsafe {
        asm!(
            "mov {}, [rip + erprof_local@gottpoff]",
            out(reg) offset,
            options(nostack, nomem, pure, preserves_flags),
        );
        &*(thread_pointer().wrapping_add(offset) as *const Local)
    }
}

/// The registers from which to walk the current stack, while the calling frame lasts.
#[inline(always)]
pub fn registers() -> Registers {
    let mut values = [0_u64; 8];
    // SAFETY: it writes only to `values`.
    unsafe {
        asm!(
            "mov [rdi], rbp\n mov [rdi + 8], rbx\n mov [rdi + 16], r12\n mov [rdi + 24], r13",
            "mov [rdi + 32], r14\n mov [rdi + 40], r15\n mov [rdi + 48], rsp",
            "lea rax, [rip]\n mov [rdi + 56], rax",
            in("rdi") &mut values,
            out("rax") _,
            options(nostack, preserves_flags),
        );
    }
    let mut registers = Registers::at(values[7], values[6]);
    CALLEE_SAVED.into_iter().zip(values).for_each(|(register, value)| registers.set(register, Some(value)));
    registers
}

/// Runs `work` on another stack.
pub fn on_stack(stack: &mut [MaybeUninit<u128>], mut work: &mut dyn FnMut()) {
    extern "C" fn run(work: &mut &mut dyn FnMut()) {
        work();
    }

    #[unsafe(naked)]
    unsafe extern "C" fn switch(work: &mut &mut dyn FnMut(), top: *mut MaybeUninit<u128>) {
        naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "mov rsp, rsi",
            "call {}",
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            sym run,
        )
    }

    // SAFETY: the stack is aligned and borrowed for the whole call.
    unsafe { switch(&mut work, stack.as_mut_ptr_range().end) }
}
