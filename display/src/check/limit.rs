//! How large an increase may be.

use anyhow::{Context, Result};
use erprof_format::Unit;

const TIMES: &[(&str, f64)] = &[("s", 1e9), ("ms", 1e6), ("us", 1e3), ("ns", 1.)];
const SIZES: &[(&str, f64)] = &[
    ("", 1.),
    ("B", 1.),
    ("kB", 1e3),
    ("MB", 1e6),
    ("GB", 1e9),
    ("KiB", 1024.),
    ("MiB", 1_048_576.),
    ("GiB", 1_073_741_824.),
];
const COUNTS: &[(&str, f64)] = &[("", 1.), ("k", 1e3), ("M", 1e6), ("G", 1e9)];

#[derive(Clone, Debug)]
pub struct Limit {
    /// As the user wrote it.
    pub text: String,
    amount: f64,
    is_relative: bool,
}

impl Limit {
    /// A time needs its unit, since `10` is more likely meant as a percentage than as nanoseconds.
    pub fn parse(text: &str, unit: Unit) -> Result<Self> {
        let units = match unit {
            Unit::Nanoseconds => TIMES,
            Unit::Bytes => SIZES,
            Unit::Count => COUNTS,
        };
        let text = text.trim();
        let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        let suffix = &text[digits.len()..];
        let number = digits.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.);
        let amount = number.and_then(|number| match suffix {
            "%" => Some(number),
            "" if number == 0. => Some(0.),
            _ => units
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(suffix))
                .map(|(_, factor)| number * factor),
        });
        let amount = amount.with_context(|| {
            let forms: Vec<_> = units.iter().map(|(name, _)| format!("5{name}")).collect();
            format!("`{text}` is no limit for this metric; write it as 10%, 0, {}", forms.join(", "))
        })?;
        Ok(Self { text: text.to_owned(), amount, is_relative: suffix == "%" })
    }

    /// The increase that it allows over `base`.
    pub fn allowance(&self, base: f64) -> f64 {
        if self.is_relative { base * self.amount / 100. } else { self.amount }
    }
}
