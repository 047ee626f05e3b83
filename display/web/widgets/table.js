// A table of any length. Only the rows in sight are in the document.

/** @import {Child} from "erprof/dom.js" */
import { fill, h } from "erprof/dom.js";

const ROW_HEIGHT = 24;
const SPARE_ROWS = 6;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} key
 * @property {string} heading
 * @property {(row: Row, cell: HTMLElement) => Child} draw Gives the content, and may mark the cell.
 * @property {number} [width] Without one, it takes the room that is left.
 * @property {string} [kind] The class of its cells.
 * @property {string} [hint]
 * @property {() => void} [sort]
 * @property {"ascending" | "descending"} [sorted]
 */

/**
 * @template Row
 * @typedef {object} Behaviour
 * @property {string} label
 * @property {(row: Row, byKey: boolean) => void} [pick] On a click, or when the arrow keys reach it.
 * @property {(row: Row) => void} [open] On a double click, or Enter.
 * @property {(row: Row, open: boolean) => void} [unfold] On the right and left arrows.
 * @property {(row: Row, place: DOMRect) => void} [menu] On a right click, or the menu key.
 * @property {(row: Row, element: HTMLElement) => void} [mark]
 * @property {() => void} [nearEnd]
 */

/** @template Row */
export class Table {
  /** @type {Column<Row>[]} */
  columns = [];
  /** @type {Row[]} */
  rows = [];
  /** The position of the selected row, or -1. */
  cursor = -1;
  head = h("div", { className: "row head", role: "row" });
  body = h("div", { className: "rows", role: "rowgroup" });
  notice = h("p", "notice");

  /** @param {Behaviour<Row>} behaviour */
  constructor(behaviour) {
    this.behaviour = behaviour;
    const role = behaviour.unfold ? "treegrid" : "grid";
    this.element = h("div", { className: "table", role, ariaLabel: behaviour.label, tabIndex: 0 });
    this.element.append(this.head, this.body, this.notice);
    this.element.onscroll = () => this.draw();
    this.element.onkeydown = (event) => this.press(event);
    this.body.onclick = (event) => this.click(event);
    this.body.oncontextmenu = (event) => {
      const row = this.rows[this.indexAt(event)];
      if (!row || !behaviour.menu) return;
      event.preventDefault();
      this.move(this.indexAt(event), true);
      behaviour.menu(row, new DOMRect(event.clientX, event.clientY));
    };
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   * @param {{cursor?: number, empty?: string, width?: number}} [options] `width` is the least, in pixels.
   */
  show(columns, rows, { cursor = -1, empty = "Nothing was measured here.", width = 0 } = {}) {
    Object.assign(this, { columns, rows, cursor });
    const hadFocus = [...this.head.querySelectorAll("button")].findIndex((it) => it.matches(":focus"));
    this.fillRow(this.head, "columnheader", heading);
    this.head.querySelectorAll("button")[hadFocus]?.focus();
    this.element.ariaRowCount = String(rows.length);
    this.element.style.setProperty("--least-width", `${width}px`);
    this.body.style.height = `${rows.length * ROW_HEIGHT}px`;
    this.notice.textContent = empty;
    this.notice.hidden = rows.length > 0;
    this.draw();
  }

  /**
   * Scrolls a row into sight: just so, or else to the middle.
   * @param {number} index
   */
  reveal(index, toMiddle = false) {
    const room = this.element.clientHeight - this.head.offsetHeight - ROW_HEIGHT;
    const [top, now] = [index * ROW_HEIGHT, this.element.scrollTop];
    if (index < 0 || (top >= now && top <= now + room)) return;
    this.element.scrollTop = toMiddle ? top - room / 2 : Math.min(top, Math.max(now, top - room));
    this.draw();
  }

  /**
   * The leading columns of fixed width stay in place when the rest scroll sideways.
   * @param {HTMLElement} element
   * @param {string} role
   * @param {(column: Column<Row>, cell: HTMLElement) => Child} content
   */
  fillRow(element, role, content) {
    const cells = this.columns.map((column) => {
      const cell = h("div", { className: `cell ${column.kind ?? ""}`, role });
      cell.dataset.key = column.key;
      cell.style.flex = column.width ? `0 0 ${column.width}px` : "1 1 0";
      fill(cell, content(column, cell));
      return cell;
    });
    const lead = cells.splice(
      0,
      this.columns.findIndex(({ width }) => !width),
    );
    fill(element, h("div", "lead", ...lead), ...cells);
  }

  draw() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const end = Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS;
    const elements = this.rows.slice(first, end).map((row, offset) => {
      const index = first + offset;
      const element = h("div", { className: "row", role: "row", ariaRowIndex: String(index + 1) });
      element.ariaSelected = String(index === this.cursor);
      element.style.top = `${index * ROW_HEIGHT}px`;
      this.fillRow(element, "gridcell", (column, cell) => column.draw(row, cell));
      this.behaviour.mark?.(row, element);
      return element;
    });
    fill(this.body, ...elements);
    this.element.ariaActiveDescendantElement = elements[this.cursor - first] ?? null;
    if (end >= this.rows.length) this.behaviour.nearEnd?.();
  }

  /** @param {MouseEvent} event */
  indexAt({ clientY }) {
    return Math.floor((clientY - this.body.getBoundingClientRect().top) / ROW_HEIGHT);
  }

  /**
   * The rows are drawn anew after a first click, so a second is known by its count.
   * @param {MouseEvent} event
   */
  click(event) {
    const index = this.indexAt(event);
    if (!this.rows[index] || !getSelection()?.isCollapsed) return;
    if (event.detail === 2) this.behaviour.open?.(this.rows[index]);
    else this.move(index, false);
  }

  /**
   * @param {number} index
   * @param {boolean} byKey
   */
  move(index, byKey) {
    this.cursor = Math.max(0, Math.min(index, this.rows.length - 1));
    this.draw();
    this.reveal(this.cursor);
    this.behaviour.pick?.(this.rows[this.cursor], byKey);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.target !== this.element || event.altKey || this.rows.length === 0) return;
    const { open, unfold, menu } = this.behaviour;
    const row = this.rows[this.cursor];
    const page = Math.floor(this.element.clientHeight / ROW_HEIGHT) - 2;
    const step = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[
      event.key
    ];
    const selected = this.body.querySelector('[aria-selected="true"] .name');
    if (step) this.move(this.cursor + step, true);
    else if (row && open && event.key === "Enter") open(row);
    else if (row && unfold && /^Arrow(Left|Right)$/.test(event.key)) unfold(row, event.key === "ArrowRight");
    else if (selected && menu && /^(m|ContextMenu)$/.test(event.key))
      menu(row, selected.getBoundingClientRect());
    else return;
    event.preventDefault();
  }
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {HTMLElement} cell
 */
function heading({ heading, hint, sort, sorted }, cell) {
  cell.title = hint ?? heading;
  cell.ariaSort = sorted ?? null;
  return sort ? h("button", { type: "button", onclick: sort }, heading) : heading;
}

/**
 * The indentation and the handle of a row of a tree.
 * @param {number} depth
 * @param {boolean | null} isOpen Null for a row without children.
 * @param {() => void} toggle
 */
export function twisty(depth, isOpen, toggle) {
  const handle = h("span", `twisty ${isOpen === null ? "" : isOpen ? "open" : "closed"}`);
  handle.style.marginLeft = `${depth * INDENT}px`;
  handle.onclick = (event) => {
    event.stopPropagation();
    toggle();
  };
  return handle;
}

/** Pixels for each level of a tree. */
export const INDENT = 12;
