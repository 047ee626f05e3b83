//! Takes out the frames of the allocator, the lock or the profiler itself, so that a value lands on
//! the code that asked for it.

use erprof_import_profiles::{Kind, allocator};
use erprof_symbols::Function;

use super::model::Model;
use super::quantity::Family;
use super::sites::Site;
use crate::profile::{Key, NodeId, Tree, TreeBuilder};

/// Rust's collections allocate through many layers, any of which may be the last one not inlined.
const RUST_LIBRARY_PATHS: &str = "alloc::alloc:: alloc::raw_vec:: alloc::vec:: alloc::string:: alloc::boxed:: \
    alloc::sync:: alloc::rc:: alloc::collections:: alloc::fmt:: alloc::slice:: alloc::str:: alloc::borrow:: \
    core::fmt:: core::iter:: std::alloc:: std::sys:: std::collections:: hashbrown::";
/// With line tables alone, inlined functions have no paths, and only their files tell.
const RUST_LIBRARY_FOLDERS: [&str; 4] =
    ["library/alloc/src/", "library/core/src/", "library/std/src/", "/hashbrown-"];
const LOCK_FUNCTIONS: &str = "base::RecordLockProfileData base::SubmitMutexProfileData base::SubmitSpinLockProfileData \
    Mutex::Unlock Mutex::UnlockSlow Mutex::ReaderUnlock MutexLock::~MutexLock \
    SpinLock::Unlock SpinLock::SlowUnlock SpinLockHolder::~SpinLockHolder";
const SIGNAL_FUNCTIONS: &str = "ProfileData::Add ProfileData::prof_handler CpuProfiler::prof_handler __pthread_sighandler __restore __FRAME_END__";

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

/// Go's runtime allocates on behalf of its caller, except where it calls the program back.
fn is_go_runtime(name: &str) -> bool {
    let calls_back =
        |rest: &str| ["panic", "gopanic", "reflectcall", "call"].iter().any(|start| rest.starts_with(start));
    name.strip_prefix("runtime.").is_some_and(|rest| !calls_back(rest))
}

fn is_rust_library(function: &Function) -> bool {
    match &function.source {
        Some(file) => {
            file.ends_with(".rs") && RUST_LIBRARY_FOLDERS.iter().any(|folder| file.contains(folder))
        }
        None => {
            let name = function.short_name.trim_start_matches('<');
            name.contains("__rdl_") || RUST_LIBRARY_PATHS.split(' ').any(|path| name.starts_with(path))
        }
    }
}

/// What becomes of a site.
#[derive(Clone, Copy)]
struct Role {
    /// What is left of it in a stack: all, the levels that call the machinery, or nothing.
    remains: Option<Key>,
    /// The part of that on which a value may land.
    landing: Option<Key>,
    /// Whether all that it calls goes too.
    is_last: bool,
}

/// How far down a stack has got.
#[derive(Clone, Copy, Default)]
struct Descent {
    stack: NodeId,
    /// Where a value lands. Until there is such a place, machinery stays, for want of a caller to charge.
    landing: Option<NodeId>,
    has_ended: bool,
}

fn role(model: &mut Model, key: Key, hides_go_runtime: bool, hides_signals: bool) -> Role {
    let (site, functions) = (&model.sites.all()[key], &model.analysis.code().functions);
    let bodies = site.levels.iter().map(|level| &functions[level.function].body);
    let name =
        bodies.clone().next().filter(|_| !site.levels[0].is_inlined).map_or("", |body| &body.short_name);
    let object = site.object.map_or("", |object| model.analysis.dataset.objects[object].record.name());
    let gone = |is_last| Role { remains: None, landing: None, is_last };
    match model.quantity.family {
        Family::Other if hides_signals && is_among(name, SIGNAL_FUNCTIONS) => gone(false),
        Family::Contention if is_among(name, LOCK_FUNCTIONS) => gone(true),
        Family::Heap if allocator::is_library(object) || hides_go_runtime && is_go_runtime(name) => {
            gone(true)
        }
        Family::Heap if !site.levels.is_empty() => {
            let remaining =
                bodies.clone().take_while(|body| !allocator::is_function(&body.name, &body.short_name));
            let own = remaining
                .clone()
                .zip(1..)
                .filter(|(body, _)| !is_rust_library(body))
                .last()
                .map_or(0, |(_, depth)| depth);
            let (remaining, site) = (remaining.count(), site.clone());
            let mut outer = |depth: usize| {
                let part = Site { levels: site.levels[..depth].to_vec(), ..site };
                (depth > 0).then(|| model.sites.add(part, model.sites.address(key)))
            };
            Role { remains: outer(remaining), landing: outer(own), is_last: remaining < site.levels.len() }
        }
        _ => Role { remains: Some(key), landing: Some(key), is_last: false },
    }
}

/// The tree without the machinery, and the stack there of each of the model's.
pub fn strip(model: &mut Model, hides_signals: bool) -> (Tree, Vec<NodeId>) {
    let hides_go_runtime = model.decoded.iter().flatten().any(|own| own.import.profile.kind == Kind::GoHeap);
    let roles: Vec<_> =
        (0..model.sites.all().len()).map(|key| role(model, key, hides_go_runtime, hides_signals)).collect();
    let mut builder = TreeBuilder::default();
    let descents = model.tree.inherit(Descent::default(), |caller, node| {
        let key = model.tree.key(node);
        let Role { remains, landing, is_last } = roles[key];
        match remains {
            _ if caller.has_ended => caller,
            None if caller.landing.is_none() => Descent { stack: builder.call(caller.stack, key), ..caller },
            None => Descent { has_ended: is_last, ..caller },
            Some(remains) => {
                let stack = builder.call(caller.stack, remains);
                let landing = landing
                    .map(|site| if site == remains { stack } else { builder.call(caller.stack, site) });
                Descent { stack, landing: landing.or(caller.landing), has_ended: is_last }
            }
        }
    });
    (builder.finish(), descents.into_iter().map(|descent| descent.landing.unwrap_or(descent.stack)).collect())
}
