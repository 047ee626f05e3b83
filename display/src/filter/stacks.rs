//! Tests of an event's stack. Each is answered once for every stack, and then only looked up.

use super::Relation;
use crate::analysis::Analysis;
use crate::code::FunctionId;
use crate::java::ViewMode;
use crate::profile::ROOT;

/// The run of an `ORDERED IN` is followed in the bits of one word.
const MAX_RUN: usize = 63;

/// One side of an `IN`.
pub enum Functions {
    /// For each `FNAME` of a list, whether each function matches it.
    Named(Vec<Vec<bool>>),
    /// The stack, as this mode shows it.
    Stack(ViewMode),
    Leaf(ViewMode),
}

/// The answer to `left IN right` for each node of the dataset's tree.
pub fn relate(
    analysis: &Analysis,
    relation: Relation,
    left: &Functions,
    right: &Functions,
) -> Result<Vec<bool>, &'static str> {
    use Functions::{Leaf, Named, Stack};
    let (tree, code) = (&analysis.dataset.tree, analysis.code());
    let chain = |node| code.chain(tree.key(node));
    let entered = |node| {
        let caller = tree.parent(node);
        &chain(node)[usize::from(caller != ROOT && code.continues(tree.key(caller), tree.key(node)))..]
    };
    let in_any = |sets: &[Vec<bool>], function: FunctionId| sets.iter().any(|set| set[function]);
    let holds = |wanted: &dyn Fn(FunctionId) -> bool| {
        tree.inherit(false, |found, node| found || chain(node).iter().any(|&function| wanted(function)))
    };
    let answers: Vec<bool> = match (left, relation, right) {
        (Leaf(_), _, Named(sets)) | (Named(sets), _, Leaf(_)) => {
            tree.inherit(false, |_, node| chain(node).last().is_some_and(|&leaf| in_any(sets, leaf)))
        }
        (Named(sets), Relation::Some, Stack(_)) | (Stack(_), Relation::Some, Named(sets)) => {
            holds(&|function| in_any(sets, function))
        }
        (Stack(_), Relation::All, Named(sets)) => {
            holds(&|function| !in_any(sets, function)).into_iter().map(|has_other| !has_other).collect()
        }
        (Named(sets), Relation::All, Stack(_)) => {
            let mut answers = vec![sets.iter().all(|set| set.contains(&true)); tree.len()];
            for wanted in (0..code.functions.len()).filter(|&function| in_any(sets, function)) {
                if answers.contains(&true) {
                    answers
                        .iter_mut()
                        .zip(holds(&|function| function == wanted))
                        .for_each(|(all, has)| *all &= has);
                }
            }
            answers
        }
        (Named(sets), Relation::Ordered, Stack(_)) if sets.len() <= MAX_RUN => {
            // Bit n says that the last n + 1 frames match the first n + 1 names. The top one is kept once set.
            let done = 1u64 << (sets.len() - 1);
            let mask =
                |function| sets.iter().rfold(0, |mask, set: &Vec<bool>| mask << 1 | u64::from(set[function]));
            let masks: Vec<u64> = (0..code.functions.len()).map(mask).collect();
            let advance = |runs: u64, &function: &FunctionId| runs & done | (runs << 1 | 1) & masks[function];
            let runs = tree.inherit(0, |runs, node| entered(node).iter().fold(runs, advance));
            runs.into_iter().map(|runs| runs & done != 0).collect()
        }
        (Named(_), Relation::Ordered, Stack(_)) => return Err("`ORDERED IN` takes at most 63 functions"),
        _ => return Err("relate FNAME to USTACK or to LEAF, as in `FNAME(\"main\") SOME IN USTACK`"),
    };
    let mode = match (left, right) {
        (Stack(mode) | Leaf(mode), _) | (_, Stack(mode) | Leaf(mode)) => *mode,
        _ => ViewMode::default(),
    };
    Ok((0..tree.len()).map(|node| answers[analysis.dataset.images.of(node, mode)]).collect())
}
