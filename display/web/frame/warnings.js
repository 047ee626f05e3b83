// What the reader must know of the recordings, on every screen.

/** @import {Part} from "erprof/types.js" */
import { warnings } from "erprof/data/client.js";
import { fill, h } from "erprof/dom.js";

/** @returns {Part} */
export function warningBanner() {
  const summary = h("summary");
  const list = h("ul");
  const element = h("details", { className: "warnings", hidden: true }, summary, list);
  return {
    element,
    update() {
      if (list.childElementCount === warnings.size) return;
      const all = [...warnings];
      const isNews = !element.hidden;
      element.hidden = false;
      fill(
        summary,
        h("b", {}, all.length > 1 ? `${all.length} warnings` : "Warning"),
        all.at(isNews ? -1 : 0),
      );
      fill(list, ...all.map((text) => h("li", {}, text)));
    },
  };
}
