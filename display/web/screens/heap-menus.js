// The pop-up menus of the heap explorer: every way to make a set of objects from another.

/** @import {Question} from "erprof/types.js" */
/** @import {Item} from "erprof/widgets/menu.js" */
/** @import {Entry} from "erprof/widgets/sheet.js" */
import { askHeap, changeHeap } from "erprof/data/client.js";
import { amount, printable } from "erprof/format.js";
import { go, refresh } from "erprof/state.js";
import { showChooser, showFailure, showMenu, showPrompt } from "erprof/widgets/menu.js";
import { entriesOf } from "erprof/widgets/sheet.js";

const MOST_CHOICES = 100_000;

/** For each breakdown: the filters that take one of its rows, each with its label. */
const FILTERS = {
  classes: [
    ["class", "Of class"],
    ["referencing", "Referencing class"],
    ["referenced_by", "Referenced by class"],
  ],
  functions: [
    ["allocated_by", "Allocated by function"],
    ["allocated_under", "Allocated under function"],
  ],
  stacks: [["stack", "Allocated on stack"]],
};

const SET_FILTERS = [
  ["intersect", "Also in set"],
  ["referencing_set", "Referencing set"],
  ["referenced_by_set", "Referenced by set"],
  ["retained_by", "Retained by set"],
];

/** @type {Record<string, keyof typeof FILTERS | undefined>} What the rows of each breakdown name. */
const ROWS = {
  classes: "classes",
  retained: "classes",
  growth: "classes",
  functions: "functions",
  stacks: "stacks",
};

/** @param {string} set */
export const snapshotOf = (set) => set.split(".")[0];

/**
 * Marks the page busy until some work is done, and says why if it fails.
 * @param {Promise<void>} work
 */
function attend(work) {
  document.body.ariaBusy = "true";
  work.catch(showFailure).finally(refresh);
}

/**
 * Changes the tree of sets, and selects the first that was made.
 * @param {Question} question
 */
function perform(question, otherwise = question.set) {
  attend(changeHeap(question).then(([set = otherwise]) => go({ set, object: "" })));
}

/**
 * @param {string} set
 * @param {string} kind
 * @param {string} [of]
 */
const refine = (set, kind, of) => perform({ view: "refine", set, filter: { kind, of } });

/** @param {Entry} entry */
const keyOf = ({ values }) => String(values.set ?? values.stack ?? values.name);

/**
 * An item that first asks for one row of a table.
 * @param {string} label
 * @param {Question} question
 * @param {(key: string) => void} take
 * @returns {Item}
 */
function choosing(label, question, take, mayType = false) {
  const choose = async () => {
    const entries = entriesOf(await askHeap(question)).filter(({ isTotal }) => !isTotal);
    const choices = entries.map((entry) => ({
      label: printable([entry.values.set ?? [], entry.values.name].flat().join("  ")),
      detail: entry.values.bytes === null ? "" : amount(Number(entry.values.bytes), "bytes"),
      run: () => take(keyOf(entry)),
    }));
    showChooser(label, choices, mayType ? take : undefined);
  };
  return { label: `${label}…`, run: () => attend(choose()) };
}

/**
 * @param {string} set
 * @param {DOMRect} place
 */
export function showSetMenu(set, place) {
  const byRow = Object.entries(FILTERS).flatMap(([by, filters]) =>
    filters.map(([kind, label]) => {
      const among = kind.startsWith("referenc") ? snapshotOf(set) : set;
      const question = { view: "breakdown", set: among, by: { kind: by }, limit: MOST_CHOICES };
      return choosing(label, question, (of) => refine(set, kind, of), kind === "allocated_under");
    }),
  );
  const sets = { view: "sets" };
  const bySet = SET_FILTERS.map(([kind, label]) => choosing(label, sets, (of) => refine(set, kind, of)));
  const lost = { label: "Lost: reachable from no root", run: () => refine(set, "lost") };
  const compare = choosing("Compare with set", sets, (other) => perform({ view: "compare", set, other }));
  const rename = () => showPrompt("Name this set", "", (name) => perform({ view: "rename", set, name }));
  const remove = () => perform({ view: "remove", set }, snapshotOf(set));
  const own = [
    { label: "Rename…", run: rename },
    { label: "Remove", run: remove },
  ];
  showMenu(place, [
    ["Keep the objects", [...byRow, lost]],
    ["With another set", [compare, ...bySet]],
    ["This set", set === snapshotOf(set) ? [] : own],
  ]);
}

/**
 * The filters that take a row of a breakdown. The first keeps just the row's objects.
 * @param {string} set
 * @param {string} by
 * @param {Entry} entry
 * @returns {Item[]}
 */
export function rowFilters(set, by, entry) {
  const rows = Object.hasOwn(ROWS, by) && !entry.isTotal && ROWS[by];
  return (rows ? FILTERS[rows] : []).map(([kind, label]) => ({
    label: `${label} ${printable(keyOf(entry))}`,
    run: () => refine(set, kind, keyOf(entry)),
  }));
}
