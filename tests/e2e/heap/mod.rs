//! `display heap`.

mod commands;
pub mod mono;
mod native;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Run, Scratch};

/// Objects and bytes, by name.
type Census = BTreeMap<String, (u64, u64)>;

/// The rows of the last table that some commands print.
#[track_caller]
fn rows(scratch: &Scratch, commands: &str) -> Vec<Value> {
    let output = scratch.ok(&format!("display heap -printmode json {commands}")).stdout;
    let table: Value = serde_json::from_str(output.lines().last().unwrap()).unwrap();
    table["rows"].as_array().unwrap().clone()
}

/// Some columns of that table, with a line for each row.
#[track_caller]
fn columns(scratch: &Scratch, commands: &str, keys: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let line = |row: &Value| keys.split(' ').map(|key| text(&row[key])).collect::<Vec<_>>().join(" ");
    rows(scratch, commands).iter().map(line).collect()
}

/// That table, which must begin with the total of the other rows.
#[track_caller]
fn census(scratch: &Scratch, commands: &str) -> Census {
    let entry = |row: &Value| {
        let number = |key| row[key].as_u64().unwrap();
        (row["name"].as_str().unwrap().to_owned(), (number("objects"), number("bytes")))
    };
    let mut census: Census = rows(scratch, commands).iter().map(entry).collect();
    let total = census.remove("<Total>").unwrap();
    assert_eq!(census.values().fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1)), total);
    census
}

/// The last line on stderr of commands that must fail and print nothing.
#[track_caller]
fn refusal(scratch: &Scratch, commands: &str) -> String {
    let Run { status, stdout, stderr } = scratch.run(&format!("display heap {commands}"));
    assert_eq!((status, &*stdout), (2, ""), "{stderr}");
    stderr.lines().last().unwrap().to_owned()
}
