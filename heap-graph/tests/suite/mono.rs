//! What a real Mono cannot be made to write on demand: races, reused addresses and damage.

use anyhow::Result;
use erprof_heap_graph::{Condition, Heap, Sets, Tally, mono};
use proptest::prelude::*;

use crate::log_writer::*;

fn open(buffers: impl IntoIterator<Item = Buffer>) -> Heap {
    mono::open(log(buffers)).unwrap()
}

/// The addresses of the objects that are only in the first snapshot, and only in the last.
fn differences(heap: Heap) -> [Vec<u64>; 2] {
    let last = heap.summaries().len() - 1;
    let mut sets = Sets::new(heap);
    sets.compare(0, last).unwrap().map(|set| {
        let selection = sets.select(set);
        let addresses = &selection.snapshot.objects().unwrap().keys;
        selection.members().unwrap().ones().map(|object| addresses[object]).collect()
    })
}

const fn apple(address: i64) -> Object<'static> {
    (address, APPLE, 16, &[])
}

#[test]
fn objects_are_followed_through_minor_collections_and_other_snapshots() {
    let main = Buffer::of(1).names().snapshot(10, &[], &[apple(10), apple(20), apple(30)]);
    let main = main.snapshot(30, &[[50, 60]], &[apple(60), apple(20)]);
    // A newborn moves to where the third died, and another stays where the first was.
    let main = main.snapshot(40, &[[60, 70], [5, 30]], &[apple(70), apple(20), apple(30), apple(10)]);
    let other = Buffer::of(2).collect(20, &[[10, 50]]);
    assert_eq!(differences(open([main, other])), [vec![30], vec![30, 10]]);
}

#[test]
fn a_newcomer_at_a_dead_objects_address_is_known_by_its_birth_class_or_size() {
    let before = Buffer::of(1).names().snapshot(10, &[], &[apple(10), apple(20), apple(30), apple(40)]);
    let after = [apple(10), (20, PEAR, 16, &[][..]), (30, APPLE, 24, &[]), apple(40)];
    let buffer = before.collect(20, &[]).allocate(21, 10, &[1]).snapshot(30, &[], &after);
    assert_eq!(differences(open([buffer])), [vec![10, 20, 30], vec![10, 20, 30]]);
}

#[test]
fn an_allocation_logged_just_after_the_snapshot_that_holds_it_is_no_new_object() {
    let main = Buffer::of(1).names().snapshot(10, &[], &[apple(10)]).snapshot(30, &[], &[apple(10)]);
    assert_eq!(differences(open([main, Buffer::of(2).allocate(15, 10, &[1])])), [vec![], vec![]]);
}

#[test]
fn a_vtable_that_is_used_again_has_the_class_of_its_time() {
    let first = Buffer::of(1).names().snapshot(10, &[], &[apple(10)]);
    let heap = open([first.class(20, APPLE, "Plum").snapshot(30, &[], &[apple(10)])]);
    let census = |class: &str| vec![(class.into(), Tally::one(16))];
    assert_eq!([0, 1].map(|index| heap.snapshot(index).census().unwrap()), ["Apple", "Plum"].map(census));
}

/// Two snapshots. The second spans buffers, and the names come last.
fn orchard() -> Vec<Buffer> {
    let births = Buffer::of(2).allocate(1, 5, &[1, 3]).allocate(2, 6, &[1, 2, 3]).allocate(25, 5, &[1, 2]);
    let first = Buffer::of(1).snapshot(10, &[[5, 10], [6, 20]], &[apple(10), apple(20)]).start(30);
    let first =
        first.collect(30, &[[5, 30]]).static_root(30, PEAR, 10).objects(31, &[(10, APPLE, 16, &[999, 20])]);
    let second =
        Buffer::of(1).objects(32, &[(10, APPLE, 0, &[30]), (20, APPLE, 16, &[10]), apple(30)]).end(33);
    vec![first, second, births, Buffer::of(3).names()]
}

