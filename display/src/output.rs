//! Where reports go.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write, stdout};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use erprof_format::Experiment;
use erprof_import_recordings::is_gprofng_experiment;

use crate::code::has_source_extension;

const BUFFER_BYTES: usize = 64 << 10;

/// A buffered destination. Flush it to learn of errors.
pub type Output = BufWriter<Box<dyn Write>>;

/// Whether a path stands for the standard output.
pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// Opens `path` for a report, unless it is one of the `inputs` or lies in an experiment. The file
/// keeps what it held until the first write or flush, so a report that cannot be made loses nothing.
pub fn open<'a>(path: &Path, append: bool, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Output> {
    if is_stdout(path) {
        return Ok(standard());
    }
    let file = create(path, inputs).with_context(|| format!("cannot write {path:?}"))?;
    let is_stale = !append && file.metadata()?.is_file();
    Ok(BufWriter::with_capacity(BUFFER_BYTES, Box::new(Destination { file, is_stale })))
}

/// Has `write` fill `path`. If it fails, no new file is left.
pub fn replace<'a>(
    path: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
    write: impl FnOnce(&mut Output) -> Result<()>,
) -> Result<()> {
    let is_new = !is_stdout(path) && path.symlink_metadata().is_err();
    let mut out = open(path, false, inputs)?;
    write(&mut out).and_then(|()| Ok(out.flush()?)).map_err(|error| {
        if is_new {
            let _ = std::fs::remove_file(path);
        }
        let is_from_device = error.downcast_ref().and_then(io::Error::raw_os_error).is_some();
        if is_from_device && !is_stdout(path) {
            error.context(format!("cannot write {path:?}"))
        } else {
            error
        }
    })
}

struct Destination {
    file: File,
    /// Whether it is yet to be emptied.
    is_stale: bool,
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_stale) { self.file.set_len(0) } else { Ok(()) }
    }
}

/// The standard output.
pub fn standard() -> Output {
    BufWriter::with_capacity(BUFFER_BYTES, Box::new(stdout()))
}

fn create<'a>(path: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<File> {
    if let Ok(existing) = path.metadata() {
        let identity = (existing.dev(), existing.ino());
        let same = |input: &Path| input.metadata().is_ok_and(|file| (file.dev(), file.ino()) == identity);
        ensure!(!inputs.into_iter().any(same), "it is an input of this report");
        ensure!(!has_source_extension(path), "it is a source file, which a report may need");
    }
    let absolute = std::path::absolute(path)?;
    let real = absolute.ancestors().find_map(|existing| existing.canonicalize().ok()).unwrap_or_default();
    let is_experiment = |folder| Experiment::open(folder).is_ok() || is_gprofng_experiment(folder);
    ensure!(!real.ancestors().any(is_experiment), "it lies in an experiment");
    Ok(OpenOptions::new().create(true).append(true).open(path)?)
}
