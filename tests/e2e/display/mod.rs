//! Reports on real recordings.
