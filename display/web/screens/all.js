// The screens that these inputs have.

/** @import {Part} from "erprof/types.js" */
/** @import {State} from "erprof/state.js" */
import { about } from "erprof/data/client.js";
import { callersScreen } from "erprof/screens/callers.js";
import { flameScreen } from "erprof/screens/flame.js";
import { functionsScreen } from "erprof/screens/functions.js";
import { graphScreen } from "erprof/screens/graph.js";
import { HeapScreen } from "erprof/screens/heap.js";
import { listingScreen } from "erprof/screens/listing.js";
import { overviewScreen } from "erprof/screens/overview.js";
import { recordingsScreen } from "erprof/screens/recordings.js";
import { TreeScreen } from "erprof/screens/tree.js";

/** @typedef {{name: string, title: string, make: () => Part, showsProfile?: boolean, ignoresSearch?: boolean}} Screen */

/** @type {Screen[]} */
const OF_PROFILES = [
  { name: "overview", title: "Overview", make: overviewScreen },
  { name: "flame", title: "Flame graph", make: flameScreen },
  { name: "functions", title: "Functions", make: functionsScreen },
  { name: "tree", title: "Call tree", make: () => new TreeScreen() },
  { name: "callers", title: "Callers and callees", make: callersScreen },
  { name: "graph", title: "Call graph", make: graphScreen },
];

/** @type {Screen[]} */
const OF_CODE = [
  { name: "source", title: "Source", make: () => listingScreen("source"), ignoresSearch: true },
  {
    name: "disassembly",
    title: "Disassembly",
    make: () => listingScreen("disassembly"),
    ignoresSearch: true,
  },
];

/** @type {Screen[]} */
export const SCREENS = [
  ...(about.metrics.length > 0
    ? [...OF_PROFILES, ...(about.lacksSource ? [] : OF_CODE)].map((screen) => ({
        ...screen,
        showsProfile: true,
      }))
    : []),
  ...(about.heap ? [{ name: "heap", title: "Heap", make: () => new HeapScreen() }] : []),
  ...(about.recordingCount > 0 ? [{ name: "recording", title: "Recording", make: recordingsScreen }] : []),
];

/** @param {State} state */
export const screenOf = (state) => SCREENS.find(({ name }) => name === state.screen) ?? SCREENS[0];
