//! Reads the objects, references and roots of one snapshot.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Mono;
use super::addresses::AddressIndex;
use super::events::{RootRange, Visitor};
use super::log::Buffer;
use super::survey::{Shot, Survey};
use crate::graph::{Names, check_count};
use crate::{Edges, ObjectId, Objects, References, Root};

const STATIC_FIELDS: u8 = 3;
/// By the number that the log gives a range of roots.
const ROOT_SOURCES: [&str; 17] = [
    "external",
    "stack",
    "finalizer queue",
    "static fields",
    "thread statics",
    "context statics",
    "GC handle",
    "JIT",
    "threading",
    "domain",
    "reflection",
    "marshal",
    "thread pool",
    "debugger",
    "runtime handle",
    "ephemeron",
    "toggle reference",
];

struct ObjectReader<'a> {
    survey: &'a Survey,
    shot: &'a Shot,
    classes: FxHashMap<u64, u32>,
    objects: Objects,
}

impl Visitor for ObjectReader<'_> {
    #[inline(always)]
    fn object(&mut self, time: u64, address: u64, vtable: u64, size: u64) {
        if size > 0 && self.shot.period.contains(&time) {
            let class = self.classes.entry(vtable).or_insert_with(|| self.survey.class_of(vtable, self.shot));
            self.objects.push(address, *class, size);
        }
    }
}

/// Reads one buffer's share of the references.
struct ReferenceReader<'a> {
    shot: &'a Shot,
    is_in_shot: bool,
    addresses: Vec<u64>,
    /// Where each object's `addresses` begin. Any before the first are of the last buffer's last object.
    starts: Vec<u32>,
    /// Each slot with its target.
    roots: Vec<(u64, u64)>,
}

impl Visitor for ReferenceReader<'_> {
    #[inline(always)]
    fn object(&mut self, time: u64, _: u64, _: u64, size: u64) {
        self.is_in_shot = self.shot.period.contains(&time);
        if size > 0 && self.is_in_shot {
            self.starts.push(self.addresses.len() as u32);
        }
    }

    #[inline(always)]
    fn reference(&mut self, target: u64) {
        if self.is_in_shot {
            self.addresses.push(target);
        }
    }

    fn root(&mut self, time: u64, slot: u64, target: u64) {
        if self.shot.period.contains(&time) {
            self.roots.push((slot, target));
        }
    }
}

/// Turns addresses into objects, and leaves out those that are none. In a loop of their own, the
/// look-ups can wait for memory side by side.
fn resolve(addresses: &[u64], starts: &mut [u32], index: &AddressIndex) -> Vec<ObjectId> {
    let mut targets = Vec::with_capacity(addresses.len());
    let mut missing = Vec::new();
    for (position, &address) in (0..).zip(addresses) {
        match index.find(address) {
            Some(target) => targets.push(target),
            None => missing.push(position),
        }
    }
    starts.iter_mut().for_each(|start| *start -= missing.partition_point(|position| position < start) as u32);
    targets
}

fn emptied<T>(mut list: Vec<T>, capacity: usize) -> Vec<T> {
    list.clear();
    list.reserve_exact(capacity);
    list
}

impl Mono {
    fn buffers_of(&self, shot: &Shot) -> Vec<&Buffer> {
        let buffers = self.survey.buffers.iter();
        let wanted = buffers.filter(|(_, contents)| contents.graph.first_if_in(&shot.period).is_some());
        wanted.map(|(buffer, _)| buffer).collect()
    }

    /// They take the memory of the `spare` ones, since touching new memory takes as long as filling it.
    pub(super) fn read_objects(&self, snapshot: usize, spare: Objects) -> Result<Objects> {
        let (survey, shot) = (&self.survey, &self.survey.shots[snapshot]);
        let count = shot.total.objects as usize;
        check_count(count, "objects")?;
        let objects = Objects {
            class_names: survey.class_names.clone(),
            classes: emptied(spare.classes, count),
            sizes: emptied(spare.sizes, count),
            keys: emptied(spare.keys, count),
        };
        let mut reader = ObjectReader { survey, shot, classes: FxHashMap::default(), objects };
        let mut scratch = Vec::new();
        for buffer in self.buffers_of(shot) {
            self.log.visit(buffer, &mut scratch, &mut reader)?;
        }
        Ok(reader.objects)
    }

    pub(super) fn read_references(&self, snapshot: usize, objects: &Objects) -> Result<References> {
        const BUFFERS_AT_ONCE: usize = 128;
        let (shot, index) = (&self.survey.shots[snapshot], AddressIndex::new(&objects.keys));
        let read = |scratch: &mut Vec<u8>, buffer: &&Buffer| {
            let mut reader =
                ReferenceReader { shot, is_in_shot: false, addresses: vec![], starts: vec![], roots: vec![] };
            self.log.visit(buffer, scratch, &mut reader)?;
            Ok((resolve(&reader.addresses, &mut reader.starts, &index), reader.starts, reader.roots))
        };
        let mut edges = Edges { starts: Vec::with_capacity(objects.count() + 1), targets: Vec::new() };
        let mut slots = Vec::new();
        for batch in self.buffers_of(shot).chunks(BUFFERS_AT_ONCE) {
            for (targets, starts, roots) in
                batch.par_iter().map_init(Vec::new, read).collect::<Result<Vec<_>>>()?
            {
                let before = edges.targets.len();
                check_count(before + targets.len(), "references")?;
                edges.starts.extend(starts.iter().map(|start| before as u32 + start));
                edges.targets.extend(targets);
                slots
                    .extend(roots.into_iter().filter_map(|(slot, target)| Some((slot, index.find(target)?))));
            }
        }
        edges.starts.push(edges.targets.len() as u32);
        Ok(self.with_roots(edges, shot, slots))
    }

    /// Names each root after the range that holds its slot.
    fn with_roots(&self, edges: Edges, shot: &Shot, slots: Vec<(u64, ObjectId)>) -> References {
        let mut ranges = BTreeMap::new();
        for (_, start, range) in
            self.survey.root_ranges.iter().take_while(|(time, ..)| time <= shot.period.end())
        {
            match range {
                Some(range) => ranges.insert(*start, range),
                None => ranges.remove(start),
            };
        }
        let holder = |slot: u64| {
            let (start, range) = ranges.range(..=slot).next_back()?;
            (slot - start < range.size).then_some(*range)
        };
        let mut slots: Vec<_> = slots.into_iter().map(|(slot, object)| (holder(slot), object)).collect();
        // A static field says more of who keeps an object than a stack or a handle does.
        slots.sort_by_key(|(range, _)| range.is_none_or(|range| range.source != STATIC_FIELDS));
        let mut names = Names::default();
        let root = |(range, object)| Root { origin: names.number(&self.origin_name(range, shot)), object };
        let roots = slots.into_iter().map(root).collect();
        References::new(edges, roots, names.finish())
    }

    fn origin_name(&self, range: Option<&RootRange>, shot: &Shot) -> String {
        match range {
            Some(&RootRange { source: STATIC_FIELDS, key, .. }) => {
                format!(
                    "<static fields of {}>",
                    self.survey.class_names[self.survey.class_of(key, shot) as usize]
                )
            }
            _ => {
                let source = range.and_then(|range| ROOT_SOURCES.get(usize::from(range.source)));
                format!("<{}>", source.unwrap_or(&"unknown root"))
            }
        }
    }
}
