//! Orders each layer so that few links cross, by sweeps of averaging and exchanges of neighbours.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{ABOVE, BELOW, Slot};

const SWEEPS: usize = 8;
const MAX_ATTEMPTS: usize = 16;
/// Slots times attempts: a large graph gets fewer.
const PATIENCE: usize = 12_000;
const MAX_EXCHANGE_ROUNDS: usize = 8;

struct Order<'a> {
    slots: &'a [Slot],
    layers: Vec<Vec<usize>>,
    /// Of each slot in its layer.
    positions: Vec<usize>,
}

/// The slots of each layer, from left to right.
pub fn with_few_crossings(slots: &[Slot]) -> Vec<Vec<usize>> {
    let mut best = (i64::MAX, Vec::new());
    for attempt in 0..(PATIENCE / slots.len().max(1)).clamp(1, MAX_ATTEMPTS) {
        let mut order = Order::by_search(slots, attempt);
        for sweep in 0..=SWEEPS {
            let crossings = order.crossings();
            if crossings < best.0 {
                best = (crossings, order.layers.clone());
            }
            if crossings == 0 {
                return best.1;
            }
            order.average(sweep % 2);
            order.exchange(sweep % 4 < 2);
        }
    }
    best.1
}

/// Crossing a heavy link is worse, but not so much worse that light ones may tangle.
fn penalty(weight: i64) -> i64 {
    2 + weight / 4
}

impl<'a> Order<'a> {
    /// Depth first, in which order a tree has no crossings. Each attempt searches in its own way.
    fn by_search(slots: &'a [Slot], attempt: usize) -> Self {
        let side = if attempt % 4 == 1 { ABOVE } else { BELOW };
        let mut layers = vec![Vec::new(); slots.iter().map(|slot| slot.layer + 1).max().unwrap_or(0)];
        let mut positions = vec![usize::MAX; slots.len()];
        let mut pending: Vec<_> =
            (0..slots.len()).rev().filter(|&slot| slots[slot].joined[1 - side].is_empty()).collect();
        while let Some(slot) = pending.pop() {
            if positions[slot] == usize::MAX {
                let layer = &mut layers[slots[slot].layer];
                positions[slot] = layer.len();
                layer.push(slot);
                // The heaviest goes in the middle.
                let joined = slots[slot].joined[side].iter().map(|&(next, _)| next);
                let first = pending.len();
                pending.extend(joined.clone().step_by(2).rev().chain(joined.skip(1).step_by(2)));
                if attempt > 1 {
                    pending[first..].sort_by_key(|&next| FxBuildHasher.hash_one((attempt, next)));
                }
            }
        }
        Self { slots, layers, positions }
    }

    /// Sorts each layer by the mean position of its slots' neighbours on one side.
    fn average(&mut self, side: usize) {
        let count = self.layers.len();
        for layer in (0..count).map(|step| if side == ABOVE { step } else { count - 1 - step }) {
            let mean = |slot: usize| {
                let joined = self.slots[slot].joined[side].iter();
                let sum: i64 = joined
                    .clone()
                    .map(|&(other, weight)| self.positions[other] as i64 * penalty(weight))
                    .sum();
                sum as f64 / joined.map(|&(_, weight)| penalty(weight)).sum::<i64>() as f64
            };
            // A slot without such neighbours stays where it is.
            let movable =
                self.layers[layer].iter().copied().filter(|&slot| !self.slots[slot].joined[side].is_empty());
            let places: Vec<_> = movable.clone().map(|slot| self.positions[slot]).collect();
            let mut sorted: Vec<_> = movable.map(|slot| (mean(slot), slot)).collect();
            sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (place, (_, slot)) in places.into_iter().zip(sorted) {
                (self.layers[layer][place], self.positions[slot]) = (slot, place);
            }
        }
    }

    /// Swaps neighbours while that helps. Swapping on a tie too lets a crossing travel to where it can be undone.
    fn exchange(&mut self, on_ties: bool) {
        for _ in 0..MAX_EXCHANGE_ROUNDS {
            let mut has_improved = false;
            for layer in 0..self.layers.len() {
                for place in 1..self.layers[layer].len() {
                    let (left, right) = (self.layers[layer][place - 1], self.layers[layer][place]);
                    let (now, swapped) = (self.crossings_of(left, right), self.crossings_of(right, left));
                    if swapped < now || on_ties && swapped == now && now > 0 {
                        self.layers[layer].swap(place - 1, place);
                        self.positions.swap(left, right);
                        has_improved |= swapped < now;
                    }
                }
            }
            if !has_improved {
                return;
            }
        }
    }

    /// Among the links of two slots, were they in this order.
    fn crossings_of(&self, left: usize, right: usize) -> i64 {
        let mut sum = 0;
        for side in [ABOVE, BELOW] {
            for &(a, weight) in &self.slots[left].joined[side] {
                let crossed = self.slots[right].joined[side]
                    .iter()
                    .filter(|&&(b, _)| self.positions[b] < self.positions[a]);
                sum += penalty(weight) * crossed.map(|&(_, weight)| penalty(weight)).sum::<i64>();
            }
        }
        sum
    }

    fn crossings(&self) -> i64 {
        let mut sum = 0;
        for pair in self.layers.windows(2) {
            // What the slots so far have sent to each position of the lower layer.
            let mut arrived = vec![0; pair[1].len()];
            for joined in pair[0].iter().map(|&slot| &self.slots[slot].joined[BELOW]) {
                for &(lower, weight) in joined {
                    sum += penalty(weight) * arrived[self.positions[lower] + 1..].iter().sum::<i64>();
                }
                joined.iter().for_each(|&(lower, weight)| arrived[self.positions[lower]] += penalty(weight));
            }
        }
        sum
    }
}
