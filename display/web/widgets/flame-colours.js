// The colours of a flame graph's frames.

import { namesOf } from "erprof/data/client.js";
import { isDark } from "erprof/frame/theme.js";

const LIBRARY_HUES = [205, 235, 255, 220];
const PROGRAM_HUE = 60;
const [UP_HUE, DOWN_HUE] = [25, 250];

/**
 * A number from 0 to 1 that depends on the text alone, so that a function keeps its colour.
 * @param {string} text
 */
function scatter(text) {
  let hash = 2166136261;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 16777619);
  return ((hash >>> 8) % 1000) / 1000;
}

/**
 * @param {number} strength From 0 for grey, to 1.
 * @param {number} hue
 */
function tint(strength, hue) {
  return `oklch(${(isDark() ? 0.8 : 0.925) - 0.17 * strength} ${0.16 * strength} ${hue})`;
}

/** The colour of the names on frames that are tinted by function. */
export const INK = "#16191d";

/** For frames that a search did not find, and for calls too small to draw. */
export const faded = () => (isDark() ? "oklch(0.28 0.005 260)" : "oklch(0.96 0.003 260)");

/**
 * Warm for a program's own code, cool for each library's, and grey for what is no code.
 * @param {number} id
 */
export function colourOf(id) {
  const { name, object = "" } = namesOf(id);
  if (/^<[^>]*>$/.test(name)) return tint(0, 0);
  const spread = scatter(name);
  if (!/\.so\b|^\[(?!java])/.test(object))
    return tint(0.52 + 0.2 * scatter(`${spread}`), PROGRAM_HUE + 36 * (spread - 0.5));
  return tint(0.28 + 0.14 * spread, LIBRARY_HUES[Math.floor(scatter(object) * LIBRARY_HUES.length)]);
}

/**
 * Strong where a change is large both for its own frame and beside the largest change.
 * @param {import("erprof/types.js").Figures} figures
 * @param {number} largest
 */
export function colourOfChange([before, , after, , change], largest) {
  const strength = change === 0 ? 0 : (change ** 2 / (Math.max(before, after) * largest)) ** 0.4;
  const hue = change > 0 ? UP_HUE : DOWN_HUE;
  return isDark() ? `oklch(${0.36 + 0.16 * strength} ${0.16 * strength} ${hue})` : tint(strength, hue);
}

/**
 * @param {boolean} isComparing
 * @returns {[string, string][]} Each colour with its meaning.
 */
export function legend(isComparing) {
  return isComparing
    ? [
        [colourOfChange([1, 0, 0, 0, -1], 1.5), "Less"],
        [colourOfChange([0, 0, 1, 0, 1], 1.5), "More"],
      ]
    : [
        [tint(0.62, PROGRAM_HUE), "Program"],
        [tint(0.35, LIBRARY_HUES[1]), "Libraries"],
      ];
}
