//! Reports on synthetic experiments and on real recordings.

mod check;
mod damage;
mod export;
mod filters;
mod golden;
mod recorded;
mod scripts;
pub mod synthetic;
mod terminal;
