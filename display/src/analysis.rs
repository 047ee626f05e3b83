//! Joins a dataset's values with its names.

use crate::code::{Code, FunctionId};
use crate::profile::{Key, Profile, ROOT, TreeBuilder};

/// A profile of locations as one of their functions, inlined ones included, under the given keys.
pub fn by_function(profile: &Profile, code: &Code, key: impl Fn(FunctionId) -> Key) -> Profile {
    let mut builder = TreeBuilder::default();
    let images = profile.tree.inherit(ROOT, |caller, node| {
        let chain = code.chain(profile.tree.key(node));
        chain.iter().fold(caller, |caller, &function| builder.call(caller, key(function)))
    });
    profile.moved(builder.finish(), &images)
}
