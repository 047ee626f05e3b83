//! Reads a running HotSpot JVM from outside: its stacks, methods, threads and collections.
//!
//! HotSpot exports tables that give the layout of its own structures, for debuggers. Nothing here
//! runs in the JVM or holds it up, so whatever is read may be changing or gone: every read can
//! fail, and none is trusted further than it can be checked.

mod arch;
mod code;
mod counters;
mod fields;
mod layout;
mod methods;
mod names;
mod numbers;
mod remote;
mod threads;
mod walk;

pub use counters::{Collector, Counters};
pub use layout::{Error, Layout, Startup};
pub use names::{LineTable, MethodText, type_name};
pub use remote::Remote;
pub use threads::Threads;
pub use walk::{Context, Names, UNKNOWN_CODE, Walker};
