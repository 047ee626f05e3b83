// Where did it go? What ran, the totals, the hottest functions and the flame graph.

/** @import {Metric, Part, Recording, Views} from "erprof/types.js" */
import { about, ask, metricOf } from "erprof/data/client.js";
import { fill, h, panel, spacer } from "erprof/dom.js";
import { amount, counted, exact, percentChange, trend } from "erprof/format.js";
import { flameScreen } from "erprof/screens/flame.js";
import { functionTable, hottest, whyEmpty } from "erprof/screens/functions.js";
import { fieldText } from "erprof/screens/recordings.js";
import { go, link } from "erprof/state.js";
import { figureColumns, nameColumn } from "erprof/widgets/columns.js";

const HOTTEST = 50;
const MOST_RUNS = 2;
const DIRECT = "What the function asks for itself, or through the standard library";

/** @param {Recording} recording */
function run({ name, fields }) {
  const { Command, Duration, Outcome, Host, Started } = Object.fromEntries(fields);
  const facts = [Duration && `ran ${fieldText(Duration)}`, Outcome, Host && `on ${Host}`, Started];
  const command = String(Command || name);
  return h(
    "div",
    "run",
    h("div", { className: "symbol command", title: command }, command),
    h("div", "faint", [Command && name, ...facts].filter(Boolean).join(" · ")),
  );
}

/**
 * A metric's total, which chooses that metric.
 * @param {Metric} metric
 * @param {Views["totals"][number]} total
 * @param {boolean} isChosen
 */
function tile({ name, title, unit, group }, { values, change }, isChosen) {
  const [before, after] = [values[0], values[values.length - 1]];
  const value =
    after === null
      ? h("span", "value faint", "not recorded")
      : h("span", { className: "value", title: exact(after, unit) }, amount(after, unit));
  const compared = about.isComparing && [
    h("span", "faint", before === null ? "not recorded before" : `from ${amount(before, unit)}`),
    change !== null && h("span", trend(change), ` ${percentChange(change)}`),
  ];
  const hint = group === "Time" ? "The sum over all threads" : "";
  const properties = { className: "tile", value: name, title: hint, ariaPressed: String(isChosen) };
  const element = h(
    "button",
    properties,
    h("span", "faint", title),
    value,
    compared && h("span", {}, ...compared),
  );
  element.onclick = () => go({ metric: name });
  return element;
}

/** @returns {Part} */
export function overviewScreen() {
  const others = about.recordingCount - MOST_RUNS;
  const runs = about.recordings.slice(0, MOST_RUNS).map(run);
  const tiles = h("div", "tiles");
  const more = others > 0 && h("div", "faint", `and ${counted(others, "more recording")}`);
  const all = h("a", {}, "All functions");
  const table = functionTable();
  const title = h("h2");
  const flame = flameScreen();
  const element = h(
    "div",
    "overview",
    h("section", "summary", h("div", "runs", ...runs, more), tiles),
    panel("hottest", [title, spacer(), all], table.element),
    flame.element,
  );
  return {
    element,
    async update(state) {
      const chosen = metricOf(state);
      const [totals, list] = await Promise.all([
        ask(state, { view: "totals" }),
        hottest(state, state.search, HOTTEST),
        flame.update(state),
      ]);
      const shown = about.metrics.flatMap((metric) => {
        const total = totals.find((total) => total.metric === metric.name);
        const isWorthIt = metric === chosen || (metric.isUsual && total?.values.some(Boolean));
        return total && isWorthIt ? tile(metric, total, metric === chosen) : [];
      });
      const hadFocus = tiles.contains(document.activeElement);
      fill(tiles, ...shown);
      if (hadFocus) shown.find(({ value }) => value === chosen.name)?.focus();
      all.href = link({ screen: "functions" });
      const subject = chosen.isTraced ? "call sites" : "functions";
      title.textContent = about.isComparing ? `Most changed ${subject}` : `Hottest ${subject}`;
      const figures = figureColumns(
        "own",
        chosen,
        chosen.isTraced ? { heading: "Direct", hint: DIRECT } : {},
      );
      const columns = [...figures, nameColumn()];
      const cursor = list.rows.findIndex(({ id }) => id === state.fn);
      table.show(columns, list.rows, { cursor, empty: whyEmpty(state, list) });
    },
  };
}
