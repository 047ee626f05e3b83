//! The views of one metric under one selection, as the page takes them.

use std::ops::Range;

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::about::is_recorded;
use super::figures::{Costs, Entry, Figures, figures, has_value};
use super::query::{Figure, FunctionList, Group, Order};
use super::viewer::Calls;
use crate::analysis::Analysis;
use crate::code::FunctionId;
use crate::graph::{self, Graph, Limits, Style};
use crate::keywords::{Keyword, Sort, SortBy};
use crate::profile::{Attribution, Flavour, Key, Metric, NodeId, Profile, REST, ROOT, Reach, Sample, TOTAL};
use crate::settings::{Compare, NameForm, Settings};
use crate::table::{Cell, Role};
use crate::views::calls::{Member, Panels};
use crate::views::grid::Grid;
use crate::views::lists::flat_grid;

/// Few enough for a call graph to be read on one screen.
const GRAPH_NODES: usize = 40;

pub struct Scene<'a> {
    pub analysis: &'a Analysis,
    /// Its columns are the metric's exclusive and inclusive values and percentages, and the name.
    pub settings: Settings,
    pub metric: usize,
    /// By function.
    pub profile: Profile,
    pub calls: &'a Calls,
}

#[derive(Serialize)]
pub struct Total {
    metric: String,
    /// On each side; blank where it was not recorded.
    values: Vec<Cell>,
    /// In percent of the first side.
    change: Cell,
}

#[derive(Serialize)]
pub struct Functions {
    pub rows: Vec<Entry<Costs>>,
    /// How many there are without the limit.
    count: usize,
}

#[derive(Serialize)]
pub struct Matches {
    count: usize,
    total: Figures,
}

/// A node of a tree, which follows its parent and its larger siblings.
#[derive(Serialize)]
pub struct Node {
    /// None for all the children that were left out.
    pub id: Option<FunctionId>,
    parent: NodeId,
    #[serde(flatten)]
    costs: Costs,
}

#[derive(Serialize)]
pub struct Attributed {
    total: Figures,
}

#[derive(Default, Serialize)]
pub struct Panel {
    pub callers: Vec<Entry<Attributed>>,
    /// The function itself is among them, with its exclusive value.
    pub callees: Vec<Callee>,
}

