// The selected time and threads, as fields and buttons above the timeline.

/** @import {Span} from "erprof/types.js" */
/** @import {State} from "erprof/state.js" */
import { button, h } from "erprof/dom.js";
import { current, go } from "erprof/state.js";

export function rangeTools() {
  /** @type {Span} */
  let shown = [0, 0];
  const [from, to] = ["From", "To"].map((label) =>
    h("input", { type: "number", min: "0", step: "any", ariaLabel: `${label}, in seconds` }),
  );
  from.onchange = to.onchange = () => {
    const bounds = [from, to].map(({ value }, end) => (value ? Math.round(Number(value) * 1e9) : shown[end]));
    go({ range: from.value || to.value ? [Math.max(0, Math.min(...bounds)), Math.max(...bounds)] : null });
  };
  const fields = h("span", "range-fields", "From", from, "to", to, "s");
  const picked = h("span", "chip");
  const zoomIn = button("Zoom to range", () => go({ span: current().range }));
  const clear = button("Show all", () => go({ range: null, picks: [], span: null }));
  return {
    element: h("div", "range-tools", picked, fields, zoomIn, clear),
    /**
     * @param {State} state
     * @param {Span | null} span
     */
    show({ range, picks, span: zoomed }, span) {
      shown = span ?? shown;
      [from, to].forEach((field, end) => {
        field.value = range ? String(range[end] / 1e9) : "";
        field.placeholder = (shown[end] / 1e9).toFixed(3);
      });
      fields.hidden = zoomIn.hidden = !span;
      fields.classList.toggle("active", range !== null);
      picked.textContent = `${picks.length} ${picks.length === 1 ? "lane" : "lanes"} picked`;
      picked.hidden = picks.length === 0;
      zoomIn.disabled = !range || range.join() === zoomed?.join();
      clear.disabled = !range && !zoomed && picks.length === 0;
    },
  };
}
