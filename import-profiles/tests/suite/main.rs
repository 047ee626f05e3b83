//! The decoders, on files of known content and on damaged ones.

mod damage;
mod formats;
mod samples;
