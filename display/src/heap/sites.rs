//! Names the stacks of an experiment, and tells the program's own frames from those that allocate for it.

use std::sync::Arc;

use erprof_format::StackId as RecordedStack;
use erprof_heap_graph::{Frame, Owner, StackId, Stacks};
use erprof_symbols::Function as Body;
use rustc_hash::FxHashMap;

use crate::analysis::Analysis;
use crate::code::{FunctionId, Line, Lines};
use crate::interner::Interner;
use crate::load::Part;

const ALLOCATORS: &str = "malloc calloc realloc reallocarray aligned_alloc posix_memalign memalign valloc \
                          pvalloc xmalloc xcalloc xrealloc xstrdup";
/// How the file names of the standard libraries begin.
const LIBRARY_FILES: [&str; 7] =
    ["libc.so", "libc-2.", "ld-linux", "libpthread", "libstdc++", "libc++", "libgfortran"];
/// Their templates and generics are compiled into the program.
const CPP_NAMESPACES: [&str; 2] = ["std::", "__gnu_cxx::"];
const RUST_CRATES: [&str; 5] = ["std::", "core::", "alloc::", "hashbrown::", "__rustc::"];

/// The stacks of all recordings, and for each recording what its own stacks are among them.
pub fn name_stacks(analysis: &Analysis) -> (Arc<Stacks>, Vec<Vec<StackId>>) {
    let (dataset, lines) = (&analysis.dataset, analysis.lines());
    let mut levels = Interner::default();
    let chain = |location| -> Vec<usize> {
        let pairs = analysis.code().chain(location).iter().zip(lines.chain(location));
        pairs.map(|(&function, &line)| levels.intern((function, line))).collect()
    };
    let chains: Vec<_> = (0..dataset.locations.values.len()).map(chain).collect();
    let mut stacks = Stacks::default();
    let frames: Vec<_> = frames(analysis, &lines, &levels.values).map(|frame| stacks.frame(frame)).collect();
    let of_nodes = dataset.tree.inherit(Stacks::EMPTY, |caller, node| {
        chains[dataset.tree.key(node)]
            .iter()
            .fold(caller, |caller, &level| stacks.call(caller, frames[level]))
    });
    let of_part = |part: &Part| {
        (0..part.recording.stack_count() as u32)
            .map(|stack| of_nodes[part.node(RecordedStack(stack))])
            .collect()
    };
    (stacks.into(), dataset.parts.iter().map(of_part).collect())
}

fn frames(
    analysis: &Analysis,
    lines: &Lines,
    levels: &[(FunctionId, Option<Line>)],
) -> impl Iterator<Item = Frame> {
    let (mut functions, mut places, mut owners) = (Vec::new(), Vec::new(), Vec::new());
    for &(function, line) in levels {
        let function = &analysis.code().functions[function];
        let object = function.object.map_or("", |object| analysis.dataset.objects[object].record.name());
        let Body { name, short_name, source, .. } = &function.body;
        let in_full = format!("{name} at {}", source.as_deref().unwrap_or(object));
        let owner = owner(&function.body, object);
        // A library's templates have long names, and are no sites that would need telling apart.
        let long_name = if owner == Owner::Program { name } else { short_name };
        places.push(match line {
            Some(Line { file, number }) => {
                let path = lines.files.values[file].as_str();
                let file = path.rsplit('/').next().unwrap_or(path);
                [(short_name, file), (long_name, file), (long_name, path)]
                    .map(|(name, file)| format!("{name} at {file}:{number}"))
            }
            None => [short_name.clone(), long_name.clone(), format!("{long_name} at {object}")],
        });
        functions.push([name.clone(), in_full]);
        owners.push(owner);
    }
    let names = shortest(&functions).into_iter().zip(shortest(&places));
    names.zip(owners).map(|((function, place), owner)| Frame { function, place, owner })
}

/// Takes ever fuller names for each thing, and gives the first that no other thing has.
fn shortest<const N: usize>(things: &[[String; N]]) -> Vec<Arc<str>> {
    let mut meanings: FxHashMap<&str, Option<&str>> = FxHashMap::default();
    for names in things {
        let fullest = names[N - 1].as_str();
        for name in names {
            meanings.entry(name).or_insert(Some(fullest)).take_if(|meaning| *meaning != fullest);
        }
    }
    let choose = |names: &[String; N]| {
        Arc::from(
            names.iter().find(|name| meanings[name.as_str()].is_some()).unwrap_or(&names[N - 1]).as_str(),
        )
    };
    things.iter().map(choose).collect()
}

/// Whether a function, in the load object of this name, is neither an allocator nor of a standard library.
pub fn is_programs_own(body: &Body, object: &str) -> bool {
    matches!(owner(body, object), Owner::Program)
}

fn owner(body: &Body, object: &str) -> Owner {
    let name = body.short_name.as_str();
    if name.starts_with("operator new") || ALLOCATORS.split(' ').any(|allocator| allocator == name) {
        Owner::Allocator
    } else if name == "_start"
        || begins(object, &LIBRARY_FILES)
        || begins(name, &CPP_NAMESPACES)
        || is_rusts_own(body)
    {
        Owner::Library
    } else {
        Owner::Program
    }
}

fn begins(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// Whether it is a Rust function, and every path in its name is of the standard library. That holds
/// for `<T as alloc::string::ToString>::to_string`, but not for `<app::Id as core::fmt::Display>::fmt`.
fn is_rusts_own(Body { short_name, mangled, source, .. }: &Body) -> bool {
    let has_hash = mangled.contains("17h") && mangled.ends_with('E');
    let is_rust =
        mangled.starts_with("_R") || has_hash || source.as_ref().is_some_and(|file| file.ends_with(".rs"));
    let words = short_name.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c));
    let mut paths = words.filter(|word| word.contains("::") && !word.starts_with("::"));
    is_rust && short_name.contains("::") && paths.all(|path| begins(path, &RUST_CRATES))
}
