// The lanes of the timeline: which are shown, what they are called, and their curves.

/** @import {Lane, Timeline, Unit} from "erprof/types.js" */
import { blankContext } from "erprof/dom.js";
import { amount } from "erprof/format.js";

const USUAL_SHARE = 0.98;
const NAMES = { heap: "Heap size", resident: "Resident memory", collector: "GC pauses" };

/** @param {Lane} lane */
const isThread = ({ pick }) => pick[1] > 0;

/** @param {Lane} lane */
const isProcess = ({ kind, pick }) => kind === "metric" && pick[0] > 0 && pick[1] === 0;

/** @param {Lane} lane */
const size = ({ totals }) => Math.max(...totals);

/**
 * Leaves out the lanes that would only repeat another: an only thread's, and the sum of one process.
 * The busiest processes come first, and within each the busiest threads.
 * @param {Timeline} timeline
 */
export function shownLanes({ lanes, omitted }) {
  const threads = Map.groupBy(lanes.filter(isThread), ({ pick }) => pick[0]);
  const isAlone = lanes.filter(isProcess).length === 1;
  const shown = lanes.filter((lane) => {
    if (isThread(lane)) return omitted > 0 || threads.get(lane.pick[0])?.length !== 1;
    return lane.kind !== "metric" || lane.pick[0] > 0 || !isAlone;
  });
  const processes = new Map(lanes.filter(isProcess).map((lane) => [lane.pick[0], size(lane)]));
  /** @param {Lane} lane */
  const rank = (lane) => [
    Number(isAlone && isProcess(lane)),
    processes.get(lane.pick[0]) ?? Number.MAX_VALUE,
    lane.pick[0],
    isThread(lane) ? size(lane) : Number.MAX_VALUE,
  ];
  return shown.sort(
    (a, b) =>
      rank(b)
        .map((value, level) => value - rank(a)[level])
        .find(Boolean) ?? 0,
  );
}

/**
 * @param {Lane} lane
 * @returns {[string, string]} Its name, and what tells it from its namesakes.
 */
export function laneName(lane) {
  if (lane.kind !== "metric") return [NAMES[lane.kind], lane.kind === "collector" ? "" : "peak"];
  if (lane.pick[0] === 0) return ["All processes", ""];
  const fallback = isThread(lane) ? `Thread ${lane.pick[1]}` : `Process ${lane.pick[0]}`;
  return [lane.name || fallback, lane.number ? `${isThread(lane) ? "TID" : "PID"} ${lane.number}` : ""];
}

/**
 * A value of a lane's series. Times come as shares of the time that passed.
 * @param {number} value
 * @param {Unit} unit
 */
export const reading = (value, unit) =>
  unit === "seconds" ? `${Math.round(value * 100)}%` : amount(value, unit);

/**
 * Draws each side of a lane in a band of its own.
 * @param {HTMLCanvasElement} canvas
 * @param {Lane} lane
 * @param {Unit} unit
 * @param {DOMRect} box
 */
export function drawLane(canvas, lane, unit, { width, height }) {
  const context = blankContext(canvas, width, height);
  const values = lane.series.flat().sort((a, b) => a - b);
  // A time is settled in lumps now and then, which must not set the scale.
  const processors = Math.max(1, Math.round(values[Math.floor(values.length * USUAL_SHARE)] ?? 0));
  const top = unit === "seconds" ? processors : Math.max(...values, Number.MIN_VALUE);
  const band = height / lane.series.length;
  context.fillStyle = getComputedStyle(canvas).color;
  lane.series.forEach((series, side) => {
    const [base, step] = [(side + 1) * band, width / series.length];
    context.globalAlpha = side + 1 < lane.series.length ? 0.45 : 0.9;
    context.beginPath();
    context.moveTo(0, base);
    series.forEach((value, column) => {
      const y = base - (value > 0 ? Math.max(1, Math.min(value / top, 1) * (band - 2)) : 0);
      context.lineTo(column * step, y);
      context.lineTo((column + 1) * step, y);
    });
    context.lineTo(width, base);
    context.fill();
  });
}
