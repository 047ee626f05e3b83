//! Finds the class or function that a user means.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

/// The most names that a message offers.
const MAX_NEAR: usize = 3;
const MAX_AMBIGUOUS: usize = 10;
/// A name is near a text that is part of it and this long, or that has a slip in so many characters.
const MIN_PART: usize = 3;
const CHARACTERS_PER_SLIP: usize = 3;
/// Ranking takes quadratic time, so only this much of a name counts.
const MAX_COMPARED_CHARACTERS: usize = 100;

/// A name, and the shorter ways to give it: without parameters, type arguments or qualifiers, and
/// for an allocation site, by its function or its line alone.
fn spellings(name: &str) -> impl Iterator<Item = &str> {
    let (function, line) =
        name.rsplit_once(" at ").map_or((name, None), |(function, line)| (function, Some(line)));
    let starts = component_starts(function);
    let last = starts.last().copied().unwrap_or_default();
    let bare = |marks: &[char]| {
        let component = function[last..].split(marks).next().unwrap_or_default();
        &function[..last + component.trim_end().len()]
    };
    let (uncalled, stem) = (bare(&['(']), bare(&['(', '<']));
    let tails = starts
        .into_iter()
        .flat_map(move |start| [name, function, uncalled, stem].map(|whole| &whole[start..]));
    tails.chain(line).filter(|spelling| !spelling.is_empty())
}

/// Where a name begins, and where it goes on after each qualifier that is not within brackets.
fn component_starts(name: &str) -> Vec<usize> {
    let (mut starts, mut depth) = (vec![0], 0_usize);
    for (at, byte) in name.bytes().enumerate() {
        match byte {
            b'(' | b'<' => depth += 1,
            b')' | b'>' => depth = depth.saturating_sub(1),
            b'.' | b':' | b'/' if depth == 0 => starts.push(at + 1),
            _ => {}
        }
    }
    starts
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

/// The one of `names` that `text` stands for. `what` ends the phrase "there is no".
pub fn find<'a>(what: &str, text: &str, names: impl IntoIterator<Item = &'a str>) -> Result<&'a str> {
    let names: BTreeSet<&str> = names.into_iter().collect();
    if let Some(name) = names.get(text) {
        return Ok(name);
    }
    for is_alike in [str::eq, str::eq_ignore_ascii_case] {
        let goes_by = |name: &&str| spellings(name).any(|spelling| is_alike(spelling, text));
        match names.iter().copied().filter(goes_by).collect::<Vec<_>>()[..] {
            [] => {}
            [name] => return Ok(name),
            ref several => {
                let more = if several.len() > MAX_AMBIGUOUS { ", and more" } else { "" };
                bail!("`{text}` is ambiguous: {}{more}", quoted(several.iter().copied().take(MAX_AMBIGUOUS)))
            }
        }
    }
    match &nearest(text, names)[..] {
        [] => bail!("there is no {what} `{text}`"),
        [name] => bail!("there is no {what} `{text}`; the nearest is `{name}`"),
        near => bail!("there is no {what} `{text}`; the nearest are {}", quoted(near.iter().copied())),
    }
}

/// Those that hold the text come first, then those that are fewest slips away from it.
fn nearest<'a>(text: &str, names: BTreeSet<&'a str>) -> Vec<&'a str> {
    let clipped = |text: &str| text.chars().take(MAX_COMPARED_CHARACTERS).collect::<String>().to_lowercase();
    let text = clipped(text);
    let distance = |name: &str| {
        let distinct: BTreeSet<_> = spellings(name).map(clipped).collect();
        distinct.iter().map(|spelling| strsim::osa_distance(spelling, &text)).min()
    };
    let length = text.chars().count();
    let rank = |name: &'a str| {
        let (holds_it, slips) = (length >= MIN_PART && name.to_lowercase().contains(&text), distance(name)?);
        (holds_it || slips <= length / CHARACTERS_PER_SLIP).then_some((!holds_it, slips, name.len(), name))
    };
    let ranked: BTreeSet<_> = names.into_iter().filter_map(rank).collect();
    ranked.into_iter().take(MAX_NEAR).map(|(.., name)| name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 7] = [
        "System.String",
        "System.String[]",
        "System.Collections.Generic.List<System.String>",
        "Shapes:Build ()",
        "(anonymous namespace)::Box<geo::Point>::Circle",
        "grow at list.c:12",
        "grow at list.c:30",
    ];

    fn found(text: &str) -> String {
        find("class", text, NAMES).map_or_else(|error| error.to_string(), str::to_owned)
    }

    #[test]
    fn a_name_may_be_shortened() {
        let texts = ["string", "String[]", "List", "Build", "Circle", "list.c:12", "grow at list.c:30"];
        assert_eq!(texts.map(found), NAMES);
    }

    #[test]
    fn doubt_is_never_settled_by_a_guess() {
        assert_eq!(found("Zebra"), "there is no class `Zebra`");
        assert_eq!(
            found("Strin"),
            format!("there is no class `Strin`; the nearest are {}", quoted(NAMES[..3].to_vec()))
        );
        assert_eq!(found("grow"), "`grow` is ambiguous: `grow at list.c:12`, `grow at list.c:30`");
        assert!(found("Cirlce").contains("no class `Cirlce`; the nearest is `(anonymous namespace)::Box"));
    }
}
