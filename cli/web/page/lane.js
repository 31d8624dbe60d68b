// One event over time: a row of the timeline.

import { apiUrl, spanParameters } from "./api.js";
import { drawGaps, fractionOf } from "./axis.js";
import { beginDrawing, button, element, fill, hideTooltip, keepDrawn, setPressed } from "./dom.js";
import { showTooltip, swatch, themeValue, tooltipRow } from "./dom.js";
import { MINUTE, SECOND, formatShare, formatSpan, formatValue, threeDigits } from "./format.js";
import { Pane } from "./pane.js";
import { lengthOf, partsOf } from "./scope.js";
import { seriesName } from "./series.js";

/** @import { Parameters, Timeline } from "./api.js" */
/** @import { Span } from "./format.js" */
/** @import { Change, LaneType, Scope } from "./scope.js" */
/** @import { SeriesColours } from "./series.js" */

const MAX_STEPS = 400;
const FEWEST_STEPS = 10;
const MAX_SAMPLES_TO_READ = 5e6;
const MAX_SERIES = 8;
/** Counters are read this often, so a shorter step would draw a comb. */
const COUNTER_PERIOD = 5 * SECOND;

const OF_HOSTS = ["host"];
const OF_CGROUPS = [...OF_HOSTS, "unit", "cgroup", "container", "pod"];
const OF_PROCESSES = [...OF_CGROUPS, "app", "process", "pid", "user", "descendants"];

/**
 * A counter belongs to a host, a cgroup or a process. A finer filter would leave nothing of it.
 * @param {string} name
 */
function selectorsOfCounter(name) {
  if (name.startsWith("host.")) return OF_HOSTS;
  return name.startsWith("cgroup.") ? OF_CGROUPS : OF_PROCESSES;
}

