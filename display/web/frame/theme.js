// Light or dark: as the system is, until the user chooses.

import { h } from "erprof/dom.js";
import { refresh } from "erprof/state.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

export const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);

/** The button that changes the theme. Canvases do not follow style sheets, so they are drawn again. */
export function themeButton() {
  system.addEventListener("change", refresh);
  const onclick = () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    refresh();
  };
  const label = "Switch between light and dark";
  return h("button", { className: "button round theme", title: label, ariaLabel: label, onclick });
}
