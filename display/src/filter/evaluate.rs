//! Evaluates an expression for many events at once, one step at a time.

use erprof_format::Event;

use super::properties::{ATTRIBUTES, Origin};
use super::{Binary, Expression, Relation, Step, Unary};
use crate::load::Part;

/// Few enough for the operands to stay in the processor's cache.
const BLOCK: usize = 1024;

/// A value for each event of a block.
enum Values {
    /// The events lack a property. A condition on it is dropped from `&&`, and otherwise holds.
    Missing,
    Same(u64),
    Each(Vec<u64>),
}

impl Values {
    fn at(&self, event: usize) -> Option<u64> {
        match self {
            Self::Missing => None,
            Self::Same(value) => Some(*value),
            Self::Each(values) => Some(values[event]),
        }
    }

    fn map(self, change: impl Fn(u64) -> u64) -> Self {
        match self {
            Self::Missing => Self::Missing,
            Self::Same(value) => Self::Same(change(value)),
            Self::Each(values) => Self::Each(values.into_iter().map(change).collect()),
        }
    }

    fn zip(self, right: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        match (self, right) {
            (Self::Missing, _) | (_, Self::Missing) => Self::Missing,
            (Self::Same(left), right) => right.map(|right| combine(left, right)),
            (left, Self::Same(right)) => left.map(|left| combine(left, right)),
            (Self::Each(left), Self::Each(right)) => {
                Self::Each(left.into_iter().zip(right).map(|(left, right)| combine(left, right)).collect())
            }
        }
    }
}

impl Expression {
    /// Calls `take` with each event of a stream and its value, if it has the properties for one.
    pub fn evaluate(
        &self,
        part: &Part,
        stream: usize,
        events: &[Event],
        mut take: impl FnMut(&Event, Option<u64>),
    ) {
        let origin = Origin::new(part, stream, self.is_comparing);
        let mut operands = Vec::new();
        for block in events.chunks(BLOCK) {
            for step in &self.steps {
                let result = apply(step, &mut operands, &origin, block);
                operands.push(result);
            }
            let values = pop(&mut operands);
            block.iter().enumerate().for_each(|(index, event)| take(event, values.at(index)));
        }
    }
}

fn pop(operands: &mut Vec<Values>) -> Values {
    operands.pop().expect("the parser gives every step its operands")
}

fn apply(step: &Step, operands: &mut Vec<Values>, origin: &Origin, events: &[Event]) -> Values {
    match *step {
        Step::Constant(value) => Values::Same(value),
        Step::Attribute(attribute) => {
            Values::Each(events.iter().map(|event| (attribute.read)(origin, event)).collect())
        }
        Step::Property(ref name) => origin.property(name).map_or(Values::Missing, |read| {
            Values::Each(events.iter().map(|event| read(origin.part, event)).collect())
        }),
        Step::HasProperty(ref name) => {
            let is_universal = ATTRIBUTES.iter().any(|attribute| attribute.name.eq_ignore_ascii_case(name));
            Values::Same((is_universal || origin.property(name).is_some()).into())
        }
        Step::Stack(ref answers) => {
            Values::Each(events.iter().map(|event| answers[origin.part.node(event.stack)].into()).collect())
        }
        Step::Among(ref set) => pop(operands).map(|value| set.contains(&value).into()),
        Step::Unary(Unary::Not) => pop(operands).map(|value| (value == 0).into()),
        Step::Unary(Unary::Complement) => pop(operands).map(|value| !value),
        Step::Unary(Unary::Negate) => pop(operands).map(u64::wrapping_neg),
        Step::Binary(operator) => {
            let right = pop(operands);
            binary(operator, pop(operands), right)
        }
        Step::Choose => match (pop(operands), pop(operands), pop(operands)) {
            (_, _, Values::Missing) => Values::Missing,
            (otherwise, then, condition) => {
                let choose =
                    |event| if condition.at(event) == Some(0) { &otherwise } else { &then }.at(event);
                Values::Each((0..events.len()).map(|event| choose(event).unwrap_or(1)).collect())
            }
        },
        Step::Relate(relation, left, right) => {
            let lists = operands.split_off(operands.len() - left - right);
            if lists.iter().any(|values| matches!(values, Values::Missing)) {
                return Values::Missing;
            }
            let (left, right) = lists.split_at(left);
            Values::Each((0..events.len()).map(|event| relate(relation, left, right, event).into()).collect())
        }
    }
}

/// Division by zero, and a shift past the last bit, give 0.
fn binary(operator: Binary, left: Values, right: Values) -> Values {
    match operator {
        Binary::Multiply => left.zip(right, u64::wrapping_mul),
        Binary::Divide => left.zip(right, |a, b| a.checked_div(b).unwrap_or(0)),
        Binary::Remainder => left.zip(right, |a, b| a.checked_rem(b).unwrap_or(0)),
        Binary::Add => left.zip(right, u64::wrapping_add),
        Binary::Subtract => left.zip(right, u64::wrapping_sub),
        Binary::ShiftLeft => left.zip(right, |a, b| a.unbounded_shl(b.min(64) as u32)),
        Binary::ShiftRight => left.zip(right, |a, b| a.unbounded_shr(b.min(64) as u32)),
        Binary::Less => left.zip(right, |a, b| (a < b).into()),
        Binary::LessOrEqual => left.zip(right, |a, b| (a <= b).into()),
        Binary::Greater => left.zip(right, |a, b| (a > b).into()),
        Binary::GreaterOrEqual => left.zip(right, |a, b| (a >= b).into()),
        Binary::Equal => left.zip(right, |a, b| (a == b).into()),
        Binary::NotEqual => left.zip(right, |a, b| (a != b).into()),
        Binary::BitAnd => left.zip(right, |a, b| a & b),
        Binary::BitXor => left.zip(right, |a, b| a ^ b),
        Binary::BitOr => left.zip(right, |a, b| a | b),
        Binary::Or => left.zip(right, |a, b| (a != 0 || b != 0).into()),
        Binary::And => match (left, right) {
            (Values::Missing, other) | (other, Values::Missing) => other.map(|value| (value != 0).into()),
            (left, right) => left.zip(right, |a, b| (a != 0 && b != 0).into()),
        },
    }
}

fn relate(relation: Relation, left: &[Values], right: &[Values], event: usize) -> bool {
    let equal = |a: &Values, b: &Values| a.at(event) == b.at(event);
    let is_in_right = |a| right.iter().any(|b| equal(a, b));
    match relation {
        Relation::All => left.iter().all(is_in_right),
        Relation::Some => left.iter().any(is_in_right),
        Relation::Ordered => {
            right.windows(left.len()).any(|run| left.iter().zip(run).all(|(a, b)| equal(a, b)))
        }
    }
}
