// The boxes of a flame graph, laid out from a profile.
//
// A profile is a call tree in columns, parents before children. A box stands for a set of paths
// through it, and works out its children only when they are first asked for. So drawing costs what
// is visible, however large the profile, and the inverted graph, which can have many times the
// nodes, is never built in full.

/**
 * @typedef {object} Frame
 * @property {string} name
 * @property {string} kind
 * @property {string} [module]
 *
 * @typedef {object} Profile
 * @property {string} unit
 * @property {Frame[]} frames
 * @property {number[]} parent By node. Node 0 is the root.
 * @property {number[]} frame By node: an index into `frames`.
 * @property {number[]} self By node.
 * @property {number[]} [base_self] By node: the baseline's self value, scaled to compare with `self`.
 * @property {boolean} inverted The root's children are the leaves.
 * @property {number} [margin] Only of an estimate: how far a share may be off.
 * @property {number} [scale] That `base_self` has been multiplied by.
 * @property {Profile} [turned] The same the other way up, where this lacks narrow frames.
 *
 * @typedef {object} Box
 * @property {Frame} frame
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} offset From the left edge of the root, in the unit of `width`.
 * @property {number} width `total` + `base`, so that what has vanished still shows in a diff.
 * @property {number} total
 * @property {number} base
 * @property {number[]} nodes Where each of the box's paths has got to.
 * @property {number[]} origins The node whose values each path carries.
 * @property {Box[]} [children]
 * @property {number} [functionTotal]
 */

const PATH_STEP_LENGTH = 4;

/**
 * A short name for a frame among its siblings (FNV-1a), which stays valid as the data changes.
 * @param {Frame} frame
 */
function pathStep(frame) {
  const text = identityOf(frame);
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36).padStart(PATH_STEP_LENGTH, "0").slice(-PATH_STEP_LENGTH);
}

/**
 * Frames of one name are one function, whether compiled or interpreted. The kernel's stay apart.
 * @param {Frame} frame
 */
function identityOf({ name, kind }) {
  return `${kind === "kernel" || kind === "group" ? kind : ""} ${name}`;
}

/**
 * Each node's value with that of its descendants.
 * @param {number[]} self
 * @param {number[]} parent
 */
function accumulate(self, parent) {
  const totals = Float64Array.from(self);
  for (let node = totals.length - 1; node > 0; node--) totals[parent[node]] += totals[node];
  return totals;
}

export class FlameTree {
  /**
   * @param {Profile} profile
   * @param {boolean} inverted Whether the leaves come first, with their callers below them.
   */
  constructor(profile, inverted) {
    const { parent, self, base_self: base = self.map(() => 0) } = profile;
    this.profile = profile;
    this.isDiff = profile.base_self !== undefined;
    this.inverted = inverted;
    this.upward = inverted !== profile.inverted;
    this.totals = this.upward ? self : accumulate(self, parent);
    this.bases = this.upward ? base : accumulate(base, parent);
    /** Some stacks lack an end: the leaf's, or in an inverted profile the outermost caller's. */
    this.isPruned = profile.frames.some(({ name }) => name === "[pruned]");
    this.isRough = this.isPruned || profile.margin !== undefined;

    // An inverted profile has its levels, such as the app, above the leaves. They stay on top.
    this.groupOf = new Int32Array(parent.length);
    for (let node = 1; profile.inverted && node < parent.length; node++) {
      const isGroup = profile.frames[profile.frame[node]].kind === "group";
      this.groupOf[node] = isGroup ? node : this.groupOf[parent[node]];
    }
    this.identities = profile.frames.map(identityOf);

    // Children as linked lists, which 0 ends.
    this.firstChild = new Int32Array(parent.length);
    this.nextSibling = new Int32Array(parent.length);
    for (let node = 1; node < parent.length; node++) {
      this.nextSibling[node] = this.firstChild[parent[node]];
      this.firstChild[parent[node]] = node;
    }

    /** @type {Box} */
    this.root = newBox({ name: "all", kind: "group" }, null);
    this.root.nodes.push(0);
    for (const value of self) this.root.total += value;
    for (const value of base) this.root.base += value;
    this.root.width = this.root.total + this.root.base;
  }

