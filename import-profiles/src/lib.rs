//! Reads the profiles of pprof, jeprof and their kin, from files and from servers.
//!
//! [`decode`] turns the bytes of any of the formats into a [`Profile`]. An [`Import`] joins that to
//! the binaries that were profiled, and writes it as an experiment that every report can read.

pub mod allocator;
mod convert;
mod formats;
mod locate;
mod measure;
mod names;
mod profile;
pub mod proto;
mod remote;

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

pub use formats::{MAX_BYTES, decode, inflate};
use locate::{Located, Origin};
pub use measure::Measure;
pub use names::start_of;
pub use profile::{Function, Kind, Level, Mapping, Place, Profile, Sample, Thread};
pub use remote::Remote;

/// How much of a file a thread reads at a time.
const PIECE_BYTES: usize = 4 << 20;

/// What `pprof --raw` writes.
pub mod dump {
    pub use crate::formats::cpu::encode as encode_stacks;
    pub use crate::formats::symbolized::{Table, encode};
}

/// Where binaries are, and how servers are asked.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The program that was profiled, in place of the one at the mapped path.
    pub program: Option<PathBuf>,
    /// More libraries: in place of their mapped namesakes, and else at their link addresses.
    pub libraries: Vec<PathBuf>,
    /// Folders under which to look for mapped paths first.
    pub prefixes: Vec<PathBuf>,
    /// A list of prefixes and `tool:path` entries that lead to `addr2line`, for another processor's binaries.
    pub tools: Option<String>,
    /// Whether to leave in what looks like the profiler's signal frames.
    pub keeps_signal_frames: bool,
    /// Whether to prefer binaries to the names in a profile, for the sake of their instructions.
    pub wants_code: bool,
    /// How long a server is to profile the processor.
    pub seconds: Option<u64>,
    /// How long to wait for each of a server's answers.
    pub timeout: Option<Duration>,
    /// Whether jeprof's variables and folder come before pprof's.
    pub is_jeprof: bool,
}

impl Options {
    /// The value of `PPROF_NAME` or `JEPROF_NAME`.
    fn variable(&self, name: &str) -> Option<OsString> {
        let mut tools = ["PPROF", "JEPROF"];
        tools.rotate_left(self.is_jeprof.into());
        tools
            .iter()
            .filter_map(|tool| std::env::var_os(format!("{tool}_{name}")))
            .find(|value| !value.is_empty())
    }
}

/// A profile, with the binaries that its addresses lie in.
pub struct Import {
    /// What the user called it.
    pub path: PathBuf,
    /// The file, decompressed.
    pub bytes: Vec<u8>,
    /// What it holds.
    pub profile: Profile,
    located: Located,
}

impl Import {
    /// Reads a file or a pipe.
    pub fn of_file(path: &Path, options: &Options) -> Result<Self> {
        let read = || {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            let bytes = inflate(contents(file, metadata.len())?)?;
            let origin = Origin { folder: path.parent(), written: metadata.modified().ok() };
            Self::new(path, decode(&bytes)?, bytes, Some(origin), options)
        };
        read().with_context(|| format!("cannot read {path:?}"))
    }

    /// Addresses without values, in a process that had the memory `map`.
    pub fn of_addresses(map: &str, addresses: &[u64], options: &Options) -> Result<Self> {
        let mut profile = Profile::default();
        for (position, &address) in (0..).zip(addresses) {
            profile.places.push(Place { address, ..Place::default() });
            profile.samples.push(Sample { stack: vec![position], values: vec![0.], shares: Vec::new() });
        }
        profile.measures.push(Measure::new("samples", erprof_format::Unit::Count));
        profile.set_mappings(formats::maps::decode(map.lines()));
        Self::new("addresses".as_ref(), profile, Vec::new(), Some(Origin::default()), options)
    }

    /// Without an origin on this machine, no binary is sought.
    fn new(
        path: &Path,
        mut profile: Profile,
        bytes: Vec<u8>,
        origin: Option<Origin>,
        options: &Options,
    ) -> Result<Self> {
        let located = match origin {
            // Java's stacks hold ids, and no addresses.
            Some(origin) if profile.kind != Kind::Java => locate::binaries(&mut profile, origin, options)?,
            _ => Located::nowhere(&profile),
        };
        if profile.kind == Kind::Cpu && !profile.is_symbolized && !options.keeps_signal_frames {
            locate::drop_signal_frames(&mut profile, &located);
        }
        if profile.start_unix_ns == 0 {
            let written = origin.and_then(|origin| origin.written).unwrap_or_else(SystemTime::now);
            let written_ns = written.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
            profile.start_unix_ns = written_ns.saturating_sub(profile.duration_ns);
        }
        Ok(Self { path: path.to_owned(), bytes, profile, located })
    }
}

/// Filling memory with a large file takes as long as decoding it, so threads share that too. It is not
/// mapped, since profiles are rewritten in place.
fn contents(file: File, length: u64) -> Result<Vec<u8>> {
    if !(2 * PIECE_BYTES as u64..=MAX_BYTES).contains(&length) {
        return read_all(file, length);
    }
    let mut bytes = vec![0; length as usize];
    let read = |(index, piece): (usize, &mut [u8])| file.read_exact_at(piece, (index * PIECE_BYTES) as u64);
    bytes.par_chunks_mut(PIECE_BYTES).enumerate().try_for_each(read)?;
    Ok(bytes)
}

/// All of a file or a download, which may have announced its length.
fn read_all(reader: impl Read, length: u64) -> Result<Vec<u8>> {
    let too_large = || format!("it is larger than the limit of {} MiB", MAX_BYTES >> 20);
    ensure!(length <= MAX_BYTES, too_large());
    let mut bytes = Vec::with_capacity(length as usize);
    reader.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large());
    Ok(bytes)
}
