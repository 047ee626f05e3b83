// A flame graph on a canvas, with its root at the top. Only the levels in sight are drawn.

/** @import {State} from "erprof/state.js" */
/** @import {Frame} from "erprof/widgets/flame-layout.js" */
import { ask, matches, namesOf, shortName, showsChange, stackedMetricOf } from "erprof/data/client.js";
import { CallTree } from "erprof/data/tree.js";
import { blankContext, h } from "erprof/dom.js";
import { current, go } from "erprof/state.js";
import { costList } from "erprof/widgets/columns.js";
import { colourOf, colourOfChange, faded, INK } from "erprof/widgets/flame-colours.js";
import { layOut, neighbour } from "erprof/widgets/flame-layout.js";
import { hideTooltip, showTooltip } from "erprof/widgets/tooltip.js";

const LEVEL_HEIGHT = 19;
const PADDING = 4;
const LEAST_LETTERS = 3;
const REST_NAME = "Smaller calls";

export class Flame {
  tree = new CallTree([]);
  focus = 0;
  showsChange = false;
  /** Which of a node's figures gives its width. */
  figure = 0;
  /** @type {Frame[][]} */
  levels = [];
  /** @type {number[]} The path of the frame that the arrow keys move. */
  cursor = [];
  canvas = h("canvas");
  sheet = h("div", "sheet", this.canvas);
  notice = h("p", { className: "notice", hidden: true }, "Nothing was measured here.");
  element = h("div", { className: "flame", tabIndex: 0, role: "application", ariaLabel: "Flame graph" });

  constructor() {
    this.element.append(this.sheet, this.notice);
    this.element.onscroll = () => this.draw();
    this.element.onkeydown = (event) => this.press(event);
    this.element.onblur = this.canvas.onpointerleave = hideTooltip;
    this.canvas.onpointermove = (event) => this.describe(this.frameAt(event), event);
    this.canvas.onclick = (event) => this.zoom(this.frameAt(event));
    new ResizeObserver(() => this.arrange()).observe(this.element);
  }

  /** @param {State} state */
  async update(state) {
    const before = this.tree.nodes.length > 0 ? this.tree.path(this.focus).join() : "";
    this.tree = CallTree.of(await ask(state, { view: "flame", inverted: state.inverted, focus: state.zoom }));
    this.focus = this.tree.find(state.zoom);
    this.showsChange = showsChange(state);
    const isAfter = stackedMetricOf(state).sides[1] && !(this.showsChange && state.before);
    this.figure = isAfter ? 2 : 0;
    this.arrange();
    if (this.tree.path(this.focus).join() !== before) this.reveal(this.tree.path(this.focus).length, 0.5);
  }

  /** @param {number} node */
  size(node) {
    return this.tree.nodes[node].total[this.figure];
  }

  arrange() {
    if (this.tree.nodes.length === 0 || !this.element.isConnected) return;
    this.levels = layOut(this.tree, this.focus, (node) => this.size(node), this.sheet.clientWidth);
    this.sheet.style.height = `${this.levels.length * LEVEL_HEIGHT}px`;
    this.notice.hidden = this.size(this.focus) > 0;
    this.draw();
  }

  /**
   * Scrolls a level into the upper `part` of what is in sight.
   * @param {number} depth
   * @param {number} part
   */
  reveal(depth, part) {
    const { scrollTop, clientHeight } = this.element;
    const top = depth * LEVEL_HEIGHT;
    if (top < scrollTop || top + 2 * LEVEL_HEIGHT > scrollTop + clientHeight * part) {
      this.element.scrollTop = top - clientHeight * (part - 0.4);
      this.draw();
    }
  }

  /** The colour of each frame, by its function or by its change. */
  painter() {
    const { nodes } = this.tree;
    /** @type {Map<number, string>} */
    const known = new Map();
    const changes = this.showsChange
      ? this.levels.flat().map(({ node }) => Math.abs(nodes[node].total[4]))
      : [];
    const largest = changes.reduce((most, change) => Math.max(most, change), Number.MIN_VALUE);
    /** @type {(node: number, id: number) => string} */
    return (node, id) => {
      if (this.showsChange) return colourOfChange(nodes[node].total, largest);
      const colour = known.get(id) ?? colourOf(id);
      known.set(id, colour);
      return colour;
    };
  }