  /**
   * In order of name, so that a function keeps its place from one graph to the next. An inverted
   * graph has thousands of leaves side by side, so there the widest come first.
   * @param {Box} box
   * @returns {Box[]}
   */
  children(box) {
    if (box.children) return box.children;
    /** @type {Map<string, Box>} */
    const byFrame = new Map();
    this.#extendPaths(box, (node, origin) => {
      if (this.totals[origin] + this.bases[origin] === 0) return;
      const frame = this.profile.frame[node];
      const identity = this.identities[frame];
      let child = byFrame.get(identity);
      if (!child) byFrame.set(identity, (child = newBox(this.profile.frames[frame], box)));
      child.nodes.push(node);
      child.origins.push(origin);
      child.total += this.totals[origin];
      child.base += this.bases[origin];
      child.width = child.total + child.base;
    });
    box.children = [...byFrame.values()].sort(
      (a, b) => (this.inverted && b.width - a.width) || (a.frame.name < b.frame.name ? -1 : 1),
    );
    let offset = box.offset;
    for (const child of box.children) {
      child.offset = offset;
      offset += child.width;
    }
    return box.children;
  }

  /**
   * @param {Box} box
   * @param {(node: number, origin: number) => void} visit
   */
  #extendPaths(box, visit) {
    if (!this.upward) {
      for (const node of box.nodes)
        for (let next = this.firstChild[node]; next > 0; next = this.nextSibling[next])
          visit(next, next);
    } else if (box === this.root) {
      for (let node = 1; node < this.groupOf.length; node++) visit(this.#turned(0, node), node);
    } else {
      box.nodes.forEach((node, path) => {
        const next = this.#turned(node, box.origins[path]);
        if (next > 0) visit(next, box.origins[path]);
      });
    }
  }

  /**
   * What follows a node in a path that is turned over, or 0. It goes down through the origin's
   * groups, and then from the origin back up to them.
   * @param {number} node
   * @param {number} origin
   */
  #turned(node, origin) {
    const { parent } = this.profile;
    let group = this.groupOf[origin];
    if (node > group) return parent[node] === group ? 0 : parent[node];
    if (node === group) return origin === group ? 0 : origin;
    while (parent[group] !== node) group = parent[group];
    return group;
  }

  /**
   * Whether the box is a function that stacks end in, and so stands for that function's own time.
   * @param {Box} box
   */
  isLeaf({ frame, parent }) {
    return this.inverted && frame.kind !== "group" && parent?.frame.kind === "group";
  }

  /**
   * For a leaf: the value of all stacks of its group that hold the function anywhere.
   * @param {Box} leaf
   */
  functionTotal(leaf) {
    const identity = identityOf(leaf.frame);
    return (leaf.functionTotal ??= this.matchedTotal(
      new Set(this.profile.frames.filter((_, at) => this.identities[at] === identity)),
      this.groupOf[leaf.nodes[0]],
    ));
  }

  /**
   * The value that no child of a box accounts for.
   * @param {Box} box
   */
  selfOf(box) {
    return this.children(box).reduce((left, child) => left - child.total, box.total);
  }

  /**
   * The value of the stacks that hold a matching frame, each counted once.
   * @param {Set<Frame>} matches
   * @param {number} [group] The node to stay below, or 0 for all.
   * @param {number[]} [values] By node.
   */
  matchedTotal(matches, group = 0, values = this.profile.self) {
    const inside = this.#nodesInside(matches);
    let total = 0;
    for (let node = 1; node < inside.length; node++)
      if (inside[node] && (group === 0 || this.groupOf[node] === group)) total += values[node];
    return total;
  }

  /**
   * By node: whether it or one of its ancestors matches.
   * @param {Set<Frame>} matches
   */
  #nodesInside(matches) {
    const { frames, parent, frame } = this.profile;
    const inside = new Uint8Array(parent.length);
    // The root is no frame of any stack, whatever it is called.
    for (let node = 1; node < parent.length; node++)
      inside[node] = inside[parent[node]] || Number(matches.has(frames[frame[node]]));
    return inside;
  }

  /**
   * The widest matching box from `top` down, however narrow. It opens only boxes that lead to one.
   * @param {Set<Frame>} matches
   * @param {Box} top
   */
  widestMatch(matches, top) {
    const leads = this.#nodesInside(matches);
    for (let node = leads.length - 1; !this.upward && node > 0; node--)
      leads[this.profile.parent[node]] ||= leads[node];
    /** @type {Box | null} */
    let widest = null;
    const open = [top];
    for (let box; (box = open.pop());) {
      if (box.width <= (widest?.width ?? 0)) continue;
      if (matches.has(box.frame)) widest = box;
      else
        for (const child of this.children(box).toReversed())
          if (child.origins.some((origin) => leads[origin])) open.push(child);
    }
    return widest;
  }

  /**
   * Names a box, for a URL.
   * @param {Box} box
   */
  pathOf(box) {
    let path = "";
    for (let at = box; at.parent; at = at.parent) path = pathStep(at.frame) + path;
    return path;
  }

  /**
   * A path from another graph of the same stacks, as this one has it. A comparison of one app has
   * no level for that app, so the first step may be one too many, or missing.
   * @param {string} path
   */
  translate(path) {
    if (!path || this.find(path) !== this.root) return path;
    const groups = this.children(this.root).filter(({ frame }) => frame.kind === "group");
    if (groups.length === 0) return path.slice(PATH_STEP_LENGTH);
    const longer = groups.map(({ frame }) => pathStep(frame) + path);
    return longer.find((candidate) => this.find(candidate).depth > 1) ?? path;
  }

  /**
   * The box that a path names, or its nearest ancestor that this profile has.
   * @param {string} path
   */
  find(path) {
    let box = this.root;
    for (let at = 0; at < path.length; at += PATH_STEP_LENGTH) {
      const step = path.slice(at, at + PATH_STEP_LENGTH);
      const next = widestBox(this.children(box).filter(({ frame }) => pathStep(frame) === step));
      if (!next) break;
      box = next;
    }
    return box;
  }
}

/**
 * @param {Box[]} boxes
 * @returns {Box | undefined}
 */
export function widestBox(boxes) {
  return boxes.reduce((widest, box) => (box.width > widest.width ? box : widest), boxes[0]);
}

/**
 * @param {Frame} frame
 * @param {Box | null} parent
 * @returns {Box}
 */
function newBox(frame, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  return { frame, parent, depth, offset: 0, width: 0, total: 0, base: 0, nodes: [], origins: [] };
}
