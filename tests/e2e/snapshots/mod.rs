//! The recording of heap snapshots.
