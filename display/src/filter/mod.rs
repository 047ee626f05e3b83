//! The filter language: integer expressions over the properties of an event.

mod evaluate;
mod lexer;
mod parser;
mod properties;
mod selection;
mod stacks;

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashSet;

pub use properties::{ATTRIBUTES, Attribute};
pub use selection::{Selectable, Selection};

use crate::analysis::Analysis;
use crate::settings::Settings;

/// An expression in postfix order, bound to one dataset.
#[derive(Clone)]
pub struct Expression {
    steps: Vec<Step>,
    is_comparing: bool,
}

#[derive(Clone)]
enum Step {
    Constant(u64),
    Attribute(&'static Attribute),
    /// A property that only some streams have.
    Property(String),
    HasProperty(String),
    /// The answer for each node of the dataset's tree.
    Stack(Arc<[bool]>),
    /// Whether the operand is one of these.
    Among(Arc<FxHashSet<u64>>),
    Unary(Unary),
    Binary(Binary),
    Choose,
    /// Relates two lists of these lengths.
    Relate(Relation, usize, usize),
}

#[derive(Clone, Copy)]
enum Unary {
    Not,
    Complement,
    Negate,
}

#[derive(Clone, Copy, PartialEq)]
enum Binary {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

/// `IN`, `SOME IN` and `ORDERED IN`.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    All,
    Some,
    Ordered,
}

impl Expression {
    pub fn parse(text: &str, analysis: &Analysis, settings: &Settings) -> Result<Self> {
        let steps = parser::parse(text, analysis, settings, 0)?;
        Ok(Self { steps, is_comparing: settings.is_comparing(&analysis.dataset.schema) })
    }

    /// Holds where both hold.
    pub fn and(mut self, other: Self) -> Self {
        self.steps.extend(other.steps.into_iter().chain([Step::Binary(Binary::And)]));
        self
    }
}
