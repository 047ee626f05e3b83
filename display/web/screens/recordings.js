// All that is known of how the inputs were recorded.

/** @import {Part, Recording} from "erprof/types.js" */
import { about } from "erprof/data/client.js";
import { h, panel } from "erprof/dom.js";
import { amount, counted } from "erprof/format.js";

/** @param {string | number} value A number is a time. */
export const fieldText = (value) => (typeof value === "number" ? amount(value, "seconds") : value);

/** @param {Recording} recording */
function card({ name, fields }) {
  const known = fields.filter(([, value]) => value !== "");
  const items = known.flatMap(([field, value]) => [
    h("dt", {}, field === "Ended" ? "Ended after" : field),
    h("dd", {}, fieldText(value)),
  ]);
  return panel("recording", [h("h2", {}, name)], h("dl", "fields", ...items));
}

/** @returns {Part} */
export function recordingsScreen() {
  const more = about.recordingCount - about.recordings.length;
  const rest = more > 0 && h("p", "notice", `and ${counted(more, "more recording")}`);
  return {
    element: h("div", { className: "recordings", tabIndex: 0 }, ...about.recordings.map(card), rest),
    update() {},
  };
}
