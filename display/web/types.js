// What the executable answers. `src/web/query.rs` has the questions.

/** @typedef {"seconds" | "bytes" | "count" | "quotient"} Unit */

/**
 * A value and its percentage; in a comparison, those of each side and then the change.
 * @typedef {number[]} Figures
 */

/** @typedef {{own: Figures, total: Figures}} Costs */
/** @typedef {Costs & {id: number}} FunctionRow */
/**
 * A report that has left functions out says how many it has `held`.
 * @typedef {{rows: FunctionRow[], count: number, held?: number}} FunctionList
 */
/** @typedef {{name: string, short?: string, object?: string, file?: string}} Names */
/** @typedef {{name: string, fields: [string, string | number][]}} Recording */

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} title
 * @property {Unit} unit
 * @property {string} group
 * @property {boolean} isUsual
 * @property {boolean} isTraced
 * @property {boolean[]} sides Whether each recorded it.
 * @property {string | null} divisor That of a quotient.
 */

/**
 * @typedef {object} About
 * @property {string[]} inputs
 * @property {boolean} isComparing
 * @property {Recording[]} recordings
 * @property {number} recordingCount
 * @property {Metric[]} metrics
 * @property {string[]} modes
 * @property {boolean} lacksSource
 * @property {string | null} heap The set of objects to begin with.
 */

/**
 * A node follows its parent. Without an `id` it stands for all the children that were left out.
 * @typedef {Costs & {id: number | null, parent: number}} TreeNode
 */

/** @typedef {{id: number, total: Figures, isOwn?: boolean}} PanelRow */

/**
 * @typedef {object} ListingRow
 * @property {"source" | "instruction" | "note"} kind
 * @property {string} text
 * @property {number} [line]
 * @property {string} [address]
 * @property {Figures} [own]
 * @property {Figures} [total]
 */

/** @typedef {{title: string[], warnings: string[], rows: ListingRow[]}} Listing */

/**
 * A process's id and a thread's number. A 0 stands for all.
 * @typedef {[number, number]} Pick
 */

/** @typedef {[number, number]} Span Nanoseconds: from, and before. */

/**
 * @typedef {object} Lane
 * @property {"metric" | "heap" | "resident" | "collector"} kind
 * @property {Pick} pick
 * @property {string} name
 * @property {number | null} number
 * @property {number[]} totals For each side.
 * @property {number[][]} series For each side.
 */

/**
 * @typedef {object} Timeline
 * @property {Span | null} span
 * @property {Lane[]} lanes
 * @property {number} omitted
 * @property {Span[]} pauses
 * @property {[number, string][]} marks
 */

/**
 * @typedef {object} Order
 * @property {"own" | "total" | "name"} group
 * @property {"before" | "after" | "change" | "swing"} figure
 * @property {boolean} reversed
 */

/** @typedef {{key: string, heading: string, unit: Unit | "percent" | "text"}} SheetColumn */
/** @typedef {{depth: number, isTotal: boolean, cells: (string | number | null)[]}} SheetRow */
/** @typedef {{title: string[], columns: SheetColumn[], rows: SheetRow[]}} Sheet */

/**
 * The answer for each view of a profile.
 * @typedef {object} Views
 * @property {{metric: string, values: (number | null)[], change: number | null}[]} totals
 * @property {Timeline} timeline
 * @property {Lane[]} lanes
 * @property {FunctionList} functions
 * @property {FunctionList} sites
 * @property {FunctionRow} function
 * @property {{count: number, total: Figures}} search
 * @property {TreeNode[]} flame
 * @property {TreeNode[]} tree
 * @property {{callers: PanelRow[], callees: PanelRow[]}} callers
 * @property {{svg: string}} graph
 * @property {Listing} source
 * @property {Listing} disassembly
 */

/**
 * @typedef {object} Question
 * @property {string} view
 * @property {number | null} [id]
 * @property {boolean} [inverted]
 * @property {number[]} [focus]
 * @property {number[][]} [open]
 * @property {number} [openFrom]
 * @property {Span | null} [span]
 * @property {string} [text]
 * @property {string} [search]
 * @property {Order} [order]
 * @property {number} [limit]
 * @property {string} [set]
 * @property {string} [other]
 * @property {string} [name]
 * @property {{kind: string, of?: string | null}} [by]
 * @property {{kind: string, of?: string}} [filter]
 */

/** @typedef {{metric: string, mode: string | null, range: Span | null, picks: Pick[]}} Scope */
/** @typedef {{topic: "about" | "profile" | "heap", scope?: Scope, question?: Question}} Query */
/** @typedef {{answer?: unknown, error?: string}} Outcome */
/** @typedef {{names: Record<number, Names>, warnings: string[]}} Glossary */
/** @typedef {(query: Query) => Promise<Outcome & Partial<Glossary>>} Backend */

/**
 * A part of the page, which follows the state.
 * @typedef {{element: HTMLElement, update: (state: import("erprof/state.js").State) => void | Promise<void>}} Part
 */

export {};
