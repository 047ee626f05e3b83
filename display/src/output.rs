//! Where reports go.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write, stdout};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use erprof_format::Experiment;
use erprof_import_recordings::is_gprofng_experiment;

const BUFFER_BYTES: usize = 64 << 10;
/// Which sources a report will read is not known until it is made.
const SOURCE_EXTENSIONS: [&str; 14] =
    ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "f", "f90", "go", "java", "py", "rs", "s"];

/// A buffered destination. Flush it to learn of errors.
pub type Output = BufWriter<Box<dyn Write>>;

/// Whether a path stands for the standard output.
pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

/// Opens `path` for a report, unless it is one of the `inputs` or lies in an experiment.
pub fn open<'a>(path: &Path, append: bool, inputs: impl IntoIterator<Item = &'a Path>) -> Result<Output> {
    if is_stdout(path) {
        return Ok(standard());
    }
    let file = create(path, append, inputs).with_context(|| format!("cannot write {path:?}"))?;
    Ok(BufWriter::with_capacity(BUFFER_BYTES, Box::new(file)))
}

/// Has `write` fill `path`, which keeps what it held if `write` fails before its first byte.
pub fn replace<'a>(
    path: &Path,
    inputs: impl IntoIterator<Item = &'a Path>,
    write: impl FnOnce(&mut BufWriter<Box<dyn Write + '_>>) -> Result<()>,
) -> Result<()> {
    let inputs: Vec<_> = inputs.into_iter().collect();
    let deferred = Deferred { open: || open(path, false, inputs.iter().copied()), out: None };
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, Box::new(deferred) as Box<dyn Write>);
    write(&mut out).and_then(|()| Ok(out.flush()?)).map_err(|error| {
        let is_from_device = error.downcast_ref().and_then(io::Error::raw_os_error).is_some();
        if is_from_device && !is_stdout(path) {
            error.context(format!("cannot write {path:?}"))
        } else {
            error
        }
    })
}

/// An output that is opened when it is first used.
struct Deferred<F> {
    open: F,
    out: Option<Output>,
}

impl<F: Fn() -> Result<Output>> Deferred<F> {
    fn opened(&mut self) -> io::Result<&mut Output> {
        let out = self.out.take().map_or_else(&self.open, Ok);
        Ok(self.out.insert(out.map_err(|error| io::Error::other(format!("{error:#}")))?))
    }
}

impl<F: Fn() -> Result<Output>> Write for Deferred<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.opened()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.opened()?.flush()
    }
}

/// The standard output.
pub fn standard() -> Output {
    BufWriter::with_capacity(BUFFER_BYTES, Box::new(stdout()))
}

fn create<'a>(path: &Path, append: bool, inputs: impl IntoIterator<Item = &'a Path>) -> Result<File> {
    if let Ok(existing) = path.metadata() {
        let identity = (existing.dev(), existing.ino());
        let same = |input: &Path| input.metadata().is_ok_and(|file| (file.dev(), file.ino()) == identity);
        ensure!(!inputs.into_iter().any(same), "it is an input of this report");
        let extension = path.extension().unwrap_or_default();
        let is_source = SOURCE_EXTENSIONS.iter().any(|source| extension.eq_ignore_ascii_case(source));
        ensure!(!is_source, "it is a source file, which a report may need");
    }
    let absolute = std::path::absolute(path)?;
    let real = absolute.ancestors().find_map(|existing| existing.canonicalize().ok()).unwrap_or_default();
    let is_experiment = |folder| Experiment::open(folder).is_ok() || is_gprofng_experiment(folder);
    ensure!(!real.ancestors().any(is_experiment), "it lies in an experiment");
    Ok(OpenOptions::new().create(true).write(true).append(append).truncate(!append).open(path)?)
}
