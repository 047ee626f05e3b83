//! Where the bytes of a recording are kept: in files, or for a converted one in memory.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use crate::directory::open_regular;
use crate::{Error, Header, Writer};

type Buffer = Arc<RwLock<Vec<u8>>>;

/// An open run of bytes that only grows.
#[derive(Debug)]
pub(crate) enum Medium {
    File(File),
    Memory(Buffer),
}

impl Medium {
    pub(crate) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::File(file) => file.write_all(bytes),
            Self::Memory(buffer) => buffer.write().unwrap_or_else(PoisonError::into_inner).write_all(bytes),
        }
    }

    pub(crate) fn read_exact_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            Self::File(file) => file.read_exact_at(bytes, offset),
            Self::Memory(buffer) => {
                let buffer = buffer.read().unwrap_or_else(PoisonError::into_inner);
                let stored = buffer.get(offset as usize..).and_then(|rest| rest.get(..bytes.len()));
                stored.map(|stored| bytes.copy_from_slice(stored)).ok_or(ErrorKind::UnexpectedEof.into())
            }
        }
    }

    pub(crate) fn length(&self) -> u64 {
        match self {
            Self::File(file) => file.metadata().map_or(0, |file| file.len()),
            Self::Memory(buffer) => buffer.read().map_or(0, |buffer| buffer.len() as u64),
        }
    }
}

/// One of a recording's two files, not yet opened.
#[derive(Clone, Debug, Default)]
pub(crate) struct Store {
    /// The file, or what it was converted from.
    path: PathBuf,
    converted: Option<Buffer>,
}

impl Store {
    pub(crate) fn at(path: PathBuf) -> Self {
        Self { path, converted: None }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn open(&self) -> Result<Medium, Error> {
        match &self.converted {
            Some(buffer) => Ok(Medium::Memory(buffer.clone())),
            None => open_regular(&self.path).map(Medium::File).map_err(Error::at(&self.path)),
        }
    }

    /// 0 if it is missing.
    pub(crate) fn length(&self) -> u64 {
        self.open().map_or(0, |medium| medium.length())
    }
}

/// A recording in memory, converted from another tool's format.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    log: Buffer,
    events: Buffer,
}

impl Draft {
    /// Begins a recording. The writer must be finished before the draft is read.
    pub fn begin(header: Header) -> io::Result<(Self, Writer)> {
        let draft = Self::default();
        let [events, log] = [&draft.events, &draft.log].map(|buffer| Medium::Memory(buffer.clone()));
        Ok((draft, Writer::begin(events, log, header)?))
    }

    /// Its log and its events, under the name of what they were converted from.
    pub(crate) fn stores(&self, origin: &Path) -> [Store; 2] {
        [&self.log, &self.events].map(|buffer| Store { path: origin.into(), converted: Some(buffer.clone()) })
    }
}
