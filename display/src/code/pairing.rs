//! Decides which objects, and which of their functions, are the same in different builds.

use erprof_symbols::{Function as Body, pairing_key};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Function, FunctionId};
use crate::interner::Interner;
use crate::load::Object;

/// For each object, a number that it shares with its other builds.
///
/// Objects pair by name, less any library version. An executable that finds no partner so takes
/// the place of one of the first experiment's that its own experiment lacks.
pub fn families(objects: &[Object], runs: u32) -> Vec<usize> {
    let mut names = Interner::default();
    let mut families: Vec<Option<usize>> = vec![None; objects.len()];
    let mut members = vec![Vec::new(); runs as usize];
    for (index, object) in objects.iter().enumerate() {
        object.runs.iter().for_each(|&run| members[run as usize].push(index));
    }
    let mut executables = Vec::new();
    for (run, members) in members.iter().enumerate() {
        let known = names.values.len();
        let mut taken: FxHashSet<usize> = members.iter().filter_map(|&object| families[object]).collect();
        let mut repeats = FxHashMap::default();
        let mut strangers = Vec::new();
        for &object in members {
            let name = objects[object].record.name();
            let stem = name.split_once(".so.").map_or(name.trim_end_matches(".so"), |(stem, _)| stem);
            // Two objects of one experiment are never builds of each other.
            while families[object].is_none() {
                let repeat = repeats.entry(stem).and_modify(|repeat| *repeat += 1).or_insert(0);
                let family = names.intern((stem, *repeat));
                families[object] = taken.insert(family).then_some(family);
            }
            if objects[object].is_executable && families[object] >= Some(known) {
                strangers.push(object);
            }
        }
        let vacancies = executables.iter().filter(|family| !taken.contains(family));
        for (&object, &family) in strangers.iter().zip(vacancies) {
            families[object] = Some(family);
        }
        if run == 0 {
            executables = strangers.iter().filter_map(|&object| families[object]).collect();
        }
    }
    families.into_iter().flatten().collect()
}

/// How two functions of one pairing key may be alike, the surest first.
const LIKENESSES: [fn(&Body, &Body) -> bool; 4] = [
    |a, b| a.name == b.name && a.source == b.source,
    |a, b| a.name == b.name && file_name(a) == file_name(b),
    |a, b| a.name == b.name,
    |_, _| true,
];

/// The functions of all builds, each listed once.
#[derive(Default)]
pub struct Pairing {
    pub functions: Vec<Function>,
    /// By family and pairing key.
    candidates: FxHashMap<(usize, String), Vec<FunctionId>>,
}

impl Pairing {
    /// Adds a row that is no function of any binary.
    pub fn synthetic(&mut self, name: &str, object: Option<usize>) -> FunctionId {
        let (name, short_name, mangled) = (name.to_owned(), name.to_owned(), name.to_owned());
        self.push(Body { name, short_name, mangled, aliases: Vec::new(), code: None, source: None }, object)
    }

    /// Adds the bodies of one object, and returns the function of each.
    pub fn add(&mut self, object: usize, family: usize, bodies: &[Body]) -> Vec<FunctionId> {
        let (group_of, leaders) = group(bodies);
        let keys: Vec<_> = leaders.iter().map(|body| (family, pairing_key(&body.name))).collect();
        let mut paired = vec![None; leaders.len()];
        let mut taken = FxHashSet::default();
        for alike in LIKENESSES {
            for ((body, key), paired) in leaders.iter().zip(&keys).zip(&mut paired) {
                let mut candidates = self.candidates.get(key).into_iter().flatten().copied();
                *paired = paired.or_else(|| {
                    candidates.find(|&other| alike(body, &self.functions[other].body) && taken.insert(other))
                });
            }
        }
        let mut functions = Vec::new();
        for ((body, key), paired) in leaders.into_iter().zip(keys).zip(paired) {
            functions.push(paired.unwrap_or_else(|| {
                let function = self.push(body.clone(), Some(object));
                self.candidates.entry(key).or_default().push(function);
                function
            }));
        }
        group_of.into_iter().map(|group| functions[group]).collect()
    }

    fn push(&mut self, body: Body, object: Option<usize>) -> FunctionId {
        self.functions.push(Function { body, object, hosts: Vec::new() });
        self.functions.len() - 1
    }
}

fn file_name(body: &Body) -> Option<&str> {
    body.source.as_deref()?.rsplit('/').next()
}

/// Gathers the clones and inlined copies of each function, and keeps namesakes apart. Returns the
/// group of each body, and the body that best stands for each group.
fn group(bodies: &[Body]) -> (Vec<usize>, Vec<&Body>) {
    let mut order: Vec<usize> = (0..bodies.len()).collect();
    order.sort_by_key(|&index| {
        let body = &bodies[index];
        (
            body.source.is_none(),
            body.is_inlined(),
            body.mangled.len(),
            body.code.as_ref().map(|code| code.start),
        )
    });
    let mut leaders: Vec<&Body> = Vec::new();
    let mut namesakes: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
    let mut group_of = vec![0; bodies.len()];
    for index in order {
        let body = &bodies[index];
        let groups = namesakes.entry(&body.name).or_default();
        group_of[index] =
            groups.iter().copied().find(|&group| belongs(body, leaders[group])).unwrap_or_else(|| {
                groups.push(leaders.len());
                leaders.push(body);
                leaders.len() - 1
            });
    }
    (group_of, leaders)
}

/// Whether a body is part of the function that its namesake leads.
fn belongs(body: &Body, leader: &Body) -> bool {
    match (&body.source, &leader.source) {
        (Some(file), Some(other)) => file == other,
        _ => !is_twin(body, leader),
    }
}

/// One symbol at two addresses is a static function of two compilation units.
fn is_twin(a: &Body, b: &Body) -> bool {
    a.mangled == b.mangled && !a.is_inlined() && !b.is_inlined() && a.code != b.code
}
