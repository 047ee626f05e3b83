// The page's one source of numbers and names, whether a server or a report is behind it.

/** @import {About, Names, Query, Question, Sheet, Views} from "erprof/types.js" */
/** @import {State} from "erprof/state.js" */
import { openReport } from "erprof/data/report.js";
import { isFound } from "erprof/data/search.js";
import { askServer } from "erprof/data/server.js";

/** How many answers are remembered, so that going back is instant. */
const REMEMBERED = 40;

/** The views that stack values on one another. */
const STACKED = ["flame", "tree", "search", "graph", "timeline", "lanes"];

const packed = document.getElementById("report")?.textContent;

/** Whether there is a server, which can filter by time and thread, and make sets of objects. */
export const isLive = !packed;

const backend = packed ? await openReport(packed) : askServer;

/** @type {Record<number, Names>} */
const names = {};

/** @type {Set<string>} */
export const warnings = new Set();

/** @type {Map<string, unknown>} */
const remembered = new Map();

/**
 * Some advice is meant for `display text`.
 * @param {string} message
 */
export const reworded = (message) =>
  message
    .replace("use `disasm`", "see its disassembly")
    .replace("`pathmap`", "`pathmap` in .erprof.rc")
    .replace(/`([^`]*)`/g, "“$1”");

/** @param {Query} query */
async function send(query) {
  const reply = await backend(query);
  Object.assign(names, reply.names);
  for (const warning of reply.warnings ?? []) warnings.add(warning);
  if (reply.error !== undefined) throw new Error(reworded(reply.error));
  return reply.answer;
}

/**
 * The same query gives the very same object for as long as it is remembered.
 * @param {Query} query
 */
async function recall(query) {
  const key = JSON.stringify(query);
  const answer = remembered.get(key) ?? (await send(query));
  remembered.delete(key);
  remembered.set(key, answer);
  for (const oldest of [...remembered.keys()].slice(0, -REMEMBERED)) remembered.delete(oldest);
  return answer;
}

export const about = /** @type {About} */ (await send({ topic: "about" }));

/** @param {State} state */
export const metricOf = (state) =>
  about.metrics.find(({ name }) => name === state.metric) ?? about.metrics[0];

/**
 * The metric of the stacked views. A quotient has no sums, so its divisor stands in.
 * @param {State} state
 */
export const stackedMetricOf = (state) =>
  metricOf({ ...state, metric: metricOf(state).divisor ?? state.metric });

/**
 * Whether the stacked views show a change, which takes two sides that have the metric.
 * @param {State} state
 */
export const showsChange = (state) => about.isComparing && stackedMetricOf(state).sides.every(Boolean);

/** @param {State} state */
export const modeOf = (state) => (about.modes.includes(state.mode) ? state.mode : (about.modes[0] ?? null));

/**
 * A view of the profile, for the state's metric, time and threads.
 * @template {keyof Views} View
 * @param {State} state
 * @param {Question & {view: View}} question
 */
export async function ask(state, question) {
  const { name } = (STACKED.includes(question.view) ? stackedMetricOf : metricOf)(state);
  const scope = { metric: name, mode: modeOf(state), range: state.range, picks: state.picks };
  return /** @type {Views[View]} */ (await recall({ topic: "profile", scope, question }));
}

/** @param {Question} question */
export const askHeap = async (question) => /** @type {Sheet} */ (await send({ topic: "heap", question }));

/**
 * Changes the tree of sets, and gives the names of those that were made.
 * @param {Question} question
 */
export const changeHeap = async (question) =>
  /** @type {string[]} */ (await send({ topic: "heap", question }));

/**
 * The names of a function that some answer has mentioned.
 * @param {number} id
 * @returns {Names}
 */
export const namesOf = (id) => names[id] ?? { name: `Function ${id}` };

/** @param {number} id */
export const shortName = (id) => namesOf(id).short ?? namesOf(id).name;

/**
 * @param {number} id
 * @param {string} search
 */
export const matches = (id, search) => isFound(namesOf(id), search);
