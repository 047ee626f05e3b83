// The timeline. Dragging a range on it, or picking its lanes, filters every view.

/** @import {Lane, Pick, Timeline, Unit} from "erprof/types.js" */
/** @import {State} from "erprof/state.js" */
import { about, ask, isLive, stackedMetricOf } from "erprof/data/client.js";
import { fill, h, spacer } from "erprof/dom.js";
import { amount, counted, exact, NOTHING } from "erprof/format.js";
import { drawLane, laneName, reading, shownLanes } from "erprof/frame/lanes.js";
import { rangeTools } from "erprof/frame/range-tools.js";
import { marks, moment, pauses, stretch, ticks } from "erprof/frame/ruler.js";
import { isDark } from "erprof/frame/theme.js";
import { screenOf } from "erprof/screens/all.js";
import { current, go } from "erprof/state.js";
import { hideTooltip, showTooltip } from "erprof/widgets/tooltip.js";

const DRAG_PIXELS = 3;
const LANE_HEIGHT = 22;
const LANES_IN_SIGHT = 4.5;

/** @typedef {{lane: Lane, unit: Unit, element: HTMLElement, total: HTMLElement, canvas: HTMLCanvasElement}} Row */

export class TimelinePanel {
  /** @type {Timeline | null} */
  timeline = null;
  /** @type {Row[]} */
  rows = [];
  wasDark = isDark();
  tools = rangeTools();
  hint = h("span", "faint hint");
  ruler = h("div", "ruler");
  range = h("div", "range");
  overlay = h("div", "overlay");
  lanes = h("div", "lanes");
  heading = h("span", "totals-heading");
  body = h("div", "timeline-body", h("div", "chart", this.ruler, this.heading, this.lanes, this.overlay));
  fold = h("button", { className: "fold", ariaExpanded: "true" }, "Timeline");
  element = h("section", "timeline");

  constructor() {
    const toolbar = h("header", "toolbar", this.fold, this.hint, spacer(), isLive && this.tools.element);
    this.element.append(toolbar, this.body);
    this.fold.onclick = () => {
      this.body.hidden = !this.body.hidden;
      this.fold.ariaExpanded = String(!this.body.hidden);
    };
    this.overlay.onpointerdown = (event) => isLive && event.button === 0 && this.drag(event);
    this.overlay.onpointermove = (event) => this.describe(event);
    this.overlay.onpointerleave = hideTooltip;
    new ResizeObserver(() => this.draw()).observe(this.overlay);
  }

  /** @param {State} state */
  async update(state) {
    const unfiltered = { ...state, range: null, picks: [], mode: "" };
    // The warnings say why a damaged recording has no timeline.
    const asked = screenOf(state).showsProfile && ask(unfiltered, { view: "timeline", span: state.span });
    const timeline = asked && (await asked.catch(() => null));
    this.element.hidden = !timeline || (!timeline.span && shownLanes(timeline).length < 2);
    if (!timeline) return;
    if (timeline !== this.timeline || this.wasDark !== isDark())
      this.build(timeline, stackedMetricOf(state).unit);
    this.tools.show(state, timeline.span);
    this.range.hidden = !state.range;
    if (state.range && timeline.span) stretch(this.range, timeline.span, ...state.range);
    const { range } = state;
    const lanes = range ? await ask({ ...unfiltered, range }, { view: "lanes" }) : timeline.lanes;
    const totals = new Map(lanes.map((lane) => [keyOf(lane), lane.totals]));
    this.heading.textContent = range ? "In the range" : "Whole run";
    for (const row of this.rows) {
      const { lane, element } = row;
      showTotals(row, totals.get(keyOf(lane)) ?? [], stackedMetricOf(state).sides);
      const isPicked = state.picks.some((pick) => pick.join() === lane.pick.join());
      const counts = state.picks.some((pick) => overlap(pick, lane.pick)) || state.picks.length === 0;
      element.classList.toggle("left-out", !counts);
      element.children[0].ariaPressed = lane.kind === "metric" ? String(isPicked) : null;
    }
  }

  /**
   * @param {Timeline} timeline
   * @param {Unit} unit
   */
  build(timeline, unit) {
    const { span, omitted } = timeline;
    Object.assign(this, { timeline, wasDark: isDark() });
    const units = /** @type {const} */ ({
      metric: unit,
      heap: "bytes",
      resident: "bytes",
      collector: "seconds",
    });
    this.rows = shownLanes(timeline).map((lane) => row(lane, units[lane.kind]));
    const rest = omitted > 0 && h("div", "lane faint rest", `and ${counted(omitted, "smaller thread")}`);
    fill(this.lanes, ...this.rows.map(({ element }) => element), rest);
    fill(this.ruler, ...(span ? [...ticks(span), ...marks(timeline, span)] : []));
    fill(this.overlay, ...(span ? [...pauses(timeline, span), this.range] : []));
    this.element.classList.toggle("timeless", !span);
    this.body.style.height = `${(Math.min(this.rows.length, LANES_IN_SIGHT) + (span ? 1 : 0)) * LANE_HEIGHT + 4}px`;
    const advice = span ? "Drag to select a range; click a name to pick it" : "Click a name to pick it";
    const sides = about.isComparing && span ? "Before is drawn above after. " : "";
    this.hint.textContent = sides + (isLive ? advice : "To filter by time or thread, use display gui");
    this.draw();
  }

