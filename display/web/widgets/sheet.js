// Shows a table of the heap explorer, whatever its columns. Its rows fold if they form a tree.

/** @import {Sheet, SheetColumn, SheetRow} from "erprof/types.js" */
/** @import {Behaviour, Column} from "erprof/widgets/table.js" */
import { h } from "erprof/dom.js";
import { printable } from "erprof/format.js";
import { drawAmount, drawPercent } from "erprof/widgets/columns.js";
import { INDENT, Table, twisty } from "erprof/widgets/table.js";

const TREE_WIDTH = 320;

/**
 * A row, with its cells by their keys.
 * @typedef {{values: Record<string, string | number | null>, index: number} & SheetRow} Entry
 */

/**
 * @param {Sheet} sheet
 * @returns {Entry[]}
 */
export function entriesOf({ columns, rows }) {
  return rows.map((row, index) => {
    const values = Object.fromEntries(columns.map(({ key }, column) => [key, row.cells[column]]));
    return { ...row, values, index };
  });
}

/**
 * @param {SheetColumn} column
 * @returns {Column<Entry>}
 */
function plainColumn({ key, heading, unit }) {
  const isChange = key.endsWith(".delta");
  return {
    key,
    heading: unit === "percent" ? "%" : isChange ? "Change" : heading,
    width: unit === "percent" ? 68 : 86,
    kind: { percent: "number share", text: "faint" }[/** @type {string} */ (unit)] ?? "number",
    draw({ values: { [key]: value } }, cell) {
      if (typeof value !== "number" || unit === "text") return printable(String(value ?? ""));
      if (key === "object" || key === "stack") return String(value);
      return unit === "percent" ? drawPercent(cell, value) : drawAmount(cell, value, unit, isChange);
    },
  };
}

export class SheetTable {
  /** @type {Entry[]} */
  entries = [];
  /** @type {SheetColumn[]} */
  columns = [];
  /** @type {Set<number>} */
  closed = new Set();
  empty = "";

  /**
   * @param {Behaviour<Entry>} behaviour
   * @param {boolean} nameFirst
   */
  constructor(behaviour, nameFirst = false) {
    this.nameFirst = nameFirst;
    /** @type {Table<Entry>} */
    this.table = new Table({
      unfold: (entry, open) => this.unfold(entry, open),
      mark: ({ isTotal }, element) => element.classList.toggle("sum", isTotal),
      ...behaviour,
    });
    this.element = this.table.element;
  }

  /**
   * @param {Sheet} sheet
   * @param {{isSelected?: (entry: Entry) => boolean, empty?: string}} [options]
   */
  show(sheet, { isSelected = () => false, empty = "There are no objects here." } = {}) {
    Object.assign(this, { entries: entriesOf(sheet), columns: sheet.columns, empty });
    this.closed.clear();
    this.draw(this.entries.find(isSelected));
  }

  /**
   * @param {Entry} entry
   * @param {boolean} open
   */
  unfold(entry, open) {
    this.closed[open ? "delete" : "add"](entry.index);
    this.draw(this.table.rows[this.table.cursor]);
  }

  /** @param {Entry | undefined} selected */
  draw(selected) {
    let foldedAt = Infinity;
    const rows = this.entries.filter(({ depth, index }) => {
      if (depth > foldedAt) return false;
      foldedAt = this.closed.has(index) ? depth : Infinity;
      return true;
    });
    const deepest = this.entries.reduce((most, { depth }) => Math.max(most, depth), 0);
    const others = this.columns.filter(({ key }) => key !== "name" && key !== "set").map(plainColumn);
    /** @type {Column<Entry>} */
    const name = {
      key: "name",
      heading: this.columns.find(({ key }) => key === "name")?.heading ?? "",
      kind: "name",
      draw: (entry) => this.name(entry, deepest > 0),
    };
    const width = this.nameFirst ? 0 : TREE_WIDTH + 86 * others.length + INDENT * deepest;
    const cursor = selected ? rows.indexOf(selected) : -1;
    const columns = this.nameFirst ? [name, ...others] : [...others, name];
    this.table.show(columns, rows, { cursor, empty: this.empty, width });
  }

  /**
   * @param {Entry} entry
   * @param {boolean} isTree
   */
  name(entry, isTree) {
    const text = printable(String(entry.values.name ?? ""));
    const isOpen = this.entries[entry.index + 1]?.depth > entry.depth ? !this.closed.has(entry.index) : null;
    const handle = isTree && twisty(entry.depth, isOpen, () => this.unfold(entry, !isOpen));
    const tag = entry.values.set !== undefined && h("span", "tag", String(entry.values.set));
    return h(
      "span",
      "branch",
      handle,
      tag,
      h("span", { className: tag ? "label" : "symbol", title: text }, text),
    );
  }
}
