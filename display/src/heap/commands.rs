//! `display heap`: its commands, which work on one set at a time.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::{Explorer, Filter, View};
use crate::pruning;
use crate::table::{Cell, Place, Table};
use crate::text::{self, Action, Console, Tool, change, control, report};

type Command = text::Command<Session>;

const USAGE: &str = "\
Usage: display heap [-COMMAND [ARGUMENT...]]... INPUT

Explores the heap snapshots in an experiment (NAME.er) or a Mono log (NAME.mlpd). Commands run from
left to right. Without any, or at a lone `-`, they are read from the standard input. A unique prefix
will do for a name. Each works on the current set of objects, at first the last snapshot. A SET is a
snapshot's number, a refinement's (such as 2.1), or a name.";

const fn view(names: &'static str, about: &'static str, view: View) -> Command {
    Command::new(names, "", about, Action::View(view))
}

#[rustfmt::skip]
const SETS: &[Command] = &[
    report("snapshots", "", "List the snapshots", |session, _| Ok(session.explorer.snapshots())),
    change("snapshot", "N", "Go to all the objects of a snapshot", Session::go_to_snapshot),
    report("sets", "", "The tree of sets", Session::sets),
    change("set", "SET", "Go to a set", |session, words| session.go_to(&words[0])),
    change("up", "", "Go to the set that this one refines", Session::go_up),
    change("as", "NAME", "Name this set", |session, words| session.explorer.rename(&session.current, &words[0])),
    change("drop", "", "Forget this set and its refinements, and go up", Session::drop_set),
];

#[rustfmt::skip]
const BREAKDOWNS: &[Command] = &[
    view("classes", "Objects and bytes by class", View::Classes),
    view("functions", "The same by allocating function", View::Functions),
    view("stacks", "The same by allocating stack", View::Stacks),
    report("growth", "[N]", "How its classes have changed since snapshot N, or the one before", |s, words| s.show(&View::Growth(words.first().cloned()))),
    change("exclude", "REGEX", "Take the callers of these wrappers for the sites; forgets the sets", Session::exclude).spelled_in_full(),
    change("limit", "COUNT", "Show only the largest rows; 0 shows all", Session::set_limit),
];

#[rustfmt::skip]
const REFINEMENTS: &[Command] = &[
    change("class", "CLASS", "Those of this class", |s, words| s.refine(Filter::Class, words)),
    change("referencing", "CLASS", "Those that refer to an object of this class", |s, words| s.refine(Filter::Referencing, words)),
    change("referenced_by", "CLASS", "Those that an object of this class refers to", |s, words| s.refine(Filter::ReferencedBy, words)),
    change("referencing_set", "SET", "Those that refer to a member of this set", |s, words| s.refine(Filter::ReferencingSet, words)),
    change("referenced_by_set", "SET", "Those that a member of this set refers to", |s, words| s.refine(Filter::ReferencedBySet, words)),
    change("retained_by", "SET", "Those that would be freed with this set", |s, words| s.refine(Filter::RetainedBy, words)),
    change("allocated_by", "FUNCTION", "Those that this function allocated", |s, words| s.refine(Filter::AllocatedBy, words)),
    change("allocated_under", "FUNCTION", "Those that it or its callees allocated", |s, words| s.refine(Filter::AllocatedUnder, words)),
    change("stack", "N", "Those that this one of the `stacks` allocated", |s, words| s.refine(Filter::Stack, words)),
    change("lost", "", "Those that no root leads to", |session, _| session.apply(&Filter::Lost)),
    change("intersect", "SET", "Those that are also in this set", |s, words| s.refine(Filter::Intersect, words)),
    change("compare", "SET", "Those that are not in this set; also makes the reverse, and shows both", Session::compare),
];

#[rustfmt::skip]
const HOLDERS: &[Command] = &[
    view("retained", "What each class keeps alive", View::Retained),
    view("dominators", "The dominator tree from this set down, by class", View::Dominators),
    view("paths", "The shortest paths from the roots to this set, by class", View::Paths),
    view("roots", "The roots that refer to this set", View::Roots),
];

#[rustfmt::skip]
const OBJECTS: &[Command] = &[
    view("objects", "Those of this set that retain most, with their numbers", View::Objects),
    report("object", "N", "An object's roots, dominator and references", |s, words| s.show(&View::Object(words[0].clone()))),
    report("path", "N", "A shortest path from a root to an object", |s, words| s.show(&View::Path(words[0].clone()))),
    report("dominated", "N", "The objects just below one in the dominator tree", |s, words| s.show(&View::Dominated(words[0].clone()))),
];

pub struct Session {
    console: Console,
    input: PathBuf,
    explorer: Explorer,
    /// The number of the current set.
    current: String,
    limit: Option<usize>,
}

