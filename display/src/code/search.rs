//! Where to look for a binary or a source file that has moved.

use std::path::{Component, Path, PathBuf};

/// gprofng's name for the experiments' archives, which always come first here.
const ARCHIVES: &str = "$expts";
const CURRENT_FOLDER: &str = ".";

/// What `setpath`, `addpath` and `pathmap` set.
#[derive(Clone, Debug)]
pub struct SearchPath {
    pub folders: Vec<String>,
    /// Old prefixes, each with its new one.
    pub rewrites: Vec<(PathBuf, PathBuf)>,
}

impl Default for SearchPath {
    fn default() -> Self {
        Self { folders: vec![ARCHIVES.into(), CURRENT_FOLDER.into()], rewrites: Vec::new() }
    }
}

impl SearchPath {
    /// The folders that the user gave.
    pub fn named_folders(&self) -> impl Iterator<Item = &String> {
        self.folders.iter().filter(|folder| ![ARCHIVES, CURRENT_FOLDER].contains(&folder.as_str()))
    }

    /// Where the file once at `original` may be, best first. The current folder comes after the
    /// original, since it may hold a mere namesake.
    pub fn candidates(&self, original: &Path) -> Vec<PathBuf> {
        let rewrite = |(old, new): &(PathBuf, PathBuf)| Some(new.join(original.strip_prefix(old).ok()?));
        let names: Vec<_> =
            original.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let tails: Vec<PathBuf> = (0..names.len()).map(|start| names[start..].iter().collect()).collect();
        let within =
            |folder: &String| tails.iter().map(|tail| Path::new(folder).join(tail)).collect::<Vec<_>>();
        let current = self.folders.iter().filter(|folder| *folder == CURRENT_FOLDER).flat_map(within);
        let rewritten = self.rewrites.iter().filter_map(rewrite);
        rewritten
            .chain(self.named_folders().flat_map(within))
            .chain([original.to_owned()])
            .chain(current)
            .collect()
    }
}
