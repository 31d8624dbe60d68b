// The time axis: round local times, and marks of what happened on the host.

import { beginDrawing, element, fill, keepDrawn, themeValue } from "./dom.js";
import { DAY, HOUR, MINUTE, SECOND, formatTime, zoneOffset } from "./format.js";
import { lengthOf } from "./scope.js";

/** @import { Mark } from "./api.js" */
/** @import { Span } from "./format.js" */

const ROUND_STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 28, 91, 364, 3640].map((count) => count * DAY),
];
const PIXELS_PER_TICK = 100;

/**
 * How far into a range a time lies, from 0 to 1.
 * @param {number} time
 * @param {Span} range
 */
export function fractionOf(time, range) {
  return (time - range.since) / lengthOf(range);
}

/**
 * The shortest round length of at least so many milliseconds.
 * @param {number} least
 */
export function roundStep(least) {
  return ROUND_STEPS.find((candidate) => candidate >= least) ?? Math.ceil(least);
}

/**
 * @param {Span} range
 * @param {number} width
 * @returns {{time: number, label: string}[]}
 */
function ticks(range, width) {
  const step = roundStep((lengthOf(range) * PIXELS_PER_TICK) / width);
  const found = [];
  const first = Math.ceil((range.since + zoneOffset(range.since)) / step) * step;
  for (let local = first; local - zoneOffset(range.until) < range.until; local += step) {
    const time = local - zoneOffset(local - zoneOffset(local));
    const end = step < SECOND ? 23 : step < MINUTE ? 19 : 16;
    const text = formatTime(time);
    found.push({ time, label: local % DAY === 0 ? text.slice(0, 10) : text.slice(11, end) });
  }
  return found;
}

/** @param {Mark} mark */
function describeMark({ time, labels = {}, app, process, pid, cgroup }) {
  const facts = Object.entries({ ...labels, app: app ?? process, pid, cgroup });
  const lines = facts.filter(([, value]) => value).map(([key, value]) => `${key}: ${value}`);
  return [formatTime(Date.parse(time)), ...lines].join("\n");
}

export class Axis {
  /** @type {Span | null} */
  #range = null;
  /** @type {Mark[]} */
  #marks = [];
  #canvas = element("canvas");
  root = element("div", { className: "axis" }, this.#canvas);
  /** Lies over the lanes. */
  markLayer = element("div", { className: "marks" });

  constructor() {
    keepDrawn(this.#canvas, () => this.#draw());
  }

  /** @param {Span} range */
  showRange(range) {
    this.#range = range;
    this.#draw();
    this.showMarks(this.#marks);
  }

  /** @param {Mark[]} marks */
  showMarks(marks) {
    const range = this.#range;
    this.#marks = marks;
    if (!range) return;
    const flags = marks.map((mark) => {
      const fraction = fractionOf(Date.parse(mark.time), range);
      const label = element("span", { title: describeMark(mark) }, mark.labels?.kind ?? "mark");
      const flag = element("div", { className: "mark" }, label);
      flag.style.left = `${100 * fraction}%`;
      flag.classList.toggle("late", fraction > 0.75);
      return fraction >= 0 && fraction < 1 && flag;
    });
    fill(this.markLayer, ...flags);
  }

  #draw() {
    const { context, width, height } = beginDrawing(this.#canvas);
    if (!this.#range || width === 0) return;
    context.fillStyle = themeValue("muted");
    for (const { time, label } of ticks(this.#range, width)) {
      const x = Math.round(fractionOf(time, this.#range) * width);
      context.fillRect(x, 0, 1, 5);
      if (x + context.measureText(label).width + 3 < width)
        context.fillText(label, x + 3, height / 2 + 2);
    }
  }
}
