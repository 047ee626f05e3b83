// The flame graph, with its controls.

/** @import {Part} from "erprof/types.js" */
/** @import {State} from "erprof/state.js" */
import { ask, isLive, showsChange, stackedMetricOf } from "erprof/data/client.js";
import { button, fill, h, panel, segmented, spacer } from "erprof/dom.js";
import { counted } from "erprof/format.js";
import { go } from "erprof/state.js";
import { inlineFigures } from "erprof/widgets/columns.js";
import { Flame } from "erprof/widgets/flame.js";
import { legend } from "erprof/widgets/flame-colours.js";

/** Chooses whether trees start from the outermost functions or the innermost. */
export function directionSwitch() {
  /** @type {[boolean, string][]} */
  const directions = [
    [false, "Top down"],
    [true, "Inverted"],
  ];
  return segmented(directions, (inverted) => go({ inverted, zoom: [] }));
}

/** @param {State} state */
function swatches(state) {
  return legend(showsChange(state)).map(([colour, meaning]) => {
    const swatch = h("span", "swatch", meaning);
    swatch.style.setProperty("--swatch", colour);
    return swatch;
  });
}

/**
 * What the search has found.
 * @param {State} state
 */
export async function found(state) {
  const { count, total } = await ask(state, { view: "search", text: state.search });
  return [
    h("span", "found", `${counted(count, "function")} found: `, inlineFigures(total, stackedMetricOf(state))),
  ];
}

/** @returns {Part} */
export function flameScreen() {
  const flame = new Flame();
  const direction = directionSwitch();
  /** @type {[boolean, string][]} */
  const sides = [
    [true, "Before"],
    [false, "After"],
  ];
  const side = segmented(sides, (before) => go({ before }));
  side.element.title = "Whose values give the widths";
  const reset = button("Zoom out", () => go({ zoom: [] }), "Esc");
  const status = h("span", "status");
  const tools = [direction.element, side.element, reset, spacer(), status];
  return {
    element: panel("flame-panel", tools, flame.element),
    async update(state) {
      direction.show(state.inverted);
      side.show(state.before);
      side.element.hidden = !showsChange(state);
      reset.disabled = state.zoom.length === 0;
      const [notes] = await Promise.all([
        state.search && isLive ? found(state) : swatches(state),
        flame.update(state),
      ]);
      fill(status, ...notes);
    },
  };
}
