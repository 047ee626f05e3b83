//! Object graphs of heap snapshots, and the sets, dominators and paths in them.
