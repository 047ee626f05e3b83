// The one tooltip, which follows the pointer.

/** @import {Child} from "erprof/dom.js" */
import { fill, h } from "erprof/dom.js";

const GAP = 14;

export const tooltip = h("div", { className: "tooltip", role: "tooltip", hidden: true });

/**
 * @param {{clientX: number, clientY: number}} place
 * @param {Child[]} content
 */
export function showTooltip({ clientX, clientY }, ...content) {
  fill(tooltip, ...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.max(0, Math.min(clientX + GAP, innerWidth - width - GAP));
  const top = clientY + GAP + height < innerHeight ? clientY + GAP : Math.max(0, clientY - GAP - height);
  tooltip.style.translate = `${left}px ${top}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
