// Every function, with its exclusive and inclusive values.

/** @import {FunctionList, FunctionRow, Order, Part} from "erprof/types.js" */
/** @import {State} from "erprof/state.js" */
import { about, ask, metricOf } from "erprof/data/client.js";
import { h, panel, spacer } from "erprof/dom.js";
import { amount, counted } from "erprof/format.js";
import { go, refresh } from "erprof/state.js";
import { figureColumns, nameColumn, OBJECT_COLUMN, sorting } from "erprof/widgets/columns.js";
import { Table } from "erprof/widgets/table.js";

const FIRST_ROWS = 200;

/**
 * @param {State} state
 * @returns {Order}
 */
function usualOrder(state) {
  const group = metricOf(state).isTraced ? "total" : "own";
  return { group, figure: about.isComparing ? "swing" : "before", reversed: false };
}

/**
 * The order that the URL spells as `-total.change`.
 * @param {State} state
 */
function orderOf(state) {
  const [, minus, group, figure] = /^(-?)(own|total|name)\.(before|after|change)$/.exec(state.sort) ?? [];
  return group ? /** @type {Order} */ ({ group, figure, reversed: minus === "-" }) : usualOrder(state);
}

/** @param {Order} order */
const sort = ({ group, figure, reversed }) => go({ sort: `${reversed ? "-" : ""}${group}.${figure}` });

/**
 * The functions with the most of their own. Of traced functions, their callers tell more.
 * @param {State} state
 * @param {string} search
 * @param {number} limit
 */
export function hottest(state, search, limit) {
  const view = metricOf(state).isTraced ? "sites" : "functions";
  return ask(state, { view, search, order: { ...usualOrder(state), group: "own" }, limit });
}

/**
 * The function that a screen about one function shows: the selected one, or else the hottest.
 * @param {State} state
 */
export async function subjectOf(state) {
  if (state.fn !== null) return state.fn;
  const { rows } = await hottest(state, "", 1);
  if (rows.length === 0) throw new Error("Nothing was measured here.");
  go({ fn: rows[0].id }, true);
  return rows[0].id;
}

/** @param {FunctionList} list */
const among = ({ held }) => (held ? ` among the ${amount(held, "count")} that this report holds` : "");

/**
 * What stands in place of a list without rows.
 * @param {State} state
 * @param {FunctionList} list
 */
export const whyEmpty = ({ search }, list) =>
  search ? `No function${among(list)} has that in its name.` : undefined;

/**
 * A table in which a click selects a function, and a double click shows its callers.
 * @param {() => void} [nearEnd]
 * @returns {Table<FunctionRow>}
 */
export function functionTable(nearEnd) {
  return new Table({
    label: "Functions",
    pick: (/** @type {FunctionRow} */ { id }, byKey) => go({ fn: id }, byKey),
    open: ({ id }) => go({ fn: id, screen: "callers" }),
    nearEnd,
  });
}

/** @returns {Part} */
export function functionsScreen() {
  let limit = FIRST_ROWS;
  /** @type {number | null} */
  let revealed = null;
  const lengthen = () => {
    if (table.rows.length < limit) return;
    limit *= 4;
    refresh();
  };
  const table = functionTable(lengthen);
  const status = h("span", "status");
  return {
    element: panel("functions", [h("h2", {}, "Functions"), spacer(), status], table.element),
    async update(state) {
      const [metric, order] = [metricOf(state), orderOf(state)];
      const list = await ask(state, { view: "functions", search: state.search, order, limit });
      const { rows, count } = list;
      const columns = [
        ...figureColumns("own", metric, { order, sort }),
        ...figureColumns("total", metric, { order, sort }),
        { ...nameColumn(), ...sorting(order, { group: "name", figure: "before", reversed: false }, sort) },
        OBJECT_COLUMN,
      ];
      status.textContent = counted(count, "function") + among(list);
      const cursor = rows.findIndex(({ id }) => id === state.fn);
      table.show(columns, rows, {
        cursor,
        empty: whyEmpty(state, list),
      });
      if (cursor < 0 && state.fn !== null && state.fn !== revealed && rows.length === limit) {
        return lengthen();
      }
      if (state.fn !== revealed) table.reveal(cursor, true);
      revealed = state.fn;
    },
  };
}
