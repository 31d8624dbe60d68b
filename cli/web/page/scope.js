// What the page shows. The View is what the URL holds; the Scope is what follows from it and the
// store, and is handed to every part of the page.

import { spanParameters } from "./api.js";
import { DAY } from "./format.js";
import { zoneParameter } from "./zone.js";

/** @import { EventType, Parameters, Store } from "./api.js" */
/** @import { Span } from "./format.js" */

/** Spans are written "SINCE-UNTIL" in milliseconds since the epoch. */
export const DEFAULT_VIEW = {
  /** The timeline's span; none is `whole`. */
  range: "",
  /** All that the store held when it was first shown, so that a link keeps its figures. */
  whole: "",
  /** If set, the range is so many milliseconds at the store's end, and follows it. */
  live: "",
  /** The selected span; none is the range. */
  select: "",
  compare: false,
  /** A fixed span to compare with. Without one, the baseline follows the selection. */
  base: "",
  /** By so many milliseconds; none is the selection's own length. */
  earlier: "",
  normalize: "rate",
  /** As the command line has it; none is the first that has stacks. */
  event: "",
  /** @type {string[]} "SELECTOR=VALUE", as the command line has them. */
  filter: [],
  stack: "app",
  heat: false,
  counters: true,
  group: "process",
  tab: "flame",
  /** Whether stacks include the threads that only wait for work. */
  idle: false,
  inverted: false,
  zoom: "",
  search: "",
  sort: "",
  function: "",
  /** "1" or "0". Without it, `function` is a name anywhere, or a glob. */
  kernel: "",
  /** @type {string[]} The function's module, which may be "", or none for any. */
  module: [],
  /** What is shown of the function: "calls" or "source". */
  detail: "calls",
};

/**
 * @typedef {EventType & {members?: string[]}} LaneType One event, or several under one name.
 * @typedef {typeof DEFAULT_VIEW} View
 * @typedef {(changes: Partial<View>, gesture?: string) => void} Change
 */

const WALL_EVENTS = ["cpu", "off-cpu"];
const EVENTS_WITH_IDLE_THREADS = ["off-cpu", "wall", "wakeup"];
/** Their stacks end in the kernel or a library, which says little. */
const EVENTS_OF_OWN_CODE = [...EVENTS_WITH_IDLE_THREADS, "lock", "growth", "malloc"];
/** Counters that share a lane. A CPU that waits for I/O or is stolen is not in use. */
const COUNTER_FAMILIES = {
  "host.cpu": /^host\.cpu\.(user|system)$/,
  "host.pressure": /^host\.pressure\./,
};
/** Marks lie over all lanes, and idle time is the blank part of one. */
const UNDRAWN_EVENTS = ["mark", "host.cpu.idle"];
/** These change only how the stacks are shown, so they need not redraw the rest of the page. */
const STACK_FIELDS = [
  "tab",
  "idle",
  "inverted",
  "zoom",
  "search",
  "sort",
  "function",
  "kernel",
  "module",
  "detail",
];
const SHORTEST_RANGE = 10;
const LONGEST_RANGE = 3650 * DAY;
/** Keeps a year to four digits. */
const LATEST_TIME = Date.UTC(2200, 0);

/**
 * Whole milliseconds, within the years that the server takes.
 * @param {Span} span
 */
export function clamped(span) {
  const [since, until] = [span.since, span.until].map((time) =>
    Math.min(Math.max(0, Math.round(time)), LATEST_TIME),
  );
  return { since, until };
}

/** @param {Span} span */
export function writeSpan(span) {
  const { since, until } = clamped(span);
  return `${since}-${until}`;
}

/**
 * @param {string} text
 * @returns {Span | null}
 */
function readSpan(text) {
  const [since, until] = text.split("-").map(Number);
  const valid = [since, until].every(Number.isInteger) && since < until && until <= LATEST_TIME;
  return valid ? { since, until } : null;
}

/** @param {Span} span */
export function lengthOf({ since, until }) {
  return until - since;
}

/**
 * @param {Span} span
 * @param {number} by
 */
export function shifted({ since, until }, by) {
  return { since: since + by, until: until + by };
}

/**
 * @param {string} filter
 * @returns {[string, string]} The selector and its value.
 */
export function splitFilter(filter) {
  const [selector, ...value] = filter.split("=");
  return [selector, value.join("=")];
}

/**
 * The recorded events that one of the page's events adds up.
 * @param {string} event
 */
export function partsOf(event) {
  return event.split(",").flatMap((name) => (name === "wall" ? WALL_EVENTS : [name]));
}

