//! Who calls whom: panels of callers and callees, and call trees.

use anyhow::Result;

use super::function_labels;
use super::grid::{Grid, Label};
use super::lists::flat_grid;
use crate::analysis::Analysis;
use crate::code::FunctionId;
use crate::profile::{Attribution, Flavour, Profile, ROOT, Share, TOTAL};
use crate::settings::Settings;
use crate::table::{Cell, Layout, Place, Role, Row, Table};

/// The attributed values of some subjects.
pub struct Panels<'a> {
    attribution: &'a Attribution,
    grid: Grid<'a>,
    labels: &'a [Label],
}

/// A row of a panel.
pub struct Member {
    pub role: Role,
    pub function: FunctionId,
    pub cells: Vec<Cell>,
}

impl<'a> Panels<'a> {
    pub fn new(
        profile: &'a Profile,
        attribution: &'a Attribution,
        labels: &'a [Label],
        settings: &Settings,
    ) -> Self {
        let grid = Grid::new(profile, settings, Some(Flavour::Attributed), |weights, _| {
            attribution.values(&profile.tree, weights)
        });
        Self { attribution, grid, labels }
    }

    fn title(&self) -> String {
        format!("Callers and callees sorted by metric: {}", self.grid.sort_title())
    }

    /// For each subject, the positions of its shares.
    pub fn shares(&self) -> Vec<Vec<usize>> {
        let mut shares = vec![Vec::new(); self.labels.len()];
        for (index, &(subject, _)) in self.attribution.shares().iter().enumerate() {
            shares[subject].push(index);
        }
        shares
    }

    pub fn is_zero(&self, share: usize) -> bool {
        self.grid.is_zero(share)
    }

    /// The members of the panel of `fragment`, which has these shares.
    pub fn members(&self, fragment: &[FunctionId], shares: &[usize]) -> Vec<Member> {
        let share = |index: usize| self.attribution.shares()[index].1;
        let Some((&last, before)) = fragment.split_last() else { return Vec::new() };
        let Some(whole) = shares.iter().copied().find(|&index| share(index) == Share::Whole) else {
            return Vec::new();
        };
        let mut entries: Vec<_> = before.iter().map(|&function| (Role::Fragment, None, function)).collect();
        entries.extend(shares.iter().filter_map(|&index| match share(index) {
            Share::Whole => None,
            Share::Caller(function) => Some((Role::Caller, Some(index), function)),
            Share::Own => Some((Role::Own, Some(if last == TOTAL { whole } else { index }), last)),
            Share::Callee(function) => Some((Role::Callee, Some(index), function)),
        }));
        entries.sort_by(|a, b| {
            let by_value =
                |(row_a, row_b)| self.grid.order((row_a, &self.labels[a.2]), (row_b, &self.labels[b.2]));
            a.0.cmp(&b.0).then_with(|| a.1.zip(b.1).map_or(std::cmp::Ordering::Equal, by_value))
        });
        let member = |(role, index, function): (Role, Option<usize>, FunctionId)| Member {
            role,
            function,
            cells: self.grid.cells(index, whole, &self.labels[function]),
        };
        entries.into_iter().map(member).collect()
    }

    fn rows(&self, fragment: &[FunctionId], shares: &[usize]) -> Vec<Row> {
        let names: Vec<&str> = fragment.iter().map(|&function| &*self.labels[function].name).collect();
        let subject: std::sync::Arc<str> = names.join(" > ").into();
        let row = |(position, Member { role, cells, .. })| Row {
            place: Place::Panel { subject: subject.clone(), role, is_first: position == 0 },
            cells,
        };
        self.members(fragment, shares).into_iter().enumerate().map(row).collect()
    }
}

/// A panel for each function, in the order of the function list.
pub fn callers_callees(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    let profile = analysis.by_function(settings)?;
    let attribution = Attribution::of_keys(&profile.tree);
    let labels = function_labels(analysis, settings);
    let panels = Panels::new(&profile, &attribution, &labels, settings);
    let shares = panels.shares();
    let list = flat_grid(&profile, labels.len(), settings, None);
    let subjects = list.sorted(&labels, settings.limit);
    let rows =
        subjects.into_iter().flat_map(|function| panels.rows(&[function], &shares[function])).collect();
    let title = vec![format!("Functions sorted by metric: {}", list.sort_title()), panels.title()];
    Ok(Table { rows, ..panels.grid.table(Layout::Panels, title) })
}

/// The panel of a run of calls, outermost first.
pub fn fragment(analysis: &Analysis, settings: &Settings, fragment: &[FunctionId]) -> Result<Table> {
    let profile = analysis.by_function(settings)?;
    let attribution = Attribution::of_fragment(&profile.tree, fragment);
    let labels = function_labels(analysis, settings);
    let panels = Panels::new(&profile, &attribution, &labels, settings);
    let rows = panels.rows(fragment, &panels.shares()[0]);
    Ok(Table { rows, ..panels.grid.table(Layout::Fragment, vec![panels.title()]) })
}

/// The tree of calls, from the outermost functions down.
pub fn call_tree(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    Ok(tree("Functions Call Tree", &analysis.by_function(settings)?, analysis, settings))
}

/// The tree of calls, from the innermost functions up.
pub fn inverted_tree(analysis: &Analysis, settings: &Settings) -> Result<Table> {
    Ok(tree(
        "Functions Inverted Call Tree",
        &analysis.by_function(settings)?.inverted(settings.limit),
        analysis,
        settings,
    ))
}

fn tree(noun: &str, profile: &Profile, analysis: &Analysis, settings: &Settings) -> Table {
    let (tree, labels) = (&profile.tree, function_labels(analysis, settings));
    let grid = Grid::new(profile, settings, Some(Flavour::Attributed), |weights, _| tree.cumulative(weights));
    let grid = grid.with_names_last();
    let labelled = |node| (node, &labels[tree.key(node)]);
    let mut children = tree.children();
    children.sort_by(|a, b| grid.order(labelled(a), labelled(b)));
    let mut nodes = children.walk().take(settings.limit).peekable();
    let (mut rows, mut names) = (Vec::new(), Vec::new());
    while let Some((node, depth)) = nodes.next() {
        let mut last = node;
        while let Some((child, _)) =
            nodes.next_if(|&(next, _)| children.of(last) == [next] && grid.are_equal(next, node))
        {
            names.push(labelled(child).1.name.clone());
            last = child;
        }
        let has_next_sibling = node != ROOT && children.last(tree.parent(node)) != Some(node);
        let place = Place::Chain { depth, has_next_sibling, names: names.drain(..).collect() };
        rows.push(Row { place, cells: grid.cells(Some(node), ROOT, labelled(node).1) });
    }
    Table { rows, ..grid.table(Layout::Tree, vec![format!("{noun}. Metric: {}", grid.sort_title())]) }
}
