// Where the frames of a flame graph go.

/** @import {CallTree} from "erprof/data/tree.js" */

const LEAST_WIDTH = 0.5;

/** @typedef {{node: number, depth: number, x: number, width: number}} Frame */

/**
 * The frames of each level, from the left. The focus and its ancestors take the whole width.
 * @param {CallTree} tree
 * @param {number} focus
 * @param {(node: number) => number} size
 * @param {number} width
 * @returns {Frame[][]}
 */
export function layOut(tree, focus, size, width) {
  const levels = tree.ancestry(focus).map((node, depth) => [{ node, depth, x: 0, width }]);
  const scale = size(focus) > 0 ? width / size(focus) : 0;
  for (let depth = levels.length; levels[depth - 1]; depth++) {
    for (const parent of levels[depth - 1]) {
      let x = parent.x;
      for (const node of tree.children[parent.node]) {
        const width = size(node) * scale;
        if (width >= LEAST_WIDTH) {
          levels[depth] ??= [];
          levels[depth].push({ node, depth, x, width });
        }
        x += width;
      }
    }
  }
  return levels;
}

/**
 * The frame that an arrow key leads to.
 * @param {Frame[][]} levels
 * @param {CallTree} tree
 * @param {Frame} from
 * @param {string} key
 * @returns {Frame | undefined}
 */
export function neighbour(levels, tree, from, key) {
  const level = levels[from.depth];
  switch (key) {
    case "ArrowUp":
      return levels[from.depth - 1]?.find(({ node }) => node === tree.nodes[from.node].parent);
    case "ArrowDown":
      return levels[from.depth + 1]?.find(({ node }) => tree.nodes[node].parent === from.node);
    default:
      return level[level.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  }
}
