//! Prints an experiment, ours or gprofng's, as one input.

use std::io::Write;
use std::path::PathBuf;

use erprof_fuzz::{GPROFNG_FILES, NEXT_FILE, own_format};

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).unwrap_or_default());
    let read = |name| std::fs::read(folder.join(name)).unwrap_or_default();
    let is_ours = folder.join("experiment").exists();
    std::io::stdout().write_all(&if is_ours {
        own_format::input(&folder)
    } else {
        GPROFNG_FILES.map(read).join(NEXT_FILE)
    })
}
