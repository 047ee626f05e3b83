//! Evaluates the DWARF expressions of call frame information.

use gimli::{Encoding, Evaluation, EvaluationResult, EvaluationStorage, Expression, Piece, Value};

use crate::cfi::Bytes;
use crate::{Memory, Registers, Stop};

/// An expression can loop.
const MAX_OPERATIONS: u32 = 1000;

struct Inline;

impl<'a> EvaluationStorage<Bytes<'a>> for Inline {
    type Stack = [Value; 16];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 0];
    type Result = [Piece<Bytes<'a>>; 1];
}

pub(crate) fn evaluate(
    expression: Expression<Bytes<'_>>,
    encoding: Encoding,
    initial: Option<u64>,
    registers: &Registers,
    memory: &mut impl Memory,
) -> Result<u64, Stop> {
    let mut evaluation = Evaluation::<_, Inline>::new_in(expression.0, encoding);
    evaluation.set_max_iterations(MAX_OPERATIONS);
    if let Some(value) = initial {
        evaluation.set_initial_value(value);
    }
    let mut state = evaluation.evaluate()?;
    loop {
        state = match state {
            EvaluationResult::Complete => {
                return Ok(evaluation.value_result().ok_or(Stop::Lost)?.to_u64(!0)?);
            }
            EvaluationResult::RequiresMemory { address, size: size @ 1..=8, .. } => {
                let word = memory.read(address).ok_or(Stop::Unreadable)?;
                evaluation.resume_with_memory(Value::Generic(word & !0 >> (64 - 8 * size)))?
            }
            EvaluationResult::RequiresRegister { register, .. } => {
                let value = registers.get(crate::cfi::number(register))?;
                evaluation.resume_with_register(Value::Generic(value))?
            }
            _ => return Err(Stop::Lost),
        };
    }
}
