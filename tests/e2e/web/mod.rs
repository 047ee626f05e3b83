//! `display gui` and `display html`.
