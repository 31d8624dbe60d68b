// A flame graph with its controls, as both the served page and a saved HTML file show it. It keeps
// no settings of its own: it reports changes, and its owner puts them in the URL and shows them.

import { button, element, fill, hideTooltip, keepDrawn, setPressed } from "./dom.js";
import { leaveOnEscape, showTooltip, swatch, tooltipRow } from "./dom.js";
import { FlameCanvas } from "./flame_canvas.js";
import { FlamePalette } from "./flame_colours.js";
import { FlameDetail } from "./flame_detail.js";
import { FlameTree } from "./flame_tree.js";
import { formatChange, formatShare, formatValue } from "./format.js";
import { nameMatcher } from "./search.js";

/** @import { FlameServer } from "./flame_detail.js" */
/** @import { Box, Frame, Profile } from "./flame_tree.js" */

/** @typedef {{zoom: string, search: string, inverted: boolean}} FlameSettings */

/** Going to a match zooms until it has at least this share of the graph's width. */
const READABLE_SHARE = 1 / 8;

export class FlamePanel {
  /** @type {FlameTree | null} Of the whole selection. */
  #whole = null;
  /** @type {FlameTree | null} The one in sight, which may be a zoom's detail. */
  #tree = null;
  /** @type {FlameDetail | null} */
  #detail = null;
  /** @type {Box | null} */
  #zoomed = null;
  /** @type {Set<Frame> | null} */
  #matches = null;
  #searched = "";
  /** A zoom has been asked for, to bring a match into sight. */
  #seeksMatch = false;
  /** Enter found no match, and the settings have not changed since. */
  #hasMissed = false;
  #change;
  /** @type {FlameSettings} */
  #settings = { zoom: "", search: "", inverted: false };
  #graph;
  #invert;
  #reset;
  #matched = element("output", { className: "matched" });
  #legend = element("span", { className: "legend" });
  #details = element("output", { className: "details", "aria-label": "Frame" });
  search = element("input", {
    type: "search",
    placeholder: "Search functions",
    title: "Text or a regular expression ( / ). Enter goes to the widest match.",
    "aria-label": "Search functions",
  });

