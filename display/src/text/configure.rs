//! The commands that change settings.

use anyhow::{Context, Result, bail, ensure};

use super::filters;
use super::session::Session;
use crate::filter::{ATTRIBUTES, Expression};
use crate::java::ViewMode;
use crate::keywords::{self, Sort};
use crate::messages::suggestion;
use crate::profile::Schema;
use crate::settings::{Compare, IndexView, NameForm, Settings, Visibility};
use crate::views::catalog::{current_metrics, current_sort};

/// The defaults that rc files set.
#[derive(Default)]
pub struct Preferences {
    /// For each file, its lines joined: as in gprofng, a later file wins, and within one an earlier line.
    pub metrics: Vec<String>,
    sorts: Vec<String>,
    pub visibility: Vec<(Option<String>, Visibility)>,
}

fn prefer(list: &mut Vec<String>, spec: &str, is_in_file: bool) {
    match list.last_mut().filter(|_| is_in_file) {
        Some(earlier) => earlier.extend([":", spec]),
        None => list.push(spec.to_owned()),
    }
}

impl Preferences {
    pub fn begin_file(&mut self) {
        [&mut self.metrics, &mut self.sorts].into_iter().for_each(|list| list.push(String::new()));
    }

    /// Resets the columns and the sort.
    pub fn apply(&self, settings: &mut Settings, schema: &Schema) {
        settings.keywords = keywords::defaults(&self.metrics, schema);
        settings.has_chosen_columns = false;
        settings.sort = self.sort(settings, schema);
    }

    /// The first preferred sort that is among the columns.
    fn sort(&self, settings: &Settings, schema: &Schema) -> Sort {
        let usual = Sort::default_among(&settings.keywords);
        let mut words = self.sorts.iter().rev().flat_map(|spec| spec.split(':'));
        words.find_map(|word| usual.parse(word, &settings.keywords, schema).ok()).unwrap_or(usual)
    }
}

/// The value that a word stands for, in any letter case.
pub fn one_of<T: Copy>(what: &str, word: &str, choices: &[(&str, T)]) -> Result<T> {
    let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
    found
        .map(|(_, value)| *value)
        .with_context(|| format!("unknown {what} `{word}`; use {}", names.join(", ")))
}

pub fn metrics(session: &mut Session, words: &[String]) -> Result<()> {
    let schema = &session.analysis.dataset.schema;
    match words.first() {
        Some(spec) if spec.eq_ignore_ascii_case("default") => {
            session.preferences.apply(&mut session.settings, schema)
        }
        Some(spec) => session.settings.choose(keywords::parse(spec, schema)?),
        None => {}
    }
    session.acknowledge(&current_metrics(schema, &session.settings));
    sort(session, &[])
}

pub fn sort(session: &mut Session, words: &[String]) -> Result<()> {
    let (schema, settings) = (&session.analysis.dataset.schema, &mut session.settings);
    settings.sort = match words.first() {
        Some(word) if word.eq_ignore_ascii_case("default") => session.preferences.sort(settings, schema),
        Some(word) => settings.sort.parse(word, &settings.keywords, schema)?,
        None => settings.sort,
    };
    session.acknowledge(&current_sort(schema, &session.settings));
    Ok(())
}

pub fn default_metrics(session: &mut Session, words: &[String]) -> Result<()> {
    prefer(&mut session.preferences.metrics, &words[0], session.console.is_starting);
    session.preferences.apply(&mut session.settings, &session.analysis.dataset.schema);
    Ok(())
}

pub fn default_sort(session: &mut Session, words: &[String]) -> Result<()> {
    prefer(&mut session.preferences.sorts, &words[0], session.console.is_starting);
    session.settings.sort = session.preferences.sort(&session.settings, &session.analysis.dataset.schema);
    Ok(())
}

pub fn limit(session: &mut Session, words: &[String]) -> Result<()> {
    session.settings.limit = session.console.read_limit(&words[0])?;
    Ok(())
}