#[test]
fn references_go_on_in_the_next_buffer_and_those_without_a_target_are_left_out() {
    let heap = open(orchard());
    assert_eq!(heap.snapshot(1).census().unwrap(), [("Apple".into(), Tally { objects: 3, bytes: 48 })]);
    let references = heap.snapshot(1).references().unwrap();
    assert_eq!([0, 1, 2].map(|object| references.edges.of(object)), [&[1, 2][..], &[0], &[]]);
    assert_eq!((references.roots.len(), &*references.origins[0]), (1, "<static fields of Pear>"));
    assert!(heap.faults.is_empty() && heap.identity_warning.is_none());
}

#[test]
fn an_object_keeps_the_stack_that_allocated_it() {
    let mut sets = Sets::new(open(orchard()));
    let allocations = sets.heap.snapshot(1).allocations().unwrap();
    let sites = allocations.of_objects.iter().map(|&stack| &*allocations.stacks.site(stack).function);
    assert_eq!(Vec::from_iter(sites), ["Main ()", "Grow ()", "Grow ()"]);
    let conditions =
        [Condition::AllocatedBy, Condition::AllocatedUnder].map(|condition| condition("Main ()".into()));
    assert_eq!(
        conditions.map(|condition| sets.refine(1, condition).map(|set| sets[set].total.objects).unwrap()),
        [1, 3]
    );
}

#[test]
fn a_snapshot_with_an_unknown_event_within_it_is_left_out() {
    let broken = Buffer::of(1)
        .names()
        .start(10)
        .objects(11, &[apple(10)])
        .event(12, 0xff, &[])
        .objects(13, &[apple(20)]);
    let heap = open([broken, Buffer::of(1).end(14).snapshot(20, &[], &[apple(10), apple(20)])]);
    assert_eq!(Vec::from_iter(heap.summaries().iter().map(|summary| summary.total.objects)), [2]);
    assert!(heap.faults[0].contains("unknown or damaged event"));
}

/// Asks for everything.
fn explore(heap: Heap) -> Result<()> {
    let count = heap.summaries().len();
    let mut sets = Sets::new(heap);
    for set in 0..count {
        sets.compare(0, set)?;
        sets.select(set).dominator_outline()?;
        sets.select(set).path_outline()?;
        sets.select(set).by_root()?;
    }
    (0..count).try_for_each(|set| sets.select(set).by_function().map(drop))
}

#[test]
fn a_log_cut_anywhere_gives_only_whole_snapshots() {
    let whole = log(orchard());
    let buffer_ends: Vec<_> = (0..4).map(|count| log(orchard().into_iter().take(count)).len()).collect();
    let mut found = 0;
    for length in 0..whole.len() {
        let Ok(heap) = mono::open(whole[..length].to_vec()) else {
            assert!(length < buffer_ends[0]);
            continue;
        };
        let counts: Vec<_> = heap.summaries().iter().map(|summary| summary.total.objects).collect();
        assert!([2, 3].starts_with(&counts) && counts.len() >= found, "{length}: {counts:?}");
        found = counts.len();
        // Nothing marks the end of a log, so a cut between two buffers shows only within a snapshot.
        let is_hidden = buffer_ends.contains(&length) && length != buffer_ends[1];
        assert_eq!(heap.faults.concat().contains("truncated"), !is_hidden, "{length}");
        let _ = explore(heap);
    }
    assert_eq!(found, 2);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 5000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn an_altered_log_causes_no_panic(edits in prop::collection::vec(any::<(prop::sample::Index, u8, bool)>(), 1..6)) {
        let mut log = log(orchard());
        for (place, byte, is_run) in edits {
            let at = place.index(log.len());
            log[at..].iter_mut().take(if is_run { 9 } else { 1 }).for_each(|old| *old = byte);
        }
        let _ = mono::open(log).and_then(explore);
    }
}
