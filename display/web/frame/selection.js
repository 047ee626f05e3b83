// The foot of the page: the selected function, with its whole name.

/** @import {Part} from "erprof/types.js" */
import { ask, metricOf, namesOf } from "erprof/data/client.js";
import { button, fill, h } from "erprof/dom.js";
import { screenOf } from "erprof/screens/all.js";
import { go } from "erprof/state.js";
import { costList } from "erprof/widgets/columns.js";

/** @returns {Part} */
export function selectionBar() {
  const element = h("footer", { className: "selection", ariaLive: "polite" });
  const name = h("button", { className: "symbol whole-name", title: "Show or hide the whole name" });
  name.onclick = () => name.classList.toggle("unfolded");
  const clear = button("Deselect", () => go({ fn: null }));
  return {
    element,
    async update(state) {
      element.hidden = !screenOf(state).showsProfile;
      if (element.hidden) return;
      if (state.fn === null) {
        return fill(element, h("span", "faint", "Select a function, and it stays selected on every screen."));
      }
      // A report lacks the figures of the smallest functions, but has their names.
      const costs = await ask(state, { view: "function", id: state.fn }).catch(() => null);
      const { name: whole, object, file } = namesOf(state.fn);
      const origin = [object, file?.split("/").at(-1)].filter(Boolean).join(" · ");
      name.textContent = whole;
      fill(
        element,
        name,
        h("span", { className: "faint origin", title: file ?? "" }, origin),
        costs && costList(costs, metricOf(state)),
        clear,
      );
    },
  };
}