  draw() {
    const box = this.rows[0]?.canvas.getBoundingClientRect();
    if (box?.width > 0) for (const { canvas, lane, unit } of this.rows) drawLane(canvas, lane, unit, box);
  }

  /**
   * The time under the pointer, rounded as far as a pixel allows.
   * @param {PointerEvent} event
   */
  timeAt({ clientX }) {
    const [start, end] = this.timeline?.span ?? [0, 1];
    const { left, width } = this.overlay.getBoundingClientRect();
    const share = Math.max(0, Math.min((clientX - left) / width, 1));
    const step = 10 ** Math.max(0, Math.floor(Math.log10((end - start) / width)));
    const round = share === 1 ? Math.ceil : Math.floor;
    return { share, step, time: round((start + share * (end - start)) / step) * step };
  }

  /** @param {PointerEvent} start */
  drag(start) {
    const span = this.timeline?.span;
    if (!span) return;
    /** @type {(event: PointerEvent) => [number, number]} */
    const rangeTo = (event) => {
      const times = [this.timeAt(start).time, this.timeAt(event).time];
      return [Math.min(...times), Math.max(...times)];
    };
    const dragging = new AbortController();
    const { signal } = dragging;
    this.overlay.setPointerCapture(start.pointerId);
    this.overlay.addEventListener(
      "pointermove",
      (event) => {
        stretch(this.range, span, ...rangeTo(event)).hidden = false;
      },
      { signal },
    );
    this.overlay.addEventListener(
      "pointerup",
      (event) => {
        this.range.hidden = Math.abs(event.clientX - start.clientX) <= DRAG_PIXELS;
        go({ range: this.range.hidden ? null : rangeTo(event) });
      },
      { signal },
    );
    this.overlay.addEventListener("lostpointercapture", () => dragging.abort(), { signal });
  }

  /** @param {PointerEvent} event */
  describe(event) {
    const row = this.rows[Math.floor((event.clientY - this.lanes.getBoundingClientRect().top) / LANE_HEIGHT)];
    if (!row) return hideTooltip();
    const { share, step, time } = this.timeAt(event);
    const at = (/** @type {number[]} */ series) => series[Math.floor(share * series.length)] ?? 0;
    const values = row.lane.series.map((series) => reading(at(series), row.unit)).join(" → ");
    const what = row.lane.kind === "metric" ? `${stackedMetricOf(current()).title}: ` : "";
    const title = `${laneName(row.lane).join(" ")} at ${moment(time, step)}`;
    showTooltip(event, h("div", "faint", title), h("div", {}, what, h("b", {}, values)));
  }
}

/**
 * Whether two picks share a thread.
 * @param {Pick} a
 * @param {Pick} b
 */
const overlap = (a, b) => a.every((number, level) => number === 0 || b[level] === 0 || number === b[level]);

/**
 * A click picks one lane, or none if it was the only one. With Shift or Ctrl it adds or removes one.
 * @param {Pick} pick
 * @param {MouseEvent} event
 */
function toggle(pick, { shiftKey, ctrlKey, metaKey }) {
  const { picks } = current();
  const others = picks.filter((other) => other.join() !== pick.join());
  const wasPicked = others.length < picks.length;
  if (pick[0] === 0) go({ picks: [] });
  else if (shiftKey || ctrlKey || metaKey) go({ picks: wasPicked ? others : [...others, pick] });
  else go({ picks: wasPicked && others.length === 0 ? [] : [pick] });
}

/**
 * @param {Lane} lane
 * @param {Unit} unit
 * @returns {Row}
 */
function row(lane, unit) {
  const [name, detail] = laneName(lane);
  const label = h("button", "lane-name", h("span", "label", name), h("span", "faint", detail));
  label.title = `${name} ${detail}`;
  label.disabled = !isLive || lane.kind !== "metric";
  label.onclick = (event) => toggle(lane.pick, event);
  const total = h("span", "lane-total");
  const canvas = h("canvas");
  const isNested = lane.pick[1] > 0 || lane.kind !== "metric";
  const element = h("div", `lane ${lane.kind} ${isNested ? "nested" : ""}`, label, total, canvas);
  return { lane, unit, element, total, canvas };
}

/** @param {Lane} lane */
const keyOf = ({ kind, pick }) => [kind, ...pick].join();

/**
 * @param {Row} row
 * @param {number[]} totals
 * @param {boolean[]} sides Whether each recorded the metric.
 */
function showTotals({ lane, unit, total }, totals, sides) {
  const isKnown = (/** @type {number} */ side) =>
    lane.kind === "metric" ? sides[side] : lane.totals[side] > 0;
  const spell = (/** @type {typeof amount} */ format) =>
    totals.map((value, side) => (isKnown(side) ? format(value, unit) : NOTHING)).join(" → ");
  total.textContent = spell(amount);
  total.title = (lane.kind === "heap" || lane.kind === "resident" ? "At most " : "") + spell(exact);
}
