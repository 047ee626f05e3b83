//! The snapshots in an experiment.

use std::sync::Arc;

use anyhow::Result;
use erprof_format::{Recording, RootKind, RootOrigin, SnapshotFile, SnapshotPiece as Piece};
use rayon::prelude::*;

use crate::graph::{NONE, Names, check_count};
use crate::{
    Allocations, Edges, Heap, ObjectId, Objects, References, Root, Source, StackId, Stacks, Summary, Tally,
};

/// Recordings, and the symbols that name their stacks.
pub trait Recordings: Send {
    /// All of them.
    fn all(&self) -> Vec<&Recording>;

    /// The stacks of them all, and for each recording what its own stacks are among them.
    fn stacks(&self) -> (&Arc<Stacks>, &[Vec<StackId>]);
}

struct Native<R> {
    recordings: R,
    /// Each snapshot, with the position of its recording.
    files: Vec<(usize, SnapshotFile)>,
}

/// Reads the headings of the snapshots. Those that cannot be read are left out.
pub fn open(recordings: impl Recordings + 'static) -> Heap {
    let (mut summaries, mut files, mut faults) = (Vec::new(), Vec::new(), Vec::new());
    let mut first_process = 0;
    for (position, recording) in recordings.all().into_iter().enumerate() {
        for file in recording.snapshots() {
            let heading = match file.heading(recording) {
                Ok(heading) => heading,
                Err(error) => {
                    faults.push(error.to_string());
                    continue;
                }
            };
            let process = &recording.processes[heading.process.index()];
            summaries.push(Summary {
                time: heading.time,
                process: first_process + heading.process.index(),
                process_name: format!("{} ({})", process.name, process.pid),
                trigger: heading.label,
                pause: heading.pause,
                total: Tally { objects: heading.blocks, bytes: heading.bytes },
                census: None,
            });
            files.push((position, file));
        }
        first_process += recording.processes.len();
    }
    let mut heap = Heap::new(summaries, Native { recordings, files });
    heap.faults = faults;
    heap
}

impl<R: Recordings> Native<R> {
    fn scan(&self, snapshot: usize, take: impl FnMut(Piece)) -> Result<()> {
        let (recording, file) = &self.files[snapshot];
        Ok(file.scan(self.recordings.all()[*recording], take)?)
    }

    fn stacks(&self, snapshot: usize) -> (&Arc<Stacks>, &[StackId]) {
        let (stacks, of_recordings) = self.recordings.stacks();
        (stacks, &of_recordings[self.files[snapshot].0])
    }
}

fn origin_name(RootOrigin { kind, name }: &RootOrigin) -> String {
    let kind = match kind {
        RootKind::Global => "global",
        RootKind::Stack => "stack of",
        RootKind::Register => "registers of",
        RootKind::ThreadLocal => "thread locals of",
        RootKind::Mapping => "mapping",
    };
    format!("<{kind} {name}>")
}

impl<R: Recordings> Source for Native<R> {
    fn objects(&self, snapshot: usize) -> Result<Objects> {
        let (stacks, own_stacks) = self.stacks(snapshot);
        let (mut objects, mut names, mut types) = (Objects::default(), Names::default(), Vec::new());
        let mut sites = vec![None; own_stacks.len()];
        self.scan(snapshot, |piece| match piece {
            Piece::Types(batch) => types.extend(batch.iter().map(|name| names.number(name))),
            Piece::Blocks(batch) => {
                for block in batch {
                    let stack = block.stack.index();
                    let site = || names.number(&stacks.site(own_stacks[stack]).place);
                    let class = match block.dynamic_type {
                        Some(index) => types[index as usize],
                        None => *sites[stack].get_or_insert_with(site),
                    };
                    objects.push(block.serial, class, block.size);
                }
            }
            _ => {}
        })?;
        check_count(objects.count(), "objects")?;
        Ok(Objects { class_names: names.finish(), ..objects })
    }

    fn references(&self, snapshot: usize, _: &Objects) -> Result<References> {
        let (mut counts, mut targets, mut origins, mut roots) = (vec![], vec![], vec![], vec![]);
        self.scan(snapshot, |piece| match piece {
            Piece::Blocks(batch) => counts.extend(batch.iter().map(|block| block.references)),
            Piece::References(batch) => targets.extend(batch),
            Piece::Origins(batch) => origins.extend(batch),
            Piece::Roots(batch) => roots.extend(batch),
            _ => {}
        })?;
        // A global says more of who keeps an object than a stack or a register does.
        let mut lasting_first = Vec::from_iter(&origins);
        lasting_first.sort_by_key(|origin| origin.kind);
        let mut names = Names::default();
        lasting_first.into_iter().for_each(|origin| _ = names.number(&origin_name(origin)));
        let numbers: Vec<_> = origins.iter().map(|origin| names.number(&origin_name(origin))).collect();
        let roots =
            roots.iter().map(|root| Root { origin: numbers[root.origin as usize], object: root.block });
        Ok(References::new(Edges::new(counts, targets)?, roots.collect(), names.finish()))
    }

    fn allocations(&self, snapshot: usize, _: &Objects) -> Result<Allocations> {
        let (stacks, own_stacks) = self.stacks(snapshot);
        let mut of_objects = Vec::new();
        self.scan(snapshot, |piece| {
            if let Piece::Blocks(batch) = piece {
                of_objects.extend(batch.iter().map(|block| own_stacks[block.stack.index()]));
            }
        })?;
        Ok(Allocations { stacks: stacks.clone(), of_objects })
    }

    fn counterparts(
        &self,
        (_, earlier): (usize, &Objects),
        (_, later): (usize, &Objects),
    ) -> Result<Vec<ObjectId>> {
        let by_serial = |objects: &Objects| {
            let mut serials: Vec<(u64, ObjectId)> = objects.keys.iter().copied().zip(0..).collect();
            serials.par_sort_unstable_by_key(|&(serial, _)| serial);
            serials.into_iter()
        };
        let (old, new) = rayon::join(|| by_serial(earlier), || by_serial(later));
        let (mut old, mut counterparts) = (old.peekable(), vec![NONE; later.count()]);
        for (serial, object) in new {
            while old.next_if(|&(other, _)| other < serial).is_some() {}
            if let Some((_, counterpart)) = old.next_if(|&(other, _)| other == serial) {
                counterparts[object as usize] = counterpart;
            }
        }
        Ok(counterparts)
    }
}
