//! `display heap`.
