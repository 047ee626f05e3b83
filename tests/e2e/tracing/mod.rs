//! Heap, I/O and lock tracing.
