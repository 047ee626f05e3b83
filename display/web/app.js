// Puts the parts of the page together, and keeps them in step with the state.

/** @import {Part} from "erprof/types.js" */
/** @import {State} from "erprof/state.js" */
import { about, isLive } from "erprof/data/client.js";
import { fill, h } from "erprof/dom.js";
import { header } from "erprof/frame/header.js";
import { focusScreen, listenToKeys } from "erprof/frame/keys.js";
import { selectionBar } from "erprof/frame/selection.js";
import { TimelinePanel } from "erprof/frame/timeline.js";
import { warningBanner } from "erprof/frame/warnings.js";
import { screenOf } from "erprof/screens/all.js";
import { current, watch } from "erprof/state.js";
import { hideTooltip, tooltip } from "erprof/widgets/tooltip.js";

const top = header();
const banner = warningBanner();
const timeline = new TimelinePanel();
const selection = selectionBar();
const main = h("main");

/** @type {Map<string, Part>} Each keeps its folds and its place while others are shown. */
const screens = new Map();
/** @type {Map<Element, number>} An element forgets how far it was scrolled when it leaves the document. */
const scrolls = new Map();
let isDrawing = false;
let isStale = false;

/** @param {State} state */
async function showScreen(state) {
  const { name, make } = screenOf(state);
  const screen = screens.get(name) ?? make();
  screens.set(name, screen);
  if (!screen.element.isConnected) {
    hideTooltip();
    for (const element of main.querySelectorAll("[tabindex]")) scrolls.set(element, element.scrollTop);
    fill(main, screen.element);
    for (const element of main.querySelectorAll("[tabindex]")) element.scrollTop = scrolls.get(element) ?? 0;
    if (!document.activeElement?.matches("input, select")) focusScreen();
  }
  try {
    await screen.update(state);
  } catch (error) {
    fill(main, h("p", { className: "notice", role: "alert" }, /** @type {Error} */ (error).message));
  }
}

/** Draws one state at a time, and skips those that were passed meanwhile. */
async function draw() {
  top.update(current());
  isStale = true;
  if (isDrawing) return;
  isDrawing = true;
  document.body.ariaBusy = "true";
  while (isStale) {
    isStale = false;
    // A link from the server's page may hold what a report cannot do.
    const state = isLive ? current() : { ...current(), range: null, picks: [], span: null, around: false };
    await Promise.all([showScreen(state), timeline.update(state), selection.update(state)]).catch(
      reportError,
    );
    banner.update(state);
  }
  isDrawing = false;
  document.body.ariaBusy = "false";
}

document.body.classList.toggle("comparing", about.isComparing);
document.body.classList.toggle("live", isLive);
fill(document.body, top.element, banner.element, timeline.element, main, selection.element, tooltip);
listenToKeys();
watch(draw);