export class Scope {
  /**
   * @param {View} view
   * @param {Store} store
   */
  constructor(view, store) {
    this.view = view;
    this.store = store;
    const { until } = store.window;
    const live = view.live
      ? readSpan(writeSpan({ since: until - Number(view.live), until }))
      : null;
    this.range = live ?? readSpan(view.range) ?? readSpan(view.whole) ?? store.window;
    this.selected = readSpan(view.select);
    this.selection = this.selected ?? this.range;
    this.fixedBaseline = readSpan(view.base);
    const offset = /^\d+$/.test(view.earlier) ? Number(view.earlier) : lengthOf(this.selection);
    const following = clamped(shifted(this.selection, -offset));
    this.baseline = view.compare ? (this.fixedBaseline ?? following) : null;
    /** Warnings name times, which should be those of the axis. */
    this.zone = zoneParameter(store.window);
    /** A process or a cgroup is only one together with its host. */
    this.hostKey = store.hosts.length > 1 ? ["host"] : [];

    /** Those with stacks, "cpu" first. */
    this.profiles = store.events.filter((event) => event.stacks).sort(cpuFirst);
    this.counters = counterLanes(store.events);
    this.eventNames = this.profiles.map((event) => event.name);
    if (WALL_EVENTS.every((name) => this.eventNames.includes(name))) this.eventNames.push("wall");
    this.event = view.event || (this.eventNames[0] ?? "cpu");
    if (!this.eventNames.includes(this.event)) this.eventNames.push(this.event);
    this.hasIdleThreads = EVENTS_WITH_IDLE_THREADS.includes(this.event);
  }

  /**
   * Roughly how many samples of an event the range holds, before any filter.
   * @param {string} name
   */
  samplesInRange(name) {
    const { events, window } = this.store;
    const parts = events.filter((event) => partsOf(name).includes(event.name));
    const samples = parts.reduce((sum, event) => sum + event.samples, 0);
    return samples * Math.min(1, lengthOf(this.range) / lengthOf(window));
  }

  /** @param {Scope} other */
  hasSameSamples(other) {
    const [mine, theirs] = [this, other].map(({ view }) =>
      JSON.stringify(view, (field, value) => (STACK_FIELDS.includes(field) ? null : value)),
    );
    return this.store === other.store && mine === theirs;
  }

  /**
   * @param {(selector: string) => boolean} [applies]
   * @returns {Parameters}
   */
  filters(applies = () => true) {
    return this.view.filter
      .map(splitFilter)
      .filter(([selector]) => !selector.startsWith("base-") && applies(selector));
  }

  /**
   * @param {Span} [span]
   * @returns {Parameters}
   */
  parameters(span = this.selection) {
    return [["event", this.event], ...spanParameters(span), ...this.filters(), this.zone];
  }

  /**
   * The selection's parameters for its stacks.
   * @returns {Parameters}
   */
  stacks() {
    const hides = this.hasIdleThreads && !this.view.idle;
    return hides ? [["idle", "hide"], ...this.parameters()] : this.parameters();
  }

  /**
   * What a ranking of functions needs besides, unless a filter chooses the frames.
   * @returns {Parameters}
   */
  ranking() {
    const chosen = this.filters((selector) => ["frames", "leaf"].includes(selector));
    return EVENTS_OF_OWN_CODE.includes(this.event) && chosen.length === 0 ? [["leaf", "own"]] : [];
  }

  /**
   * The parameters for the selection's stacks and, in a comparison, the baseline's.
   * @returns {Parameters}
   */
  comparison() {
    if (!this.baseline) return this.stacks();
    return [
      ...this.stacks(),
      ...spanParameters(this.baseline, "base-"),
      ...this.view.filter.filter((filter) => filter.startsWith("base-")).map(splitFilter),
      ["normalize", this.view.normalize],
    ];
  }

  /**
   * The change that stretches the range about a moment, up to the whole store.
   * @param {number} factor
   * @param {number} [about]
   * @returns {Partial<View>}
   */
  zoomed(factor, about = (this.selection.since + this.selection.until) / 2) {
    const old = lengthOf(this.range);
    const length = Math.round(Math.min(Math.max(old * factor, SHORTEST_RANGE), LONGEST_RANGE));
    if (this.view.live) return { live: String(length) };
    if (factor > 1 && length >= lengthOf(this.store.window)) return { range: "" };
    const since = about - ((about - this.range.since) * length) / old;
    return { range: writeSpan({ since, until: since + length }) };
  }

  /**
   * The change that selects a span, and brings it into sight.
   * @param {Span} span
   * @returns {Partial<View>}
   */
  selecting(span) {
    const visible = span.since >= this.range.since && span.until <= this.range.until;
    const margin = lengthOf(span);
    const around = { since: span.since - margin, until: span.until + margin };
    return { select: writeSpan(span), live: "", range: writeSpan(visible ? this.range : around) };
  }

  /**
   * The change that stops following the store and keeps the range where it is.
   * @returns {Partial<View>}
   */
  pinned() {
    return { live: "", range: writeSpan(this.range) };
  }
}

/**
 * The host's counters come first, and each family shares a lane.
 * @param {EventType[]} events
 * @returns {LaneType[]}
 */
function counterLanes(events) {
  /** @type {Map<string, LaneType>} */
  const lanes = new Map();
  for (const event of events) {
    if (event.stacks || UNDRAWN_EVENTS.includes(event.name)) continue;
    const family = Object.entries(COUNTER_FAMILIES).find(([, names]) =>
      names.test(event.name),
    )?.[0];
    const name = family ?? event.name;
    const members = family ? [...(lanes.get(name)?.members ?? []), event.name] : undefined;
    lanes.set(name, { ...event, name, members });
  }
  const rank = (/** @type {LaneType} */ { name }) => Number(!name.startsWith("host."));
  return [...lanes.values()].sort((a, b) => rank(a) - rank(b) || (a.name < b.name ? -1 : 1));
}

/**
 * @param {EventType} a
 * @param {EventType} b
 */
function cpuFirst(a, b) {
  return Number(b.name === "cpu") - Number(a.name === "cpu");
}
