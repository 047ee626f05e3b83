// A pop-up menu, and the dialogs that its items lead to.

import { button, fill, h } from "erprof/dom.js";

const MOST_CHOICES = 200;

/** @typedef {{label: string, run: () => void}} Item */

/**
 * Shows a dialog until it closes. The browser keeps the focus inside it, and gives it back.
 * @param {HTMLDialogElement} dialog
 */
export function present(dialog) {
  dialog.addEventListener("close", () => dialog.remove());
  dialog.addEventListener("pointerdown", (event) => event.target === dialog && dialog.close());
  dialog.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = /** @type {HTMLElement[]} */ ([...dialog.querySelectorAll("input, button")]);
    if (!step) return;
    event.preventDefault();
    stops.at((stops.findIndex((stop) => stop.matches(":focus")) + step) % stops.length)?.focus();
  });
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {HTMLDialogElement} dialog
 * @param {Item} item
 * @param {string} [detail]
 */
function entry(dialog, { label, run }, detail) {
  const onclick = () => {
    dialog.close();
    run();
  };
  const properties = { className: "item", role: "menuitem", title: label, onclick };
  return h("button", properties, h("span", "label", label), detail && h("span", "faint", detail));
}

/**
 * @param {DOMRect} place
 * @param {[string, Item[]][]} sections Each under its heading.
 */
export function showMenu(place, sections) {
  const dialog = h("dialog", "menu");
  const entries = sections.flatMap(([heading, items]) => [
    items.length > 0 && h("h3", {}, heading),
    ...items.map((item) => entry(dialog, item)),
  ]);
  dialog.append(h("div", { role: "menu" }, ...entries));
  present(dialog);
  dialog.style.left = `${Math.max(0, Math.min(place.left, innerWidth - dialog.offsetWidth - 8))}px`;
  dialog.style.top = `${Math.max(0, Math.min(place.bottom + 2, innerHeight - dialog.offsetHeight - 8))}px`;
}

/**
 * Lets the user choose among many, by typing a part of a label.
 * @param {string} title
 * @param {(Item & {detail: string})[]} choices
 * @param {(text: string) => void} [other] Takes text that no label holds.
 */
export function showChooser(title, choices, other) {
  const list = h("div", { className: "choices", role: "menu" });
  const input = h("input", { type: "text", placeholder: "Type to narrow the list", ariaLabel: title });
  const dialog = h("dialog", "sheet-dialog", h("div", {}, h("h2", {}, title), input, list));
  const narrow = () => {
    const found = choices.filter(({ label }) => label.toLowerCase().includes(input.value.toLowerCase()));
    const typed = other && input.value && { label: `“${input.value}”`, run: () => other(input.value) };
    const entries = found.slice(0, MOST_CHOICES).map((choice) => entry(dialog, choice, choice.detail));
    fill(list, ...entries, typed && entry(dialog, typed));
    if (list.childElementCount === 0) list.append(h("p", "notice", "There is nothing to choose."));
  };
  input.oninput = narrow;
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    list.querySelector("button")?.click();
  };
  narrow();
  present(dialog);
}

/**
 * @param {string} title
 * @param {string} value
 * @param {(text: string) => void} take
 */
export function showPrompt(title, value, take) {
  const input = h("input", { type: "text", value, ariaLabel: title });
  const accept = () => {
    dialog.close();
    take(input.value);
  };
  const dialog = h("dialog", "sheet-dialog", h("div", {}, h("h2", {}, title), input, button("Done", accept)));
  input.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    accept();
  };
  present(dialog);
  input.select();
}

/** @param {Error} error */
export function showFailure({ message }) {
  const dialog = h("dialog", { className: "sheet-dialog", role: "alertdialog" });
  dialog.append(
    h(
      "div",
      {},
      h("h2", {}, "That did not work"),
      h("p", {}, message),
      button("Close", () => dialog.close()),
    ),
  );
  present(dialog);
}
