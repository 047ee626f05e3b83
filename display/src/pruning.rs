//! Keeps or drops stacks and frames by the names of their functions, as jeprof does.

use std::borrow::Cow;

use anyhow::Result;
use erprof_format::Event;

use crate::analysis::Analysis;
use crate::java::ViewMode;
use crate::load::{Location, Part};
use crate::lookup::Pattern;
use crate::profile::{NodeId, Profile, ROOT, Sample, Tree};
use crate::text::{Command, Session, change};

/// A pattern is tried on addresses only if it has so many hexadecimal digits in a row. Otherwise
/// `add` or `f1` would match a different set of addresses in each run.
const ADDRESS_DIGITS: usize = 4;

macro_rules! command {
    ($field:ident, $about:literal) => {
        change(stringify!($field), "REGEX", $about, |session: &mut Session, words| {
            let mut pruning = session.settings.pruning.clone();
            pruning.$field = Some(words[0].clone()).filter(|pattern| !pattern.is_empty());
            pruning.compile()?;
            session.settings.pruning = pruning;
            session.acknowledge(&format!("current {} setting: \"{}\"", stringify!($field), words[0]));
            Ok(())
        })
        .spelled_in_full()
    };
}

pub const COMMANDS: &[Command] = &[
    command!(focus, "Count only the stacks that hold a match; \"\" clears it, as it does the next three"),
    command!(ignore, "Leave out the stacks that hold a match"),
    command!(retain, "Keep only the frames that match; a value goes to the nearest caller that is kept"),
    command!(exclude, "Take out the frames that match"),
];

/// Four regular expressions. Frames are retained or excluded first, and then stacks are chosen.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
pub struct Pruning {
    /// Count only the stacks in which a function, FILE:LINE or address matches
    #[arg(long, value_name = "REGEX")]
    pub focus: Option<String>,
    /// Leave out the stacks in which one matches
    #[arg(long, value_name = "REGEX")]
    pub ignore: Option<String>,
    /// Keep only the frames whose function matches
    #[arg(long, value_name = "REGEX")]
    pub retain: Option<String>,
    /// Take out the frames whose function matches
    #[arg(long, value_name = "REGEX")]
    pub exclude: Option<String>,
}

/// The same, ready to match.
pub struct Sieve {
    focus: Option<Rule>,
    ignore: Option<Rule>,
    retain: Option<Rule>,
    exclude: Option<Rule>,
}

struct Rule {
    pattern: Pattern,
    may_be_address: bool,
    /// Whether it may name a function as `display pprof` does a namesake: `name@start`.
    may_have_start: bool,
}

impl Rule {
    fn matches_name(&self, subject: &Subject) -> bool {
        let spelled = |start| format!("{}@{start:x}", subject.short_name);
        self.pattern.matches_text(subject.short_name)
            || self.may_have_start
                && subject.start.is_some_and(|start| self.pattern.matches_text(&spelled(start)))
    }
}

/// A pattern of Perl's, in which a brace that begins no count stands for itself.
pub fn pattern(text: &str) -> Result<Pattern> {
    Pattern::partial(text).or_else(|error| Pattern::partial(&text.replace('{', "\\{")).map_err(|_| error))
}

/// One function at a frame, as patterns see it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub short_name: &'a str,
    pub start: Option<u64>,
    pub line: Option<(&'a str, u32)>,
    pub is_inlined: bool,
}

/// What the patterns make of a frame.
#[derive(Clone, Copy, Default)]
pub struct Verdict {
    /// Inlined code has no say: it stays or goes with the function that it is in.
    is_kept: Option<bool>,
    is_focus: bool,
    is_ignored: bool,
}

/// The stacks that are left of a tree. Their keys are the same.
pub struct Sifted {
    pub tree: Tree,
    /// What has become of each stack.
    pub images: Vec<Option<NodeId>>,
}

