//! Recognises a file by its content, and decodes it. Nothing here touches the system.

mod contention;
pub mod cpu;
mod folded;
mod go_comments;
mod heap;
mod java;
mod jemalloc;
pub mod maps;
mod protobuf;
pub mod symbolized;
mod text;
mod threads;

use std::io::{ErrorKind, Read};

use anyhow::{Result, anyhow, bail, ensure};
use erprof_gunzip::{Gunzip, is_gzip};

use self::text::Lines;
pub use self::text::excerpt;
use crate::{Kind, Level, Profile};

/// The most that a file or a download may hold, before and after decompression.
pub const MAX_BYTES: u64 = 512 << 20;
/// The most lines, stacks or messages. Each may take far more memory than it takes in the file.
const MAX_RECORDS: usize = 10_000_000;
/// The most frames in all stacks together.
const MAX_FRAMES: usize = 100_000_000;
/// A short file can repeat a long chain of inlined calls, so beyond `MAX_RECORDS` frames these may
/// only multiply the stacks by so much.
const MAX_INLINING: usize = 32;
const MAX_STRING_BYTES: usize = 1 << 20;
const UNKNOWN: &str = "it is not an experiment, nor a profile in any format that erprof knows";

/// Decodes a profile in any of this crate's formats, once it is [`inflate`]d.
pub fn decode(bytes: &[u8]) -> Result<Profile> {
    let (notices, bytes) = text::remarks(bytes);
    let mut profile = symbolized::decode(bytes).unwrap_or_else(|| unsymbolized(bytes))?;
    profile.notices.splice(..0, notices);
    for Level { function, .. } in profile.places.iter().flat_map(|place| &place.levels) {
        check_string(function.name.as_bytes())?;
        check_string(function.file.as_deref().unwrap_or_default().as_bytes())?;
    }
    let stacks = profile.samples.iter().flat_map(|sample| &sample.stack);
    let frames: usize = stacks.clone().map(|&place| profile.places[place as usize].levels.len().max(1)).sum();
    ensure!(frames <= MAX_FRAMES, "its stacks hold more than the limit of {MAX_FRAMES} frames");
    ensure!(
        frames <= MAX_RECORDS + MAX_INLINING * stacks.count(),
        "its stacks have more than the limit of {MAX_INLINING} inlined functions for each frame"
    );
    Ok(profile)
}

fn check_records(count: usize) -> Result<()> {
    ensure!(count <= MAX_RECORDS, "it holds more than the limit of {MAX_RECORDS} records");
    Ok(())
}

fn check_string(text: &[u8]) -> Result<()> {
    ensure!(
        text.len() <= MAX_STRING_BYTES,
        "a name in it exceeds the limit of {} MiB",
        MAX_STRING_BYTES >> 20
    );
    Ok(())
}

/// The bytes, or what they are the gzip of.
pub fn inflate(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if !is_gzip(&bytes) {
        return Ok(bytes);
    }
    let mut plain = Vec::new();
    Gunzip::new(&bytes[..]).take(MAX_BYTES + 1).read_to_end(&mut plain).map_err(|cause| {
        match cause.kind() {
            ErrorKind::UnexpectedEof => anyhow!("it is truncated: its gzip stream ends early"),
            _ => anyhow!("it is truncated or damaged: {cause}"),
        }
    })?;
    ensure!(
        plain.len() as u64 <= MAX_BYTES,
        "it decompresses to more than the limit of {} MiB",
        MAX_BYTES >> 20
    );
    Ok(plain)
}

fn unsymbolized(bytes: &[u8]) -> Result<Profile> {
    ensure!(!bytes.is_empty(), "it is empty; a CPU profile is only written when its program exits normally");
    ensure!(!bytes.starts_with(b"\x7fELF"), "it is a program, not an experiment or a profile");
    ensure!(
        !bytes.starts_with(b"PERFILE2"),
        "it is a recording of perf, which must be a plain file; unpack it, or save it first"
    );
    if let Some(profile) = cpu::decode(bytes).or_else(|| protobuf::decode(bytes)) {
        return profile;
    }
    let text = text::decode(bytes);
    let lines = Lines::new(&text);
    // Counting the ends of lines is far quicker, and seldom leaves a doubt.
    let ends = [b'\n', b'\r'].map(|end| memchr::memchr_iter(end, text.as_bytes()).count());
    if ends[0] + ends[1] >= MAX_RECORDS {
        check_records(lines.clone().take(MAX_RECORDS + 1).count())?;
    }
    let first =
        lines.peek().or_else(|| lines.clone().next_or_comment().filter(|line| folded::is_stack(line)));
    let Some(first) = first else { bail!("it is empty but for blank lines and comments") };
    let marker = first.strip_prefix("---").map(str::trim_start).unwrap_or_default();
    let is_marked = |words: &[&str]| words.iter().any(|word| marker.starts_with(word));
    let mut profile = if first.starts_with("heap profile:") {
        heap::decode(lines)
    } else if first.starts_with("heap_v2") {
        jemalloc::decode(lines)
    } else if is_marked(&["heapz"]) {
        java::heap(lines)
    } else if is_marked(&["contention", "mutex", "Stacks:"]) {
        contention::decode(lines)
    } else if is_marked(&["threadz", "Thread "]) {
        threads::dump(lines)
    } else if let Some(counted) = threads::counted_thing(first) {
        threads::counts(lines, counted)
    } else if is_markup(first) {
        bail!("it is an HTML page, not a profile{}", page_title(&text))
    } else {
        folded::decode(lines).unwrap_or_else(|| Err(anyhow!(UNKNOWN)))
    }?;
    if matches!(profile.kind, Kind::GoHeap | Kind::Contention | Kind::Threads) {
        go_comments::name_places(&mut profile, &text);
    }
    Ok(profile)
}

fn is_markup(line: &str) -> bool {
    let starts = |tag: &&str| line.get(..tag.len()).is_some_and(|start| start.eq_ignore_ascii_case(tag));
    ["<?xml", "<!doctype", "<html", "<head", "<body", "<title", "<h1"].iter().any(starts)
}

fn page_title(page: &str) -> String {
    let title = page.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    title.map(|(title, _)| format!(" ({})", excerpt(title))).unwrap_or_default()
}
