// The heap explorer: the tree of object sets on the left, and the selected set on the right.

/** @import {Sheet} from "erprof/types.js" */
/** @import {State} from "erprof/state.js" */
/** @import {Entry} from "erprof/widgets/sheet.js" */
import { about, askHeap, isLive } from "erprof/data/client.js";
import { button, fill, h, panel, segmented, spacer } from "erprof/dom.js";
import { rowFilters, showSetMenu, snapshotOf } from "erprof/screens/heap-menus.js";
import { go } from "erprof/state.js";
import { showMenu } from "erprof/widgets/menu.js";
import { entriesOf, SheetTable } from "erprof/widgets/sheet.js";

const MOST_ROWS = 2000;

/** @type {[string, string][]} */
const OF_SETS = [
  ["classes", "Classes"],
  ["retained", "Retained"],
  ["dominators", "Dominators"],
  ["paths", "Paths to roots"],
  ["roots", "Roots"],
  ["growth", "Growth"],
  ["functions", "Allocators"],
  ["stacks", "Stacks"],
  ["objects", "Objects"],
];

/** @type {[string, string][]} */
const OF_OBJECTS = [
  ["path", "Path from a root"],
  ["object", "References"],
  ["dominated", "Retains"],
];

/** @type {Sheet} */
const BLANK = { title: [], columns: [], rows: [] };

export class HeapScreen {
  set = "";
  by = "";
  /** The question whose answer is on the right. */
  shown = "";
  ofSets = segmented(OF_SETS, (by) => go({ by }));
  ofObjects = segmented(OF_OBJECTS, (by) => go({ by }));
  back = button("← Objects", () => go({ object: "", by: "objects" }));
  since = h("select", { ariaLabel: "Growth since", onchange: () => go({ since: this.since.value }) });
  caption = h("p", "caption faint");
  filter = button(
    "Filter or compare…",
    () => showSetMenu(this.set, this.filter.getBoundingClientRect()),
    "M",
  );

  sets = new SheetTable(
    {
      label: "Object sets",
      pick: ({ values }, byKey) => go({ set: String(values.set), object: "" }, byKey),
      menu: isLive ? ({ values }, place) => showSetMenu(String(values.set), place) : undefined,
    },
    true,
  );
  breakdown = new SheetTable({
    label: "The selected set",
    open: (entry) => isLive && this.actions(entry)[0]?.run(),
    menu: isLive ? (entry, place) => this.menu(entry, place) : undefined,
  });
  element = h(
    "div",
    "heap",
    panel("sets", [h("h2", {}, "Object sets"), spacer(), isLive && this.filter], this.sets.element),
    panel(
      "breakdown",
      [this.back, this.ofSets.element, this.ofObjects.element, spacer(), this.since],
      this.caption,
      this.breakdown.element,
    ),
  );

  /** @param {State} state */
  async update({ set, by, object, since }) {
    const before = await askHeap({ view: "sets" });
    const isKnown = entriesOf(before).some(({ values }) => values.set === set);
    const views = object ? OF_OBJECTS : OF_SETS;
    this.set = isKnown ? set : (about.heap ?? "");
    this.by = (views.find(([name]) => name === by) ?? views[0])[0];
    this.ofSets.show(this.by);
    this.ofObjects.show(this.by);
    this.ofSets.element.hidden = Boolean(object);
    this.ofObjects.element.hidden = this.back.hidden = !object;
    this.showSets(before, since);
    const of = this.by === "growth" ? this.since.value || null : object || undefined;
    const question = { view: "breakdown", set: this.set, by: { kind: this.by, of }, limit: MOST_ROWS };
    const key = JSON.stringify([question, this.sets.entries.find(({ values }) => values.set === this.set)]);
    if (key === this.shown) return;
    const absent = (/** @type {Error} */ { message }) => ({ ...BLANK, message });
    const sheet = await askHeap(question).catch(absent);
    const cut = sheet.rows.length >= MOST_ROWS ? [`The first ${MOST_ROWS} rows`] : [];
    this.shown = key;
    this.caption.textContent = this.caption.title = [...sheet.title, ...cut].join(" · ");
    this.breakdown.element.scrollTop = 0;
    this.breakdown.show(sheet, { empty: "message" in sheet ? sheet.message : undefined });
  }

  /**
   * @param {Sheet} sets
   * @param {string} since
   */
  showSets(sets, since) {
    this.sets.show(sets, { isSelected: ({ values }) => values.set === this.set });
    this.sets.table.reveal(this.sets.table.cursor);
    const others = this.sets.entries.filter(
      ({ depth, values }) => depth === 0 && values.set !== snapshotOf(this.set),
    );
    const options = others.map(({ values: { set } }) =>
      h("option", { value: String(set), selected: set === since }, `Since snapshot ${set}`),
    );
    fill(this.since, h("option", { value: "" }, "Since the last"), ...options);
    this.since.hidden = this.by !== "growth" || !isLive;
  }

  /** @param {Entry} entry */
  actions(entry) {
    const object = String(entry.values.object ?? "");
    if (!object) return rowFilters(this.set, this.by, entry);
    return OF_OBJECTS.map(([by, label]) => ({ label, run: () => go({ object, by }) }));
  }

  /**
   * @param {Entry} entry
   * @param {DOMRect} place
   */
  menu(entry, place) {
    const actions = this.actions(entry);
    if (actions.length === 0) showSetMenu(this.set, place);
    else
      showMenu(place, [
        [entry.values.object ? `Object ${entry.values.object}` : "Keep the objects", actions],
      ]);
  }
}
