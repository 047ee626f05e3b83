//! Garbage collections, from how the JVM's counters change between two looks.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime};

use erprof_format::{Collection, ProcessId};
use erprof_hotspot::{Counters, Layout, Remote};

use super::Live;
use crate::catalog::SharedCatalog;
use crate::clock::Clock;
use crate::code;
use crate::procfs::{self, TaskId};

pub struct Collections {
    memory: Live,
    address: u64,
    /// The file behind that memory, if there is one. It still has the last pauses once the JVM has gone.
    file: Option<File>,
    copy: Vec<u8>,
    /// Absent until the JVM has said when it began.
    seen: Option<Counters>,
    is_paused: bool,
    process: ProcessId,
    catalog: SharedCatalog,
    clock: Clock,
}

impl Collections {
    /// Gives nothing if the JVM keeps no counters.
    pub fn open(
        layout: &Layout,
        memory: Live,
        process: ProcessId,
        catalog: SharedCatalog,
        clock: Clock,
    ) -> Option<Self> {
        let (address, length) = layout.counters(&memory)?;
        let region =
            procfs::regions(TaskId::main(memory.0), "s").into_iter().find(|region| region.start == address);
        let file = region.and_then(|region| code::open_mapped(memory.0, &region));
        Some(Self {
            memory,
            address,
            file,
            copy: vec![0; length],
            seen: None,
            is_paused: false,
            process,
            catalog,
            clock,
        })
    }

    fn read(&mut self) -> Option<Counters> {
        match &self.file {
            Some(file) => file.read_exact_at(&mut self.copy, 0).ok()?,
            None => self.memory.gather(&[(self.address, self.copy.len())], &mut self.copy)?,
        }
        Some(Counters::parse(&self.copy)).filter(|counters| counters.began != 0)
    }

    /// Records the pauses since the last look, unless recording `is_paused`.
    pub fn poll(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        let Some(counters) = self.read() else { return };
        let began = SystemTime::UNIX_EPOCH + Duration::from_millis(counters.began);
        let (age, now) = (began.elapsed().unwrap_or_default().as_nanos() as u64, self.clock.now());
        // What a JVM did before we attached is none of this recording's.
        let seen = self.seen.take().or_else(|| (age <= now).then(Counters::default)).filter(|_| !is_paused);
        for (number, collector) in &counters.collectors {
            let Some(earlier) =
                seen.as_ref().map(|seen| seen.collectors.get(number).cloned().unwrap_or_default())
            else {
                break;
            };
            if collector.pauses > earlier.pauses {
                self.catalog.lock().writer.collection(Collection {
                    process: self.process,
                    collector: collector.name.clone(),
                    end: now.saturating_sub(age.saturating_sub(collector.last_end)),
                    duration: collector.paused.saturating_sub(earlier.paused),
                    pauses: collector.pauses - earlier.pauses,
                });
            }
        }
        self.seen = Some(counters);
    }
}

impl Drop for Collections {
    fn drop(&mut self) {
        self.poll(self.is_paused);
    }
}
