// Zooms to a frame when it is clicked, and marks the frames that a search matches.
"use strict";

const CHARACTER_WIDTH = 7.25;

/**
 * @typedef {object} Frame
 * @property {Element} group
 * @property {Element} box
 * @property {Element} label
 * @property {string} name
 * @property {string} fill
 * @property {number} start
 * @property {number} value
 * @property {number} y
 */

/** @type {Frame[]} Callers come before their callees. */
const boxes = Array.from(document.querySelectorAll("#frames > g"), (group) => {
  const [title, box, label] = group.children;
  const text = title.textContent ?? "";
  return {
    group,
    box,
    label,
    name: text.slice(0, text.lastIndexOf(" (")),
    fill: box.getAttribute("fill") ?? "",
    start: Number(group.getAttribute("data-start")),
    value: Number(group.getAttribute("data-value")),
    y: Number(box.getAttribute("y")),
  };
});
const [left, fullWidth] = ["x", "width"].map((name) => Number(boxes[0]?.box.getAttribute(name)));
const link = /** @type {Element} */ (document.getElementById("search"));

/** @param {Frame} focus */
function zoom(focus) {
  const scale = fullWidth / focus.value;
  for (const { group, box, label, name, start, value, y } of boxes) {
    const from = Math.max(start, focus.start);
    const width = (Math.min(start + value, focus.start + focus.value) - from) * scale;
    group.setAttribute("display", width > 0 ? "inline" : "none");
    if (width <= 0) continue;
    const x = left + (from - focus.start) * scale;
    const columns = Math.floor((width - 5) / CHARACTER_WIDTH);
    group.setAttribute("opacity", y > focus.y ? "0.55" : "1");
    box.setAttribute("x", String(x));
    box.setAttribute("width", String(width));
    label.setAttribute("x", String(x + 3));
    label.textContent = name.length <= columns ? name : columns < 3 ? "" : `${name.slice(0, columns - 1)}…`;
  }
}

/** @param {string} text */
function search(text) {
  let [matched, end] = [0, 0];
  for (const { box, name, fill, start, value } of boxes) {
    const matches = text !== "" && name.toLowerCase().includes(text.toLowerCase());
    box.setAttribute("fill", matches ? "#c4a5fa" : fill);
    if (matches && start >= end) [matched, end] = [matched + value, start + value];
  }
  link.textContent = text ? `${text}: ${((100 * matched) / (boxes[0]?.value ?? 1)).toFixed(2)}%` : "Search";
}

for (const frame of boxes) frame.group.addEventListener("click", () => zoom(frame));
link.addEventListener("click", () => search(prompt("Mark the functions whose names contain") ?? ""));
search("");
