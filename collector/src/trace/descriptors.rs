//! What the numbers in one process's I/O records stand for.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use erprof_format::{Descriptor, DescriptorId, ProcessId};
use rustc_hash::FxHashMap;

use crate::catalog::SharedCatalog;
use crate::procfs;

/// A call on a descriptor may be reported after another thread has closed and reused it. So this
/// many numbers are kept after they have been superseded.
const GRACE: usize = 16_384;
const STANDARD_STREAMS: [&str; 3] = ["stdin", "stdout", "stderr"];

#[derive(Default)]
pub struct Descriptors {
    ids: FxHashMap<u32, DescriptorId>,
    /// The latest number of each descriptor, and under -1 of a path.
    latest: FxHashMap<i32, u32>,
    superseded: VecDeque<u32>,
    /// Lately used paths, so that polling for a file defines it once.
    paths: FxHashMap<String, DescriptorId>,
}

/// The kernel's name for a file, or a program's, as reports show it.
fn tidy(name: &Path, descriptor: i32) -> String {
    let name = procfs::undeleted(name);
    let text = match name.is_absolute() {
        true => name.components().collect::<PathBuf>().to_string_lossy().into_owned(),
        false => name.to_string_lossy().into_owned(),
    };
    match STANDARD_STREAMS.get(descriptor as usize) {
        Some(stream) if !name.is_absolute() || name.starts_with("/dev/pts") => format!("{stream} ({text})"),
        _ if text.is_empty() => "<No file>".to_owned(),
        _ => text,
    }
}

impl Descriptors {
    pub fn describe(
        &mut self,
        number: u32,
        descriptor: i32,
        name: &Path,
        process: ProcessId,
        catalog: &SharedCatalog,
    ) {
        let record = Descriptor { process, number: descriptor.try_into().ok(), name: tidy(name, descriptor) };
        let define = |record| catalog.lock().writer.descriptor(record);
        if self.paths.len() == GRACE {
            self.paths.clear();
        }
        let id = match record.number {
            Some(_) => define(record),
            None => *self.paths.entry(record.name.clone()).or_insert_with(|| define(record)),
        };
        self.ids.insert(number, id);
        self.superseded.extend(self.latest.insert(descriptor, number));
        if self.superseded.len() > GRACE {
            self.superseded.pop_front().map(|old| self.ids.remove(&old));
        }
    }

    #[inline]
    pub fn id(&mut self, number: u32, process: ProcessId, catalog: &SharedCatalog) -> DescriptorId {
        *self.ids.entry(number).or_insert_with(|| {
            catalog.lock().writer.descriptor(Descriptor {
                process,
                number: None,
                name: "<Unknown>".to_owned(),
            })
        })
    }
}
