//! Property tests: the linear algorithms against their definitions, on stacks full of recursion.

use std::collections::HashMap;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

const KEYS: Key = 5;

type Stacks = Vec<(Vec<Key>, u64)>;

fn stacks() -> impl Strategy<Value = Stacks> {
    vec((vec(1..KEYS, 1..12), 1..1000u64), 0..30)
}

fn build(stacks: &Stacks) -> (Tree, Vec<u64>) {
    let mut builder = TreeBuilder::default();
    let mut leaf = |keys: &[Key]| keys.iter().fold(ROOT, |caller, &key| builder.call(caller, key));
    let leaves: Vec<_> = stacks.iter().map(|(keys, weight)| (leaf(keys), weight)).collect();
    let tree = builder.finish();
    let mut weights = vec![0; tree.len()];
    leaves.into_iter().for_each(|(leaf, weight)| weights[leaf] += weight);
    (tree, weights)
}

/// The stacks as a profile of one metric.
fn profile(stacks: &Stacks) -> Profile {
    let (tree, weights) = build(stacks);
    let sample = |stack: NodeId| Sample { stack, run: 0, value: weights[stack], events: 1 };
    let samples = vec![tree.frames().map(sample).collect()];
    Profile::new(Arc::default(), Arc::new(tree), samples).unwrap()
}

fn weight_where(stacks: &Stacks, holds: impl Fn(&[Key]) -> bool) -> u64 {
    stacks.iter().filter(|(keys, _)| holds(keys)).map(|(_, weight)| weight).sum()
}

/// Credits each stack to the frames around the deepest occurrence of the fragment.
fn shares_by_definition(stacks: &Stacks, fragment: &[Key]) -> HashMap<Share, u64> {
    let mut shares = HashMap::new();
    for (keys, weight) in stacks {
        let Some(start) = keys.windows(fragment.len()).rposition(|run| run == fragment) else { continue };
        let caller = Share::Caller(start.checked_sub(1).map_or(TOTAL, |caller| keys[caller]));
        let callee = keys.get(start + fragment.len()).map_or(Share::Own, |&callee| Share::Callee(callee));
        for share in [Share::Whole, caller, callee] {
            *shares.entry(share).or_default() += weight;
        }
    }
    shares
}

fn shares_of(attribution: &Attribution, tree: &Tree, weights: &[u64], subject: Key) -> HashMap<Share, u64> {
    let shares = attribution.shares().iter().zip(attribution.values(tree, weights));
    shares
        .filter(|&(&(own, _), value)| own == subject && value > 0)
        .map(|(&(_, share), value)| (share, value))
        .collect()
}

proptest! {
    #[test]
    fn exclusive_values_sum_to_the_total(stacks in stacks()) {
        let (tree, weights) = build(&stacks);
        let exclusive = Flat::new(&tree, KEYS).values(&weights, Flavour::Exclusive);
        prop_assert_eq!(exclusive[TOTAL], weight_where(&stacks, |_| true));
        prop_assert_eq!(exclusive[TOTAL + 1..].iter().sum::<u64>(), exclusive[TOTAL]);
        for (key, &value) in exclusive.iter().enumerate().skip(1) {
            prop_assert_eq!(value, weight_where(&stacks, |keys| keys.last() == Some(&key)));
        }
    }

    #[test]
    fn callers_sum_to_the_inclusive_value_as_do_self_and_callees(stacks in stacks(), key in 1..KEYS) {
        let (tree, weights) = build(&stacks);
        let inclusive = Flat::new(&tree, KEYS).values(&weights, Flavour::Inclusive)[key];
        prop_assert_eq!(inclusive, weight_where(&stacks, |keys| keys.contains(&key)));
        let shares = shares_of(&Attribution::of_keys(&tree), &tree, &weights, key);
        let sum = |wanted: fn(&Share) -> bool| shares.iter().filter(|(share, _)| wanted(share)).map(|(_, value)| value).sum::<u64>();
        prop_assert_eq!(sum(|share| matches!(share, Share::Caller(_))), inclusive);
        prop_assert_eq!(sum(|share| matches!(share, Share::Own | Share::Callee(_))), inclusive);
        prop_assert_eq!(shares, shares_by_definition(&stacks, &[key]));
    }

    #[test]
    fn a_fragment_is_credited_at_its_deepest_occurrence(stacks in stacks(), fragment in vec(1..KEYS, 1..4)) {
        let (tree, weights) = build(&stacks);
        let shares = shares_of(&Attribution::of_fragment(&tree, &fragment), &tree, &weights, 0);
        prop_assert_eq!(shares, shares_by_definition(&stacks, &fragment));
    }

    #[test]
    fn a_node_of_the_call_tree_holds_the_stacks_that_begin_with_it(stacks in stacks()) {
        let (tree, weights) = build(&stacks);
        let sums = tree.cumulative(&weights);
        let mut path = Vec::new();
        for (node, depth) in tree.children().walk().skip(1) {
            path.truncate(depth - 1);
            path.push(tree.key(node));
            prop_assert_eq!(sums[node], weight_where(&stacks, |keys| keys.starts_with(&path)));
        }
    }

    #[test]
    fn a_node_of_an_outline_holds_what_it_does_in_the_whole_tree(
        stacks in stacks(),
        inverted: bool,
        focus in vec(1..KEYS, 0..3),
        open in vec(vec(1..KEYS, 0..4), 0..3),
        (listed_from, kept_from) in (0. ..0.3, 0. ..0.1),
        nodes in 1..100usize,
    ) {
        let whole = profile(&stacks);
        let reach = Reach { inverted, focus: focus.clone(), listed_from, open, kept_from, nodes };
        let outline = whole.outline(&whole.tree.children(), 0, &[0..1, 1..2], &reach);
        let mut stacks = stacks;
        stacks.iter_mut().filter(|_| inverted).for_each(|(keys, _)| keys.reverse());
        let (tree, weights) = (&outline.tree, outline.weights(0, 0..1));
        let sums = tree.cumulative(&weights);
        let mut has_focus = false;
        for node in (0..tree.len()).filter(|&node| tree.key(node) != REST) {
            let path: Vec<_> = Vec::from_iter(tree.keys_of(node)).into_iter().rev().collect();
            prop_assert_eq!(sums[node], weight_where(&stacks, |keys| keys.starts_with(&path)));
            prop_assert_eq!(weights[node], weight_where(&stacks, |keys| keys == path));
            has_focus |= path == focus;
        }
        prop_assert!(has_focus || weight_where(&stacks, |keys| keys.starts_with(&focus)) == 0);
    }

    #[test]
    fn narrowing_a_regrouped_profile_equals_regrouping_the_part(stacks in stacks()) {
        let whole = profile(&stacks);
        let halve = |profile: &Profile| profile.regrouped(&[0], |tree, (caller, ()), key| (tree.call(caller, key / 2 + 1), ()));
        let odd = whole.samples(0, 0..1).filter(|sample| sample.value % 2 == 1).copied().collect();
        let part = Profile::new(whole.schema.clone(), whole.tree.clone(), vec![odd]).unwrap();
        let inclusive = |profile: Profile| Flat::new(&profile.tree, KEYS).values(&profile.weights(0, 0..1), Flavour::Inclusive);
        prop_assert_eq!(inclusive(halve(&halve(&whole)).narrowed(&part)), inclusive(halve(&halve(&part))));
    }
}
