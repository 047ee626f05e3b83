// The keys that work everywhere, and the list of all keys.

import { button, h } from "erprof/dom.js";
import { SCREENS, screenOf } from "erprof/screens/all.js";
import { current, go } from "erprof/state.js";
import { present } from "erprof/widgets/menu.js";

const KEYS = [
  [SCREENS.length > 9 ? "1 – 9, 0" : `1 – ${SCREENS.length}`, "Go to a screen"],
  ["/", "Search for functions"],
  ["M", "Choose the metric; in the heap explorer, open the menu"],
  ["I", "Invert the flame graph and the call tree"],
  ["↑ ↓ ← →", "Move among rows and frames; fold and unfold"],
  ["Enter", "Zoom into a frame, or open a row"],
  ["Esc", "Undo the search, then the zoom, then the selections"],
  ["Alt ←", "Go back"],
];

export function showHelp() {
  const rows = KEYS.flatMap(([key, meaning]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, meaning)]);
  const dialog = h("dialog", "sheet-dialog");
  dialog.append(
    h(
      "div",
      {},
      h("h2", {}, "Keys"),
      h("dl", "fields", ...rows),
      button("Close", () => dialog.close()),
    ),
  );
  present(dialog);
}

/** Hands the keys to the screen's table or picture. */
export function focusScreen() {
  const main = document.querySelector("main");
  const target = main?.querySelector(".flame") ?? main?.querySelector('[tabindex="0"]');
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

function undoOne() {
  const { search, zoom, range, picks } = current();
  if (search) go({ search: "" });
  else if (zoom.length > 0 && document.querySelector(".flame")) go({ zoom: [] });
  else if (range || picks.length > 0) go({ range: null, picks: [], span: null });
  else go({ fn: null, object: "" });
}

/** @type {Record<string, () => void>} */
const ACTIONS = {
  "/": () => document.getElementById("search")?.focus(),
  "?": showHelp,
  m: () => document.getElementById("metric")?.focus(),
  i: () => screenOf(current()).showsProfile && go({ inverted: !current().inverted, zoom: [] }),
  Escape: undoOne,
  ...Object.fromEntries(SCREENS.map(({ name }, index) => [(index + 1) % 10, () => go({ screen: name })])),
};

export function listenToKeys() {
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isTaken = event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey;
    if (isTaken || document.querySelector("dialog[open]")) return;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      if (key === "Escape" && target.id === "search") go({ search: "" });
      if (key === "Escape" || (key === "Enter" && target.id === "search")) focusScreen();
    } else if (Object.hasOwn(ACTIONS, key)) {
      event.preventDefault();
      ACTIONS[key]();
    }
  });
}
