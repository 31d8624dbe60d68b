// The selection's stacks: as a flame graph or a table of functions, alone or against a baseline.

import { apiUrl, ask } from "./api.js";
import { button, choice, element, fill, setPressed, tabs } from "./dom.js";
import { FlamePanel } from "./flame_panel.js";
import { DAY, HOUR, formatCount, formatSpan, formatValue, threeDigits } from "./format.js";
import { FunctionsPanel } from "./functions.js";
import { Pane } from "./pane.js";
import { lengthOf } from "./scope.js";
import { ThreadsPanel } from "./threads.js";

/** @import { Answer, Comparison, Parameters } from "./api.js" */
/** @import { FlameServer } from "./flame_detail.js" */
/** @import { Profile } from "./flame_tree.js" */
/** @import { Change, Scope } from "./scope.js" */

/** @type {Record<string, string>} The view's `earlier`, by its label. */
const BASELINE_OFFSETS = {
  "just before": "",
  "an hour earlier": String(HOUR),
  "a day earlier": String(DAY),
  "a week earlier": String(7 * DAY),
  "at the same time": "0",
};

const DRAG_HINT = "Shift-drag the timeline for another";
const TABS = { flame: "Flame graph", functions: "Functions", threads: "Threads" };

/**
 * The server inverts: a pruned tree has lost the leaves that an inverted one starts from.
 * @param {Scope} scope
 * @param {Parameters} more
 */
function flameUrl(scope, more) {
  /** @type {Parameters} */
  const direction = scope.view.inverted ? [["inverted", "true"]] : [];
  return apiUrl("flame", [...scope.comparison(), ...direction, ...more]);
}

/**
 * @param {Scope} scope
 * @returns {FlameServer}
 */
function flameServer(scope) {
  return {
    flame: (more, signal) => ask(flameUrl(scope, more), signal),
    search: (more, signal) => ask(apiUrl("search", [...scope.stacks(), ...more]), signal),
    level: scope.view.stack,
  };
}

/** @param {Answer} answer */
function amountOf({ event, total, unit, samples, idle }) {
  const apart = idle ? `, besides ${formatValue(idle, unit)} of idle threads` : "";
  if (samples === 0) return `no samples${apart}`;
  if (event.endsWith("samples") && total === samples) return formatCount(samples, "sample");
  return `${formatValue(total, unit)} in ${formatCount(samples, "sample")}${apart}`;
}

/** @param {Comparison} answer */
function describeBaseline({ base, scale = 1 }) {
  if (!base) return "";
  if (base.samples === 0 && !base.isRecorded) return `not recorded · ${formatSpan(base.window)}`;
  const factor = scale.toFixed(2) === "1.00" ? "" : `scaled ×${threeDigits(scale)} · `;
  return `${factor}${formatSpan(base.window)} · ${amountOf(base)}`;
}

export class Analysis {
  /** @type {Scope | null} */
  #scope = null;
  #tabs;
  #compare;
  #offset;
  #normalize;
  #comparison;
  #flamePane;
  #functions;
  #threads;
  #idle;
  #summary = element("output", { className: "summary", "aria-label": "Selected" });
  #baseline = element("output", { className: "summary", "aria-label": "Baseline" });
  #warnings = element("div", { className: "warnings", role: "status" });

