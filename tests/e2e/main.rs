//! End-to-end tests: the built executables, on programs compiled from small sources.

mod collect;
mod damage;
mod display;
mod docs;
mod exchange;
mod heap;
mod java;
mod pprof;
mod safety;
mod snapshots;
mod stored;
mod support;
mod tracing;
mod web;
