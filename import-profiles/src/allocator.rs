//! Which code is a memory allocator's, so that a block can be charged to whoever asked for it.

/// Each entry point is also found after one of these.
const PREFIXES: [&str; 5] = ["tc_", "malloc_zone_", "__libc_", "_rjem_", "je_"];
const ENTRY_POINTS: &str = "malloc calloc realloc reallocarray free cfree memalign posix_memalign aligned_alloc \
    valloc pvalloc mallocx rallocx xallocx dallocx sdallocx sdallocx_noflags malloc_default";
const OTHER_FUNCTIONS: &str = "tc_new tc_newarray tc_new_nothrow tc_newarray_nothrow tc_new_aligned tc_newarray_aligned \
    tc_delete tc_deletearray do_malloc do_malloc_or_cpp_alloc DoSampledAllocation newImpl _rjem_je_malloc_default \
    simple_alloc::allocate __malloc_alloc_template::allocate __builtin_new __builtin_vec_new \
    __start_google_malloc __stop_google_malloc __start_malloc_hook __stop_malloc_hook \
    __rust_alloc __rust_alloc_zeroed __rust_realloc";
const STARTS: [&str; 4] = ["operator new", "tcmalloc::", "__rustc::__rust_", "<tikv_jemallocator::"];
/// jemalloc's `operator new` jumps to this, and so leaves no frame of its own.
const JEMALLOC_NEW: [&str; 2] = ["fallback_impl<false>(unsigned long)", "fallback_impl<true>(unsigned long)"];

/// Whether a library holds nothing but an allocator.
pub fn is_library(file_name: &str) -> bool {
    ["libjemalloc", "libtcmalloc"].iter().any(|start| file_name.starts_with(start))
}

/// Whether a function is one through which an allocator is entered.
pub fn is_function(long_name: &str, short_name: &str) -> bool {
    let name = short_name.trim_start_matches("(anonymous namespace)::");
    let entry = PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    ENTRY_POINTS.split(' ').any(|own| own == entry)
        || OTHER_FUNCTIONS.split(' ').any(|own| own == name)
        || STARTS.iter().any(|start| name.starts_with(start))
        || name.contains("TCMalloc")
        || JEMALLOC_NEW.contains(&long_name.trim_start_matches("void* "))
}