impl Panel {
    fn new(members: Vec<Member>, sides: usize) -> Self {
        let mut panel = Self::default();
        for Member { role, function: id, cells } in
            members.into_iter().filter(|member| has_value(&member.cells))
        {
            let total = figures(&cells, sides).next().unwrap_or_default();
            match role {
                Role::Caller => panel.callers.push(Entry { id, values: Attributed { total } }),
                Role::Own if id == TOTAL => {}
                _ => panel.callees.push(Callee { id, is_own: role == Role::Own, total }),
            }
        }
        panel
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Callee {
    pub id: FunctionId,
    is_own: bool,
    total: Figures,
}

#[derive(Serialize)]
pub struct Picture {
    svg: String,
    #[serde(skip)]
    pub functions: Vec<FunctionId>,
}

impl Scene<'_> {
    pub fn sides(&self) -> usize {
        self.settings.sides(&self.profile.schema).len()
    }

    fn costs(&self, grid: &Grid, row: usize) -> Costs {
        Costs::new(&grid.cells(Some(row), TOTAL, &self.calls.labels[TOTAL]), self.sides())
    }

    pub fn check(&self, id: FunctionId) -> Result<()> {
        ensure!(id < self.calls.labels.len(), "this profile has no function {id}");
        Ok(())
    }

    /// The metric's values on other stacks, or on none.
    fn moved(&self, to: impl Fn(NodeId) -> Option<NodeId>) -> Result<Profile> {
        let Profile { schema, tree, .. } = &self.profile;
        let moved = |sample: &Sample| Some(Sample { stack: to(sample.stack)?, ..*sample });
        let mut samples = vec![Vec::new(); schema.metrics.len()];
        samples[self.metric].extend(self.profile.samples(self.metric, schema.runs()).filter_map(moved));
        Profile::new(schema.clone(), tree.clone(), samples)
    }

    /// The functions on whose behalf a traced event happened, each with its value as its own.
    pub fn sites(&self, list: &FunctionList) -> Result<Functions> {
        let tree = &self.profile.tree;
        let sites =
            tree.inherit(
                None,
                |site, node| if self.calls.wrappers[tree.key(node)] { site } else { Some(node as u32) },
            );
        let profile = self.moved(|stack| Some(sites[stack].map_or(stack, |site| site as NodeId)))?;
        let mut settings = self.settings.clone();
        settings
            .keywords
            .retain(|keyword| keyword.measure().is_none_or(|it| it.flavour == Flavour::Exclusive));
        Ok(Scene { profile, settings, ..*self }.functions(list))
    }

    pub fn totals(&self) -> Vec<Total> {
        let schema = &self.profile.schema;
        let total = |(index, metric): (usize, &Metric)| {
            let value = |runs: Range<u32>| {
                let sum = |metric| self.profile.total(metric, runs.clone());
                match metric.quotient {
                    _ if !is_recorded(&self.analysis.dataset, index, &runs) => (Cell::Empty, f64::NAN),
                    Some((dividend, divisor)) => {
                        let quotient = sum(dividend) as f64 / sum(divisor) as f64;
                        (Cell::Real(quotient), quotient)
                    }
                    None => (Cell::Amount(metric.unit, sum(index)), sum(index) as f64),
                }
            };
            let (values, sizes): (_, Vec<_>) = self.settings.sides(schema).into_iter().map(value).unzip();
            // What is not a number is sent as a blank.
            let change = match *sizes {
                [before, after] => Cell::PercentChange(100. * (after / before - 1.)),
                _ => Cell::Empty,
            };
            Total { metric: metric.name.clone(), values, change }
        };
        schema.metrics.iter().enumerate().map(total).collect()
    }

    /// Whether the short name of each function holds this text, in any letter case. Text with
    /// arguments is sought in the long name too. `web/data/search.js` has the same rule.
    fn matching(&self, text: &str) -> Vec<bool> {
        let (text, has_arguments) = (text.to_lowercase(), text.contains(['(', '<']));
        let holds =
            |[short, long]: &[String; 2]| short.contains(&text) || has_arguments && long.contains(&text);
        self.calls.folded_names.iter().enumerate().map(|(id, names)| id != TOTAL && holds(names)).collect()
    }

    fn sort(&self, Order { group, figure, reversed }: Order) -> Sort {
        let keyword = match group {
            Group::Own => self.settings.keywords[0],
            Group::Total => self.settings.keywords[1],
            Group::Name => Keyword::Name,
        };
        let by = match figure {
            Figure::Before => SortBy::Value,
            Figure::After => SortBy::Last,
            Figure::Change => SortBy::Delta,
            Figure::Swing => SortBy::Change,
        };
        Sort { keyword, by, reversed }
    }

    pub fn functions(&self, list: &FunctionList) -> Functions {
        let labels = &self.calls.labels;
        let settings = Settings { sort: self.sort(list.order), ..self.settings.clone() };
        let grid = flat_grid(&self.profile, labels.len(), &settings, None);
        let matching = self.matching(&list.search);
        let ids: Vec<_> = (0..labels.len()).filter(|&id| matching[id] && !grid.is_zero(id)).collect();
        let count = ids.len();
        let entry = |id| Entry { id, values: self.costs(&grid, id) };
        Functions { rows: grid.first(ids, labels, list.limit).into_iter().map(entry).collect(), count }
    }

    /// The functions with the largest values. Those of each flavour, and each side, take turns.
    pub fn foremost(&self, limit: usize) -> Functions {
        let list = |(group, figure)| {
            let order = Order { group, figure, reversed: false };
            self.functions(&FunctionList { search: String::new(), order, limit })
        };
        let figures = &[Figure::After, Figure::Before, Figure::Swing][..2 * self.sides() - 1];
        let orders = figures.iter().flat_map(|&figure| [(Group::Own, figure), (Group::Total, figure)]);
        let lists: Vec<_> = orders.map(list).collect();
        let count = lists[0].count;
        let mut ranked: Vec<_> =
            lists.into_iter().flat_map(|list| list.rows.into_iter().enumerate()).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        let mut seen = FxHashSet::default();
        let rows = ranked.into_iter().map(|(_, row)| row).filter(|row| seen.insert(row.id));
        Functions { rows: rows.take(limit).collect(), count }
    }

    /// The costs of some functions together. A stack that holds several of them counts once.
    fn joint_costs(&self, is_member: impl Fn(Key) -> bool) -> Costs {
        let tree = &self.profile.tree;
        let holds = tree.inherit(false, |holds, node| holds || is_member(tree.key(node)));
        let values = |weights: &[u64], flavour| {
            let counts = |node: NodeId| {
                if flavour == Flavour::Exclusive { is_member(tree.key(node)) } else { holds[node] }
            };
            let weighed = weights.iter().enumerate().filter(|(_, weight)| **weight > 0);
            weighed.fold(vec![0, 0], |mut sums, (node, weight)| {
                sums[TOTAL] += weight;
                sums[TOTAL + 1] += if counts(node) { *weight } else { 0 };
                sums
            })
        };
        self.costs(&Grid::new(&self.profile, &self.settings, None, values), TOTAL + 1)
    }

    pub fn function(&self, id: FunctionId) -> Result<Entry<Costs>> {
        self.check(id)?;
        Ok(Entry { id, values: self.joint_costs(|key| key == id) })
    }

    pub fn search(&self, text: &str) -> Matches {
        let matching = self.matching(text);
        let mut is_live = vec![false; self.profile.tree.len()];
        let samples = self.profile.samples(self.metric, self.profile.schema.runs());
        samples.for_each(|sample| is_live[sample.stack] |= sample.value > 0);
        let mut is_counted = vec![false; matching.len()];
        for node in self.profile.tree.frames().rev() {
            is_live[self.profile.tree.parent(node)] |= is_live[node];
            is_counted[self.profile.tree.key(node)] |= is_live[node];
        }
        let count =
            matching.iter().zip(is_counted).filter(|&(&matches, is_counted)| matches && is_counted).count();
        Matches { count, total: self.joint_costs(|key| matching[key]).total }
    }

    pub fn tree(&self, reach: &Reach) -> Vec<Node> {
        let sides = self.settings.sides(&self.profile.schema);
        let outline = self.profile.outline(&self.calls.children, self.metric, &sides, reach);
        let tree = &outline.tree;
        let values = |weights: &[u64], flavour| {
            let mut sums = tree.cumulative(weights);
            if flavour == Flavour::Exclusive {
                sums[ROOT + 1..].copy_from_slice(&weights[ROOT + 1..]);
            }
            sums
        };
        let grid = Grid::new(&outline, &self.settings, None, values);
        let node = |node| Node {
            id: Some(tree.key(node)).filter(|&key| key != REST),
            parent: tree.parent(node),
            costs: self.costs(&grid, node),
        };
        (0..tree.len()).map(node).collect()
    }

    pub fn panel(&self, id: FunctionId) -> Result<Panel> {
        self.check(id)?;
        // Each stack is cut down to the function's deepest occurrence, its caller and its callee.
        let metrics = self.settings.metrics(&self.profile.schema);
        let near = self.profile.regrouped(&metrics, |tree, (stack, caller): (NodeId, Key), key| {
            let stack = match caller {
                TOTAL if key == id => tree.call(ROOT, id),
                _ if key == id => [caller, id].into_iter().fold(ROOT, |stack, key| tree.call(stack, key)),
                _ if caller == id => tree.call(stack, key),
                _ => stack,
            };
            (stack, key)
        });
        let attribution = Attribution::of_fragment(&near.tree, &[id]);
        let panels = Panels::new(&near, &attribution, &self.calls.labels, &self.settings);
        Ok(Panel::new(panels.members(&[id], &panels.shares()[0]), self.sides()))
    }

    /// Work that any thread can do: the panels of many functions, for the cost of one, until they have `rows`.
    pub fn panels(&self, ids: &[FunctionId], rows: usize) -> impl FnOnce() -> Vec<Panel> + Send {
        let (Self { profile, calls, settings, .. }, sides) = (self, self.sides());
        move || {
            let attribution = calls.attribution.get_or_init(|| Attribution::of_keys(&profile.tree));
            let panels = Panels::new(profile, attribution, &calls.labels, settings);
            let mut shares = panels.shares();
            let panel = |used: &mut usize, &id: &FunctionId| {
                (*used < rows).then(|| {
                    shares[id].retain(|&share| !panels.is_zero(share));
                    let panel = Panel::new(panels.members(&[id], &shares[id]), sides);
                    *used += panel.callers.len() + panel.callees.len();
                    panel
                })
            };
            ids.iter().scan(0, panel).collect()
        }
    }

    /// The call graph of all stacks, or of those that hold one function. A comparison draws the change,
    /// if both sides have the metric.
    pub fn graph(&self, around: Option<FunctionId>) -> Result<Picture> {
        let (tree, schema) = (&self.profile.tree, &self.profile.schema);
        let through = |id| {
            let counts = tree.inherit(false, |holds, node| holds || tree.key(node) == id);
            self.moved(|stack| counts[stack].then_some(stack))
        };
        let through = around.map(through).transpose()?;
        let profile = through.as_ref().unwrap_or(&self.profile);
        let mut settings = Settings { name_form: NameForm::Short, ..self.settings.clone() };
        if !settings.sides(schema).iter().all(|runs| is_recorded(&self.analysis.dataset, self.metric, runs)) {
            settings.compare = Compare::Off;
        }
        let limits = Limits { nodes: GRAPH_NODES, ..Limits::default() };
        let graph = Graph::of_functions(self.analysis, &settings, profile, self.metric, &limits);
        let mut svg = Vec::new();
        if !graph.nodes.is_empty() {
            let mut style = Style::of_metric("", &schema.metrics[self.metric], graph.total);
            if settings.is_comparing(schema) {
                let plain = style.amount;
                style.amount =
                    Box::new(move |value| format!("{}{}", if value > 0 { "+" } else { "" }, plain(value)));
            }
            graph::write_svg(&graph, &style, &mut svg)?;
        }
        Ok(Picture {
            svg: String::from_utf8(svg)?,
            functions: graph.nodes.iter().map(|node| node.key).collect(),
        })
    }
}
