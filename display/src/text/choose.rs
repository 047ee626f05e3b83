//! Turns a command's arguments into one function, file or experiment.

use std::io::{IsTerminal, stderr, stdin};

use anyhow::{Context, Result, bail, ensure};

use crate::analysis::Analysis;
use crate::code::FunctionId;
use crate::lookup;
use crate::messages::say;
use crate::views::Subject;

/// The most candidates that an error message lists.
const MAX_LISTED: usize = 20;

/// Reads `[ID]`. Nothing stands for all.
pub fn id(words: &[String]) -> Result<Option<u64>> {
    let word = words.first().filter(|word| !word.eq_ignore_ascii_case("all"));
    word.map(|word| word.parse().ok().with_context(|| format!("`{word}` is not an experiment's id")))
        .transpose()
}

/// Reads `FUNCTION [N]`.
pub fn function(analysis: &mut Analysis, words: &[String]) -> Result<FunctionId> {
    let functions = lookup::functions(analysis, &words[0]);
    ensure!(
        !functions.is_empty(),
        "there is no function `{}`{}",
        words[0],
        lookup::nearest_function(analysis, &words[0])
    );
    pick(functions.into_iter().map(|function| (describe(analysis, function), function)).collect(), words)
}

/// Reads `FUNCTION|FILE [N]`.
pub fn subject(analysis: &mut Analysis, words: &[String]) -> Result<Subject> {
    let name = &words[0];
    let mut files = lookup::sampled_files(analysis, name);
    if files.is_empty() {
        let functions = lookup::functions(analysis, name);
        if !functions.is_empty() {
            let described = |function| (describe(analysis, function), Subject::Function(function));
            return pick(functions.into_iter().map(described).collect(), words);
        }
        files = lookup::all_files(analysis, name);
    }
    ensure!(
        !files.is_empty(),
        "there is no function or source file `{name}`{}",
        lookup::nearest_subject(analysis, name)
    );
    pick(
        files.into_iter().map(|(path, object)| (path.clone(), Subject::File { object, path })).collect(),
        words,
    )
}

fn describe(analysis: &Analysis, function: FunctionId) -> String {
    let function = &analysis.code().functions[function];
    let object = function.object.map(|object| analysis.dataset.objects[object].record.name());
    let address = function.body.code.as_ref().map(|code| format!("{:#x}", code.start));
    let places: Vec<_> =
        function.body.source.as_deref().or(address.as_deref()).into_iter().chain(object).collect();
    format!("{} [{}]", function.body.name, places.join(", "))
}

/// The only candidate, or else the one that `N` or the user chooses.
fn pick<T>(mut candidates: Vec<(String, T)>, words: &[String]) -> Result<T> {
    if candidates.len() == 1 {
        return Ok(candidates.remove(0).1);
    }
    candidates.sort_by(|a, b| a.0.cmp(&b.0));
    let mut menu = (1..).zip(&candidates).map(|(number, (text, _))| format!("{number}) {text}"));
    let answer = match words.get(1) {
        Some(number) => number.clone(),
        None if stdin().is_terminal() && stderr().is_terminal() => {
            menu.for_each(|entry| say(&entry));
            say("Enter a number:");
            stdin().lines().next().transpose()?.unwrap_or_default()
        }
        None => {
            let listed: Vec<_> = menu.by_ref().take(MAX_LISTED).collect();
            let more = Some(menu.count()).filter(|&more| more > 0).map(|more| format!("; and {more} more"));
            bail!(
                "`{}` is ambiguous; add a number: {}{}",
                words[0],
                listed.join("; "),
                more.unwrap_or_default()
            )
        }
    };
    let number = answer.trim().parse().ok().filter(|number| (1..=candidates.len()).contains(number));
    let number = number.with_context(|| {
        format!("choose from 1 to {} for `{}`, not `{answer}`", candidates.len(), words[0])
    })?;
    Ok(candidates.swap_remove(number - 1).1)
}
