// What a search finds. `src/web/scene.rs` has the same rule.

/**
 * Whether the short name holds this text, in any letter case. Text with arguments is sought in the long name too.
 * @param {import("erprof/types.js").Names} names
 * @param {string} search
 */
export function isFound({ name, short = name }, search) {
  const text = search.toLowerCase();
  return short.toLowerCase().includes(text) || (/[(<]/.test(text) && name.toLowerCase().includes(text));
}
