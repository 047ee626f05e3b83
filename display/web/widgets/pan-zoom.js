// Lets a picture be dragged, and zoomed by the wheel, the keys or buttons.

import { fill, h } from "erprof/dom.js";

const [LEAST_SCALE, MOST_SCALE] = [0.05, 3];
const READABLE_SCALE = 0.9;
const KEY_STEP = 60;
const DRAG_PIXELS = 4;

export class PanZoom {
  x = 0;
  y = 0;
  scale = 1;
  /** Whether the last press of the pointer was a drag, and so no click. */
  wasDragged = false;
  stage = h("div", "stage");
  element = h("div", { className: "pan-zoom", tabIndex: 0 }, this.stage);

  constructor() {
    this.element.onwheel = (event) => {
      event.preventDefault();
      const { left, top } = this.element.getBoundingClientRect();
      const factor = Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 500));
      this.zoom(factor, event.clientX - left, event.clientY - top);
    };
    this.element.onpointerdown = (start) => this.drag(start);
    this.element.onkeydown = (event) => {
      const pan = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
      const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
      if (event.altKey || event.ctrlKey || event.metaKey || !(pan || factor)) return;
      event.preventDefault();
      if (pan) this.place(this.x + pan[0] * KEY_STEP, this.y + pan[1] * KEY_STEP, this.scale);
      if (factor) this.zoom(factor);
    };
  }

  /** @param {PointerEvent} start */
  drag(start) {
    const [{ x, y }, dragging] = [this, new AbortController()];
    this.wasDragged = false;
    /** @param {PointerEvent} event */
    const follow = ({ clientX, clientY }) => {
      const [dx, dy] = [clientX - start.clientX, clientY - start.clientY];
      this.wasDragged ||= Math.hypot(dx, dy) > DRAG_PIXELS;
      if (this.wasDragged) this.place(x + dx, y + dy, this.scale);
    };
    addEventListener("pointermove", follow, { signal: dragging.signal });
    for (const end of ["pointerup", "pointercancel"]) {
      addEventListener(end, () => dragging.abort(), { signal: dragging.signal });
    }
  }

  /**
   * Shows a picture from its top, no smaller than can be read.
   * @param {Element} picture
   */
  show(picture) {
    fill(this.stage, picture);
    this.fit(READABLE_SCALE);
  }

  fit(leastScale = LEAST_SCALE) {
    const { clientWidth: width, clientHeight: height } = this.element;
    const { offsetWidth, offsetHeight } = this.stage;
    const scale = Math.max(leastScale, Math.min(1, width / offsetWidth, height / offsetHeight));
    this.place((width - offsetWidth * scale) / 2, Math.max(0, (height - offsetHeight * scale) / 2), scale);
  }

  /**
   * Brings a part of the picture to the middle, unless it is in sight.
   * @param {Element} part
   */
  reveal(part) {
    const [box, room] = [part.getBoundingClientRect(), this.element.getBoundingClientRect()];
    const dx =
      box.left < room.left || box.right > room.right ? room.left + room.right - box.left - box.right : 0;
    const dy =
      box.top < room.top || box.bottom > room.bottom ? room.top + room.bottom - box.top - box.bottom : 0;
    this.place(this.x + dx / 2, this.y + dy / 2, this.scale);
  }

  /**
   * Keeps one point in place.
   * @param {number} factor
   */
  zoom(factor, x = this.element.clientWidth / 2, y = this.element.clientHeight / 2) {
    const scale = Math.max(LEAST_SCALE, Math.min(this.scale * factor, MOST_SCALE));
    this.place(x - ((x - this.x) * scale) / this.scale, y - ((y - this.y) * scale) / this.scale, scale);
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} scale
   */
  place(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.stage.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
  }
}
