// One event over time: a row of the timeline.

import { apiUrl } from "./api.js";
import { fractionOf } from "./axis.js";
import { beginDrawing, button, element, fill, hideTooltip, keepDrawn, setPressed } from "./dom.js";
import { showTooltip, swatch, themeValue, tooltipRow, warningSign } from "./dom.js";
import { SECOND, formatAverage, formatShare, formatSpan, formatValue } from "./format.js";
import { describeHoles, drawHoles, recordedIn } from "./holes.js";
import { isShare, laneParameters, periodOf } from "./lane_query.js";
import { Pane } from "./pane.js";
import { lengthOf, partsOf } from "./scope.js";
import { seriesName } from "./series.js";

/** @import { Timeline } from "./api.js" */
/** @import { Span } from "./format.js" */
/** @import { Change, LaneType, Scope } from "./scope.js" */
/** @import { SeriesColours } from "./series.js" */

const MAX_TOOLTIP_ROWS = 12;

export class Lane {
  /** @type {Span} */
  #range = { since: 0, until: 1 };
  /** What the answer in sight is stacked by, and what the next one will be. */
  #stack = "";
  #askedStack = "";
  #event;
  #colours;
  #title;
  /** @type {Pane<Timeline>} */
  #pane;
  #canvas = element("canvas", { role: "img" });
  #peak = element("span", { className: "peak" });
  #caution = warningSign();
  legend = element("div", { className: "legend" });

