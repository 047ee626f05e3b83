//! What `libcollect-preload` and the collector agree on: one shared [`Region`], in which each
//! traced thread writes [`Record`]s to a lane of its own.
//!
//! A record is published before anything that depends on it can happen: a `free` before the real
//! call, a `malloc` before its caller sees the block. So a reader that notes the time, and then
//! takes all older records from all lanes in order of stamp, sees every cause before its effect,
//! and no thread ever waits for another.

#![no_std]

pub mod arch;
mod clock;
mod environment;
pub mod futex;
mod java;
mod record;
mod region;

pub use clock::{Clock, Stamp, monotonic_ns};
pub use environment::{ADDRESS_VARIABLE, Address, is_foreign, variables};
pub use java::{JAVA_IDS, JVM_OPTION_BYTES, JavaFrame, TEXT_SEPARATOR};
pub use record::{
    Entry, ExecStage, IoOperation, LockKind, MAX_DEPTH, MAX_RECORD_WORDS, MAX_TAIL_WORDS, Record, Release,
    TRUNCATED,
};
pub use region::{
    BANKS, Bank, Header, LANES, LARGE_LANES, LOOK_AHEAD, Lane, Region, Ring, SMALL_LANES, Settings, Snapshots,
};
