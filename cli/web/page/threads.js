// When each thread ran, was ready and was blocked. A click gives the stack and the waker.

import { apiUrl } from "./api.js";
import { button, element, fill, hideTooltip, showTooltip, swatch, tooltipRow } from "./dom.js";
import { formatCount, formatTime, formatValue } from "./format.js";
import { Pane } from "./pane.js";
import { lengthOf } from "./scope.js";
import { nameCell } from "./table.js";
import { ThreadCanvas } from "./thread_canvas.js";

/** @import { Answer } from "./api.js" */
/** @import { Scope } from "./scope.js" */
/** @import { Pick, Thread } from "./thread_canvas.js" */

/**
 * @typedef {Answer & {rows: Thread[], omitted: number, names: string[], parent: number[],
 *   name: number[]}} Threads
 */

/** @type {Record<string, string>} */
const STATE_LABELS = {
  running: "Running",
  runnable: "Ready",
  sleeping: "Blocked",
  uninterruptible: "Blocked in the kernel",
  sample: "CPU sample",
};
const NANOSECONDS_PER_MILLISECOND = 1e6;
const HINT = "Click a span for its stack and its waker. Drag to zoom.";

/** @param {number} nanoseconds */
function formatLength(nanoseconds) {
  return formatValue(nanoseconds, "nanoseconds");
}

/**
 * "14:30:05.250125"
 * @param {Threads} answer
 * @param {number} offset
 */
function formatMoment({ window }, offset) {
  const milliseconds = Math.floor(offset / NANOSECONDS_PER_MILLISECOND);
  const microseconds = Math.floor(offset / 1000) % 1000;
  return formatTime(window.since + milliseconds).slice(11) + String(microseconds).padStart(3, "0");
}

/** @param {Pick} pick */
function describe({ span: [, duration, state, value, count, isSum, cpu] }) {
  const label = STATE_LABELS[state];
  const place = cpu !== null && ["running", "sample"].includes(state) ? ` on CPU ${cpu}` : "";
  if (state === "sample") return label + place;
  if (!isSum) return `${label}${place} for ${formatLength(duration)}`;
  const parts =
    count > 0 ? `in ${formatCount(count, "turn")}` : "with threads like it, by estimate,";
  return `${label}${place} for ${formatLength(value)} ${parts} within ${formatLength(duration)}`;
}

/**
 * The innermost frame comes first.
 * @param {Threads} answer
 * @param {number} leaf
 * @param {string} label
 */
function stackList({ names, parent, name }, leaf, label) {
  const list = element("ol", { "aria-label": label });
  for (let node = leaf; node !== 0; node = parent[node])
    list.append(element("li", {}, names[name[node]]));
  return list;
}

export class ThreadsPanel {
  #labels = element("div", { className: "thread-names" });
  #scale = element("output", { className: "summary", "aria-label": "Shown" });
  #detail = element("div", { className: "thread-detail", "aria-label": "Span" });
  #canvas = new ThreadCanvas({
    onView: () => this.#showScale(),
    onPick: (pick) => this.#showDetail(pick),
    onPoint: (pointer, pick) => this.#point(pointer, pick),
  });
  #reset = button("Zoom out", () => this.#canvas.zoomTo(0, Infinity));
  /** @type {Thread[]} */
  #shown = [];
  /** @type {Pane<Threads>} */
  #pane;

  /** @param {(summary: string, warnings: string[]) => void} summarise */
  constructor(summarise) {
    const legend = Object.entries(STATE_LABELS).map(([state, label]) =>
      swatch(`var(--state-${state})`, label),
    );
    const content = element(
      "div",
      { className: "threads" },
      element("div", { className: "bar" }, this.#scale, this.#reset, ...legend),
      element("div", { className: "thread-rows" }, this.#labels, this.#canvas.root),
      this.#detail,
    );
    this.#pane = new Pane(content, (answer) => {
      const { rows, omitted, warnings } = answer;
      const rest = omitted > 0 ? `, and ${formatCount(omitted, "quieter one")} left out` : "";
      summarise(formatCount(rows.length, "thread") + rest, warnings);
      return this.#render(answer);
    });
    this.root = this.#pane.root;
  }

  /** @param {Scope} scope */
  show(scope) {
    return this.#pane.show(apiUrl("threads", scope.parameters()));
  }

  /** @param {Threads} answer */
  #render({ rows, window }) {
    if (rows.length === 0) return "No thread was recorded in this span.";
    if (rows === this.#shown) return "";
    this.#shown = rows;
    const labels = rows.map(({ app, pid, thread, tid }) => {
      const name = nameCell(thread, app);
      name.title = `${app} (${pid}), thread ${thread} (${tid})`;
      return element("div", { className: "name" }, name);
    });
    fill(this.#labels, ...labels);
    this.#canvas.show(rows, lengthOf(window) * NANOSECONDS_PER_MILLISECOND);
    this.#showDetail(null);
    return "";
  }

  #showScale() {
    const [answer, { since, until }] = [this.#pane.data, this.#canvas.view];
    if (!answer) return;
    const ends = [since, until].map((offset) => formatMoment(answer, offset));
    this.#scale.value = `${ends.join(" – ")} (${formatLength(until - since)})`;
    this.#reset.disabled = until - since >= lengthOf(answer.window) * NANOSECONDS_PER_MILLISECOND;
  }

  /**
   * @param {MouseEvent} pointer
   * @param {Pick | null} pick
   */
  #point(pointer, pick) {
    if (!pick || pointer.buttons) return hideTooltip();
    showTooltip(pointer, tooltipRow(pick.thread.thread, describe(pick)));
  }

  /** @param {Pick | null} pick */
  #showDetail(pick) {
    const answer = this.#pane.data;
    if (!pick || !answer) return fill(this.#detail, element("p", {}, HINT));
    const [since, , , , , , , stack, waker] = pick.span;
    fill(
      this.#detail,
      element("b", {}, `${pick.thread.thread} (${pick.thread.tid})`),
      element("p", {}, `${describe(pick)}, from ${formatMoment(answer, since)}`),
      stackList(answer, stack, "Stack"),
      waker && element("b", {}, `Woken by ${waker.thread} of ${waker.app}`),
      waker && stackList(answer, waker.stack, "Waker's stack"),
    );
  }
}
