//! The target as a process: starting it, and standing between it and the outside world.

pub mod inherited;
mod launch;
mod program;
pub mod signals;
mod witness;

pub use launch::Held;
pub use program::{CannotRun, Program};
use witness::Witness;
