//! Heap snapshots. An [`Explorer`] takes names as users give them and answers with tables; the
//! [`Session`] of `display heap` and the browser are its two front ends.

mod classes;
mod commands;
mod explorer;
mod input;
mod names;
mod objects;
mod report;
mod sites;
mod trees;

pub use commands::Session;
pub use explorer::{Explorer, Filter, View};
pub use input::is_mono_log;
