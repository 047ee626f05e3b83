//! Keeps or drops stacks and frames by the names of their functions.

use std::borrow::Cow;

use anyhow::Result;

use crate::analysis::Analysis;
use crate::code::FunctionId;
use crate::profile::Profile;
use crate::settings::Settings;
use crate::text::Command;

pub const COMMANDS: &[Command] = &[];

#[derive(Clone, Debug, Default)]
pub struct Pruning {}

/// The stacks that are left. Their keys are still the dataset's locations.
pub struct Pruned<'a> {
    pub profile: Cow<'a, Profile>,
}

impl Pruning {
    pub fn apply<'a>(&self, analysis: &'a Analysis, _: &Settings) -> Result<Pruned<'a>> {
        Ok(Pruned { profile: Cow::Borrowed(analysis.profile()?) })
    }
}

impl Pruned<'_> {
    /// Whether the frames of a function stay in the stacks.
    pub fn keeps(&self, _: FunctionId) -> bool {
        true
    }
}
