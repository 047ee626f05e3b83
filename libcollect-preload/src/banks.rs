//! Maps the banks of the shared memory as this process comes to need them.
//!
//! By then it may have changed its user or root, and be unable to open the file. But a shared mapping can be
//! copied, and the copy made longer: so the last page of one bank leads to the next.

use core::ops::Range;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, SeqCst};

use erprof_trace_protocol::{BANKS, Bank, Region, Ring};

use crate::arch::PAGE;
use crate::session::Session;
use crate::sys;

/// A bank is mapped with the page before it.
const WINDOW: usize = PAGE + size_of::<Bank>();

/// The address of each window, or 0. A forked child inherits them.
static WINDOWS: [AtomicUsize; BANKS] = [const { AtomicUsize::new(0) }; BANKS];

/// Claims the first free lane among `lanes`.
pub fn claim(session: &Session, lanes: Range<usize>) -> Option<Ring<'static>> {
    let index = session.region.claim(lanes, session.banks)?;
    let bank = bank(session.region, Bank::holding(index));
    if bank.is_none() {
        session.region.claims[index].store(0, SeqCst);
    }
    Some(bank?.ring(index))
}

fn bank(region: &Region, number: usize) -> Option<&'static Bank> {
    let slot = &WINDOWS[number];
    if slot.load(Acquire) == 0 {
        let window = map_window(region, number)?;
        if slot.compare_exchange(0, window, SeqCst, SeqCst).is_err() {
            // SAFETY: another thread was quicker, so nothing refers to this one.
            unsafe { sys::unmap(window, WINDOW) };
        }
    }
    // SAFETY: the window lies within the file and is never removed, and any bytes are valid in a bank.
    Some(unsafe { &*((slot.load(Acquire) + PAGE) as *const Bank) })
}

fn map_window(region: &Region, number: usize) -> Option<usize> {
    let first = sys::map_again(&raw const *region as usize + size_of::<Region>() - PAGE, WINDOW)?;
    (0..number).try_fold(first, |window, _| {
        let next = sys::map_again(window + WINDOW - PAGE, WINDOW);
        // SAFETY: it was only a step on the way.
        unsafe { sys::unmap(window, WINDOW) };
        next
    })
}
