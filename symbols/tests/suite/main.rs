//! Tests on programs compiled from `tests/programs`, checked against binutils and LLVM.

mod damage;
mod debug_files;
mod inlining;
mod languages;
mod listings;
mod peers;
mod support;
mod symbols;
