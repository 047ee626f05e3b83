//! C++'s `new` and `delete`. The standard libraries build them on `malloc`, where they are traced
//! already, but jemalloc, tcmalloc and their kind have their own.

use super::heap::{aligned_alloc, allocate, deallocate, malloc};
use crate::hook::{Call, Hook, invoke};
use crate::lookup;
use crate::modules::Loaded;

hooks! { Heap, plain;
    _Znwm | _Znam | _ZnwmRKSt9nothrow_t | _ZnamRKSt9nothrow_t => |call| new(call, None);
    _ZnwmSt11align_val_t | _ZnamSt11align_val_t
    | _ZnwmSt11align_val_tRKSt9nothrow_t | _ZnamSt11align_val_tRKSt9nothrow_t
        => |call| new(call, Some(call.argument(1)));
    _ZdlPv | _ZdaPv | _ZdlPvm | _ZdaPvm | _ZdlPvRKSt9nothrow_t | _ZdaPvRKSt9nothrow_t
    | _ZdlPvSt11align_val_t | _ZdaPvSt11align_val_t | _ZdlPvmSt11align_val_t | _ZdaPvmSt11align_val_t
    | _ZdlPvSt11align_val_tRKSt9nothrow_t | _ZdaPvSt11align_val_tRKSt9nothrow_t => deallocate;
}

fn new(call: Call<'_>, alignment: Option<usize>) -> usize {
    let size = call.argument(0);
    if call.hook.exists() {
        let block = || call.forward();
        return if is_allocators(call.hook) { allocate(call, size, block) } else { block() };
    }
    // A C program has loaded C++ code, with a runtime that may be unloaded again.
    let (hook, first, second) = match alignment {
        None => (&malloc::HOOK, size, 0),
        Some(alignment) => {
            (&aligned_alloc::HOOK, alignment, size.checked_next_multiple_of(alignment).unwrap_or(size))
        }
    };
    // SAFETY: these are the functions' arguments.
    match allocate(Call { hook, ..call }, size, || unsafe {
        invoke(hook.next(), [first, second, 0, 0, 0, 0])
    }) {
        // Only that runtime can throw `bad_alloc`.
        // SAFETY: the program's own call.
        0 => lookup::next_definition(call.hook.name)
            .map_or(0, |real| unsafe { invoke(real, call.frame.arguments) }),
        block => block,
    }
}

/// Whether the function comes from the same library as `malloc`.
fn is_allocators(hook: &Hook) -> bool {
    Loaded::around(malloc::HOOK.next()).is_some_and(|allocator| allocator.extent().contains(&hook.next()))
}

pub fn take_shortcuts() {
    let is_cxx = |hook: &&Hook| hook.name.to_bytes().starts_with(b"_Z");
    Hook::all()
        .iter()
        .filter(is_cxx)
        .filter(|hook| hook.exists() && !is_allocators(hook))
        .for_each(Hook::bypass);
}
