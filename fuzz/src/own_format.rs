//! An experiment as one input: its chunks, without the checksums that would stop every mutation.

use std::path::Path;

use crate::{NEXT_FILE, file, sections, split};

const FILES: [&str; 4] = ["main.log", "main.events", "main.1.snapshot", "main.2.snapshot"];
const NEXT_CHUNK: &[u8] = b"<next chunk>";

fn chunk(raw: &[u8]) -> Vec<u8> {
    let stored = lz4_flex::block::compress(raw);
    let lengths = [stored.len() as u32, raw.len() as u32].map(u32::to_le_bytes).concat();
    let checksum = crc32fast::hash(&[&lengths[..], &stored].concat());
    [&lengths[..], &checksum.to_le_bytes(), &stored].concat()
}

/// Writes the experiment that an input stands for.
pub fn write(experiment: &str, input: &[u8]) {
    file(&format!("{experiment}/experiment"), b"erprof experiment format 1\n");
    for (name, chunks) in FILES.into_iter().zip(sections(input)) {
        file(&format!("{experiment}/{name}"), &Vec::from_iter(split(chunks, NEXT_CHUNK).flat_map(chunk)));
    }
}

/// The input that stands for an experiment.
pub fn input(experiment: &Path) -> Vec<u8> {
    let unpack = |name| {
        let file = std::fs::read(experiment.join(name)).unwrap_or_default();
        let (mut rest, mut chunks) = (&file[..], Vec::new());
        while let [stored, raw, _checksum, ..] = rest.as_chunks().0 {
            let [stored, raw] = [stored, raw].map(|length| u32::from_le_bytes(*length) as usize);
            chunks.push(lz4_flex::block::decompress(&rest[12..][..stored], raw).unwrap());
            rest = &rest[12 + stored..];
        }
        chunks.join(NEXT_CHUNK)
    };
    FILES.map(unpack).join(NEXT_FILE)
}
