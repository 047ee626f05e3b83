// Who calls the selected function, and whom it calls.

/** @import {PanelRow, Part} from "erprof/types.js" */
import { ask, metricOf, shortName } from "erprof/data/client.js";
import { fill, h, panel } from "erprof/dom.js";
import { subjectOf } from "erprof/screens/functions.js";
import { go } from "erprof/state.js";
import { figureColumns, functionName, nameColumn } from "erprof/widgets/columns.js";
import { Table } from "erprof/widgets/table.js";

/**
 * @param {string} kind
 * @param {string} phrase What stands before the function's name in the heading.
 */
function half(kind, phrase) {
  /** @param {PanelRow} row */
  const open = ({ id, isOwn }) => go(isOwn ? { screen: "source" } : { fn: id });
  /** @type {Table<PanelRow>} */
  const table = new Table({ label: kind, pick: (row, byKey) => byKey || open(row), open });
  const title = h("h2");
  return { table, title, phrase, element: panel(kind, [title], table.element) };
}

/** @returns {Part} */
export function callersScreen() {
  const halves = { callers: half("callers", "Callers of"), callees: half("callees", "Callees of") };
  return {
    element: h("div", "halves", halves.callers.element, halves.callees.element),
    async update(state) {
      const id = await subjectOf(state);
      const rows = await ask(state, { view: "callers", id });
      const hint = `The part of the total of ${shortName(id)} that passes along this call`;
      const figures = figureColumns("total", metricOf(state), { heading: "Cost", hint });
      const name = {
        ...nameColumn(),
        draw: (/** @type {PanelRow} */ row) =>
          row.isOwn ? h("span", "own-code", "Its own code") : functionName(row.id, state.search),
      };
      for (const kind of /** @type {const} */ (["callers", "callees"])) {
        const { table, title, phrase } = halves[kind];
        fill(title, `${phrase} `, functionName(id));
        table.show([...figures, name], rows[kind]);
      }
    },
  };
}
