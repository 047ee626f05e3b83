//! Ends the stacks of a legacy heap profile at the allocator's caller, as `display pprof` does.

use erprof_symbols::{Binary, Detail};

use crate::{Import, Kind, allocator, names};

/// For each place, whether it is the allocator's.
pub fn find(Import { profile, located, .. }: &Import) -> Vec<bool> {
    if !matches!(profile.kind, Kind::Heap | Kind::Growth) {
        return vec![false; profile.places.len()];
    }
    let is_known = |place: &crate::Place| {
        let names = place.levels.first().map(|real| names::of(&real.function.name));
        names.is_some_and(|names| allocator::is_function(&names.long, &names.short))
            || profile.mapping_of(place).is_some_and(|mapping| allocator::is_library(mapping.name()))
    };
    let mut found: Vec<bool> = profile.places.iter().map(is_known).collect();
    let mut unknown = vec![(Vec::new(), Vec::new()); located.objects.len()];
    for (place, code) in located.codes.iter().enumerate().filter(|&(place, _)| !found[place]) {
        if let Some(code) = code {
            unknown[code.object].0.push(place);
            unknown[code.object].1.push(code.address);
        }
    }
    for (object, (places, addresses)) in located.objects.iter().zip(unknown) {
        let Ok(binary) = Binary::open(object.path.as_ref(), object.path.as_ref()) else { continue };
        let symbolized = binary.symbolize(&addresses, Detail::Functions);
        for (place, chain) in places.into_iter().zip(symbolized.chains()) {
            let real = &symbolized.functions[chain[0].function];
            found[place] = allocator::is_function(&real.name, &real.short_name);
        }
    }
    found
}

/// A stack, innermost frame first, less the allocator and all that it calls. Without a caller, it stays.
pub fn without<'a>(stack: &'a [u32], is_allocator: &[bool]) -> &'a [u32] {
    let is_allocator = |&place: &u32| is_allocator[place as usize];
    let outermost_caller = stack.iter().rposition(|place| !is_allocator(place)).unwrap_or(0);
    &stack[stack[..outermost_caller].iter().rposition(is_allocator).map_or(0, |entry| entry + 1)..]
}
