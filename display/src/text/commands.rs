//! The table of commands. The command line, scripts, the prompt, help and completion all read it.

use super::command::{Action, Command, change, report, setting};
use super::{choose, configure, control, filters};
use crate::filter::Selectable::{Cpu, Rank, Sample, Thread};
use crate::settings::{Visibility, percentage};
use crate::views::lists::{Grain, list, summary};
use crate::views::{calls, catalog, disasm, experiments, index, source};
use crate::{java, pruning, tracing};

pub const USAGE: &str = "\
Usage: display text [-COMMAND [ARGUMENT...]]... INPUT...

Reports on experiments (NAME.er) and groups of them (NAME.erg). Commands run from left to right.
Without any, or at a lone `-`, they are read from the standard input. A unique prefix will do for
a name. Those marked * may stand in .erprof.rc.";

const fn relic(names: &'static str, parameters: &'static str) -> Command {
    Command::new(names, parameters, "", Action::Relic).setting()
}

macro_rules! index_view {
    ($name:literal, $about:literal) => {
        Command::view($name, $about, |analysis, settings| index::view(analysis, settings, $name))
            .spelled_in_full()
    };
}

pub const SECTIONS: &[(&str, &[Command])] = &[
    ("Functions, lines and instructions", LISTS),
    ("Callers and callees", CALLS),
    ("Heap, I/O and locks", tracing::COMMANDS),
    ("Java", java::COMMANDS),
    ("Index views", INDEX_VIEWS),
    ("Columns and rows", COLUMNS),
    ("Selections and filters", FILTERS),
    ("Stacks by name", pruning::COMMANDS),
    ("Load objects and sources", OBJECTS),
    ("Experiments", EXPERIMENTS),
    ("Output and control", &control::commands()),
];

#[rustfmt::skip]
const LISTS: &[Command] = &[
    Command::view("functions", "Every function", |a, s| list(a, s, Grain::Functions)),
    Command::view("lines", "Every source line", |a, s| list(a, s, Grain::Lines)),
    Command::view("pcs", "Every instruction", |a, s| list(a, s, Grain::PCs)),
    Command::view("fsummary", "All metrics of each function", |a, s| summary(a, s, Grain::Functions, None)),
    Command::view("lsummary", "All metrics of each line", |a, s| summary(a, s, Grain::Lines, None)),
    Command::view("psummary", "All metrics of each instruction", |a, s| summary(a, s, Grain::PCs, None)),
    report("fsingle", "FUNCTION [N]", "All metrics of one function; N chooses among namesakes", |session, words| {
        let function = choose::function(&mut session.analysis, words)?;
        summary(&session.analysis, &session.settings, Grain::Functions, Some(function))
    }),
    report("source", "FUNCTION|FILE [N]", "Source, with metrics", |session, words| {
        let subject = choose::subject(&mut session.analysis, words)?;
        source::source(&session.analysis, &session.settings, &subject)
    }),
    report("disasm", "FUNCTION|FILE [N]", "Instructions and their source, with metrics", |session, words| {
        let subject = choose::subject(&mut session.analysis, words)?;
        disasm::disasm(&session.analysis, &session.settings, &subject)
    }),
];

#[rustfmt::skip]
const CALLS: &[Command] = &[
    Command::view("callers-callees gprof", "A panel for each function", calls::callers_callees),
    Command::view("calltree ctree", "The tree of calls, from the top", calls::call_tree),
    Command::view("inverted itree", "The tree of calls, from the leaves", calls::inverted_tree).spelled_in_full(),
    report("csingle", "FUNCTION [N]", "One panel, which starts a stack fragment", |session, words| {
        session.fragment = vec![choose::function(&mut session.analysis, words)?];
        session.fragment_panel()
    }),
    report("cprepend", "FUNCTION [N]", "Add a caller to the fragment", |session, words| {
        session.fragment.insert(0, choose::function(&mut session.analysis, words)?);
        session.fragment_panel()
    }),
    report("cappend", "FUNCTION [N]", "Add a callee to the fragment", |session, words| {
        session.fragment.push(choose::function(&mut session.analysis, words)?);
        session.fragment_panel()
    }),
    report("crmfirst", "", "Drop the fragment's first function", |session, _| session.shorten_fragment(true)),
    report("crmlast", "", "Drop the fragment's last function", |session, _| session.shorten_fragment(false)),
];

#[rustfmt::skip]
const INDEX_VIEWS: &[Command] = &[
    index_view!("threads", "Every thread"),
    index_view!("cpus", "Every processor"),
    index_view!("processes", "Every process"),
    index_view!("experiment_ids", "Every process, never paired in a comparison"),
    index_view!("ranks", "Every rank of a parallel job"),
    index_view!("samples", "Every interval between sample points"),
    index_view!("seconds", "Every second"),
    index_view!("datasize", "Events by their bytes"),
    index_view!("duration", "Events by their length"),
    report("indxobj", "NAME", "The index view of this name", |s, words| index::view(&s.analysis, &s.settings, &words[0])),
    setting("indxobj_define", "NAME EXPRESSION", "Define an index view", configure::define_index_view),
    Command::view("indxobj_list", "List the index views", |_, settings| Ok(index::list(settings))),
];

