//! What the page may ask. `web/types.js` describes the same shapes, and the answers.

use serde::Deserialize;

use super::heap::HeapQuery;
use crate::code::FunctionId;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", tag = "topic")]
pub enum Query {
    About,
    Profile { scope: Scope, question: Question },
    Heap { question: HeapQuery },
}

/// What every view of a profile depends on.
#[derive(Clone, Default, Deserialize)]
pub struct Scope {
    pub metric: String,
    /// Java's view mode.
    pub mode: Option<String>,
    #[serde(flatten)]
    pub selection: Selection,
}

/// Which events count.
#[derive(Clone, Default, PartialEq, Deserialize)]
pub struct Selection {
    /// Nanoseconds: from, and before.
    pub range: Option<[u64; 2]>,
    /// None stands for all.
    pub picks: Vec<Pick>,
}

/// A process's id and the number of one of its threads, or 0 for all of them.
pub type Pick = (u64, u64);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase", tag = "view")]
pub enum Question {
    Totals,
    /// `span` is the stretch of time to draw, if not all.
    Timeline {
        span: Option<[u64; 2]>,
    },
    /// The timeline's lanes, with what they amount to within the scope's range.
    Lanes,
    Functions(FunctionList),
    /// Those that call the traced functions, through any wrappers.
    Sites(FunctionList),
    Function {
        id: FunctionId,
    },
    /// What the functions whose names hold this text amount to.
    Search {
        text: String,
    },
    Flame {
        inverted: bool,
        focus: Vec<FunctionId>,
    },
    /// All the children of the `open` paths, and of the nodes that have this share of the whole.
    Tree {
        inverted: bool,
        open: Vec<Vec<FunctionId>>,
        open_from: f64,
    },
    Callers {
        id: FunctionId,
    },
    Graph {
        id: Option<FunctionId>,
    },
    Source {
        id: FunctionId,
    },
    Disassembly {
        id: FunctionId,
    },
}

#[derive(Default, Deserialize)]
pub struct FunctionList {
    pub search: String,
    pub order: Order,
    pub limit: usize,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Order {
    pub group: Group,
    pub figure: Figure,
    pub reversed: bool,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Group {
    #[default]
    Own,
    Total,
    Name,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Figure {
    #[default]
    Before,
    After,
    Change,
    /// The change, whether up or down.
    Swing,
}