impl Pruning {
    /// Tells whether an event's stack is left, for the views that go by events.
    pub fn event_test<'a>(
        &self,
        analysis: &'a Analysis,
        mode: ViewMode,
    ) -> Result<impl Fn(&Part, &Event) -> bool + Sync + use<'a>> {
        let (left, images) = (self.sift(analysis)?, &analysis.dataset.images);
        Ok(move |part: &Part, event: &Event| {
            left.as_ref().is_none_or(|left| left.images[images.of(part.node(event.stack), mode)].is_some())
        })
    }

    pub fn compile(&self) -> Result<Sieve> {
        let rule = |text: &Option<String>| -> Result<_> {
            let Some(text) = text.as_ref().filter(|text| !text.is_empty()) else { return Ok(None) };
            let may_be_address =
                text.split(|c: char| !c.is_ascii_hexdigit()).any(|run| run.len() >= ADDRESS_DIGITS);
            Ok(Some(Rule { pattern: pattern(text)?, may_be_address, may_have_start: text.contains('@') }))
        };
        Ok(Sieve {
            focus: rule(&self.focus)?,
            ignore: rule(&self.ignore)?,
            retain: rule(&self.retain)?,
            exclude: rule(&self.exclude)?,
        })
    }

    /// Whether source lines can change what is left.
    pub fn reads_lines(&self) -> bool {
        self.focus.is_some() || self.ignore.is_some()
    }

    /// What is left of the dataset's stacks, unless nothing is pruned.
    pub fn sift(&self, analysis: &Analysis) -> Result<Option<Sifted>> {
        if *self == Self::default() {
            return Ok(None);
        }
        let sieve = self.compile()?;
        let lines = self.reads_lines().then(|| analysis.lines());
        let code = analysis.code();
        let judge = |(index, location): (usize, &Location)| {
            let (address, is_inlined) = match *location {
                Location::Code { address, .. } => (address, false),
                Location::Named { address, is_inlined, .. } => (address, is_inlined),
                Location::Synthetic(_) => (0, false),
            };
            let subjects = code.chain(index).iter().enumerate().map(|(depth, &function)| Subject {
                short_name: &code.functions[function].body.short_name,
                start: code.functions[function].body.code.as_ref().map(|code| code.start),
                line: lines.as_ref().and_then(|lines| {
                    lines.chain(index)[depth]
                        .map(|line| (lines.files.values[line.file].as_str(), line.number))
                }),
                is_inlined: is_inlined || depth > 0,
            });
            sieve.judge(address, subjects)
        };
        let verdicts: Vec<_> = analysis.dataset.locations.values.iter().enumerate().map(judge).collect();
        Ok(Some(sieve.sift(&analysis.dataset.tree, &verdicts)))
    }

    /// What is left of a profile on the dataset's tree. Its keys are still locations.
    pub fn apply<'a>(&self, analysis: &Analysis, whole: &'a Profile) -> Result<Cow<'a, Profile>> {
        let Some(Sifted { tree, images }) = self.sift(analysis)? else { return Ok(Cow::Borrowed(whole)) };
        let moved = |sample: &Sample| Some(Sample { stack: images[sample.stack]?, ..*sample });
        let left = |metric| whole.samples(metric, whole.schema.runs()).filter_map(moved).collect();
        let samples = (0..whole.schema.metrics.len()).map(left).collect();
        Ok(Cow::Owned(Profile::new(whole.schema.clone(), tree.into(), samples)?))
    }
}

impl Sieve {
    /// Judges a frame by its address, or 0, and its functions, outermost first.
    pub fn judge<'a>(&self, address: u64, subjects: impl Iterator<Item = Subject<'a>> + Clone) -> Verdict {
        let matches = |rule: &Rule| {
            let is_match = |subject: Subject| {
                rule.matches_name(&subject)
                    || subject
                        .line
                        .is_some_and(|(file, line)| rule.pattern.matches_text(&format!("{file}:{line}")))
            };
            let spellings = || [format!("0x{address:016x}"), format!("{address:#x}")];
            subjects.clone().any(is_match)
                || rule.may_be_address
                    && address != 0
                    && spellings().iter().any(|text| rule.pattern.matches_text(text))
        };
        let is_kept = subjects.clone().next().filter(|real| !real.is_inlined).map(|real| {
            let matches = |rule: &Rule| rule.matches_name(&real);
            self.retain.as_ref().is_none_or(matches) && !self.exclude.as_ref().is_some_and(matches)
        });
        Verdict {
            is_kept,
            is_focus: self.focus.as_ref().is_none_or(matches),
            is_ignored: self.ignore.as_ref().is_some_and(matches),
        }
    }

    /// Takes a verdict for each key.
    pub fn sift(&self, tree: &Tree, verdicts: &[Verdict]) -> Sifted {
        let mut left = Tree::default();
        let states = tree.inherit((ROOT, Verdict::default()), |(caller, outer), node| {
            let own = verdicts[tree.key(node)];
            let is_kept = own.is_kept.or(outer.is_kept);
            if is_kept == Some(false) {
                return (caller, Verdict { is_kept, ..outer });
            }
            let (is_focus, is_ignored) = (outer.is_focus || own.is_focus, outer.is_ignored || own.is_ignored);
            (left.push(caller, tree.key(node)), Verdict { is_kept, is_focus, is_ignored })
        });
        let image =
            |(image, verdict): (NodeId, Verdict)| (verdict.is_focus && !verdict.is_ignored).then_some(image);
        Sifted { tree: left, images: states.into_iter().map(image).collect() }
    }
}
