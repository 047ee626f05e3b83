//! All that is particular to x86-64.

use core::arch::asm;
use core::arch::x86_64::{__cpuid, __rdtscp, _MM_HINT_T0, _mm_prefetch, _rdtsc};

/// The kernel's name for the clock source that [`cycles`] reads.
pub const CYCLE_SOURCE: &str = "tsc";

/// Whether the processor has the instruction behind [`cycles`].
pub fn has_cycles() -> bool {
    __cpuid(0x8000_0001).edx & 1 << 27 != 0
}

/// The cycle counter, read after all earlier loads, and the processor's number.
#[inline]
pub(crate) fn cycles() -> (u64, u16) {
    let mut processor = 0;
    // SAFETY: the instruction touches no memory, and is only chosen where it exists.
    let cycles = unsafe { __rdtscp(&mut processor) };
    (cycles, processor as u16 & 0xfff)
}

/// The cycle counter, for half the price: it may be read ahead of earlier loads.
#[inline]
pub(crate) fn early_cycles() -> (u64, u16) {
    let processor: u64;
    // SAFETY: neither instruction touches memory, and they are only chosen where they exist.
    unsafe {
        asm!("rdpid {}", out(reg) processor, options(nomem, nostack, preserves_flags));
        (_rdtsc(), processor as u16 & 0xfff)
    }
}

/// Whether the processor has the instructions behind [`early_cycles`].
pub fn has_early_cycles() -> bool {
    __cpuid(0).eax >= 7 && core::arch::x86_64::__cpuid_count(7, 0).ecx & 1 << 22 != 0
}

/// Starts to fetch memory that will be read.
#[inline]
pub fn prefetch<T>(address: *const T) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch(address.cast(), _MM_HINT_T0) }
}

/// Starts to fetch memory that will be written.
#[inline]
pub fn prefetch_to_write<T>(address: *const T) {
    // SAFETY: as above; processors without the instruction ignore it.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(readonly, nostack, preserves_flags)) }
}

/// A system call that passes through no hook and leaves `errno` alone. Fails with `-errno`.
///
/// # Safety
/// As for the call in question.
#[inline]
pub unsafe fn system_call<const N: usize>(number: i64, arguments: [usize; N]) -> isize {
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
    let result;
    // SAFETY: this is the kernel's calling convention; the rest is the caller's promise.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number as isize => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}