  /**
   * @param {LaneType} event
   * @param {SeriesColours} colours
   * @param {Change} change
   */
  constructor(event, colours, change) {
    const { name, stacks } = event;
    this.#event = event;
    this.#colours = colours;
    this.#title = stacks
      ? button(name, () => change({ event: name, zoom: "" }), { className: "quiet" })
      : element("span", { title: name }, name);
    this.#pane = new Pane(this.#canvas, (/** @type {Timeline} */ { warnings }) => {
      this.#stack = this.#askedStack;
      this.#caution.show(stacks ? warnings : []);
      this.#draw();
    });
    const label = element(
      "div",
      { className: "label" },
      this.#title,
      this.#caution.root,
      this.#peak,
    );
    this.root = element("div", { className: "lane", "data-event": name }, label, this.#pane.root);
    this.root.classList.toggle("counter", !stacks);
    this.#canvas.ariaLabel = `${name} over time`;
    this.#canvas.addEventListener("mousemove", (pointer) => this.#inspect(pointer));
    this.#canvas.addEventListener("mouseleave", hideTooltip);
    keepDrawn(this.#canvas, () => this.#draw());
  }

  /**
   * @param {Scope} scope
   * @param {LaneType} event As the store now has it.
   */
  show(scope, event) {
    const current = partsOf(scope.event).includes(event.name);
    this.#event = event;
    this.#range = scope.range;
    this.#askedStack = scope.view.stack;
    this.root.classList.toggle("current", current);
    if (event.stacks) setPressed(this.#title, current);
    return this.#pane.show(apiUrl("timeline", laneParameters(scope, event, current)));
  }

  /**
   * A step's span, which the window may cut short.
   * @param {Timeline} timeline
   * @param {number} index
   */
  #stepSpan({ start, step, window }, index) {
    const since = start + index * step;
    return { since: Math.max(since, window.since), until: Math.min(since + step, window.until) };
  }

  /**
   * What a step's rate is over, in milliseconds. As in `retroprof timeline`, that is the part that
   * was recorded, lest it look like a dip, but a sliver says too little.
   * @param {Timeline} timeline
   * @param {number} index
   */
  #rateTime(timeline, index) {
    const span = this.#stepSpan(timeline, index);
    const recorded = this.#event.stacks
      ? Math.min(recordedIn(timeline, span) + periodOf(this.#event), lengthOf(span))
      : lengthOf(span);
    return Math.max(recorded, timeline.step / 4);
  }

  /** A file without times has all its samples in one step, whose rate would mean nothing. */
  #showsRates() {
    const { shape, stacks } = this.#event;
    return shape !== "gauge" && !(stacks && this.#pane.data?.untimed);
  }

  /**
   * Each series' height in a step: a rate a second, or else its value.
   * @param {Timeline} timeline
   * @param {number} index
   */
  #levels(timeline, index) {
    const scale = this.#showsRates() ? SECOND / this.#rateTime(timeline, index) : 1;
    return timeline.series.map(({ values, rest }) =>
      rest && isShare(this.#event) ? 0 : (values[index] ?? 0) * scale,
    );
  }

  /**
   * How high each series reaches: on top of those before it, or for shares from the floor.
   * @param {number[]} levels
   */
  #tops(levels) {
    let sum = 0;
    return isShare(this.#event) ? levels : levels.map((level) => (sum += level));
  }

  /** @param {number} level */
  #formatLevel(level) {
    const { name, unit } = this.#event;
    if (!this.#showsRates()) return formatValue(level, unit);
    if (isShare(this.#event)) return formatShare(level, 1e9);
    if (name === "cpu" || name.startsWith("host.cpu")) return formatAverage(level / 1e9, "CPU");
    if (unit === "nanoseconds") return formatAverage(level / 1e9, "thread");
    return `${formatValue(level, unit)}/s`;
  }

  /** @param {Timeline} timeline */
  #coloursOf({ series }) {
    if (!this.#event.name.startsWith("host.")) return this.#colours.of(series, this.#stack);
    // Shades of one colour, so that no part of the host is taken for an app.
    const names = series.map(seriesName).sort();
    return series.map((one) => {
      const strength =
        100 - (65 * (names.length - 1 - names.indexOf(seriesName(one)))) / names.length;
      return `color-mix(in srgb, ${themeValue("series-host")} ${strength}%, ${themeValue("card")})`;
    });
  }

  #draw() {
    const timeline = this.#pane.data;
    if (!timeline) return;
    const { context, width, height } = beginDrawing(this.#canvas);
    const xOf = (/** @type {number} */ time) => fractionOf(time, this.#range) * width;
    const snap = (/** @type {number} */ x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
    const colours = this.#coloursOf(timeline);
    const steps = (timeline.series[0]?.values ?? []).map((_, index) =>
      this.#tops(this.#levels(timeline, index)),
    );
    const peak = Math.max(0, ...steps.map((tops) => Math.max(...tops)));

    steps.forEach((tops, index) => {
      const { since, until } = this.#stepSpan(timeline, index);
      const [left, right] = [snap(xOf(since)), snap(xOf(until))];
      let bottom = height;
      // From the lowest up, each shows where it rises above the others.
      for (const [series, top] of [...tops.entries()].sort((a, b) => a[1] - b[1])) {
        const y = height - ((top / peak) * (height - 4) || 0);
        context.fillStyle = colours[series];
        context.fillRect(left, y, Math.max(1, right - left), bottom - y);
        bottom = y;
      }
    });
    drawHoles(context, this.#holesOf(timeline), xOf);
    this.#peak.textContent = steps.length > 0 ? this.#formatLevel(peak) : "no data";
    this.#peak.title = "The lane's peak";
    fill(
      this.legend,
      ...timeline.series.map((series, at) => swatch(colours[at], seriesName(series))),
    );
  }

  /** @param {MouseEvent} pointer */
  #inspect(pointer) {
    const timeline = this.#pane.data;
    if (!timeline || pointer.buttons) return hideTooltip();
    const fraction = pointer.offsetX / this.#canvas.clientWidth;
    const time = this.#range.since + fraction * lengthOf(this.#range);
    const index = Math.floor((time - timeline.start) / timeline.step);
    const span = this.#stepSpan(timeline, index);
    const colours = this.#coloursOf(timeline);
    const rows = this.#levels(timeline, index).flatMap((level, at) => {
      const series = timeline.series[at];
      const value = series.values[index];
      if (typeof value !== "number") return [];
      const isSumOfShares = series.rest && isShare(this.#event);
      const text = isSumOfShares ? formatValue(value, timeline.unit) : this.#formatLevel(level);
      return [{ level, row: tooltipRow(swatch(colours[at], seriesName(series)), text) }];
    });
    if (isShare(this.#event)) rows.sort((a, b) => b.level - a.level);
    showTooltip(
      pointer,
      element("p", {}, formatSpan(span)),
      ...describeHoles(this.#holesOf(timeline), span),
      ...rows.slice(0, MAX_TOOLTIP_ROWS).map(({ row }) => row),
    );
  }

  /**
   * Counters do not pass through the ring, where samples are lost.
   * @param {Timeline} timeline
   */
  #holesOf(timeline) {
    return this.#event.stacks ? timeline : { ...timeline, losses: [] };
  }
}
