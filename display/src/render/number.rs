//! Values as people read them.

use std::borrow::Cow;

use erprof_format::Unit;

use crate::messages::printable;
use crate::table::Cell;

const LARGEST_RATIO: f64 = 99.999;

/// A cell as text. As in gprofng, an exact zero has blanks for decimals, and a tiny value zeros.
pub fn show(cell: &Cell) -> Cow<'_, str> {
    let sign = |is_negative| if is_negative { '-' } else { '+' };
    match *cell {
        Cell::Empty => "".into(),
        Cell::Text(ref text) => printable(text),
        Cell::Amount(unit, value) => amount(unit, value).into(),
        Cell::Change(unit, change) => {
            format!("{}{}", sign(change < 0), amount(unit, change.unsigned_abs())).into()
        }
        Cell::Percent(0.) => "0.  ".into(),
        Cell::Percent(percent) => fixed_point((percent * 100.).round() as u64, 2).into(),
        Cell::Ratio(ratio) if ratio > LARGEST_RATIO => format!("x >{LARGEST_RATIO}").into(),
        Cell::Ratio(ratio) => format!("x {ratio:.3}").into(),
        Cell::PercentChange(change) => format!("{change:+.1}%").into(),
        Cell::Real(value) => format!("{value:.3}").into(),
        Cell::RealChange(change) => format!("{change:+.3}").into(),
    }
}

fn amount(unit: Unit, value: u64) -> String {
    match unit {
        Unit::Nanoseconds if value == 0 => "0.   ".into(),
        Unit::Nanoseconds => fixed_point(value.saturating_add(500_000) / 1_000_000, 3),
        Unit::Bytes | Unit::Count => value.to_string(),
    }
}

/// Many times faster than `format!`, which matters to a large tree.
fn fixed_point(digits: u64, decimals: usize) -> String {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(digits);
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(decimals));
    [if whole.is_empty() { "0" } else { whole }, ".", &"000"[..decimals - fraction.len()], fraction].concat()
}