export class Lane {
  /** @type {Span} */
  #range = { since: 0, until: 1 };
  #event;
  #colours;
  #title;
  /** @type {Pane<Timeline>} */
  #pane;
  #canvas = element("canvas", { role: "img" });
  #peak = element("span", { className: "peak" });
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
    this.#pane = new Pane(this.#canvas, () => this.#draw());
    const label = element("div", { className: "label" }, this.#title, this.#peak);
    this.root = element("div", { className: "lane", "data-event": name }, label, this.#pane.root);
    this.root.classList.toggle("counter", !stacks);
    this.#canvas.ariaLabel = `${name} over time`;
    this.#canvas.addEventListener("mousemove", (pointer) => this.#inspect(pointer));
    this.#canvas.addEventListener("mouseleave", hideTooltip);
    keepDrawn(this.#canvas, () => this.#draw());
  }

  /** @param {Scope} scope */
  show(scope) {
    const { name, stacks, members = [name] } = this.#event;
    const current = partsOf(scope.event).includes(name);
    this.#range = scope.range;
    this.root.classList.toggle("current", current);
    if (stacks) setPressed(this.#title, current);
    const own = stacks ? this.#profileParameters(scope, current) : this.#counterParameters(scope);
    return this.#pane.show(
      apiUrl("timeline", [["event", members.join()], ["series", MAX_SERIES], ...own]),
    );
  }

  /**
   * @param {Scope} scope
   * @param {boolean} current Labels differ between events, so only its lane is filtered by them.
   * @returns {Parameters}
   */
  #profileParameters(scope, current) {
    const filters = scope.filters((selector) => current || selector !== "label");
    return [
      ...spanParameters(scope.range),
      ...filters,
      ["by", scope.view.stack],
      this.#isCrowded(scope) ? ["step", "1min"] : ["steps", MAX_STEPS],
    ];
  }

  /**
   * Whether to prefer steps of a minute, which come from totals, to shorter ones, for which the
   * server reads every sample.
   * @param {Scope} scope
   */
  #isCrowded(scope) {
    const samples = scope.samplesInRange(this.#event.name);
    const minutes = lengthOf(scope.range) / MINUTE;
    return samples > MAX_SAMPLES_TO_READ && minutes >= FEWEST_STEPS && minutes < MAX_STEPS;
  }

  /**
   * @param {Scope} scope
   * @returns {Parameters}
   */
  #counterParameters(scope) {
    const selectors = selectorsOfCounter(this.#event.name);
    const finest = selectors === OF_HOSTS ? "host" : selectors === OF_CGROUPS ? "unit" : "app";
    const by = selectors.includes(scope.view.stack) ? scope.view.stack : finest;
    const short = lengthOf(scope.range) < MAX_STEPS * COUNTER_PERIOD;
    const whole = {
      since: Math.floor(scope.range.since / COUNTER_PERIOD) * COUNTER_PERIOD,
      until: Math.ceil(scope.range.until / COUNTER_PERIOD) * COUNTER_PERIOD,
    };
    return [
      ...spanParameters(whole),
      ...scope.filters((selector) => selectors.includes(selector)),
      ["by", this.#event.members ? "event" : by],
      short ? ["step", `${COUNTER_PERIOD}ms`] : ["steps", MAX_STEPS],
    ];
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
   * Each series' height in a step: a gauge's level, or else a rate a second.
   * @param {Timeline} timeline
   * @param {number} index
   */
  #levels(timeline, index) {
    // One sample in a step that the window cuts to a sliver must not dwarf the rest of the lane.
    const length = Math.max(lengthOf(this.#stepSpan(timeline, index)), timeline.step / 2);
    const scale = this.#event.shape === "gauge" ? 1 : SECOND / length;
    return timeline.series.map(({ values }) => (values[index] ?? 0) * scale);
  }

  /** @param {number} level */
  #formatLevel(level) {
    const { name, unit, shape, stacks } = this.#event;
    if (shape === "gauge") return formatValue(level, unit);
    if (["cpu", "host.cpu"].includes(name)) return `${threeDigits(level / 1e9)} CPUs`;
    if (unit === "nanoseconds")
      return stacks ? `${threeDigits(level / 1e9)} threads` : formatShare(level, 1e9);
    return `${formatValue(level, unit)}/s`;
  }

  /** @param {Timeline} timeline */
  #coloursOf({ series }) {
    if (!this.#event.name.startsWith("host.")) return this.#colours.of(series);
    // Shades of one colour, so that no part of the host is taken for an app.
    const names = series.map(seriesName).sort();
    return series.map((one) => {
      const strength =
        100 - (65 * (names.length - 1 - names.indexOf(seriesName(one)))) / names.length;
      return `color-mix(in srgb, ${themeValue("series-host")} ${strength}%, transparent)`;
    });
  }

  #draw() {
    const timeline = this.#pane.data;
    if (!timeline) return;
    const { context, width, height } = beginDrawing(this.#canvas);
    const xOf = (/** @type {number} */ time) => fractionOf(time, this.#range) * width;
    const snap = (/** @type {number} */ x) => Math.round(x * devicePixelRatio) / devicePixelRatio;
    const colours = this.#coloursOf(timeline);
    const steps = (timeline.series[0]?.values ?? []).map((_, at) => this.#levels(timeline, at));
    const peak = Math.max(0, ...steps.map((levels) => levels.reduce((sum, one) => sum + one)));

    drawGaps(context, timeline.gaps, xOf, height);
    steps.forEach((levels, index) => {
      const { since, until } = this.#stepSpan(timeline, index);
      const [left, right] = [snap(xOf(since)), snap(xOf(until))];
      let bottom = height;
      levels.forEach((level, series) => {
        const tall = (level / peak) * (height - 4) || 0;
        context.fillStyle = colours[series];
        context.fillRect(left, bottom - tall, Math.max(1, right - left), tall);
        bottom -= tall;
      });
    });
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
    const gap = timeline.gaps.find(({ since, until }) => time >= since && time < until);
    const colours = this.#coloursOf(timeline);
    const rows = this.#levels(timeline, index).flatMap((level, at) => {
      const series = timeline.series[at];
      const label = swatch(colours[at], seriesName(series));
      const present = typeof series.values[index] === "number";
      return present ? [tooltipRow(label, this.#formatLevel(level))] : [];
    });
    const span = formatSpan(gap ?? this.#stepSpan(timeline, index));
    showTooltip(pointer, element("p", {}, span), gap && "Nothing was recording", ...rows);
  }
}
