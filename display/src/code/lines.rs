//! Source lines for the addresses of a dataset.

use rustc_hash::FxHashMap;

use super::{Answer, Code};
use crate::interner::Interner;

/// A line of one of [`Lines::files`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub file: usize,
    pub number: u32,
}

/// The line at each level of each location's chain.
pub struct Lines<'a> {
    code: &'a Code,
    pub files: Interner<String>,
    /// Parallel to the levels of `code`.
    levels: Vec<Option<Line>>,
}

impl<'a> Lines<'a> {
    /// A function's own file goes by its name in the first build that has the function, so lines
    /// pair although the sources were moved or renamed.
    pub fn new(code: &'a Code, answers: &[Answer]) -> Self {
        let mut files = Interner::default();
        let mut levels = vec![None; code.levels.len()];
        for answer in answers {
            let Ok(symbolized) = &answer.symbolized else { continue };
            let mut known = FxHashMap::default();
            for (&location, chain) in answer.locations.iter().zip(symbolized.chains()) {
                for (level, frame) in code.chains[location].clone().zip(chain) {
                    let Some(line) = frame.line else { continue };
                    let file = *known.entry((frame.function, line.file)).or_insert_with(|| {
                        let file = &symbolized.files[line.file];
                        let is_own = symbolized.functions[frame.function].source.as_ref() == Some(file);
                        let paired = code.functions[code.levels[level]].body.source.as_ref();
                        files.intern(paired.filter(|_| is_own).unwrap_or(file).clone())
                    });
                    levels[level] = Some(Line { file, number: line.number });
                }
            }
        }
        Self { code, files, levels }
    }

    /// The line in each function of a location's chain.
    pub fn chain(&self, location: usize) -> &[Option<Line>] {
        &self.levels[self.code.chains[location].clone()]
    }
}
