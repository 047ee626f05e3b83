//! Where reports go.

use std::fs::{File, OpenOptions};
use std::io::{BufWriter, Write, stdout};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use erprof_format::Experiment;

const BUFFER_BYTES: usize = 64 << 10;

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

/// The standard output.
pub fn standard() -> Output {
    BufWriter::with_capacity(BUFFER_BYTES, Box::new(stdout()))
}

fn create<'a>(path: &Path, append: bool, inputs: impl IntoIterator<Item = &'a Path>) -> Result<File> {
    if let Ok(existing) = path.metadata() {
        let identity = (existing.dev(), existing.ino());
        let same = |input: &Path| input.metadata().is_ok_and(|file| (file.dev(), file.ino()) == identity);
        ensure!(!inputs.into_iter().any(same), "it is an input of this report");
    }
    let absolute = std::path::absolute(path)?;
    let real = absolute.ancestors().find_map(|existing| existing.canonicalize().ok()).unwrap_or_default();
    ensure!(real.ancestors().all(|folder| Experiment::open(folder).is_err()), "it lies in an experiment");
    Ok(OpenOptions::new().create(true).write(true).append(append).truncate(!append).open(path)?)
}
