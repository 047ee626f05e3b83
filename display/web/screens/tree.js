// The call tree, as rows that fold. The hot paths start open.

/** @import {TreeNode} from "erprof/types.js" */
/** @import {State} from "erprof/state.js" */
import { ask, isLive, matches, stackedMetricOf } from "erprof/data/client.js";
import { CallTree } from "erprof/data/tree.js";
import { fill, h, panel, spacer } from "erprof/dom.js";
import { directionSwitch, found } from "erprof/screens/flame.js";
import { go, refresh } from "erprof/state.js";
import { figureColumns, functionName, OBJECT_COLUMN } from "erprof/widgets/columns.js";
import { INDENT, Table, twisty } from "erprof/widgets/table.js";

/** Rows with this share of the whole start open. */
const OPEN_SHARE = 0.1;
const LEAST_WIDTH = 760;
/** How many of the rows that a search finds are opened. */
const MOST_MATCHES = 8;

/**
 * A row's `path` is its functions' ids, each after a dot. A leaf is neither open nor closed.
 * @typedef {TreeNode & {path: string, depth: number, isOpen: boolean | null}} Row
 */

export class TreeScreen {
  /** @type {Map<string, boolean>} The rows that were opened or closed by hand. */
  folds = new Map();
  /** The path of the selected row. */
  cursor = "";
  /** @type {number | null} The function of that row. */
  fn = null;
  /** What the paths depend on. */
  shape = "";
  search = "";
  status = h("span", "status");
  direction = directionSwitch();

  /** @type {Table<Row>} */
  table = new Table({
    label: "Call tree",
    pick: (/** @type {Row} */ row, byKey) => this.pick(row, byKey),
    open: (row) => this.unfold(row, !row.isOpen),
    unfold: (row, open) => this.step(row, open),
    mark: ({ depth, isOpen }, element) => {
      element.ariaLevel = String(depth + 1);
      element.ariaExpanded = isOpen === null ? null : String(isOpen);
    },
  });
  element = panel("tree", [this.direction.element, spacer(), this.status], this.table.element);

  /** @param {State} state */
  async update(state) {
    const { inverted, fn, search } = state;
    const shape = [inverted, state.mode].join();
    const isNew = shape !== this.shape || fn !== this.fn;
    if (shape !== this.shape) this.folds.clear();
    const isNewSearch = search !== "" && (search !== this.search || shape !== this.shape);
    Object.assign(this, { shape, fn, search });
    this.direction.show(inverted);
    if (isNew)
      this.cursor = fn === null ? "none" : ((await this.openTo(state, (id) => id === fn, 1))[0] ?? "none");
    const [match] = isNewSearch
      ? await this.openTo(state, (id) => id > 0 && matches(id, search), MOST_MATCHES)
      : [];
    fill(this.status, ...(search && isLive ? await found(state) : []));
    const open = [...this.folds].flatMap(([path, isOpen]) =>
      isOpen ? [path.split(".").slice(1).map(Number)] : [],
    );
    const rows = this.rowsOf(
      CallTree.of(await ask(state, { view: "tree", inverted, open, openFrom: OPEN_SHARE })),
    );
    const metric = stackedMetricOf(state);
    const name = {
      key: "name",
      heading: inverted ? "Function, then its callers" : "Function, then what it calls",
      kind: "name",
      draw: (/** @type {Row} */ row) => this.name(row, state.search),
    };
    const own = inverted ? [] : figureColumns("own", metric);
    const cursor = rows.findIndex(({ path }) => path === this.cursor);
    const width = LEAST_WIDTH + INDENT * rows.reduce((most, { depth }) => Math.max(most, depth), 0);
    this.table.show([...figureColumns("total", metric), ...own, name, OBJECT_COLUMN], rows, {
      cursor,
      width,
    });
    if (match)
      this.table.reveal(
        rows.findIndex(({ path }) => path === match),
        true,
      );
    else if (isNew) this.table.reveal(cursor, true);
  }

  /**
   * Opens the ways to the largest rows of some functions, and gives their paths.
   * @param {State} state
   * @param {(id: number) => boolean} isWanted
   * @param {number} count
   */
  async openTo(state, isWanted, count) {
    const tree = CallTree.of(await ask(state, { view: "flame", inverted: state.inverted, focus: [] }));
    return tree.largest(isWanted, count).map((node) =>
      tree.path(node).reduce((path, id) => {
        this.folds.set(path, true);
        return `${path}.${id}`;
      }, ""),
    );
  }

  /** @param {CallTree} tree */
  rowsOf({ nodes, children }) {
    /** @type {Row[]} */
    const rows = [];
    const pending = [{ node: 0, path: "", depth: 0 }];
    for (let next = pending.pop(); next; next = pending.pop()) {
      const { node, path, depth } = next;
      const [, share, , shareAfter = 0] = nodes[node].total;
      const isHot = Math.max(share, shareAfter) > 100 * OPEN_SHARE;
      const isOpen = children[node].length > 0 ? (this.folds.get(path) ?? isHot) : null;
      rows.push({ ...nodes[node], path, depth, isOpen });
      for (const child of isOpen ? children[node].toReversed() : []) {
        pending.push({ node: child, path: `${path}.${nodes[child].id}`, depth: depth + 1 });
      }
    }
    // The root's own figures are the total's, as in every list, which says nothing here.
    return rows.map((row) => (row.id === null || row.depth === 0 ? { ...row, own: [] } : row));
  }

  /**
   * @param {Row} row
   * @param {string} search
   */
  name(row, search) {
    const rest = isLive ? "Smaller calls" : "Smaller calls, which this report leaves out";
    const label = row.id === null ? h("span", "faint", rest) : functionName(row.id, search);
    return h(
      "span",
      "branch",
      twisty(row.depth, row.isOpen, () => this.unfold(row, !row.isOpen)),
      label,
    );
  }

  /**
   * @param {Row} row
   * @param {boolean} byKey
   */
  pick({ id, path }, byKey) {
    this.cursor = path;
    this.fn = id || this.fn;
    go({ fn: this.fn }, byKey);
  }

  /**
   * Opening the row of smaller calls asks for all the children of its parent.
   * @param {Row} row
   * @param {boolean} open
   */
  unfold({ id, path }, open) {
    this.folds.set(id === null ? parentOf(path) : path, open);
    refresh();
  }

  /**
   * The right arrow opens a row, or enters it; the left closes it, or leaves it.
   * @param {Row} row
   * @param {boolean} open
   */
  step(row, open) {
    const { rows, cursor } = this.table;
    if (row.isOpen === !open) this.unfold(row, open);
    else if (open) this.table.move(cursor + 1, true);
    else
      this.table.move(
        rows.findIndex(({ path }) => path === parentOf(row.path)),
        true,
      );
  }
}

/** @param {string} path */
const parentOf = (path) => path.slice(0, Math.max(0, path.lastIndexOf(".")));
