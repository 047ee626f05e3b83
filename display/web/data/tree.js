// Finds the way around the nodes of a call tree.

/** @import {TreeNode} from "erprof/types.js" */

/** @type {WeakMap<TreeNode[], CallTree>} */
const made = new WeakMap();

export class CallTree {
  /** @param {TreeNode[]} nodes */
  constructor(nodes) {
    this.nodes = nodes;
    /** @type {number[][]} */
    this.children = nodes.map(() => []);
    for (let node = 1; node < nodes.length; node++) this.children[nodes[node].parent].push(node);
  }

  /** @param {TreeNode[]} nodes */
  static of(nodes) {
    const tree = made.get(nodes) ?? new CallTree(nodes);
    made.set(nodes, tree);
    return tree;
  }

  /**
   * The node at the end of a path of functions, or of as much of it as there is.
   * @param {number[]} path
   */
  find(path) {
    let node = 0;
    for (const id of path) {
      const next = this.children[node].find((child) => this.nodes[child].id === id);
      if (next === undefined) break;
      node = next;
    }
    return node;
  }

  /**
   * The nodes from the root to this one.
   * @param {number} node
   */
  ancestry(node) {
    const nodes = [node];
    while (nodes[nodes.length - 1] !== 0) nodes.push(this.nodes[nodes[nodes.length - 1]].parent);
    return nodes.reverse();
  }

  /** @param {number} node */
  path(node) {
    return this.ancestry(node)
      .slice(1)
      .flatMap((step) => this.nodes[step].id ?? []);
  }

  /**
   * The largest nodes of some functions.
   * @param {(id: number) => boolean} isWanted
   * @param {number} count
   */
  largest(isWanted, count) {
    /** @param {number} node */
    const size = (node) => this.nodes[node].total[0] + (this.nodes[node].total[2] ?? 0);
    const own = this.nodes.flatMap(({ id }, node) => (id !== null && isWanted(id) ? [node] : []));
    return own.sort((a, b) => size(b) - size(a)).slice(0, count);
  }
}
