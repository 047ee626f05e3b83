//! Tells the program's own functions from those that allocate, read or wait on its behalf.

use erprof_heap_graph::Owner;
use erprof_symbols::Function as Body;

use crate::analysis::Analysis;
use crate::code::Function;
use crate::lookup::Pattern;

const ALLOCATORS: &str = "malloc calloc realloc reallocarray aligned_alloc posix_memalign memalign valloc \
                          pvalloc xmalloc xcalloc xrealloc xstrdup";
/// How the file names of the standard libraries begin.
const LIBRARY_FILES: [&str; 7] =
    ["libc.so", "libc-2.", "ld-linux", "libpthread", "libstdc++", "libc++", "libgfortran"];
/// Their templates and generics are compiled into the program.
const CPP_NAMESPACES: [&str; 3] = ["std::", "__gnu_cxx::", "__gthread"];
const RUST_CRATES: [&str; 5] = ["std::", "core::", "alloc::", "hashbrown::", "__rustc::"];
const JAVA_PACKAGES: [&str; 3] = ["java.", "jdk.", "sun."];

/// Whose each function is. Those that match `wrappers` count with the allocators.
pub fn owners(analysis: &Analysis, wrappers: Option<&Pattern>) -> Vec<Owner> {
    let of = |Function { body, object, .. }: &Function| {
        if wrappers.is_some_and(|wrappers| wrappers.matches_text(&body.short_name)) {
            return Owner::Allocator;
        }
        owner(body, object.map_or("", |object| analysis.dataset.objects[object].record.name()))
    };
    analysis.code().functions.iter().map(of).collect()
}

fn owner(body: &Body, object: &str) -> Owner {
    let name = body.short_name.as_str();
    if name.starts_with("operator new") || ALLOCATORS.split(' ').any(|allocator| allocator == name) {
        Owner::Allocator
    } else if name == "_start"
        || begins(object, &LIBRARY_FILES)
        || begins(name, &CPP_NAMESPACES)
        || begins(name, &JAVA_PACKAGES)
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
