//! Reports on synthetic experiments and on real recordings.

mod export;
mod golden;
mod synthetic;
