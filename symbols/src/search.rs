//! Finding the files that hold a binary's debug information. None is trusted for its name alone.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::{DwoId, EndianSlice, LittleEndian, Reader};
use lzma_rust2::XzReader;

use crate::elf::{Elf, c_string};
use crate::sections::DebugSections;

const SYSTEM_FOLDER: &str = "/usr/lib/debug";
const MAX_MINI_DEBUG_INFO_BYTES: u32 = 256 << 20;

/// A file that holds part of a binary's debug information.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Companion {
    /// Where it is now.
    pub path: PathBuf,
    /// The name under which it is found beside an archived copy of the binary.
    pub archive_name: String,
}

pub(crate) struct Found {
    pub companion: Companion,
    pub elf: Arc<Elf>,
}

#[derive(Clone)]
pub(crate) struct Search {
    /// The binary's path in the target.
    pub original: PathBuf,
    /// The folder of the archived copy that is being read.
    pub archive: Option<PathBuf>,
}

impl Search {
    /// The ELF files among the archive's `name` and `paths`.
    fn candidates(&self, name: String, paths: Vec<PathBuf>) -> impl Iterator<Item = Found> {
        let archived = self.archive.as_ref().map(|folder| folder.join(&name));
        archived.into_iter().chain(paths).filter(|path| *path != self.original).filter_map(move |path| {
            let elf = Arc::new(Elf::open(&path).ok()?.0);
            Some(Found { companion: Companion { path, archive_name: name.clone() }, elf })
        })
    }

    fn folder(&self) -> &Path {
        self.original.parent().unwrap_or(&self.original)
    }

    /// The file into which the binary's debug information was stripped.
    pub fn debug_file(&self, binary: &Elf) -> Option<Found> {
        if binary.section(".debug_info").is_some() {
            return None;
        }
        let link = binary
            .section_data(".gnu_debuglink")
            .and_then(|link| Some((as_path(c_string(link)?), u32::from_le_bytes(*link.last_chunk()?))));
        let mut paths = Vec::from_iter(binary.build_id().and_then(build_id_path));
        if let Some((name, _)) = link {
            let folder = self.folder();
            let mirrored = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
            paths.extend([folder.join(name), folder.join(".debug").join(name), mirrored.join(name)]);
        }
        self.candidates("debug".into(), paths).find(|found| match (binary.build_id(), found.elf.build_id()) {
            (Some(wanted), Some(id)) => id == wanted,
            _ => link.is_some_and(|(_, checksum)| crc32fast::hash(found.elf.bytes()) == checksum),
        })
    }

    /// The file into which dwz moved what `debug`, which lies at `path`, shares with other files.
    pub fn supplement(&self, debug: &Arc<Elf>, path: &Path) -> Option<Found> {
        let gnu_link = debug.section_data(".gnu_debugaltlink").and_then(|link| {
            let name = c_string(link)?;
            Some((as_path(name).to_owned(), link[name.len() + 1..].to_vec()))
        });
        let (name, id) = gnu_link.or_else(|| standard_supplement_link(debug))?;
        // A relative name starts from the file itself, not from a build-id link to it.
        let beside = path.canonicalize().unwrap_or_else(|_| path.to_owned()).with_file_name(name);
        let paths = [beside].into_iter().chain(build_id_path(&id)).collect();
        self.candidates("dwz".into(), paths).find(|found| {
            found.elf.build_id() == Some(&id)
                || standard_supplement_link(&found.elf).is_some_and(|link| link.1 == id)
        })
    }

    /// Packages of split units. The caller looks units up by id, which a stale package lacks.
    pub fn packages(&self) -> impl Iterator<Item = Found> {
        self.candidates("dwp".into(), vec![self.original.with_added_extension("dwp")])
    }

    /// Files that may hold the split unit `id`, which the caller must check.
    pub fn split_files(&self, id: DwoId, build_folder: &[u8], name: &[u8]) -> impl Iterator<Item = Found> {
        let name = as_path(name);
        let moved = self.folder().join(name.file_name().unwrap_or_default());
        let paths =
            vec![self.folder().join(as_path(build_folder)).join(name), self.folder().join(name), moved];
        self.candidates(format!("{:016x}.dwo", id.0), paths)
    }
}

fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn build_id_path(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{SYSTEM_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}

/// The name and checksum in DWARF 5's `.debug_sup`, which both ends of the link carry.
fn standard_supplement_link(elf: &Arc<Elf>) -> Option<(PathBuf, Vec<u8>)> {
    const VERSION_AND_FLAG_BYTES: usize = 3;
    let sections = DebugSections::new(elf.clone());
    let mut link =
        EndianSlice::new(sections.whole(".debug_sup").get(VERSION_AND_FLAG_BYTES..)?, LittleEndian);
    let name = link.read_null_terminated_slice().ok()?;
    let length = link.read_uleb128().ok()?;
    Some((as_path(&name).to_owned(), link.split(length as usize).ok()?.to_vec()))
}

/// The symbols that Fedora and its relatives compress into a stripped binary.
pub(crate) fn mini_debug_info(binary: &Elf) -> Option<Elf> {
    let packed = binary.section_data(".gnu_debugdata")?;
    let mut bytes = Vec::new();
    let reader = XzReader::new_mem_limit(packed, false, MAX_MINI_DEBUG_INFO_BYTES / 1024);
    reader.take(MAX_MINI_DEBUG_INFO_BYTES.into()).read_to_end(&mut bytes).ok()?;
    Elf::new(bytes).ok()
}
