//! Work on many items, in bounded memory.

use rayon::prelude::*;

const BATCH: usize = 16;

/// The result of `work` on each item, in order. A few are worked out at a time, side by side.
pub fn in_batches<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> impl Iterator<Item = R> {
    items.chunks(BATCH).flat_map(move |batch| match batch {
        // Starting the threads takes longer than a small report.
        [only] => vec![work(only)],
        _ => batch.par_iter().map(&work).collect(),
    })
}
