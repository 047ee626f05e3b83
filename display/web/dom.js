// Builds elements. Strings only ever become text nodes, so no name can be taken for markup.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} [properties] Or only the classes.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children with those of these that are present.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * @param {string} label
 * @param {(event: MouseEvent) => void} onclick
 * @param {string} [title]
 */
export function button(label, onclick, title = "") {
  return h("button", { type: "button", className: "button", title, onclick }, label);
}

/**
 * A row of buttons of which one is pressed.
 * @template T
 * @param {[T, string][]} choices Each value with its label.
 * @param {(value: T) => void} choose
 */
export function segmented(choices, choose) {
  const buttons = choices.map(([value, label]) => button(label, () => choose(value)));
  return {
    element: h("div", { className: "segmented", role: "group" }, ...buttons),
    /** @param {T} chosen */
    show(chosen) {
      choices.forEach(([value], index) => {
        buttons[index].ariaPressed = String(value === chosen);
      });
    },
  };
}

/**
 * A bordered region under a heading.
 * @param {string} name Its class.
 * @param {Child[]} heading
 * @param {Child[]} body
 */
export function panel(name, heading, ...body) {
  return h("section", `panel ${name}`, h("header", "toolbar", ...heading), ...body);
}

export const spacer = () => h("span", "spacer");

/**
 * Sizes a canvas's pixels to its box, and gives a blank context that draws in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function blankContext(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}
