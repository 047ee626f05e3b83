//! The executable memory of one process, at one time.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use super::{Library, Object};
use crate::procfs::{self, Pid, Region, TaskId};

#[derive(Clone)]
pub struct Mapping {
    pub region: Region,
    /// Absent for memory that no file backs.
    pub object: Option<Rc<Object>>,
}

impl Mapping {
    /// What is added to the addresses of its file.
    pub fn bias(&self) -> Option<u64> {
        // Its first page may also hold the end of another segment.
        let middle = (self.region.end - self.region.start) / 2;
        let linked =
            self.object.as_ref()?.binary.as_ref()?.address_of(self.region.offset.wrapping_add(middle))?;
        Some((self.region.start + middle).wrapping_sub(linked))
    }

    /// Whether the process still maps the same thing at these addresses.
    pub fn is_current(&self, pid: Pid) -> bool {
        let linked = std::fs::read_link(self.region.link(pid)).ok();
        let expected =
            Some(self.region.path.as_path()).filter(|path| Path::is_absolute(path) && self.region.inode != 0);
        linked.as_deref() == expected
    }
}

/// Mappings by their start. A forked child shares its parent's until one of them changes.
#[derive(Clone, Default)]
pub struct AddressSpace(Rc<BTreeMap<u64, Mapping>>);

impl AddressSpace {
    /// As it is now.
    pub fn read(task: TaskId, library: &mut Library, earlier: &Self) -> Option<Self> {
        let mapping = |region: Region| {
            let known = earlier.0.get(&region.start).filter(|known| known.region == region).cloned();
            (
                region.start,
                known.unwrap_or_else(|| Mapping { object: library.object(task.pid, &region, 0), region }),
            )
        };
        let mappings: BTreeMap<_, _> = procfs::regions(task, "x").into_iter().map(mapping).collect();
        (!mappings.is_empty()).then(|| Self(Rc::new(mappings)))
    }

    pub fn at(&self, address: u64) -> Option<&Mapping> {
        self.0
            .range(..=address)
            .next_back()
            .map(|(_, mapping)| mapping)
            .filter(|mapping| address < mapping.region.end)
    }

    pub fn mappings(&self) -> impl Iterator<Item = &Mapping> {
        self.0.values()
    }

    /// Whether it has executable memory that no file backs.
    pub fn has_generated_code(&self) -> bool {
        self.mappings()
            .any(|mapping| mapping.object.is_none() && mapping.region.path.as_os_str() != "[vsyscall]")
    }

    /// Adds a mapping, in place of whatever was at its addresses.
    pub fn insert(&mut self, new: Mapping) {
        let (start, end) = (new.region.start, new.region.end);
        let beyond = self.at(end).filter(|old| old.region.start < end).cloned();
        let mappings = Rc::make_mut(&mut self.0);
        if let Some(mut rest) = beyond {
            rest.region.offset = rest.region.offset.wrapping_add(end - rest.region.start);
            rest.region.start = end;
            mappings.insert(end, rest);
        }
        mappings.extract_if(start..end.max(start), |_, _| true).for_each(drop);
        if let Some((_, before)) = mappings.range_mut(..start).next_back() {
            before.region.end = before.region.end.min(start);
        }
        mappings.insert(start, new);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_mapping_cuts_into_those_it_overlaps() {
        let mut space = AddressSpace::default();
        for (start, end, inode) in [(10, 50, 1), (60, 70, 2), (80, 99, 3), (20, 30, 4), (55, 90, 5)] {
            space.insert(Mapping {
                region: Region { start, end, offset: 0, inode, path: "/".into() },
                object: None,
            });
        }
        let layout: Vec<_> = space
            .mappings()
            .map(|m| (m.region.start, m.region.end, m.region.offset, m.region.inode))
            .collect();
        assert_eq!(
            layout,
            [(10, 20, 0, 1), (20, 30, 0, 4), (30, 50, 20, 1), (55, 90, 0, 5), (90, 99, 10, 3)]
        );
        assert!(space.at(50).is_none());
    }
}
