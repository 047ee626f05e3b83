// The view, which lives in the URL's fragment so that Back, reloading and sharing all work.

/** @import {Pick, Span} from "erprof/types.js" */

/**
 * @typedef {object} State
 * @property {string} screen
 * @property {string} metric Blank for the first.
 * @property {string} mode Java's view mode; blank for the first.
 * @property {number | null} fn The selected function.
 * @property {string} search
 * @property {Span | null} range The selected time.
 * @property {Pick[]} picks The selected threads.
 * @property {Span | null} span The time that the timeline shows.
 * @property {boolean} inverted
 * @property {number[]} zoom The functions that lead to the flame graph's widest frame.
 * @property {boolean} before Whether a differential flame graph has the first side's widths.
 * @property {string} sort
 * @property {boolean} around Whether the call graph has only the stacks of the selected function.
 * @property {string} set The selected set of heap objects.
 * @property {string} by How it is broken down.
 * @property {string} since The snapshot that its growth is measured from.
 * @property {string} object The heap object that is open.
 */

/**
 * How a value is spelled in the URL. Whatever cannot be read counts as absent.
 * @template T
 * @typedef {{read: (text: string) => T, write: (value: T) => string}} Codec
 */

/**
 * @param {string} text
 * @param {string} separator
 */
function numbers(text, separator) {
  const words = text.split(separator);
  return words.every((word) => /^\d{1,15}$/.test(word)) ? words.map(Number) : [];
}

/** @type {Codec<string>} */
const TEXT = { read: (text) => text, write: (text) => text };

/** @type {Codec<boolean>} */
const FLAG = { read: (text) => text === "1", write: (flag) => (flag ? "1" : "") };

/** @type {Codec<Span | null>} */
const SPAN = {
  read(text) {
    const [from, to] = numbers(text, "-");
    return from < to ? [from, to] : null;
  },
  write: (span) => span?.join("-") ?? "",
};

/** @type {{[Key in keyof State]: Codec<State[Key]>}} */
const CODECS = {
  screen: TEXT,
  metric: TEXT,
  mode: TEXT,
  fn: { read: (text) => numbers(text, ".")[0] ?? null, write: (id) => String(id ?? "") },
  search: TEXT,
  range: SPAN,
  picks: {
    read: (text) =>
      text.split("_").flatMap((word) => {
        const [process, thread = 0] = numbers(word, ".");
        return process ? [/** @type {Pick} */ ([process, thread])] : [];
      }),
    write: (picks) => picks.map((pick) => pick.join(".")).join("_"),
  },
  span: SPAN,
  inverted: FLAG,
  zoom: { read: (text) => numbers(text, "."), write: (path) => path.join(".") },
  before: FLAG,
  sort: TEXT,
  around: FLAG,
  set: TEXT,
  by: TEXT,
  since: TEXT,
  object: TEXT,
};

function read() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(CODECS).map(([key, codec]) => [key, codec.read(given.get(key) ?? "")]);
  return /** @type {State} */ (Object.fromEntries(entries));
}

/**
 * @template {keyof State} Key
 * @param {State} view
 * @param {Key} key
 */
const spell = (view, key) => [key, CODECS[key].write(view[key])];

let state = read();

/** @type {(state: State) => void} */
let listener = () => {};

export const current = () => state;

/**
 * The fragment of the view that these changes lead to.
 * @param {Partial<State>} changes
 */
export function link(changes) {
  const view = { ...state, ...changes };
  const entries = /** @type {(keyof State)[]} */ (Object.keys(CODECS)).map((key) => spell(view, key));
  return `#${new URLSearchParams(entries.filter(([, text]) => text))}`;
}

/**
 * Changes the view. Small steps, such as each letter of a search, `replace` the last in the history.
 * @param {Partial<State>} changes
 */
export function go(changes, replace = false) {
  const target = link(changes);
  if (target === link({})) return;
  history[replace ? "replaceState" : "pushState"](null, "", target);
  refresh();
}

/** Shows the view that the URL names, even if it has not changed. */
export function refresh() {
  state = read();
  listener(state);
}

/**
 * Calls `show` now, and after each change.
 * @param {(state: State) => void} show
 */
export function watch(show) {
  listener = show;
  addEventListener("popstate", refresh);
  refresh();
}