pub fn name(session: &mut Session, words: &[String]) -> Result<()> {
    let (form, soname) = words[0].split_once(':').unwrap_or((&words[0], "nosoname"));
    let forms = [("long", NameForm::Long), ("short", NameForm::Short), ("mangled", NameForm::Mangled)];
    let soname = one_of("name suffix", soname, &[("soname", true), ("nosoname", false)])?;
    (session.settings.name_form, session.settings.soname) = (one_of("name form", form, &forms)?, soname);
    Ok(())
}

pub fn compare(session: &mut Session, words: &[String]) -> Result<()> {
    let modes =
        [("off", Compare::Off), ("on", Compare::On), ("delta", Compare::Delta), ("ratio", Compare::Ratio)];
    session.settings.compare = one_of("comparison mode", &words[0], &modes)?;
    filters::apply(session)
}

pub fn view_mode(session: &mut Session, words: &[String]) -> Result<()> {
    session.settings.view_mode = one_of("view mode", &words[0], &ViewMode::NAMED)?;
    session.acknowledge(&format!("Viewmode set to {}", words[0].to_lowercase()));
    filters::apply(session)
}

pub fn define_index_view(session: &mut Session, words: &[String]) -> Result<()> {
    let view = IndexView { name: words[0].clone(), expression: words[1].clone() };
    let name = &view.name;
    let is_word =
        name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    ensure!(is_word, "`{name}` cannot name an index view; use letters, digits and `_`");
    let defined = &session.settings.index_views;
    if defined.contains(&view) {
        return Ok(());
    }
    let mut taken =
        ATTRIBUTES.iter().map(|attribute| attribute.name).chain(defined.iter().map(|view| &*view.name));
    ensure!(!taken.any(|taken| taken.eq_ignore_ascii_case(name)), "`{name}` is already defined");
    if !session.console.is_starting {
        Expression::parse(&view.expression, &session.analysis, &session.settings)?;
    }
    session.settings.index_views.push(view);
    Ok(())
}

/// Sets the visibility of the listed load objects, after giving all of them that of the `rest`.
pub fn objects(
    session: &mut Session,
    words: &[String],
    rest: Option<Visibility>,
    visibility: Visibility,
) -> Result<()> {
    let loaded = || session.analysis.dataset.objects.iter().map(|object| object.record.name());
    let mut rules = Vec::from_iter(rest.map(|rest| (None, rest)));
    for word in words[0].split(',').filter(|word| !word.is_empty()) {
        let name = word.trim_start_matches('<').trim_end_matches('>').rsplit('/').next().unwrap_or_default();
        let found =
            loaded().find(|own| *own == name).or_else(|| loaded().find(|own| own.eq_ignore_ascii_case(name)));
        match found {
            None if name.eq_ignore_ascii_case("all") => rules.push((None, visibility)),
            None if !session.console.is_starting => {
                bail!("there is no load object `{word}`{}", suggestion(name, loaded()))
            }
            _ => rules.push((Some(found.unwrap_or(name).to_owned()), visibility)),
        }
    }
    session.settings.visibility.extend(rules);
    Ok(())
}

pub fn default_objects(session: &mut Session, _: &[String]) -> Result<()> {
    session.settings.visibility = session.preferences.visibility.clone();
    Ok(())
}

fn folders(list: &str) -> impl Iterator<Item = String> {
    list.split(':').filter(|folder| !folder.is_empty()).map(str::to_owned)
}

pub fn set_path(session: &mut Session, words: &[String]) -> Result<()> {
    let Some(list) = words.first() else {
        session.acknowledge(&format!("Search path: {}", session.analysis.binaries.search.folders.join(":")));
        return Ok(());
    };
    session.change_search(|search| search.folders = folders(list).collect())
}

pub fn add_path(session: &mut Session, words: &[String]) -> Result<()> {
    session.change_search(|search| search.folders.extend(folders(&words[0])))
}

pub fn map_path(session: &mut Session, words: &[String]) -> Result<()> {
    session.change_search(|search| search.rewrites.push((words[0].clone().into(), words[1].clone().into())))
}
