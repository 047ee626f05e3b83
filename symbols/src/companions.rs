//! The files that must be archived with a binary.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use crate::dwarf::DebugInfo;
use crate::elf::Elf;
use crate::search::{Companion, Search};

/// The separate debug files of the binary `file`, whose path in the target is `original`.
/// It reads DWARF only if the binary was built with split DWARF.
pub fn companions(file: &File, original: &Path) -> Vec<Companion> {
    let Ok(binary) = Elf::map(file).map(Arc::new) else { return Vec::new() };
    let search = Search { original: original.to_owned(), archive: None };
    let debug_file = search.debug_file(&binary);
    let debug_info = DebugInfo::new(&binary, debug_file.as_ref(), search);
    let parts = debug_info.iter().flat_map(DebugInfo::companions);
    debug_file.map(|found| found.companion).into_iter().chain(parts).collect()
}
