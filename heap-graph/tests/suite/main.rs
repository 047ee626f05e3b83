//! The graph's algorithms against naive ones, and the Mono reader on synthetic logs.

mod algorithms;
mod log_writer;
mod mono;
