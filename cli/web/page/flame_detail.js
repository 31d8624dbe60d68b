// Asks the server for what a flame graph's own tree is too rough to tell: the stacks through the
// frame that is zoomed to, and the share that a search matches. The tree of a long window is an
// estimate that lacks its narrow frames. The fewer stacks an answer has, the more exact it is.

import { FlameTree } from "./flame_tree.js";

/** @import { Parameters } from "./api.js" */
/** @import { Box } from "./flame_tree.js" */

/**
 * @typedef {object} FlameServer It asks about the selection that the graph shows.
 * @property {(more: Parameters, signal: AbortSignal) => Promise<any>} flame
 * @property {(more: Parameters, signal: AbortSignal) => Promise<any>} search
 * @property {string} level The key that the graph's outermost level is by.
 */

/** As many as the server takes. */
const MAX_THROUGH = 24;
const LEVELS_THAT_SELECT = ["app", "process", "thread", "unit"];
const SEARCH_DELAY = 300;

/** @param {Box} box The boxes from below the root down to it, or to its parent if it is no frame. */
function chainOf(box) {
  const chain = [];
  for (let at = box; at.parent; at = at.parent) chain.unshift(at);
  return chain.filter(({ frame }) => frame.name !== "[pruned]");
}

/**
 * Selects at least all stacks that start with the chain.
 * @param {Box[]} chain
 * @param {string} level The key whose value may select too, or "".
 * @returns {Parameters}
 */
function narrowing(chain, level) {
  const frames = chain.map(({ frame }) => frame);
  const names = new Set(frames.filter(({ kind }) => kind !== "group").map(({ name }) => name));
  /** @type {Parameters} */
  const through = [...names].slice(-MAX_THROUGH).map((name) => ["through", name]);
  const selects = frames[0]?.kind === "group" && LEVELS_THAT_SELECT.includes(level);
  return selects && !/[*?[]/.test(frames[0].name) ? [[level, frames[0].name], ...through] : through;
}

export class FlameDetail {
  /** @type {{tree: FlameTree, path: string, depth: number} | null} Right from `depth` down. */
  zoom = null;
  /** @type {{search: string, matched: number} | null} */
  found = null;
  /** The zoom's detail is on its way. */
  isComing = false;
  #askedPath = "";
  #askedSearch = "";
  #zooming = new AbortController();
  #searching = new AbortController();
  #whole;
  #server;
  #changed;

  /**
   * @param {FlameTree} whole
   * @param {FlameServer | undefined} server
   * @param {() => void} changed
   */
  constructor(whole, server, changed) {
    this.#whole = whole;
    this.#server = server;
    this.#changed = changed;
  }

  stop() {
    this.#zooming.abort();
    this.#searching.abort();
  }

  /**
   * The best tree that there is for a zoom. It asks for a better one, if there can be one.
   * @param {string} path
   */
  treeFor(path) {
    if (this.zoom && !path.startsWith(this.zoom.path)) this.zoom = null;
    const tree = this.zoom?.tree ?? this.#whole;
    const chain = chainOf(tree.find(path));
    const reached = chain.length > 0 ? tree.pathOf(chain[chain.length - 1]) : "";
    if (reached !== this.#askedPath) {
      this.#askedPath = reached;
      this.#zooming.abort();
      this.isComing = false;
      if (tree.isRough && reached !== this.zoom?.path) void this.#askZoom(chain, reached);
    }
    return tree;
  }

  /** @returns {Parameters} For the same outermost level as the whole has. */
  #levels() {
    const hasLevel = this.#whole.children(this.#whole.root)[0]?.frame.kind === "group";
    return hasLevel && this.#server ? [["by", this.#server.level]] : [];
  }

  /**
   * @param {Box[]} chain
   * @param {string} path
   */
  async #askZoom(chain, path) {
    // A comparison of one group has no level for it.
    const more = narrowing(chain, this.#whole.isDiff ? "" : (this.#server?.level ?? ""));
    if (!this.#server || more.length === 0) return;
    const { signal } = (this.#zooming = new AbortController());
    this.isComing = true;
    const answer = await this.#server.flame([...this.#levels(), ...more], signal).catch(() => null);
    if (signal.aborted) return;
    this.isComing = false;
    if (answer) {
      // The baseline of so few stacks may have been scaled otherwise than the whole's.
      const factor = (this.#whole.profile.scale ?? 1) / (answer.scale ?? 1);
      answer.base_self &&= answer.base_self.map((/** @type {number} */ value) => value * factor);
      const tree = new FlameTree(answer, this.#whole.inverted);
      if (tree.find(path).depth === chain.length) this.zoom = { tree, path, depth: chain.length };
    }
    this.#changed();
  }

  /** @param {string} search */
  async askShare(search) {
    if (search === this.#askedSearch) return;
    this.#askedSearch = search;
    this.#searching.abort();
    if (!this.#server || !search || !this.#whole.isPruned) return;
    const { signal } = (this.#searching = new AbortController());
    await new Promise((resolve) => setTimeout(resolve, SEARCH_DELAY));
    const answer = await this.#server
      .search([...this.#levels(), ["search", search]], signal)
      .catch(() => null);
    // The server's expressions have no \d and the like, and then it has looked only for the text.
    if (signal.aborted || !answer || (!answer.regex && isRegex(search))) return;
    this.found = { search, matched: answer.matched };
    this.#changed();
  }
}

/** @param {string} text */
function isRegex(text) {
  try {
    return Boolean(new RegExp(text));
  } catch {
    return false;
  }
}
