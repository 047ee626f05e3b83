//! The answer to a batch of addresses.

use std::ops::Range;

use crate::Function;

/// The functions at each address of a batch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Symbolized {
    /// Every function that a frame refers to.
    pub functions: Vec<Function>,
    /// Every source file that a line refers to.
    pub files: Vec<String>,
    pub(crate) frames: Vec<Frame>,
    pub(crate) chains: Vec<Range<usize>>,
}

/// One level of the chain of functions at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// An index into [`Symbolized::functions`].
    pub function: usize,
    /// The line in that function: the call of the next level, or in the last level the address's own.
    pub line: Option<Line>,
}

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    /// An index into [`Symbolized::files`].
    pub file: usize,
    /// Counted from 1.
    pub number: u32,
}

impl Symbolized {
    /// Adds the chain of one more address. It must not be empty.
    pub fn push_chain(&mut self, chain: impl IntoIterator<Item = Frame>) {
        let start = self.frames.len();
        self.frames.extend(chain);
        self.chains.push(start..self.frames.len());
    }

    /// The chain at the batch's address of this index: the real function, then each function
    /// inlined into the one before. It is never empty.
    pub fn frames(&self, index: usize) -> &[Frame] {
        &self.frames[self.chains[index].clone()]
    }

    /// The chain at every address, in the order of the batch.
    pub fn chains(&self) -> impl ExactSizeIterator<Item = &[Frame]> {
        (0..self.chains.len()).map(|index| self.frames(index))
    }
}
