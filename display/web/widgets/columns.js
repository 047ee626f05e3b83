// The columns that tables of a profile share: figures, and the names of functions.

/** @import {Costs, Figures, Metric, Order, Unit} from "erprof/types.js" */
/** @import {Column} from "erprof/widgets/table.js" */
import { about, matches, namesOf, shortName } from "erprof/data/client.js";
import { h } from "erprof/dom.js";
import { amount, change, exact, NOTHING, percent, trend } from "erprof/format.js";

export const GROUPS = {
  own: { heading: "Self", hint: "Exclusive: in the function's own code" },
  total: { heading: "Total", hint: "Inclusive: with all that it calls" },
};

/**
 * The content of a cell that shows an amount, or a change of one.
 * @param {HTMLElement} cell
 * @param {number} value
 * @param {Unit} unit
 */
export function drawAmount(cell, value, unit, isChange = false) {
  cell.title = exact(value, unit);
  if (isChange || value === 0) cell.classList.add(trend(value));
  return (isChange ? change : amount)(value, unit);
}

/**
 * The content of a cell that shows a percentage over a bar.
 * @param {HTMLElement} cell
 * @param {number} value
 */
export function drawPercent(cell, value) {
  cell.style.setProperty("--share", `${value}%`);
  return value > 0 && percent(value);
}

/** @type {Record<string, ["before" | "after" | "change", number, string][]>} */
const PARTS = {
  single: [
    ["before", 0, ""],
    ["before", 1, "%"],
  ],
  compared: [
    ["before", 0, "before"],
    ["after", 2, "after"],
    ["change", 4, "Change"],
  ],
};

/**
 * A value and its share; or, in a comparison, both values and the change.
 * @template {Partial<Costs>} Row
 * @param {keyof Costs} group
 * @param {Metric} metric
 * @param {{heading?: string, hint?: string, order?: Order, sort?: (order: Order) => void}} [options]
 * @returns {Column<Row>[]}
 */
export function figureColumns(
  group,
  { unit, sides },
  { heading = GROUPS[group].heading, hint = GROUPS[group].hint, order, sort } = {},
) {
  const parts = PARTS[about.isComparing ? "compared" : "single"];
  const isKnown = { before: sides[0], after: sides[1], change: sides.every(Boolean) };
  return parts
    .slice(0, unit === "quotient" && !about.isComparing ? 1 : undefined)
    .map(([figure, index, word]) => ({
      key: `${group}.${index}`,
      heading: word === "%" || word === "Change" ? word : `${heading} ${word}`.trim(),
      hint,
      width: word === "%" ? 68 : about.isComparing ? 96 : 86,
      kind: word === "%" ? "number share" : "number",
      ...(order && sort && word !== "%" && sorting(order, { group, figure, reversed: false }, sort)),
      draw({ [group]: figures }, cell) {
        if (!figures?.length || !isKnown[figure]) return "";
        return word === "%"
          ? drawPercent(cell, figures[1])
          : drawAmount(cell, figures[index], unit, index === 4);
      },
    }));
}

/**
 * Makes a column sort by `own`, and the other way round if it does already.
 * @param {Order} order
 * @param {Order} own
 * @param {(order: Order) => void} sort
 * @returns {Pick<Column<unknown>, "sort" | "sorted">}
 */
export function sorting(order, own, sort) {
  const isSorted = order.group === own.group && order.figure.replace("swing", "change") === own.figure;
  const isDescending = order.reversed === (own.group === "name");
  return {
    sort: () => sort({ ...own, reversed: isSorted && order.figure !== "swing" && !order.reversed }),
    sorted: isSorted ? (isDescending ? "descending" : "ascending") : undefined,
  };
}

/**
 * A function's short name, with the whole in its title.
 * @param {number} id
 * @param {string} search
 */
export function functionName(id, search = "") {
  const className = search && matches(id, search) ? "symbol match" : "symbol";
  // Where room is short, the scope gives way first.
  const [, scope, own] =
    /^((?!<static>|.*\._omp_fn\.).*(?:::|\.)(?=[^:.{]+(?:::\{.*)?$)|)(.*)$/s.exec(shortName(id)) ?? [];
  return h(
    "span",
    { className, title: namesOf(id).name },
    h("span", "scope", scope),
    h("span", "label", own),
  );
}

/**
 * @template {{id: number}} Row
 * @param {string} [search]
 * @returns {Column<Row>}
 */
export function nameColumn(search) {
  return { key: "name", heading: "Function", kind: "name", draw: (row) => functionName(row.id, search) };
}

/** @type {Column<{id: number | null}>} */
export const OBJECT_COLUMN = {
  key: "object",
  heading: "Object",
  width: 170,
  kind: "faint",
  draw: ({ id }) => id !== null && namesOf(id).object,
};

/**
 * Figures as a line of text.
 * @param {Figures} figures
 * @param {Metric} metric
 */
export function inlineFigures([before, share, after, , delta], { unit, sides }) {
  const last = after ?? before;
  const value = sides.at(-1) ? h("b", { title: exact(last, unit) }, amount(last, unit)) : NOTHING;
  const remark = about.isComparing
    ? sides.every(Boolean) && h("span", trend(delta), change(delta, unit))
    : unit !== "quotient" && h("span", "faint", percent(share));
  const first = about.isComparing && `${sides[0] ? amount(before, unit) : NOTHING} → `;
  return h("span", "figures", first, value, remark && " ", remark);
}

/**
 * The exclusive and inclusive figures, each after its heading.
 * @param {Costs} costs
 * @param {Metric} metric
 * @param {(keyof Costs)[]} groups
 */
export function costList(costs, metric, groups = ["own", "total"]) {
  const items = groups.flatMap((group) => [
    h("dt", { title: GROUPS[group].hint }, GROUPS[group].heading),
    h("dd", group, inlineFigures(costs[group], metric)),
  ]);
  return h("dl", "costs", ...items);
}
