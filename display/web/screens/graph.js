// The call graph, which the executable lays out as SVG.

/** @import {Part} from "erprof/types.js" */
import { ask, isLive, matches, namesOf, showsChange } from "erprof/data/client.js";
import { button, h, panel, segmented, spacer } from "erprof/dom.js";
import { isDark } from "erprof/frame/theme.js";
import { subjectOf } from "erprof/screens/functions.js";
import { go } from "erprof/state.js";
import { PanZoom } from "erprof/widgets/pan-zoom.js";

/** @param {Element | null} element */
const idOf = (element) => Number(element?.getAttribute("data-key"));

/**
 * The picture without its legend, of which the lines on what is shown are kept.
 * @param {string} svg
 */
function parse(svg) {
  const picture = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  const lines = [...picture.querySelectorAll(".legend text")].map(({ textContent }) => textContent);
  for (const part of picture.querySelectorAll(":scope > title, .background, .legend")) part.remove();
  for (const title of picture.querySelectorAll(".node > title")) {
    title.textContent = title.textContent.replace(/.*/, () => namesOf(idOf(title.parentElement)).name);
  }
  const drawing = /** @type {SVGGElement} */ (picture.firstElementChild);
  const place = drawing.transform.baseVal.getItem(0);
  const { e: margin, f: top } = place.matrix;
  place.setTranslate(margin, margin);
  picture.setAttribute("height", String(Number(picture.getAttribute("height")) - top + margin));
  picture.removeAttribute("viewBox");
  return { picture, legend: lines.filter((line) => line && !line.startsWith("Dropped")).join(" · ") };
}

/**
 * The node with the largest value of its own, which has the largest letters.
 * @param {Element} picture
 */
function hottestNode(picture) {
  const size = (/** @type {Element} */ text) => Number(text.getAttribute("font-size"));
  return [...picture.querySelectorAll(".node text")].sort((a, b) => size(b) - size(a))[0]?.parentElement;
}

/** @returns {Part} */
export function graphScreen() {
  const view = new PanZoom();
  view.element.ariaLabel = "Call graph";
  view.element.onclick = ({ target, detail }) => {
    const node = /** @type {Element} */ (target).closest(".node");
    if (node && !view.wasDragged) go({ fn: idOf(node), ...(detail === 2 && { screen: "callers" }) });
  };
  /** @type {[boolean, string][]} */
  const scopes = [
    [false, "Whole profile"],
    [true, "Around the selected function"],
  ];
  const scope = segmented(scopes, (around) => go({ around }));
  const note = h("span", "faint hint");
  const zooms = [
    button("−", () => view.zoom(0.8)),
    button("+", () => view.zoom(1.25)),
    button("Fit", () => view.fit()),
  ];
  const tools = [isLive && scope.element, note, spacer(), h("div", "segmented", ...zooms)];
  /** @type {string | undefined} */
  let shown;
  return {
    element: panel("graph", tools, view.element),
    async update(state) {
      scope.show(state.around);
      const { svg } = await ask(state, { view: "graph", id: state.around ? await subjectOf(state) : null });
      const isNew = svg !== shown;
      if (isNew) {
        const { picture, legend } = svg
          ? parse(svg)
          : { picture: h("p", "notice", "There is nothing to draw."), legend: "" };
        note.textContent = legend && (showsChange(state) ? `Change in ${legend}` : legend);
        view.show(picture);
        shown = svg;
      }
      view.stage.classList.toggle("dark", isDark());
      for (const node of view.stage.querySelectorAll(".node")) {
        node.classList.toggle("selected", idOf(node) === state.fn);
        node.classList.toggle("unmatched", !matches(idOf(node), state.search));
      }
      const selected = view.stage.querySelector(".selected") ?? (isNew && hottestNode(view.stage));
      if (selected) view.reveal(selected);
    },
  };
}
