//! Sampling and the controls of `collect`.