  /** @param {Change} change */
  constructor(change) {
    this.flame = new FlamePanel(change);
    this.#flamePane = new Pane(this.flame.root, (/** @type {Comparison & Profile} */ profile) => {
      const notice = this.#summarise(profile);
      if (!notice && this.#scope)
        this.flame.show(profile, this.#scope.view, flameServer(this.#scope));
      return notice;
    });
    this.#functions = new FunctionsPanel(change, (answer) => this.#summarise(answer));
    this.#threads = new ThreadsPanel((summary, warnings) => this.#say(summary, warnings));
    this.#tabs = tabs(TABS, (tab) => change({ tab }));
    this.#idle = button("Idle", () => change({ idle: !this.#scope?.view.idle }), {
      title: "Include threads that only wait for work",
    });
    this.#compare = button("Compare", () => change({ compare: !this.#scope?.view.compare }), {
      title: "Show what changed since a baseline ( c )",
    });
    this.#offset = choice("Baseline's time", Object.keys(BASELINE_OFFSETS), (label) =>
      change({ base: "", earlier: BASELINE_OFFSETS[label] }),
    );
    this.#offset.append(element("option", { value: "", hidden: true }, "as dragged"));
    this.#offset.title = DRAG_HINT;
    this.#normalize = choice(
      "Compare by",
      ["rate", "share"],
      (normalize) => change({ normalize }),
      "by ",
    );
    this.#comparison = element(
      "div",
      { className: "bar comparison" },
      element("b", {}, "Baseline"),
      this.#offset,
      this.#baseline,
      element("div", { className: "controls" }, element("span", {}, DRAG_HINT), this.#normalize),
    );
    this.flame.controls.append(this.#idle, this.#compare);
    this.root = element(
      "section",
      { className: "card analysis", "aria-label": "Stacks" },
      element("div", { className: "bar" }, this.#tabs.root, this.#summary, this.flame.controls),
      this.#comparison,
      this.#warnings,
      this.#flamePane.root,
      this.#functions.root,
      this.#threads.root,
    );
  }

  /** @param {Scope} scope */
  show(scope) {
    const { view, baseline, fixedBaseline } = scope;
    const tab = Object.hasOwn(TABS, view.tab) ? view.tab : "flame";
    const [asTable, asThreads] = [tab === "functions", tab === "threads"];
    this.#scope = scope;
    this.#tabs.select(tab);
    this.root.classList.toggle("as-table", asTable);
    this.#flamePane.root.hidden = tab !== "flame";
    this.#functions.root.hidden = !asTable;
    this.#threads.root.hidden = !asThreads;
    this.flame.controls.hidden = asThreads;
    this.#comparison.hidden = !baseline || asThreads;
    this.#idle.hidden = !scope.hasIdleThreads;
    setPressed(this.#idle, view.idle);
    setPressed(this.#compare, view.compare);
    this.#normalize.value = view.normalize;
    const labels = fixedBaseline ? [] : Object.keys(BASELINE_OFFSETS);
    this.#offset.value = labels.find((label) => BASELINE_OFFSETS[label] === view.earlier) ?? "";
    this.flame.search.value = view.search;
    if (asTable) return this.#functions.show(scope);
    if (asThreads) return this.#threads.show(scope);
    return this.#flamePane.show(flameUrl(scope, view.inverted ? [] : [["by", view.stack]]));
  }

  /**
   * @param {string} summary
   * @param {string[]} warnings
   */
  #say(summary, warnings) {
    this.#summary.value = summary;
    fill(this.#warnings, ...warnings.map((text) => element("p", {}, text)));
  }

  /**
   * Shows what an answer rests on.
   * @param {Comparison} answer
   * @returns {string} Why there is nothing to draw, or "".
   */
  #summarise(answer) {
    const { base: baseline, samples, window, warnings } = answer;
    // What the first release thinned cannot be split, so the answer may be of more than was selected.
    const isWider = this.#scope && lengthOf(window) > lengthOf(this.#scope.selection);
    this.#say(amountOf(answer) + (isWider ? ` of ${formatSpan(window)}` : ""), warnings);
    this.#baseline.value = describeBaseline(answer);
    if (samples > 0 || baseline?.samples) return "";
    if (answer.idle) return "All of these threads only waited for work. Idle shows them.";
    const lack = `No ${this.#scope?.event} samples in ${formatSpan(window)}.`;
    if (answer.events_off.length > 0 && !answer.isRecorded) return lack;
    const remedy = this.#scope?.view.filter.length ? "Remove a filter or select" : "Select";
    return `${lack} ${remedy} another span.`;
  }
}
