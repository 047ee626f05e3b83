//! End-to-end tests: the built executables, on programs compiled from small sources.

mod collect;
mod display;
mod support;
mod tracing;
