//! A log that can only be read in order, as a gzipped one or a pipe.

use std::fs::File;
use std::io::{self, BufRead, ErrorKind, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::log::Storage;

/// Copies a stream to a temporary file, as far as it is asked for. So one thread can unpack it while
/// others read what came before.
pub struct Spool {
    copy: File,
    intake: Mutex<Intake>,
}

struct Intake {
    /// None once it has ended.
    stream: Option<Box<dyn BufRead + Send>>,
    length: u64,
    is_cut: bool,
}

fn failure(cause: io::Error) -> io::Error {
    io::Error::other(format!("cannot unpack it into {:?}: {cause}", std::env::temp_dir()))
}

impl Spool {
    pub fn new(stream: impl BufRead + Send + 'static) -> io::Result<Self> {
        let intake = Intake { stream: Some(Box::new(stream)), length: 0, is_cut: false };
        Ok(Self { copy: tempfile::tempfile().map_err(failure)?, intake: intake.into() })
    }

    fn intake(&self) -> MutexGuard<'_, Intake> {
        self.intake.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Storage for Spool {
    fn length_up_to(&self, most: u64) -> io::Result<u64> {
        let Intake { stream, length, is_cut } = &mut *self.intake();
        while let Some(rest) = stream.as_mut().filter(|_| *length < most) {
            match rest.fill_buf() {
                Ok([]) => *stream = None,
                Ok(bytes) => {
                    (&self.copy).write_all(bytes).map_err(failure)?;
                    let copied = bytes.len();
                    rest.consume(copied);
                    *length += copied as u64;
                }
                Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => (*stream, *is_cut) = (None, true),
                Err(cause) => return Err(cause),
            }
        }
        Ok(most.min(*length))
    }

    fn fill(&self, into: &mut [u8], offset: u64) -> io::Result<()> {
        self.copy.fill(into, offset)
    }

    fn is_cut(&self) -> bool {
        self.intake().is_cut
    }
}
