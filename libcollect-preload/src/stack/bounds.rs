//! Which stack memory can be read without a fault.

use crate::arch::{self, PAGE};
use crate::sys;

/// No stack is followed further down than this in one go.
const MAX_GROWTH: u64 = 64 << 20;

/// The thread's own stack, as far down as it has been seen. Unlike a coroutine's or a signal
/// handler's, it lasts as long as the thread.
#[derive(Default)]
pub struct Home {
    low: u64,
    top: u64,
    /// Positions below this belong to other stacks.
    floor: u64,
}

impl Home {
    #[inline]
    pub fn top(&self) -> u64 {
        self.top
    }

    #[inline]
    pub fn covers(&self, address: u64) -> bool {
        (self.low..self.top).contains(&address)
    }

    /// Whether a stack pointer is on it. All from there to the top is then readable.
    #[inline]
    pub fn holds(&mut self, position: u64) -> bool {
        self.covers(position) || self.grow(position)
    }

    #[cold]
    fn grow(&mut self, position: u64) -> bool {
        if self.top == 0 {
            // A thread keeps its stack in a forked child, where its id no longer tells.
            let tops = [arch::thread_pointer(), sys::main_stack_top()].map(|top| top as u64);
            let Some(top) = tops.into_iter().find(|top| top.wrapping_sub(position) < MAX_GROWTH) else {
                return false;
            };
            (self.low, self.top) = (top, top);
        }
        if position < self.floor || self.low.wrapping_sub(position) > MAX_GROWTH {
            return false;
        }
        let low = position & !(PAGE as u64 - 1);
        match (low..self.low).step_by(PAGE).find(|&page| !sys::is_readable(page as usize)) {
            Some(gap) => self.floor = gap,
            None => self.low = low,
        }
        self.covers(position)
    }
}

/// Asks the kernel about other memory, a page at a time.
pub struct Probe {
    page: u64,
}

impl Probe {
    /// Starts from an address that is known to be readable.
    pub fn beside(address: u64) -> Self {
        Self { page: address / PAGE as u64 }
    }

    /// Whether the word at `address` can be read.
    pub fn admits(&mut self, address: u64) -> bool {
        let page = address / PAGE as u64;
        let readable = address.is_multiple_of(8) && (page == self.page || sys::is_readable(address as usize));
        if readable {
            self.page = page;
        }
        readable
    }
}
