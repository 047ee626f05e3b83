// The timeline's axis, with its pauses and sample points.

/** @import {Span, Timeline} from "erprof/types.js" */
import { h } from "erprof/dom.js";

const MOST_TICKS = 10;

/**
 * A time in seconds, with as many decimals as steps of this length need.
 * @param {number} nanoseconds
 * @param {number} step
 */
export function moment(nanoseconds, step) {
  return `${(nanoseconds / 1e9).toFixed(Math.max(0, Math.min(9 - Math.floor(Math.log10(step)), 9)))} s`;
}

/**
 * Puts an element over a stretch of time.
 * @param {HTMLElement} element
 * @param {Span} span All that is shown.
 * @param {number} from
 */
export function stretch(element, [start, end], from, to = from) {
  /** @param {number} time */
  const share = (time) => (100 * (Math.max(start, Math.min(time, end)) - start)) / (end - start);
  element.style.left = `${share(from)}%`;
  element.style.width = `${share(to) - share(from)}%`;
  return element;
}

/** @param {Span} span */
export function ticks(span) {
  const least = (span[1] - span[0]) / MOST_TICKS;
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  const first = Math.ceil(span[0] / step) * step;
  const times = Array.from(
    { length: Math.ceil((span[1] - least / 2 - first) / step) },
    (_, index) => first + index * step,
  );
  return times.map((time) => stretch(h("span", "tick", moment(time, step)), span, time));
}

/**
 * @param {Timeline} timeline
 * @param {Span} span
 */
export function marks({ marks }, span) {
  return marks.map(([time, label]) => {
    const title = `Sample point${label && ` “${label}”`} at ${moment(time, 1e6)}`;
    return stretch(h("span", { className: "mark", title }), span, time);
  });
}

/**
 * @param {Timeline} timeline
 * @param {Span} span
 */
export function pauses({ pauses }, span) {
  return pauses.map(([from, to]) => stretch(h("span", "pause", "Paused"), span, from, to));
}