  /** @param {(changes: Partial<FlameSettings>) => void} change */
  constructor(change) {
    this.#change = change;
    this.#graph = new FlameCanvas({
      zoom: (box) => change({ zoom: this.#tree?.pathOf(box) }),
      inspect: (box, pointer) => this.#inspect(box, pointer),
    });
    this.#invert = button(
      "Inverted",
      () => change({ inverted: !this.#settings.inverted, zoom: "" }),
      { title: "Start from the leaves, with their callers below ( i )" },
    );
    this.#reset = button("Reset zoom", () => change({ zoom: "" }), { disabled: true });
    this.search.addEventListener("input", () => change({ search: this.search.value }));
    this.search.addEventListener("keydown", ({ key }) => key === "Enter" && this.#goToMatch());
    leaveOnEscape(this.search, () => change({ search: "" }));
    this.controls = element("div", { className: "controls" });
    this.controls.append(this.#matched, this.search, this.#invert, this.#reset);
    for (const control of [this.#matched, this.#invert, this.#reset])
      control.classList.add("flame-only");
    const footer = element("footer", {}, this.#details, this.#legend);
    this.root = element("div", { className: "flame" }, this.#graph.root, footer);
    keepDrawn(this.root, () => this.#showLegend());
  }

  /**
   * @param {Profile} profile
   * @param {FlameSettings} settings
   * @param {FlameServer} [server]
   */
  show(profile, { zoom, search, inverted }, server) {
    const upright = (inverted !== profile.inverted && profile.turned) || profile;
    if (this.#whole?.profile !== upright || inverted !== this.#settings.inverted) {
      this.#whole = new FlameTree(upright, inverted);
      this.#hasMissed = false;
      this.#detail?.stop();
      this.#detail = new FlameDetail(this.#whole, server, () => this.#present());
    }
    if (search !== this.#settings.search || zoom !== this.#settings.zoom) this.#hasMissed = false;
    this.#settings = { zoom: this.#whole.translate(zoom), search, inverted };
    this.search.value = search;
    this.#present();
  }

  #present() {
    if (!this.#detail || !this.#whole) return;
    const { zoom, search, inverted } = this.#settings;
    const tree = this.#detail.treeFor(zoom);
    const fresh = tree !== this.#tree;
    this.#tree = tree;
    this.root.ariaBusy = this.#detail.isComing ? "true" : null;
    if (fresh) this.#showLegend();
    if (fresh || search !== this.#searched || this.#detail.found) this.#find(this.#whole, search);
    this.#zoomed = tree.find(zoom);
    this.#reset.disabled = this.#zoomed === tree.root;
    setPressed(this.#invert, inverted);
    this.#graph.show(tree, this.#zoomed, this.#matches);
    this.#inspect(null);
    if (this.#seeksMatch) this.#graph.goToMatch();
    this.#seeksMatch &&= this.#detail.isComing;
  }

  /** A match within the zoom goes before a wider one outside it. */
  #goToMatch() {
    const [matches, whole, tree, zoomed] = [this.#matches, this.#whole, this.#tree, this.#zoomed];
    if (!matches || !whole || !tree || !zoomed || !this.root.offsetParent) return;
    if (this.#graph.goToMatch()) return;
    const match = tree.widestMatch(matches, zoomed) ?? whole.widestMatch(matches, whole.root);
    if (!match) {
      this.#hasMissed = true;
      return this.#inspect(null);
    }
    let around = match;
    while (around.parent && match.width >= READABLE_SHARE * around.parent.width)
      around = around.parent;
    this.#seeksMatch = true;
    this.#change({ zoom: whole.pathOf(around) });
  }

  /**
   * @param {FlameTree} whole
   * @param {string} search
   */
  #find(whole, search) {
    const matches = nameMatcher(search);
    const frames = [...new Set([whole, this.#tree ?? whole])].flatMap((t) => t.profile.frames);
    this.#searched = search;
    this.#matches = search ? new Set(frames.filter(({ name }) => matches(name))) : null;
    void this.#detail?.askShare(search);
    this.#matched.value = "";
    if (!this.#matches) return;
    const found = this.#detail?.found?.search === search ? this.#detail.found : null;
    const share = formatShare(
      found?.matched ?? whole.matchedTotal(this.#matches),
      whole.root.total,
    );
    const least = whole.isPruned ? "at least " : "";
    this.#matched.value = `${found ? "" : least}${share} matched`;
    if (!whole.isDiff) return;
    const before = whole.matchedTotal(this.#matches, 0, whole.profile.base_self);
    this.#matched.value += `, ${least}${formatShare(before, whole.root.base)} of the baseline`;
  }

  #showLegend() {
    if (!this.#tree) return;
    const { profile, isDiff, root } = this.#tree;
    const kinds = isDiff ? null : new Set(profile.frames.map((frame) => frame.kind));
    const cuts = new Set(profile.frames.filter(({ name }) => name === "[pruned]"));
    const pruned = cuts.size > 0 && formatShare(this.#tree.matchedTotal(cuts), root.total);
    fill(
      this.#legend,
      this.#tree !== this.#whole &&
        element("span", {}, profile.margin ? "zoom: a finer estimate" : "zoom: every sample"),
      pruned && element("span", {}, `${pruned} is [pruned] as too narrow`),
      isDiff && element("span", {}, "width: both together"),
      ...new FlamePalette().legend(kinds).map(([colour, label]) => swatch(colour, label)),
    );
  }

  /**
   * @param {Box | null} box Null for the one that is zoomed to.
   * @param {MouseEvent} [pointer]
   */
  #inspect(box, pointer) {
    const shown = box ?? this.#zoomed;
    if (!this.#tree || !this.#whole || !shown) return;
    if (!box && this.#hasMissed) {
      const mayBePruned = this.#whole.isPruned && this.#detail?.found?.matched !== 0;
      const hint = mayBePruned ? " Zoom in to look among the [pruned] ones." : "";
      fill(this.#details, element("p", {}, `No frame of this graph matches.${hint}`));
      return hideTooltip();
    }
    // Above the zoom, its detail has only a part of each box.
    const isAbove = shown.depth < (this.#detail?.zoom?.depth ?? 0);
    const above = isAbove ? this.#whole.find(this.#tree.pathOf(shown)) : null;
    const facts =
      above?.depth === shown.depth
        ? boxFacts(this.#whole, above, this.#whole.root)
        : boxFacts(this.#tree, shown, this.#whole.root);
    const { name, kind, module } = shown.frame;
    fill(
      this.#details,
      element("code", {}, name),
      ...facts.map(([label, value]) => element("span", {}, `${label} ${value}`)),
    );
    if (!box || !pointer) return hideTooltip();
    showTooltip(
      pointer,
      element("code", {}, name),
      !["marker", "group"].includes(kind) &&
        element("p", {}, [kind, module].filter(Boolean).join(" · ")),
      ...facts.map(([label, value]) => tooltipRow(label, value)),
    );
  }
}

/**
 * @param {FlameTree} tree
 * @param {Box} box
 * @param {Box} root That shares are of.
 * @returns {[string, string][]}
 */
function boxFacts(tree, box, root) {
  const { unit } = tree.profile;
  /** @type {(value: number, whole: number) => string} */
  const amount = (value, whole) => `${formatValue(value, unit)} (${formatShare(value, whole)})`;
  /** @type {(label: string, value: number, isLeast?: boolean) => [string, string]} */
  const fact = (label, value, isLeast) => [
    label,
    (isLeast ? "at least " : "") + amount(value, root.total),
  ];
  if (!tree.isDiff && tree.isLeaf(box))
    return [
      fact("Total", tree.functionTotal(box), tree.isPruned),
      fact("Self", box.total, tree.isPruned && tree.upward),
    ];
  // What an inverted box's callers leave over is no function's own time.
  if (!tree.isDiff && tree.inverted) return [fact("Total", box.total)];
  if (!tree.isDiff) return [fact("Total", box.total), fact("Self", tree.selfOf(box))];
  const change = box.total - box.base;
  const relative = box.base === 0 ? "new" : formatShare(Math.abs(change), box.base);
  return [
    ["Selection", amount(box.total, root.total)],
    ["Baseline", amount(box.base, root.base)],
    ["Change", `${formatChange(change, unit)} (${relative})`],
  ];
}
