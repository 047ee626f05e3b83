//! Lists the scripts and style sheets under `web/`, for the executable to embed.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn files_in(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { files_in(&path, files)? } else { files.push(path) }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=web");
    let root = std::path::absolute("web")?;
    let mut files = Vec::new();
    files_in(&root, &mut files)?;
    files.sort();
    let list = |name: &str, extension: &str| {
        let wanted = files.iter().filter(|path| path.extension().is_some_and(|own| own == extension));
        let entry = |path: &PathBuf| {
            format!("({:?}, include_str!({path:?})),", path.strip_prefix(&root).unwrap_or(path))
        };
        format!("const {name}: &[(&str, &str)] = &[{}];\n", wanted.map(entry).collect::<String>())
    };
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("web_files.rs"), list("MODULES", "js") + &list("STYLE_SHEETS", "css"))
}
