//! Checksums for the archive's copies of binaries, whose symbols decide every figure's row.
//!
//! `NAME.seal` holds the length, time and CRC-32 of `NAME`. Only a file whose time has changed is
//! read through, so a report on a large binary stays quick.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::directory::open_regular;

const EXTENSION: &str = "seal";
const MAX_SEAL_BYTES: u64 = 100;

/// The length and the time.
fn stamp(file: &File) -> io::Result<[String; 2]> {
    let metadata = file.metadata()?;
    Ok([metadata.len().to_string(), format!("{}.{:09}", metadata.mtime(), metadata.mtime_nsec())])
}

fn checksum(file: File) -> io::Result<String> {
    let (mut reader, mut crc) = (BufReader::with_capacity(1 << 16, file), crc32fast::Hasher::new());
    while let length @ 1.. = reader.fill_buf().map(|bytes| {
        crc.update(bytes);
        bytes.len()
    })? {
        reader.consume(length);
    }
    Ok(format!("{:08x}", crc.finalize()))
}

/// Seals a file that has been copied into an archive.
pub fn seal(path: &Path) -> io::Result<()> {
    let file = open_regular(path)?;
    let [length, time] = stamp(&file)?;
    let text = format!("{length} {time} {}\n", checksum(file)?);
    fs::write(path.with_added_extension(EXTENSION), text)
}

fn is_broken(seal: &Path) -> io::Result<bool> {
    let Ok(file) = open_regular(&seal.with_extension("")) else { return Ok(false) };
    let text = io::read_to_string(open_regular(seal)?.take(MAX_SEAL_BYTES))?;
    let ([length, time], words) = (stamp(&file)?, Vec::from_iter(text.split_whitespace()));
    let [sealed_length, sealed_time, sum] = words[..] else { return Ok(true) };
    Ok(sealed_length != length || (sealed_time != time && sum != checksum(file)?))
}

/// Whether an archived binary, or a debug file beside it, has changed since it was sealed.
pub fn is_altered(copy: &Path) -> bool {
    let paths = copy.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
    let mut seals =
        paths.map(|entry| entry.path()).filter(|path| path.extension() == Some(EXTENSION.as_ref()));
    seals.any(|seal| is_broken(&seal).unwrap_or(true))
}
