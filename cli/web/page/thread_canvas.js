// Draws a row for each thread. It has a zoom of its own, since the page's timeline ends at a
// millisecond and a thread's turns can be far shorter. Times are nanoseconds into the window.

import { beginDrawing, element, hideTooltip, keepDrawn, themeValue } from "./dom.js";

/**
 * @typedef {{app: string, thread: string, stack: number}} Waker
 * @typedef {[since: number, duration: number, state: string, value: number, count: number,
 *   isSum: boolean, cpu: number | null, stack: number, waker: Waker | null]} StateSpan
 * @typedef {{app: string, pid: number, thread: string, tid: number, spans: StateSpan[]}} Thread
 * @typedef {{thread: Thread, span: StateSpan}} Pick
 */

export const ROW_HEIGHT = 18;
/** The lowest part of a row is for cpu samples. */
const SAMPLE_HEIGHT = 5;
const SHORTEST_VIEW = 1000;
/** In pixels: how far beside a thin span a pointer still finds it, and how long a drag must be. */
const REACH = 3;

export class ThreadCanvas {
  /** @type {Thread[]} */
  #threads = [];
  #whole = 1;
  view = { since: 0, until: 1 };
  /** @type {Pick | null} */
  #picked = null;
  /** @type {number | null} */
  #pressedAt = null;
  #onView;
  root = element("canvas", { role: "img", "aria-label": "States of threads" });

  /**
   * @param {object} handlers
   * @param {() => void} handlers.onView
   * @param {(pick: Pick | null) => void} handlers.onPick
   * @param {(pointer: MouseEvent, pick: Pick | null) => void} handlers.onPoint
   */
  constructor({ onView, onPick, onPoint }) {
    const canvas = this.root;
    this.#onView = onView;
    keepDrawn(canvas, () => this.#draw());
    canvas.addEventListener("mousemove", (pointer) => onPoint(pointer, this.#pickAt(pointer)));
    canvas.addEventListener("mouseleave", hideTooltip);
    canvas.addEventListener("pointerdown", (pointer) => {
      this.#pressedAt = pointer.offsetX;
      canvas.setPointerCapture(pointer.pointerId);
    });
    canvas.addEventListener("pointerup", (pointer) => {
      const from = this.#pressedAt ?? pointer.offsetX;
      this.#pressedAt = null;
      if (Math.abs(pointer.offsetX - from) <= REACH) {
        onPick((this.#picked = this.#pickAt(pointer)));
        return this.#draw();
      }
      const [since, until] = [from, pointer.offsetX].map((x) => this.#timeAt(x));
      this.zoomTo(Math.min(since, until), Math.max(since, until));
    });
  }

  /**
   * @param {Thread[]} threads
   * @param {number} length The window's.
   */
  show(threads, length) {
    if (threads === this.#threads) return;
    [this.#threads, this.#whole, this.#picked] = [threads, length, null];
    this.root.style.height = `${threads.length * ROW_HEIGHT}px`;
    this.zoomTo(0, length);
  }

  /**
   * @param {number} since
   * @param {number} until
   */
  zoomTo(since, until) {
    const start = Math.max(0, Math.floor(since));
    const end = Math.min(this.#whole, Math.max(Math.ceil(until), start + SHORTEST_VIEW));
    this.view = { since: start, until: end };
    this.#draw();
    this.#onView();
  }

  /** @param {number} x */
  #timeAt(x) {
    const { since, until } = this.view;
    return since + ((until - since) * x) / this.root.clientWidth;
  }

  /**
   * Of the spans under the pointer, the shortest.
   * @param {MouseEvent} pointer
   * @returns {Pick | null}
   */
  #pickAt({ offsetX, offsetY }) {
    const thread = this.#threads[Math.floor(offsetY / ROW_HEIGHT)];
    const wantsSample = offsetY % ROW_HEIGHT >= ROW_HEIGHT - SAMPLE_HEIGHT - 1;
    for (const reach of [0, REACH]) {
      const [from, to] = [offsetX - reach, offsetX + reach].map((x) => this.#timeAt(x));
      const [span] = (thread?.spans ?? [])
        .filter(([since, duration]) => since <= to && since + duration >= from)
        .filter(([, , state]) => (state === "sample") === wantsSample)
        .sort((a, b) => a[1] - b[1]);
      if (span) return { thread, span };
    }
    return null;
  }

  #draw() {
    const { context, width } = beginDrawing(this.root);
    const { since: start, until: end } = this.view;
    const xOf = (/** @type {number} */ time) =>
      (Math.min(Math.max(time, start), end) - start) * (width / (end - start));
    /** @type {Record<string, string>} */
    const colours = {};
    this.#threads.forEach((thread, row) => {
      for (const span of thread.spans) {
        const [since, duration, state, value, , isSum] = span;
        if (since > end || since + duration < start) continue;
        const [x, wide] = [xOf(since), Math.max(xOf(since + duration) - xOf(since), 0.5)];
        const tall = state === "sample" ? SAMPLE_HEIGHT - 1 : ROW_HEIGHT - SAMPLE_HEIGHT - 2;
        const y = row * ROW_HEIGHT + (state === "sample" ? ROW_HEIGHT - SAMPLE_HEIGHT : 1);
        context.fillStyle = colours[state] ??= themeValue(`state-${state}`);
        context.globalAlpha = isSum ? 0.15 + 0.35 * Math.min(value / duration, 1) : 1;
        context.fillRect(x, y, state === "sample" ? 1.5 : wide, tall);
        if (span !== this.#picked?.span) continue;
        Object.assign(context, { globalAlpha: 1, strokeStyle: themeValue("text") });
        context.strokeRect(x - 0.5, y - 0.5, wide + 1, tall + 1);
      }
    });
  }
}
