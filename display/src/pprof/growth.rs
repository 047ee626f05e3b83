//! `--drop_negative`: what each stack has more than the base.

use super::model::Model;
use super::stacks::Amount;
use crate::interner::Interner;
use crate::profile::{Key, NodeId, ROOT, Tree, TreeBuilder};

/// What makes a frame of the base the same as one of the other inputs.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Likeness<'a> {
    /// Both sides have this very binary.
    Site(Key),
    Function(&'a str),
    /// Without a name, an offset in a file of this name.
    Offset(&'a str, u64),
}

/// For each node of a tree of sites, a number that it shares with its counterparts on the other side,
/// which may have another build, a copy, or only names.
pub fn counterparts(model: &Model, tree: &Tree) -> Vec<NodeId> {
    let (dataset, functions) = (&model.analysis.dataset, &model.analysis.code().functions);
    let base = dataset.schema.sides.last().map_or(0..0, |side| side.runs.clone());
    // An input that holds its own names may list a binary too, but none of its sites lies in that.
    let is_by_address =
        model.sites.all().iter().all(|site| site.has_code || site.levels.is_empty() || site.object.is_none());
    let mut likenesses = Interner::default();
    let mut chains = Vec::new();
    for (key, site) in model.sites.all().iter().enumerate() {
        let object = site.object.map(|object| &dataset.objects[object]);
        let is_on_side = |is_base| {
            object.is_some_and(|object| object.runs.iter().any(|run| base.contains(run) == is_base))
        };
        let chain = if is_by_address && site.has_code && is_on_side(true) && is_on_side(false) {
            vec![Likeness::Site(key)]
        } else if site.levels.is_empty() {
            vec![Likeness::Offset(object.map_or("", |object| object.record.name()), site.offset)]
        } else {
            site.levels
                .iter()
                .map(|level| Likeness::Function(&functions[level.function].body.short_name))
                .collect()
        };
        chains.push(Vec::from_iter(chain.into_iter().map(|likeness| likenesses.intern(likeness))));
    }
    let mut builder = TreeBuilder::default();
    tree.inherit(ROOT, |caller, node| {
        chains[tree.key(node)].iter().fold(caller, |caller, &key| builder.call(caller, key))
    })
}

/// Takes the losses of some counterparts out of their gains, and leaves nothing negative.
pub fn settle(amounts: &mut [(NodeId, Amount)]) {
    let losses = amounts.iter_mut().filter(|(_, amount)| amount.ticks < 0);
    let mut debt = losses.fold(Amount::default(), |debt, (_, amount)| debt + std::mem::take(amount));
    for (_, gain) in amounts.iter_mut().filter(|(_, amount)| amount.ticks > 0) {
        let left = *gain + debt;
        (*gain, debt) = if left.ticks > 0 { (left, Amount::default()) } else { (Amount::default(), left) };
    }
}
