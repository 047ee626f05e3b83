//! Takes out the frames of the allocator, the lock or the profiler itself, so that a value lands on
//! the code that asked for it.

use erprof_import_profiles::{Kind, is_allocator_library};

use super::model::Model;
use super::quantity::Family;
use super::sites::Site;
use crate::profile::{Key, NodeId, ROOT, Tree, TreeBuilder};

/// Before the name of an allocator's entry point.
const ALLOCATOR_PREFIXES: [&str; 8] =
    ["tc_", "malloc_zone_", "__libc_", "_rjem_", "je_", "do_", "__builtin_vec_", "__builtin_"];
const ALLOCATOR_ENTRIES: &str = "malloc calloc realloc reallocarray free cfree memalign posix_memalign aligned_alloc \
    valloc pvalloc mallocx rallocx xallocx dallocx sdallocx sdallocx_noflags malloc_default malloc_or_cpp_alloc \
    newImpl DoSampledAllocation simple_alloc::allocate __malloc_alloc_template::allocate \
    __start_google_malloc __stop_google_malloc __start_malloc_hook __stop_malloc_hook";
const ALLOCATOR_STARTS: [&str; 6] =
    ["operator new", "tc_new", "tc_delete", "tcmalloc::", "__builtin_new", "__builtin_vec_new"];
/// Rust's allocator is mostly inlined, and its callers in `RawVec` serve every vector alike.
const RUST_ALLOCATOR_STARTS: [&str; 11] = [
    "alloc::alloc::",
    "<alloc::alloc::",
    "alloc::raw_vec::",
    "<alloc::raw_vec::",
    "std::sys::alloc::",
    "<std::alloc::",
    "__rust_alloc",
    "__rust_realloc",
    "__rustc::",
    "__rdl_",
    "<tikv_jemallocator::",
];
const LOCK_FUNCTIONS: &str = "base::RecordLockProfileData base::SubmitMutexProfileData base::SubmitSpinLockProfileData \
    Mutex::Unlock Mutex::UnlockSlow Mutex::ReaderUnlock MutexLock::~MutexLock \
    SpinLock::Unlock SpinLock::SlowUnlock SpinLockHolder::~SpinLockHolder";
const SIGNAL_FUNCTIONS: &str = "ProfileData::Add ProfileData::prof_handler CpuProfiler::prof_handler __pthread_sighandler __restore __FRAME_END__";

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

fn is_allocator(name: &str) -> bool {
    let name = name.trim_start_matches("(anonymous namespace)::");
    let entry = ALLOCATOR_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    is_among(entry, ALLOCATOR_ENTRIES)
        || ALLOCATOR_STARTS.iter().chain(&RUST_ALLOCATOR_STARTS).any(|start| name.starts_with(start))
        || name.contains("TCMalloc")
}

/// Go's runtime allocates on behalf of its caller, except where it calls the program back.
fn is_go_runtime(name: &str) -> bool {
    let calls_back =
        |rest: &str| ["panic", "gopanic", "reflectcall", "call"].iter().any(|start| rest.starts_with(start));
    name.strip_prefix("runtime.").is_some_and(|rest| !calls_back(rest))
}

#[derive(Clone, Copy)]
enum Role {
    Program,
    /// It goes, and what it calls stays.
    Passage,
    /// It goes with all that it calls. If it was inlined, this site is what remains of its own.
    Machinery(Option<Key>),
}

/// How far down a stack has got.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Machinery stays here, since there is no caller to charge.
    BeforeProgram,
    InProgram,
    Ended,
}

fn role(model: &mut Model, key: Key, hides_go_runtime: bool, hides_signals: bool) -> Role {
    let (site, functions) = (&model.sites.all()[key], &model.analysis.code().functions);
    let mut names = site.levels.iter().map(|level| functions[level.function].body.short_name.as_str());
    let name = names.clone().next().filter(|_| !site.levels[0].is_inlined).unwrap_or_default();
    let object = site.object.map_or("", |object| model.analysis.dataset.objects[object].record.name());
    match model.quantity.family {
        Family::Other if hides_signals && is_among(name, SIGNAL_FUNCTIONS) => Role::Passage,
        Family::Contention if is_among(name, LOCK_FUNCTIONS) => Role::Machinery(None),
        Family::Heap if is_allocator_library(object) || hides_go_runtime && is_go_runtime(name) => {
            Role::Machinery(None)
        }
        Family::Heap => match names.position(is_allocator) {
            None => Role::Program,
            Some(0) => Role::Machinery(None),
            Some(depth) => {
                let remains = Site { levels: site.levels[..depth].to_vec(), ..site.clone() };
                Role::Machinery(Some(model.sites.add(remains, model.sites.address(key))))
            }
        },
        _ => Role::Program,
    }
}

/// The tree without the machinery, and the stack there of each of the model's.
pub fn strip(model: &mut Model, hides_signals: bool) -> (Tree, Vec<NodeId>) {
    let hides_go_runtime = model.decoded.iter().flatten().any(|own| own.import.profile.kind == Kind::GoHeap);
    let roles: Vec<_> =
        (0..model.sites.all().len()).map(|key| role(model, key, hides_go_runtime, hides_signals)).collect();
    let mut builder = TreeBuilder::default();
    let images = model.tree.inherit((ROOT, Stage::BeforeProgram), |(caller, stage), node| {
        let key = model.tree.key(node);
        match (roles[key], stage) {
            (_, Stage::Ended) => (caller, stage),
            (Role::Program, _) => (builder.call(caller, key), Stage::InProgram),
            (Role::Machinery(Some(remains)), _) => (builder.call(caller, remains), Stage::Ended),
            (_, Stage::BeforeProgram) => (builder.call(caller, key), stage),
            (Role::Passage, _) => (caller, stage),
            (Role::Machinery(None), _) => (caller, Stage::Ended),
        }
    });
    (builder.finish(), images.into_iter().map(|(image, _)| image).collect())
}
