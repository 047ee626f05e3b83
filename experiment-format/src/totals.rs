//! Events summed by stack.

use serde::{Deserialize, Serialize};

use crate::{Event, MAX_VALUES, StackId};

/// The events of one stream on one stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StackTotal {
    /// The stack.
    pub stack: StackId,
    /// How many events there were.
    pub events: u64,
    /// The sum of each value that is an amount; the rest are 0.
    pub sums: [u64; MAX_VALUES],
}

/// Running totals of one stream.
#[derive(Default)]
pub(crate) struct Totals {
    /// For each stack id, one more than its position in `rows`. Most stacks are only callers.
    positions: Vec<u32>,
    pub(crate) rows: Vec<StackTotal>,
}

impl Totals {
    pub(crate) fn add(&mut self, events: &[Event], amounts: usize) {
        for event in events {
            if self.positions.len() <= event.stack.index() {
                self.positions.resize(event.stack.index() + 1, 0);
            }
            let position = &mut self.positions[event.stack.index()];
            if *position == 0 {
                self.rows.push(StackTotal { stack: event.stack, ..StackTotal::default() });
                *position = self.rows.len() as u32;
            }
            let row = &mut self.rows[*position as usize - 1];
            row.events += 1;
            for (sum, value) in row.sums.iter_mut().zip(event.values).take(amounts) {
                *sum = sum.saturating_add(value);
            }
        }
    }
}
