// Numbers as people read them.

/** @import {Unit} from "erprof/types.js" */

const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @type {Record<"seconds" | "bytes", [number, string][]>} */
const SCALES = {
  seconds: [
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
    [1e-9, "ns"],
  ],
  bytes: [
    [2 ** 40, "TiB"],
    [2 ** 30, "GiB"],
    [2 ** 20, "MiB"],
    [2 ** 10, "KiB"],
    [1, "B"],
  ],
};

/**
 * A count in full; a time or a size to at least three digits.
 * @param {number} value
 * @param {Unit} unit
 */
export function amount(value, unit) {
  if (unit === "count" || value === 0) return whole.format(value);
  if (unit === "quotient") return value.toFixed(3);
  const scales = SCALES[unit];
  const scale = scales.find(([size]) => value >= size * 0.9995) ?? scales[scales.length - 1];
  const scaled = value / scale[0];
  const isWhole = scale === scales.at(-1) || scaled >= 99.95;
  return `${isWhole ? whole.format(scaled) : scaled.toFixed(scaled >= 9.995 ? 1 : 2)} ${scale[1]}`;
}

/**
 * Every digit of a value.
 * @param {number} value
 * @param {Unit} unit
 */
export function exact(value, unit) {
  if (unit === "seconds") return `${value.toFixed(9)} s`;
  if (unit === "quotient") return String(value);
  return unit === "bytes" ? `${whole.format(value)} bytes` : whole.format(value);
}

/** What stands for a value that was not recorded. */
export const NOTHING = "–";

/** @param {number} value */
const sign = (value) => ["−", "", "+"][Math.sign(value) + 1];

/**
 * @param {number} value
 * @param {Unit} unit
 */
export const change = (value, unit) => sign(value) + amount(Math.abs(value), unit);

/** @param {number} value */
export const percent = (value) => (value > 0 && value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`);

/** @param {number} value */
export const percentChange = (value) => `${sign(value)}${Math.abs(value).toFixed(1)}%`;

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${whole.format(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * The class that colours a change.
 * @param {number} value
 */
export const trend = (value) => ["down", "zero", "up"][Math.sign(value) + 1];

/**
 * Foreign text, with the characters that would reorder or break a line written as escapes.
 * @param {string} text
 */
export function printable(text) {
  return text.replace(
    /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
    (found) => `\\u{${found.charCodeAt(0).toString(16)}}`,
  );
}
