//! Gives each distinct value a small number.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Distinct values, numbered from 0 in order of arrival.
#[derive(Clone, Debug)]
pub struct Interner<T> {
    pub values: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { values: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Interner<T> {
    /// For this many values in all.
    pub fn make_room(&mut self, count: usize) {
        let more = count.saturating_sub(self.values.len());
        self.values.reserve(more);
        self.numbers.reserve(more);
    }

    pub fn intern(&mut self, value: T) -> usize {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}
