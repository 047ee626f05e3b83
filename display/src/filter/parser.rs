//! Parses a filter, with C's precedence. `IN` binds as `<` does.

use std::sync::Arc;

use anyhow::Result;

use super::lexer::{self, Token};
use super::properties::ATTRIBUTES;
use super::stacks::{self, Functions};
use super::{Binary, Relation, Step, Unary};
use crate::analysis::Analysis;
use crate::java::ViewMode;
use crate::lookup::{self, Pattern};
use crate::messages::{suggestion, warn};
use crate::settings::Settings;
use crate::tracing;

const MAX_NESTING: usize = 100;
const MAX_STEPS: usize = 100_000;

const STACKS: [(&str, ViewMode); 3] =
    [("USTACK", ViewMode::User), ("XSTACK", ViewMode::Expert), ("MSTACK", ViewMode::Machine)];
const OTHER_WORDS: [&str; 6] = ["STACK", "LEAF", "FNAME", "HAS_PROP", "TRUE", "FALSE"];
/// gprofng's properties, which a filter may name although no loaded event has them.
const UNRECORDED: [&str; 15] = [
    "NTICK",
    "MSTATE",
    "EVT_TIME",
    "IOHEAPBYTES",
    "SOBJ",
    "SRQST",
    "HTYPE",
    "HSIZE",
    "HVADDR",
    "HLEAKED",
    "HFREED",
    "IOTYPE",
    "IOFD",
    "IOVFD",
    "IONBYTE",
];

const RELATION_LEVEL: usize = 6;
/// From the loosest to the tightest.
const LEVELS: [&[(&str, Binary)]; 10] = [
    &[("||", Binary::Or)],
    &[("&&", Binary::And)],
    &[("|", Binary::BitOr)],
    &[("^", Binary::BitXor)],
    &[("&", Binary::BitAnd)],
    &[("==", Binary::Equal), ("!=", Binary::NotEqual)],
    &[
        ("<", Binary::Less),
        ("<=", Binary::LessOrEqual),
        (">", Binary::Greater),
        (">=", Binary::GreaterOrEqual),
    ],
    &[("<<", Binary::ShiftLeft), (">>", Binary::ShiftRight)],
    &[("+", Binary::Add), ("-", Binary::Subtract)],
    &[("*", Binary::Multiply), ("/", Binary::Divide), ("%", Binary::Remainder)],
];

/// What a part of a filter amounts to. Only numbers leave steps behind.
enum Operand {
    /// A list of this length; a single number is a list of one.
    Numbers(usize),
    /// Numbers that a pattern chose.
    Set(Vec<u64>),
    Functions(Functions),
}

const NUMBER: Operand = Operand::Numbers(1);

struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(Token, usize)>,
    next: usize,
    nesting: usize,
    steps: Vec<Step>,
    analysis: &'a Analysis,
    settings: &'a Settings,
}

/// `nesting` is that of the place where an index view's name stands for this text.
pub(super) fn parse(
    text: &str,
    analysis: &Analysis,
    settings: &Settings,
    nesting: usize,
) -> Result<Vec<Step>> {
    let tokens = lexer::tokens(text)?;
    let mut parser = Parser { text, tokens, next: 0, nesting, steps: Vec::new(), analysis, settings };
    let result = parser.choice()?;
    if *parser.peek() != Token::End {
        return Err(parser.fault(parser.next, "expected an operator"));
    }
    parser.need_number(&result, 0)?;
    Ok(parser.steps)
}