  draw() {
    const { search, fn } = current();
    const height = Math.min(this.element.clientHeight, this.levels.length * LEVEL_HEIGHT);
    const top = Math.max(0, Math.min(this.element.scrollTop, this.levels.length * LEVEL_HEIGHT - height));
    const context = blankContext(this.canvas, this.sheet.clientWidth, height);
    const { color, fontFamily, fontSize } = getComputedStyle(this.canvas);
    this.canvas.style.height = `${height}px`;
    this.canvas.style.top = `${top}px`;
    Object.assign(context, { font: `${fontSize} ${fontFamily}`, textBaseline: "middle", strokeStyle: color });
    const letter = context.measureText("m").width;
    const [paint, focusDepth] = [this.painter(), this.tree.ancestry(this.focus).length - 1];
    const inSight = this.levels.slice(
      Math.floor(top / LEVEL_HEIGHT),
      Math.ceil((top + height) / LEVEL_HEIGHT),
    );
    for (const { node, depth, x, width } of inSight.flat()) {
      const { id } = this.tree.nodes[node];
      const y = depth * LEVEL_HEIGHT - top;
      const isLit = id !== null && (!search || (node > 0 && matches(id, search)));
      const left = Math.round(x);
      const drawn = Math.max(Math.round(x + width) - left - 1, 0.6);
      context.globalAlpha = depth < focusDepth ? 0.6 : 1;
      context.fillStyle = isLit ? paint(node, id) : faded();
      context.fillRect(left, y, drawn, LEVEL_HEIGHT - 1);
      if (id !== null && id === fn) {
        context.lineWidth = 1.5;
        context.strokeRect(left + 0.75, y + 0.75, Math.max(drawn - 1.5, 0), LEVEL_HEIGHT - 2.5);
      }
      const room = Math.floor((drawn - 1.5 * PADDING) / letter);
      if (room < LEAST_LETTERS) continue;
      context.globalAlpha = isLit ? 1 : 0.55;
      context.fillStyle = isLit && !this.showsChange ? INK : color;
      context.fillText(id === null ? "…" : fit(shortName(id), room), left + PADDING, y + LEVEL_HEIGHT / 2);
    }
  }

  /** @param {MouseEvent} event */
  frameAt({ clientX, clientY }) {
    const { left, top } = this.sheet.getBoundingClientRect();
    const level = this.levels[Math.floor((clientY - top) / LEVEL_HEIGHT)];
    return level?.find(({ x, width }) => x <= clientX - left && clientX - left < x + width);
  }

  /**
   * @param {Frame | undefined} frame
   * @param {{clientX: number, clientY: number}} place
   */
  describe(frame, place) {
    this.canvas.style.cursor = frame ? "pointer" : "";
    if (!frame) return hideTooltip();
    const node = this.tree.nodes[frame.node];
    const { name, object, file } = node.id === null ? { name: REST_NAME } : namesOf(node.id);
    const hasOwn = node.id !== null && frame.node > 0 && !current().inverted;
    showTooltip(
      place,
      h("div", "symbol", name),
      h("div", "faint", [object, file].filter(Boolean).join(" · ")),
      costList(node, stackedMetricOf(current()), hasOwn ? ["own", "total"] : ["total"]),
    );
  }

  /** @param {Frame | undefined} frame */
  zoom(frame) {
    if (!frame) return;
    this.cursor = this.tree.path(frame.node);
    hideTooltip();
    go({ zoom: this.cursor, fn: this.cursor.at(-1) ?? current().fn });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.altKey || !/^(Arrow|Enter)/.test(event.key) || this.levels.length === 0) return;
    event.preventDefault();
    const [frames, node] = [this.levels.flat(), this.tree.find(this.cursor)];
    const from = frames.find((frame) => frame.node === node) ?? frames[this.tree.path(this.focus).length];
    if (event.key === "Enter") return this.zoom(from);
    const next = neighbour(this.levels, this.tree, from, event.key);
    const to = next && this.tree.nodes[next.node].id !== null ? next : from;
    this.cursor = this.tree.path(to.node);
    this.reveal(to.depth, 1);
    const { left, top } = this.sheet.getBoundingClientRect();
    this.describe(to, { clientX: left + to.x, clientY: top + (to.depth + 0.5) * LEVEL_HEIGHT });
    go({ fn: this.cursor.at(-1) ?? null }, true);
  }
}

/**
 * Shortens a name: unnamed code to its address, the rest by their outer scopes and then from the end.
 * @param {string} whole
 * @param {number} room In letters.
 */
function fit(whole, room) {
  if (whole.length <= room) return whole;
  const name = whole.replace(/^<static>(@\w+) .*/, "$1");
  if (name.length <= room) return name;
  const tails = [...name.matchAll(/(?:::|\.|\/)(?=[A-Za-z_~])/g)].map((it) =>
    name.slice(it.index + it[0].length),
  );
  const tail = tails.find(({ length }) => length < room);
  return tail ? `…${tail}` : `${(tails.at(-1) ?? name).slice(0, room - 1)}…`;
}
