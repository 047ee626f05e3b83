//! Finds the functions and source files that a user names.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow, bail};
use erprof_symbols::{Detail, Function as Body};
use regex::Regex;

use crate::analysis::Analysis;
use crate::code::{Function, FunctionId};
use crate::messages::suggestion;

/// A regular expression for names. It also matches itself, so a C++ name needs no escapes.
pub struct Pattern {
    text: String,
    regex: Regex,
}

impl Pattern {
    /// Matches any part of a name.
    pub fn partial(text: &str) -> Result<Self> {
        Self::new(text, text)
    }

    /// Matches only a whole name.
    pub fn whole(text: &str) -> Result<Self> {
        Self::partial(text).and_then(|_| Self::new(text, &format!("^(?:{text})$")))
    }

    fn new(text: &str, expression: &str) -> Result<Self> {
        let regex = Regex::new(expression).map_err(|error| {
            let report = error.to_string();
            let cause = report.lines().last().unwrap_or_default().trim_start_matches("error: ");
            anyhow!("`{text}` is not a regular expression: {cause}")
        })?;
        Ok(Self { text: text.to_owned(), regex })
    }

    pub fn matches_text(&self, name: &str) -> bool {
        name == self.text || self.regex.is_match(name)
    }

    /// Whether it matches the long or the short name of a function, or is its symbol.
    fn matches(&self, body: &Body) -> bool {
        self.matches_text(&body.name) || self.matches_text(&body.short_name) || body.mangled == self.text
    }
}

/// Whether each function matches. To match only what was never sampled is no mistake, but to match
/// nothing in any binary is.
pub fn matching(analysis: &Analysis, pattern: &Pattern) -> Result<Vec<bool>> {
    let set: Vec<_> =
        analysis.code().functions.iter().map(|function| pattern.matches(&function.body)).collect();
    let mut binaries = (0..analysis.dataset.objects.len()).flat_map(|object| analysis.binary(object));
    if !set.contains(&true)
        && !binaries.any(|binary| binary.functions().iter().any(|body| pattern.matches(body)))
    {
        bail!("no function matches `{}`{}", pattern.text, nearest_function(analysis, &pattern.text));
    }
    Ok(set)
}

/// The functions that go by this name: long, short or mangled, and perhaps with `[<object>]`.
/// Those that have samples hide those that have none.
pub fn functions(analysis: &mut Analysis, text: &str) -> Vec<FunctionId> {
    let (name, object) = match text.strip_suffix(">]").and_then(|rest| rest.rsplit_once(" [<")) {
        Some((name, object)) => (name, Some(object)),
        None => (text, None),
    };
    let is_in_object = |analysis: &Analysis, function: &Function| {
        object.is_none()
            || function.object.map(|index| analysis.dataset.objects[index].record.name()) == object
    };
    let sampled = |analysis: &Analysis, likeness: &dyn Fn(&Body) -> bool| {
        let functions = analysis.code().functions.iter().enumerate();
        let alike =
            functions.filter(|(_, function)| likeness(&function.body) && is_in_object(analysis, function));
        Some(alike.map(|(id, _)| id).collect::<Vec<_>>()).filter(|found| !found.is_empty())
    };
    let exact = |body: &Body| body.name == name || body.mangled == name;
    let short = |body: &Body| body.short_name == name || body.aliases.iter().any(|alias| alias == name);
    if let Some(found) = sampled(analysis, &exact).or_else(|| sampled(analysis, &short)) {
        return found;
    }
    let mut others = unsampled(analysis, |body| exact(body) || short(body));
    others.retain(|function| is_in_object(analysis, function));
    if others.is_empty() {
        let loose =
            |body: &Body| [&body.name, &body.short_name].iter().any(|own| own.eq_ignore_ascii_case(name));
        // A Java method needs no package, nor a class.
        let member = |body: &Body| {
            [&body.name, &body.short_name]
                .iter()
                .any(|own| own.strip_suffix(name).is_some_and(|owner| owner.ends_with('.')))
        };
        return sampled(analysis, &loose).or_else(|| sampled(analysis, &member)).unwrap_or_default();
    }
    others.into_iter().map(|function| analysis.adopt(function)).collect()
}

/// The wanted functions in the symbol tables, each with its clones, and once for all builds.
fn unsampled(analysis: &Analysis, wanted: impl Fn(&Body) -> bool + Sync) -> Vec<Function> {
    let mut found: Vec<Function> = Vec::new();
    for (object, record) in analysis.dataset.objects.iter().enumerate() {
        let Ok(binary) = analysis.binary(object) else { continue };
        let mut bodies = binary.filter_map_functions(|body| Some(body).filter(&wanted));
        bodies.sort_by_key(|body| body.mangled.len());
        for mut body in bodies {
            let Some(code) = body.code.clone() else { continue };
            let symbolized = binary.symbolize(&[code.start], Detail::Functions);
            body.source = symbolized.functions[symbolized.frames(0)[0].function].source.clone();
            let is_same = |other: &&mut Function| match other.object {
                _ if other.body.name != body.name => false,
                Some(other_object) if other_object != object => {
                    analysis.dataset.objects[other_object].runs.iter().all(|run| !record.runs.contains(run))
                }
                _ => other.body.source == body.source && other.body.mangled != body.mangled,
            };
            match found.iter_mut().find(is_same) {
                Some(same) => same.hosts.push((object, code)),
                None => found.push(Function { body, object: Some(object), hosts: vec![(object, code)] }),
            }
        }
    }
    found
}

/// The end of an error message that offers the function whose name is nearest.
pub fn nearest_function(analysis: &Analysis, wrong: &str) -> String {
    suggestion(wrong, function_names(analysis))
}

/// The same among functions and their files.
pub fn nearest_subject(analysis: &Analysis, wrong: &str) -> String {
    let files = analysis
        .code()
        .functions
        .iter()
        .filter_map(|function| function.body.source.as_ref()?.rsplit('/').next());
    suggestion(wrong, function_names(analysis).chain(files))
}

/// The short and long names of the functions that have samples.
pub fn function_names(analysis: &Analysis) -> impl Iterator<Item = &str> {
    let functions = analysis.code().functions.iter().filter(|function| !function.is_synthetic());
    functions.flat_map(|function| [&*function.body.short_name, &*function.body.name])
}

/// The source files of sampled functions whose paths end in `tail`, each with its load object.
pub fn sampled_files(analysis: &Analysis, tail: &str) -> BTreeMap<String, usize> {
    let functions = analysis.code().functions.iter().rev();
    let files = functions.filter_map(|function| Some((function.body.source.as_ref()?, function.object?)));
    files.filter(|(file, _)| ends_in(file, tail)).map(|(file, object)| (file.clone(), object)).collect()
}

/// The same among all the files that the binaries name.
pub fn all_files(analysis: &Analysis, tail: &str) -> BTreeMap<String, usize> {
    let mut files = BTreeMap::new();
    for object in (0..analysis.dataset.objects.len()).rev() {
        let Ok(binary) = analysis.binary(object) else { continue };
        files.extend(
            binary.source_files().into_iter().filter(|file| ends_in(file, tail)).map(|file| (file, object)),
        );
    }
    files
}

fn ends_in(file: &str, tail: &str) -> bool {
    !tail.is_empty() && Path::new(file).ends_with(tail.trim_start_matches("./"))
}
