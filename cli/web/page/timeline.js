// The lanes over one time axis, and selecting a span by dragging across them.

import { apiUrl, spanParameters } from "./api.js";
import { Axis, fractionOf } from "./axis.js";
import { button, choice, element, fill, setPressed } from "./dom.js";
import { formatCount, formatDuration } from "./format.js";
import { HEAT_MAP_LONGEST, HeatMap } from "./heatmap.js";
import { Lane } from "./lane.js";
import { Pane } from "./pane.js";
import { lengthOf, writeSpan } from "./scope.js";
import { SeriesColours } from "./series.js";

/** @import { Mark } from "./api.js" */
/** @import { Span } from "./format.js" */
/** @import { Change, LaneType, Scope } from "./scope.js" */

const STACK_KEYS = ["app", "unit", "process", "thread", "container", "pod", "user", "host"];
/** In pixels: less is a click, which clears the selection. */
const SHORTEST_DRAG = 3;

export class TimelinePanel {
  /** @type {Scope | null} */
  #scope = null;
  /** @type {Map<string, Lane>} */
  #lanes = new Map();
  #change;
  #colours = new SeriesColours();
  #axis = new Axis();
  #heatMap = new HeatMap();
  #moreMarks = element("output", { className: "summary" });
  #marks = new Pane(
    this.#axis.markLayer,
    (/** @type {{rows: Mark[], omitted: number}} */ { rows, omitted }) => {
      this.#axis.showMarks(rows);
      this.#moreMarks.value = omitted ? `${formatCount(omitted, "more mark")}: zoom in` : "";
    },
  );
  #selection = element("div", { className: "band" });
  #baseline = element("div", { className: "band baseline" });
  #overlay = element("div", { className: "overlay" }, this.#baseline, this.#selection);
  #rows = element("div");
  #legend = element("div", { className: "legend-slot" });
  #stack;
  #heat;
  #counters;

  /**
   * @param {Change} change
   * @param {HTMLElement} flags Lies over the lanes.
   */
  constructor(change, flags) {
    this.#change = change;
    this.#stack = choice("Stack by", STACK_KEYS, (stack) => change({ stack }), "by ");
    this.#heat = button("Heat map", () => change({ heat: !this.#scope?.view.heat }));
    this.#counters = button("Counters", () => change({ counters: !this.#scope?.view.counters }));
    this.#overlay.append(this.#axis.markLayer, flags);
    const plot = element("div", { className: "plot" }, this.#rows, this.#axis.root, this.#overlay);
    const controls = element(
      "div",
      { className: "controls" },
      this.#moreMarks,
      this.#counters,
      this.#heat,
    );
    this.root = element(
      "section",
      { className: "card timeline", "aria-label": "Timeline" },
      element("div", { className: "bar" }, this.#stack, this.#legend, controls),
      element("div", { className: "lanes" }, plot),
    );
    plot.addEventListener("pointerdown", (event) => this.#drag(event));
    plot.addEventListener("wheel", (event) => this.#zoom(event), { passive: false });
  }

  /** @param {Scope} scope */
  show(scope) {
    const { view, range } = scope;
    this.#scope = scope;
    this.#stack.value = view.stack;
    this.#counters.hidden = scope.counters.length === 0;
    setPressed(this.#counters, view.counters);
    this.#heat.disabled = lengthOf(range) > HEAT_MAP_LONGEST;
    this.#heat.title = `For ranges of up to ${formatDuration(HEAT_MAP_LONGEST)} ( h )`;
    const heat = view.heat && !this.#heat.disabled;
    setPressed(this.#heat, heat);

    const events = [...scope.profiles, ...(view.counters ? scope.counters : [])];
    const lanes = events.map((event) => this.#lane(event));
    const current = this.#lanes.get(scope.event) ?? lanes[0];
    const parts = lanes.flatMap((lane) =>
      heat && lane === current ? [lane, this.#heatMap] : [lane],
    );
    const roots = parts.map((part) => part.root);
    const opensHeatMap = parts.includes(this.#heatMap) && !this.#heatMap.root.isConnected;
    // Moving an element would take the keyboard's focus from it.
    if (
      roots.length !== this.#rows.children.length ||
      roots.some((root, at) => root !== this.#rows.children[at])
    )
      fill(this.#rows, ...roots);
    fill(this.#legend, current?.legend);
    if (opensHeatMap) this.#heatMap.root.scrollIntoView({ block: "nearest" });

    this.#axis.showRange(range);
    this.#place(this.#selection, scope.selected, range);
    this.#place(this.#baseline, scope.baseline, range);
    const loading = lanes.map((lane, at) => lane.show(scope, events[at]));
    if (parts.includes(this.#heatMap)) loading.push(this.#heatMap.show(scope));
    if (scope.store.events.some(({ name }) => name === "mark")) {
      const hosts = scope.filters((selector) => selector === "host");
      loading.push(this.#marks.show(apiUrl("marks", [...spanParameters(range), ...hosts])));
    }
    return Promise.all(loading);
  }

  /** @param {LaneType} event */
  #lane(event) {
    const lane = this.#lanes.get(event.name) ?? new Lane(event, this.#colours, this.#change);
    this.#lanes.set(event.name, lane);
    return lane;
  }

  /**
   * @param {HTMLElement} band
   * @param {Span | null} span
   * @param {Span} range
   */
  #place(band, span, range) {
    band.hidden = !span || span.until <= range.since || span.since >= range.until;
    if (!span) return;
    band.style.left = `${100 * Math.max(0, fractionOf(span.since, range))}%`;
    band.style.right = `${100 * Math.max(0, 1 - fractionOf(span.until, range))}%`;
    band.dataset.length = formatDuration(lengthOf(span));
  }

  /**
   * @param {MouseEvent} pointer
   * @param {Span} range
   */
  #timeAt({ clientX }, range) {
    const { left, width } = this.#overlay.getBoundingClientRect();
    const fraction = Math.min(Math.max((clientX - left) / width, 0), 1);
    return Math.round(range.since + fraction * lengthOf(range));
  }

  /** @param {PointerEvent} start */
  #drag(start) {
    const scope = this.#scope;
    if (!scope || start.button !== 0 || !(start.target instanceof HTMLCanvasElement)) return;
    const { range } = scope;
    const onHeatMap = start.target === this.#heatMap.canvas;
    /** @param {MouseEvent} end */
    const spanTo = (end) => {
      const times = [start, end].flatMap((pointer) =>
        onHeatMap
          ? Object.values(this.#heatMap.cellAt(pointer, range))
          : this.#timeAt(pointer, range),
      );
      const since = Math.min(...times);
      return { since, until: Math.max(since + 1, ...times) };
    };
    const listening = new AbortController();
    /** @param {PointerEvent} end */
    const finish = (end) => {
      listening.abort();
      const distance = Math.hypot(end.clientX - start.clientX, end.clientY - start.clientY);
      const span = writeSpan(spanTo(end));
      this.show(scope); // Ends the preview, which a drag that changes nothing would leave.
      if (end.type === "pointercancel") return;
      if (distance < SHORTEST_DRAG) this.#change({ select: "" });
      else if (start.shiftKey) this.#change({ ...scope.pinned(), compare: true, base: span });
      else this.#change({ ...scope.pinned(), select: span });
    };
    /** @param {PointerEvent} pointer */
    const move = (pointer) => {
      this.#place(start.shiftKey ? this.#baseline : this.#selection, spanTo(pointer), range);
      if (onHeatMap) this.#heatMap.preview(spanTo(pointer));
    };
    addEventListener("pointermove", move, listening);
    addEventListener("pointerup", finish, listening);
    addEventListener("pointercancel", finish, listening);
  }

  /** @param {WheelEvent} wheel A touchpad's pinch arrives as one with Ctrl held. */
  #zoom(wheel) {
    if (!this.#scope || !wheel.ctrlKey) return;
    wheel.preventDefault();
    const factor = 2 ** Math.min(Math.max(wheel.deltaY / 100, -1), 1);
    this.#change(this.#scope.zoomed(factor, this.#timeAt(wheel, this.#scope.range)), "pinch");
  }
}
