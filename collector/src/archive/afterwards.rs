//! Archives from what an experiment says it used: `collect archive`, and the sources of `-a src`.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::Result;
use erprof_format::{Experiment, Frame, Identity, JAVA_METHODS, LoadObject, Recording, find_java_source};
use erprof_symbols::Binary;

use super::{Contents, store_file, store_object};
use crate::options::ArchiveMode;

#[derive(Debug, Default)]
pub struct Tally {
    pub objects: usize,
    pub sources: usize,
    pub failures: Vec<String>,
}

pub fn archive(experiment: &Experiment, mode: ArchiveMode) -> Result<Tally> {
    let mut tally = Tally::default();
    for recording in experiment.recordings()?.iter().filter(|_| mode != ArchiveMode::Off) {
        if mode.takes_sources() {
            archive_java_sources(experiment, recording, &mut tally);
        }
        let mut addresses = vec![Vec::new(); recording.objects.len()];
        for frame in &recording.frames {
            if let Frame::Code { object, address } = *frame {
                addresses[object.index()].push(address);
            }
        }
        for (object, mut addresses) in recording.objects.iter().zip(addresses) {
            if addresses.is_empty() && !mode.takes_unused() {
                continue;
            }
            let copy = experiment.archived_object(object);
            let was_there = copy.exists();
            match archive_object(experiment, object) {
                Ok(()) => tally.objects += usize::from(!was_there && copy.exists()),
                Err(_) if was_there => {}
                Err(cause) => tally.failures.push(format!("{} was not archived: {cause}", object.path)),
            }
            if mode.takes_sources()
                && let Ok(binary) = Binary::open(&copy, object.path.as_ref())
            {
                addresses.sort_unstable();
                let sources = if mode.takes_unused() {
                    binary.source_files()
                } else {
                    binary.source_files_at(&addresses)
                };
                sources.iter().for_each(|source| {
                    archive_source(experiment, source.as_ref(), source.as_ref(), &mut tally)
                });
            }
        }
    }
    Ok(tally)
}

fn archive_object(experiment: &Experiment, object: &LoadObject) -> Result<()> {
    let path = Path::new(&object.path);
    if !path.is_absolute() || matches!(object.identity, Identity::Unreadable | Identity::Nominal) {
        return Ok(());
    }
    let Some((present, _, file)) = crate::code::open(path, path) else {
        anyhow::bail!("it is missing or unreadable")
    };
    anyhow::ensure!(present.identity == object.identity, "it has been rebuilt since the recording");
    Ok(store_object(experiment, object, Contents::File(file))?)
}

fn archive_java_sources(experiment: &Experiment, recording: &Recording, tally: &mut Tally) {
    let methods = recording
        .symbols
        .iter()
        .filter(|symbol| recording.objects[symbol.object.index()].path == JAVA_METHODS);
    for name in methods.filter_map(|method| method.source.as_ref()).map(Path::new).collect::<BTreeSet<_>>() {
        if let Some(source) = find_java_source(recording.header.directory.as_ref(), name) {
            archive_source(experiment, &source, name, tally);
        }
    }
}

/// Libraries name many sources that were never on this machine, so a missing one is no failure.
fn archive_source(experiment: &Experiment, source: &Path, name: &Path, tally: &mut Tally) {
    let Some(file) = source.is_file().then(|| File::open(source).ok()).flatten() else { return };
    match store_file(&file, &experiment.archived_source(name)) {
        Ok(is_new) => tally.sources += usize::from(is_new),
        Err(cause) => tally.failures.push(format!("{} was not archived: {cause}", source.display())),
    }
}
