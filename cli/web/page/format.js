// Numbers and times as people read them. Times are milliseconds since the epoch, shown in the
// browser's time zone.

/** @typedef {{since: number, until: number}} Span Includes `since` and excludes `until`. */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {Record<string, [number, string][]>} */
const SCALES = {
  nanoseconds: [
    [1e9, " s"],
    [1e6, " ms"],
    [1e3, " µs"],
    [1, " ns"],
  ],
  bytes: [
    [2 ** 40, " TiB"],
    [2 ** 30, " GiB"],
    [2 ** 20, " MiB"],
    [2 ** 10, " KiB"],
    [1, " B"],
  ],
  count: [
    [1e9, "G"],
    [1e6, "M"],
    [1e3, "k"],
    [1, ""],
  ],
};

/** @type {[number, string][]} In seconds. */
const CLOCK_UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];
/** So much of a unit rounds to a whole one in three digits. */
const NEARLY_ONE = 0.9995;

/**
 * "1 min 19 s": the two largest units, as on the command line.
 * @param {number} seconds A minute or more.
 */
function formatLongTime(seconds) {
  const at = CLOCK_UNITS.findIndex(([size]) => seconds >= size);
  const [[large, largeName], [small, smallName]] = CLOCK_UNITS.slice(at);
  const rest = Math.floor((seconds % large) / small);
  return `${Math.floor(seconds / large)} ${largeName}${rest ? ` ${rest} ${smallName}` : ""}`;
}

/** @param {number} value */
export function threeDigits(value) {
  return String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function formatValue(value, unit) {
  if (value === 0) return "0";
  if (unit === "nanoseconds" && value >= 60e9 * NEARLY_ONE)
    return formatLongTime(Math.round(value / 1e9));
  const scales = Object.hasOwn(SCALES, unit) ? SCALES[unit] : SCALES.count;
  const [size, suffix] =
    scales.find(([at]) => Math.abs(value) >= at * NEARLY_ONE) ?? scales[scales.length - 1];
  return threeDigits(value / size) + suffix;
}

/**
 * @param {number} change
 * @param {string} unit
 */
export function formatChange(change, unit) {
  const sign = ["−", "", "+"][Math.sign(change) + 1];
  return sign + formatValue(Math.abs(change), unit);
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * "java.util." and "HashMap.put": the first part says least, and gives way where room is short.
 * @param {string} name
 * @returns {[string, string]}
 */
export function splitQualifier(name) {
  const qualifier = /^(?:[a-z_]\w*(?:\.|::))+(?=[A-Z][\w$]*(?:\.|::|<|$))/.exec(name)?.[0] ?? "";
  return [qualifier, name.slice(qualifier.length)];
}

/** @param {number} milliseconds */
export function formatDuration(milliseconds) {
  return formatValue(milliseconds * 1e6, "nanoseconds");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * "0.5 CPUs", "1 thread"
 * @param {number} average
 * @param {string} noun
 */
export function formatAverage(average, noun) {
  const digits = threeDigits(average);
  return `${digits} ${noun}${digits === "1" ? "" : "s"}`;
}

/**
 * What to add to a time for UTC's clock to show the local time.
 * @param {number} time
 */
export function zoneOffset(time) {
  return -new Date(time).getTimezoneOffset() * MINUTE;
}

/**
 * "2026-12-24 14:30:05.250"
 * @param {number} time
 */
export function formatTime(time) {
  return new Date(time + zoneOffset(time)).toISOString().slice(0, -1).replace("T", " ");
}

/**
 * "2026-12-24 14:30:05 – 14:31:00", with milliseconds where they matter.
 * @param {Span} span
 */
export function formatSpan({ since, until }) {
  const exact = until - since < MINUTE && (since % SECOND !== 0 || until % SECOND !== 0);
  const [first, last] = [since, until].map((time) => formatTime(time).slice(0, exact ? 23 : 19));
  return `${first} – ${last.startsWith(first.slice(0, 10)) ? last.slice(11) : last}`;
}
