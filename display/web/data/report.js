// Looks answers up in a one-file report, under the keys that `src/web/report.rs` gave them.

/** @import {Backend, FunctionRow, Glossary, Order, Outcome, Question, Views} from "erprof/types.js" */

import { isFound } from "erprof/data/search.js";

/** @type {Outcome} */
const ABSENT = {
  error: "This report holds such views only for the hottest functions. `display gui` has all.",
};

/** @param {string} base64 */
async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return /** @type {[Record<string, Outcome>, Glossary]} */ (await new Response(text).json());
}

/**
 * Orders rows as the server would.
 * @param {Order} order
 * @param {(row: FunctionRow) => string} nameOf
 * @returns {(a: FunctionRow, b: FunctionRow) => number}
 */
function comparator({ group, figure, reversed }, nameOf) {
  /** @type {(a: FunctionRow, b: FunctionRow) => number} */
  const byName = (a, b) => Number(nameOf(a) > nameOf(b)) - Number(nameOf(a) < nameOf(b));
  const direction = reversed ? -1 : 1;
  if (group === "name") return (a, b) => direction * byName(a, b);
  /** @param {FunctionRow} row */
  const rank = ({ [group]: [before, , after = before, , change = 0] }) =>
    ({ before, after, change, swing: Math.abs(change) })[figure];
  return (a, b) => direction * (rank(b) - rank(a)) || byName(a, b);
}

/**
 * @param {string} base64
 * @returns {Promise<Backend>}
 */
export async function openReport(base64) {
  const [outcomes, { names, warnings }] = await unpack(base64);
  /** @param {FunctionRow} row */
  const nameOf = (row) => names[row.id].name;

  /**
   * @param {Views["functions"]} all
   * @param {Question} question
   */
  function list(all, { search = "", order, limit }) {
    const rows = all.rows.filter((row) => isFound(names[row.id], search));
    if (order) rows.sort(comparator(order, nameOf));
    return {
      rows: rows.slice(0, limit),
      count: rows.length,
      held: all.rows.length < all.count ? all.rows.length : undefined,
    };
  }

  /**
   * @param {string} prefix
   * @param {Question} question
   * @returns {Outcome | undefined}
   */
  function profile(prefix, question) {
    const listed = (view = "functions") =>
      /** @type {Views["functions"]} */ (outcomes[`${prefix}/${view}`].answer);
    switch (question.view) {
      case "functions":
      case "sites":
        return { answer: list(listed(question.view), question) };
      case "function": {
        const row = listed().rows.find(({ id }) => id === question.id);
        return row && { answer: row };
      }
      case "flame":
      case "tree":
        return outcomes[`${prefix}/${question.inverted ? "inverted" : "tree"}`];
      default:
        return outcomes[[prefix, question.view, question.id ?? []].flat().join("/")];
    }
  }

  return async ({ topic, scope, question }) => {
    if (!question) return { ...outcomes[topic], names, warnings };
    if (scope) return profile(`${scope.mode ?? ""}/${scope.metric}`, question) ?? ABSENT;
    const key = question.by ? `${question.set}/${question.by.kind}` : question.view;
    return outcomes[`heap/${key}`] ?? { error: "This report lacks that view. `display gui` has all." };
  };
}
