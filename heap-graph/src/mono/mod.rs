//! The snapshots in a log of Mono's profiler: the MLPD format, data version 17.

mod addresses;
mod events;
mod identity;
mod log;
mod snapshot;
mod spool;
mod survey;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};

use anyhow::{Result, ensure};
use erprof_gunzip::{Gunzip, is_gzip};

use log::Log;
pub use log::Storage;
use spool::Spool;
use survey::{Shot, Survey};

use crate::{Allocations, Heap, ObjectId, Objects, References, Source, Summary};

const COPY_BYTES: usize = 256 << 10;

/// A file that holds a log, of any version, and perhaps gzipped.
pub struct LogFile {
    file: File,
    /// The start of the log, and the rest.
    start: Vec<u8>,
    rest: Box<dyn Read + Send>,
    is_plain: bool,
}

impl LogFile {
    /// Reads no more than the start of a file, and gives nothing if it is something else.
    pub fn recognise(file: File) -> io::Result<Option<Self>> {
        let mut reader = BufReader::new(file.try_clone()?);
        let is_gzipped = is_gzip(reader.fill_buf()?);
        let mut rest: Box<dyn Read + Send> = if is_gzipped {
            Box::new(Gunzip::new(BufReader::with_capacity(COPY_BYTES, reader)))
        } else {
            Box::new(reader)
        };
        let mut start = Vec::new();
        // A gzip stream that breaks this early is known by whatever it gave.
        let _ = rest.by_ref().take(log::FIXED_HEADER_BYTES as u64).read_to_end(&mut start);
        let is_plain = !is_gzipped && file.metadata()?.is_file();
        Ok(log::is_log(&start).then_some(Self { file, start, rest, is_plain }))
    }

    /// Finds its snapshots. A gzipped log or a pipe is copied to a temporary file.
    pub fn open(self) -> Result<Heap> {
        log::check_version(&self.start)?;
        if self.is_plain {
            return open(self.file);
        }
        open(Spool::new(BufReader::with_capacity(COPY_BYTES, Cursor::new(self.start).chain(self.rest)))?)
    }
}

/// Finds the snapshots in a log that is not gzipped.
pub fn open(storage: impl Storage + 'static) -> Result<Heap> {
    let log = Log::open(Box::new(storage))?;
    let mut survey = Survey::of(&log)?;
    let summary = |shot: &mut Shot| Summary {
        time: shot.period.start().saturating_sub(log.start_time),
        process: 0,
        process_name: format!("mono ({})", log.pid),
        trigger: "collection".into(),
        pause: shot.period.end() - shot.period.start(),
        total: shot.total,
        census: Some(std::mem::take(&mut shot.census)),
    };
    let summaries = survey.shots.iter_mut().map(summary).collect();
    let (faults, has_moves) = (std::mem::take(&mut survey.faults), survey.has_moves);
    let mut heap = Heap::new(summaries, Mono { log, survey });
    heap.faults = faults;
    heap.identity_warning = (!has_moves)
        .then_some("the log holds no moves, so snapshots are compared by address only; record with `gcmove`");
    Ok(heap)
}

struct Mono {
    log: Log,
    survey: Survey,
}

impl Source for Mono {
    fn objects(&self, snapshot: usize) -> Result<Objects> {
        self.read_objects(snapshot, Objects::default())
    }

    fn references(&self, snapshot: usize, objects: &Objects) -> Result<References> {
        self.read_references(snapshot, objects)
    }

    fn allocations(&self, snapshot: usize, objects: &Objects) -> Result<Allocations> {
        ensure!(
            self.survey.has_stacks,
            "the log holds no allocation stacks; record with `mono --profile=log:heapshot,alloc`"
        );
        self.find_allocations(snapshot, objects)
    }

    fn counterparts(&self, earlier: (usize, &Objects), later: (usize, &Objects)) -> Result<Vec<ObjectId>> {
        self.follow(earlier, later)
    }
}
