//! One spelling for each source file.

use std::path::{Component, PathBuf};

/// Joins `parts`, of which an absolute one starts afresh, and resolves `.` and `..` without
/// asking the file system: the path may be another machine's.
pub(crate) fn join(parts: &[&str]) -> String {
    let mut path = PathBuf::new();
    for component in PathBuf::from_iter(parts).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => _ = path.pop(),
            _ => path.push(component),
        }
    }
    path.to_string_lossy().into_owned()
}