#[rustfmt::skip]
const COLUMNS: &[Command] = &[
    change("metrics", "[SPEC]", "Choose the columns, as in e.%totalcpu:name; or `default`", configure::metrics),
    change("sort", "[KEYWORD]", "Sort by a column, or by its delta, ratio or change; -KEYWORD reverses", configure::sort),
    Command::view("metric_list", "List the metrics", |a, s| Ok(catalog::metric_list(&a.dataset.schema, s))),
    setting("dmetrics", "SPEC", "Set the default columns", configure::default_metrics),
    setting("dsort", "SPEC", "Set the default sort", configure::default_sort),
    setting("limit", "COUNT", "Show only the first rows; 0 shows all", configure::limit),
    setting("name", "FORM", "long, short or mangled; add :soname or :nosoname", configure::name),
    setting("compare", "MODE", "off, on, delta or ratio", configure::compare),
    setting("sthresh", "PERCENT", "Mark source lines from this share of the hottest", |session, words| {
        percentage(&words[0]).map(|percent| session.settings.source_threshold = percent)
    }),
    setting("dthresh", "PERCENT", "Mark instructions from this share of the hottest", |session, words| {
        percentage(&words[0]).map(|percent| session.settings.disasm_threshold = percent)
    }),
];

#[rustfmt::skip]
const FILTERS: &[Command] = &[
    change("filters", "[EXPRESSION]", "Count only the events that pass; replaces the selections", filters::set),
    Command::view("describe", "List the properties of events", |a, _| Ok(catalog::describe(&a.dataset))),
    change("thread_select lwp_select", "LIST", "Count only these threads, as in 1,3-5", |s, words| filters::select(s, Thread, words)),
    change("cpu_select", "LIST", "Count only these processors", |s, words| filters::select(s, Cpu, words)),
    change("sample_select", "LIST", "Count only these samples", |s, words| filters::select(s, Sample, words)),
    change("rank_select", "LIST", "Count only these ranks", |s, words| filters::select(s, Rank, words)),
    report("thread_list lwp_list", "", "Show which threads are selected", |s, _| Ok(filters::list(s, Thread))),
    report("cpu_list", "", "Show which processors are selected", |s, _| Ok(filters::list(s, Cpu))),
    report("sample_list", "", "Show which samples are selected", |s, _| Ok(filters::list(s, Sample))),
    report("rank_list", "", "Show which ranks are selected", |s, _| Ok(filters::list(s, Rank))),
    setting("en_desc", "WHICH", "Count descendant processes: on, off or =REGEX", filters::descendants),
];

#[rustfmt::skip]
const OBJECTS: &[Command] = &[
    Command::view("objects", "List the load objects", |analysis, _| Ok(catalog::objects(analysis))),
    Command::view("object_list", "Show how much of each is shown", |a, s| Ok(catalog::object_list(&a.dataset, s))),
    setting("object_show", "OBJECTS", "Show their functions; a,b or `all`", |s, words| configure::objects(s, words, None, Visibility::Show)),
    setting("object_hide", "OBJECTS", "Show one row for each", |s, words| configure::objects(s, words, None, Visibility::Hide)),
    setting("object_api", "OBJECTS", "Show only the functions that they are entered by", |s, words| configure::objects(s, words, None, Visibility::Api)),
    setting("object_select", "OBJECTS", "Show these, and hide the rest", |s, words| configure::objects(s, words, Some(Visibility::Hide), Visibility::Show)),
    change("objects_default", "", "Go back to what the rc files set", configure::default_objects),
    setting("setpath", "[FOLDERS]", "Look for sources and binaries in a:b", configure::set_path),
    setting("addpath", "FOLDERS", "Look in these too", configure::add_path),
    setting("pathmap", "OLD NEW", "Try NEW for a path that begins with OLD", configure::map_path),
];

#[rustfmt::skip]
const EXPERIMENTS: &[Command] = &[
    report("header", "[ID]", "Notes, warnings, command, host and settings", |s, words| experiments::header(&s.analysis.dataset, choose::id(words)?)),
    Command::view("overview", "What ran, and the total of each metric", experiments::overview),
    report("experiment_list exp_list", "", "Every process, with its id", |session, _| Ok(filters::experiment_list(session))),
    report("statistics", "[ID]", "Resources used, by the kernel's count", |s, words| filters::statistics(s, choose::id(words)?, false)),
    report("sample_detail", "[ID]", "The same for each sample", |s, words| filters::statistics(s, choose::id(words)?, true)),
    change("add_exp", "FILE", "Load another experiment or group", |session, words| session.add_input(words[0].as_ref(), true)),
    change("open_exp", "FILE", "Load one in place of all", |session, words| session.add_input(words[0].as_ref(), false)),
    change("drop_exp", "FILE", "Unload one", |session, words| session.drop_input(words[0].as_ref())),
];

#[rustfmt::skip]
pub const RELICS: &[Command] = &[
    relic("scc", "SPEC"), relic("dcc", "SPEC"), relic("cc", "SPEC"), relic("preload_libdirs", "FOLDERS"),
    relic("dsummary", "[ID]"), relic("deadlocks", ""), relic("ifreq", ""), relic("procstats", ""),
    relic("cmetric_list gmetric_list", ""), relic("indx_metric_list", ""), relic("xhelp", ""),
    relic("dprofile", ""), relic("dheap", ""), relic("dsync", ""), relic("dhwc", ""), relic("dio", ""), relic("dgc", ""),
];