impl Parser<'_> {
    fn peek(&self) -> &Token {
        &self.tokens[self.next].0
    }

    fn fault(&self, token: usize, cause: impl std::fmt::Display) -> anyhow::Error {
        lexer::fault(self.text, self.tokens[token].1, cause)
    }

    /// Passes the next token if it is this symbol or word.
    fn take(&mut self, wanted: &str) -> bool {
        let found = match self.peek() {
            Token::Symbol(symbol) => *symbol == wanted,
            Token::Word(word) => word == wanted,
            _ => false,
        };
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, wanted: &str) -> Result<()> {
        self.take(wanted)
            .then_some(())
            .ok_or_else(|| self.fault(self.next, format_args!("expected `{wanted}`")))
    }

    fn need_number(&self, operand: &Operand, token: usize) -> Result<()> {
        match operand {
            Operand::Numbers(1) => Ok(()),
            _ => Err(self.fault(token, "a list, a stack or functions can only stand beside `IN`")),
        }
    }

    fn emit(&mut self, step: Step) -> Operand {
        self.steps.push(step);
        NUMBER
    }

    /// Parses one level deeper.
    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Result<Operand>) -> Result<Operand> {
        if self.nesting == MAX_NESTING {
            return Err(self.fault(self.next, format_args!("nested deeper than the limit of {MAX_NESTING}")));
        }
        self.nesting += 1;
        let operand = parse(self);
        self.nesting -= 1;
        operand
    }

    fn number(&mut self, parse: impl FnOnce(&mut Self) -> Result<Operand>) -> Result<()> {
        let start = self.next;
        let operand = self.nested(parse)?;
        self.need_number(&operand, start)
    }

    fn choice(&mut self) -> Result<Operand> {
        let start = self.next;
        let condition = self.binary(0)?;
        if !self.take("?") {
            return Ok(condition);
        }
        self.need_number(&condition, start)?;
        self.number(Self::choice)?;
        self.expect(":")?;
        self.number(Self::choice)?;
        Ok(self.emit(Step::Choose))
    }

    fn binary(&mut self, level: usize) -> Result<Operand> {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let start = self.next;
        let mut left = self.binary(level + 1)?;
        loop {
            let at = self.next;
            if let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.take(symbol)) {
                self.need_number(&left, start)?;
                let right = self.binary(level + 1)?;
                self.need_number(&right, at + 1)?;
                left = self.emit(Step::Binary(operator));
            } else if level == RELATION_LEVEL
                && let Some(relation) = self.relation()?
            {
                let right = self.binary(level + 1)?;
                let step = self.relate(relation, left, right).map_err(|cause| self.fault(at, cause))?;
                left = self.emit(step);
            } else {
                return Ok(left);
            }
        }
    }

    fn relation(&mut self) -> Result<Option<Relation>> {
        for (word, relation) in [("SOME", Relation::Some), ("ORDERED", Relation::Ordered)] {
            if self.take(word) {
                return self.expect("IN").map(|()| Some(relation));
            }
        }
        Ok(self.take("IN").then_some(Relation::All))
    }

    fn relate(&mut self, relation: Relation, left: Operand, right: Operand) -> Result<Step, &'static str> {
        let among = |set: Vec<u64>| Step::Among(Arc::new(set.into_iter().collect()));
        match (left, right) {
            (Operand::Functions(left), Operand::Functions(right)) => {
                stacks::relate(self.analysis, relation, &left, &right)
                    .map(|answers| Step::Stack(answers.into()))
            }
            (Operand::Numbers(1), Operand::Set(set)) | (Operand::Set(set), Operand::Numbers(1)) => {
                Ok(among(set))
            }
            (Operand::Numbers(1), Operand::Numbers(right)) if let Some(set) = self.take_constants(right) => {
                Ok(among(set))
            }
            (Operand::Numbers(left), Operand::Numbers(right)) => Ok(Step::Relate(relation, left, right)),
            _ => Err("`IN` needs numbers on both sides, or functions on both sides"),
        }
    }

    /// Takes back the last steps if they are all constants, so that a long list becomes one look-up.
    fn take_constants(&mut self, count: usize) -> Option<Vec<u64>> {
        let start = self.steps.len() - count;
        let constant = |step: &Step| if let Step::Constant(value) = *step { Some(value) } else { None };
        let constants = self.steps[start..].iter().map(constant).collect::<Option<_>>()?;
        self.steps.truncate(start);
        Some(constants)
    }

    fn unary(&mut self) -> Result<Operand> {
        if self.steps.len() > MAX_STEPS {
            return Err(self.fault(self.next, format_args!("longer than the limit of {MAX_STEPS} terms")));
        }
        for (symbol, operator) in [("!", Unary::Not), ("~", Unary::Complement), ("-", Unary::Negate)] {
            if self.take(symbol) {
                self.number(Self::unary)?;
                return Ok(self.emit(Step::Unary(operator)));
            }
        }
        if self.take("(") {
            return self.nested(Self::list);
        }
        let at = self.next;
        let token = self.peek().clone();
        self.next += usize::from(token != Token::End);
        match token {
            Token::Number(number) => Ok(self.emit(Step::Constant(number))),
            Token::Word(word) if *self.peek() == Token::Symbol("(") => self.call(&word, at),
            Token::Word(word) => self.word(word, at),
            _ => Err(self.fault(at, "expected a number, a name or `(`")),
        }
    }

    /// What follows an opening parenthesis.
    fn list(&mut self) -> Result<Operand> {
        let mut list = self.choice()?;
        while self.take(",") {
            let at = self.next;
            match (&mut list, self.choice()?) {
                (Operand::Numbers(length), Operand::Numbers(more)) => *length += more,
                (Operand::Functions(Functions::Named(sets)), Operand::Functions(Functions::Named(more))) => {
                    sets.extend(more);
                }
                _ => return Err(self.fault(at, "a list holds only numbers, or only FNAMEs")),
            }
        }
        self.expect(")")?;
        Ok(list)
    }

    fn call(&mut self, function: &str, at: usize) -> Result<Operand> {
        self.expect("(")?;
        let argument = self.next;
        let operand = match (function, self.peek().clone()) {
            ("HAS_PROP", Token::Word(name) | Token::Text(name)) => {
                Ok(self.emit(Step::HasProperty(name.to_uppercase())))
            }
            ("FNAME", Token::Text(pattern)) => Pattern::whole(&pattern)
                .and_then(|pattern| lookup::matching(self.analysis, &pattern))
                .map(|set| Operand::Functions(Functions::Named(vec![set]))),
            (_, Token::Text(pattern)) => {
                match tracing::filter_set(function, &pattern, &self.analysis.dataset) {
                    Some(set) => set.map(Operand::Set),
                    None => return Err(self.unknown(function, at)),
                }
            }
            _ => {
                return Err(
                    self.fault(argument, format_args!("expected the argument of `{function}` in quotes"))
                );
            }
        };
        let operand = operand.map_err(|cause| self.fault(argument, format_args!("{cause:#}")))?;
        self.next += 1;
        self.expect(")")?;
        Ok(operand)
    }

    fn word(&mut self, word: String, at: usize) -> Result<Operand> {
        if let Some(attribute) =
            ATTRIBUTES.iter().find(|attribute| attribute.name.eq_ignore_ascii_case(&word))
        {
            return Ok(self.emit(Step::Attribute(attribute)));
        }
        if let Some(view) =
            self.settings.index_views.iter().find(|view| view.name.eq_ignore_ascii_case(&word))
        {
            return self.nested(|parser| {
                parser.steps.extend(parse(
                    &view.expression,
                    parser.analysis,
                    parser.settings,
                    parser.nesting,
                )?);
                Ok(NUMBER)
            });
        }
        if let Some(&(_, mode)) = STACKS.iter().find(|(name, _)| *name == word) {
            return Ok(Operand::Functions(Functions::Stack(mode)));
        }
        match word.as_str() {
            "TRUE" | "FALSE" => Ok(self.emit(Step::Constant((word == "TRUE").into()))),
            "LEAF" => Ok(Operand::Functions(Functions::Leaf(self.settings.view_mode))),
            "STACK" => Ok(Operand::Functions(Functions::Stack(self.settings.view_mode))),
            name if self.recorded().any(|recorded| recorded == name) => Ok(self.emit(Step::Property(word))),
            name if UNRECORDED.contains(&name) => {
                warn(&format!("no loaded event has the property {name}, so every one passes a test of it"));
                Ok(self.emit(Step::Property(word)))
            }
            _ => Err(self.unknown(&word, at)),
        }
    }

    /// The properties that some loaded stream has.
    fn recorded(&self) -> impl Iterator<Item = &str> {
        let streams = self.analysis.dataset.parts.iter().flat_map(|part| &part.streams);
        streams.flat_map(|stream| &stream.properties).map(|property| property.name)
    }

    fn unknown(&self, word: &str, at: usize) -> anyhow::Error {
        let attributes = ATTRIBUTES.iter().map(|attribute| attribute.name);
        let views = self.settings.index_views.iter().map(|view| view.name.as_str());
        let valid = self.recorded().chain(views).chain(
            attributes.chain(STACKS.map(|(name, _)| name)).chain(OTHER_WORDS).map(|word| word as &str),
        );
        self.fault(at, format_args!("unknown name `{word}`{}", suggestion(word, valid)))
    }
}