impl Tool for Session {
    type View = View;

    const USAGE: &str = USAGE;
    const NO_INPUT: &str =
        "name an experiment or a Mono log, as in `display heap -classes test.1.er`; see --help";
    const SECTIONS: &[(&str, &[Command])] = &[
        ("Snapshots and sets", SETS),
        ("What is in the set", BREAKDOWNS),
        ("Refinements, each of which makes a set and goes to it", REFINEMENTS),
        ("Who keeps it", HOLDERS),
        ("Single objects", OBJECTS),
        ("Output and control", &control::commands()),
    ];

    fn open(inputs: &[PathBuf]) -> Result<Self> {
        let input = match inputs {
            [] => bail!(Self::NO_INPUT),
            [input] => input,
            [first, second, ..] => {
                bail!("`display heap` takes one input, but both {first:?} and {second:?} are given")
            }
        };
        let explorer = Explorer::open(input, None)?;
        let current = explorer.last_snapshot();
        Ok(Self { console: Console::new(), input: input.clone(), explorer, current, limit: None })
    }

    fn console(&mut self) -> &mut Console {
        &mut self.console
    }

    fn input_files(&self) -> Vec<PathBuf> {
        self.explorer.files.clone()
    }

    fn show(&self, view: &View) -> Result<Table> {
        self.explorer.view(&self.current, view, self.limit)
    }

    fn completions(&self, parameter: &str) -> Vec<String> {
        let snapshot = self.snapshot();
        let (table, key) = match parameter {
            "CLASS" => (self.explorer.view(snapshot, &View::Classes, None), "name"),
            "FUNCTION" => (self.explorer.view(snapshot, &View::Functions, None), "name"),
            "SET" => (Ok(self.explorer.sets()), "set"),
            _ => return Vec::new(),
        };
        table.map(|table| texts(&table, key)).unwrap_or_default()
    }
}

/// The texts in a column, but for the total's.
fn texts(table: &Table, key: &str) -> Vec<String> {
    let column = table.columns.iter().position(|column| column.key == key);
    let text = |cell: &Cell| if let Cell::Text(text) = cell { Some(text.to_string()) } else { None };
    table
        .rows
        .iter()
        .filter(|row| row.place != Place::Total)
        .filter_map(|row| text(&row.cells[column?]))
        .collect()
}

impl Session {
    /// The number of the current set's snapshot.
    fn snapshot(&self) -> &str {
        self.current.split('.').next().unwrap_or_default()
    }

    fn go_to(&mut self, set: &str) -> Result<()> {
        self.current = self.explorer.number_of(set)?;
        self.console.acknowledge(&format!("Now in {}", self.explorer.summary(set)?));
        Ok(())
    }

    fn go_to_snapshot(&mut self, words: &[String]) -> Result<()> {
        self.go_to(&(self.explorer.snapshot(&words[0])? + 1).to_string())
    }

    fn go_up(&mut self, _: &[String]) -> Result<()> {
        let parent = self.explorer.parent(&self.current)?;
        self.go_to(&parent.context("this set is a whole snapshot, so none is above it")?)
    }

    fn drop_set(&mut self, _: &[String]) -> Result<()> {
        let parent = self.explorer.parent(&self.current)?;
        self.explorer.remove(&self.current)?;
        self.go_to(&parent.unwrap_or_default())
    }

    fn sets(&mut self, _: &[String]) -> Result<Table> {
        let title = vec![format!("Sets; now in {}", self.explorer.summary(&self.current)?)];
        Ok(Table { title, ..self.explorer.sets() })
    }

    /// Sites are the classes that sets are made by, so everything is read again.
    fn exclude(&mut self, words: &[String]) -> Result<()> {
        let wrappers = (!words[0].is_empty()).then(|| pruning::pattern(&words[0])).transpose()?;
        self.explorer = Explorer::open(&self.input, wrappers)?;
        let snapshot = self.snapshot().to_owned();
        self.go_to(&snapshot)
    }

    fn set_limit(&mut self, words: &[String]) -> Result<()> {
        self.limit = Some(self.console.read_limit(&words[0])?);
        Ok(())
    }

    fn refine(&mut self, filter: fn(String) -> Filter, words: &[String]) -> Result<()> {
        self.apply(&filter(words[0].clone()))
    }

    fn apply(&mut self, filter: &Filter) -> Result<()> {
        let set = self.explorer.refine(&self.current, filter)?;
        self.go_to(&set)
    }

    fn compare(&mut self, words: &[String]) -> Result<()> {
        let sets = self.explorer.compare(&self.current, &words[0])?;
        self.console.print("compare", &self.explorer.comparison(&sets, self.limit)?)?;
        self.go_to(&sets[0])
    }
}
