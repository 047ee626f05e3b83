//! Stamps a lane's records.
//!
//! Reading the clock in order with other threads is the dearest part of a record, and is needless
//! while only one lane of the process is being written. So a lane may call itself the soloist. Any
//! other takes that title away before its own record can have an effect.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use erprof_trace_protocol::{Clock, Stamp};

use crate::process::PROCESS;

/// After this many records a lane claims the title. It relies on it only after as many again,
/// which outlast any record that another thread had already begun.
const TRIAL: u32 = 1024;

/// Valid as zeros.
pub struct Stamper {
    last: Stamp,
    streak: u32,
}

impl Stamper {
    /// A soloist gives a record that `needs_no_time` its last stamp again.
    #[inline(always)]
    pub fn stamp(&mut self, clock: Clock, needs_no_time: bool) -> Stamp {
        let own = (&raw const *self).addr();
        if self.streak < 2 * TRIAL || PROCESS.soloist.load(Relaxed) != own {
            self.last = clock.now();
            self.audition(own);
        } else if !needs_no_time {
            self.last = clock.roughly_now();
        }
        self.last
    }

    #[inline]
    fn audition(&mut self, own: usize) {
        let soloist = PROCESS.soloist.load(Relaxed);
        self.streak += 1;
        if self.streak == TRIAL {
            PROCESS.soloist.store(own, SeqCst);
        } else if soloist != own {
            if soloist != 0 {
                PROCESS.soloist.store(0, SeqCst);
            }
            if self.streak > TRIAL {
                self.streak = 0;
            }
        }
    }
}
