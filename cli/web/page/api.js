// The JSON API, as docs/web.md describes it.

/** @import { Span } from "./format.js" */

/**
 * @typedef {[string, string | number][]} Parameters
 *
 * @typedef {object} Answer What every answer starts with.
 * @property {Span} window
 * @property {boolean} isRecorded Whether any of the window was, with the event on.
 * @property {Span[]} gaps
 * @property {(Span & {event: string})[]} events_off
 * @property {(Span & {samples: number})[]} losses
 * @property {string} event
 * @property {string} unit
 * @property {number} samples
 * @property {number} total
 * @property {number} [idle] What was set apart from the total.
 * @property {boolean} [untimed] Some samples are from a file that does not date them.
 * @property {string[]} warnings
 *
 * @typedef {{name: string, unit: string, shape: string, stacks: boolean, samples: number, period: number | null}} EventType
 * @typedef {Answer & {hosts: string[], events: EventType[]}} Store
 * @typedef {{keys: string[], rest: boolean, values: (number | null)[]}} Series
 * @typedef {Answer & {start: number, step: number, series: Series[], unobserved: Span[]}} Timeline
 * @typedef {{time: string, labels?: Record<string, string>, app?: string, process?: string, pid?: number, cgroup?: string}} Mark
 * @typedef {Answer & {base?: Answer, scale?: number}} Comparison
 */

const token = new URLSearchParams(location.search).get("token") ?? "";

/**
 * @param {string} route
 * @param {Parameters} parameters
 */
export function apiUrl(route, parameters) {
  const query = new URLSearchParams(parameters.map(([name, value]) => [name, String(value)]));
  return `api/v1/${route}?${query}`;
}

/**
 * For a link, which cannot send a header.
 * @param {string} route
 * @param {Parameters} parameters
 */
export function downloadUrl(route, parameters) {
  return apiUrl(route, [...parameters, ["token", token]]);
}

/**
 * @param {Span} span
 * @param {string} [prefix]
 * @returns {Parameters}
 */
export function spanParameters({ since, until }, prefix = "") {
  return [
    [`${prefix}since`, new Date(since).toISOString()],
    [`${prefix}until`, new Date(until).toISOString()],
  ];
}

/** @param {{since: string, until: string}} span */
function parseSpan(span) {
  return { ...span, since: Date.parse(span.since), until: Date.parse(span.until) };
}

/**
 * Turns an answer's times and its step into milliseconds, in place.
 * @param {any} answer
 */
function parseTimes(answer) {
  const { since, until, rate_time } = answer.window;
  answer.isRecorded = rate_time > 0;
  answer.window = parseSpan({ since, until });
  for (const list of ["gaps", "events_off", "losses", "unobserved"])
    answer[list] = answer[list]?.map(parseSpan);
  if (answer.start) answer.start = Date.parse(answer.start);
  if (answer.step) answer.step /= 1e6;
  if (answer.base) parseTimes(answer.base);
  return answer;
}

/**
 * @param {string} url From apiUrl().
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>} Rejects with an Error that is worded for the user.
 */
async function get(url, signal) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(url, { signal, headers }).catch(noAnswer);
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The server answered ${response.status} ${response.statusText}.`);
}

/** @returns {never} */
function noAnswer() {
  throw new Error("The server does not answer. Is retroprof serve still running?");
}

/**
 * @param {string} url From apiUrl().
 * @param {AbortSignal} signal
 * @returns {Promise<any>} Rejects as get() does.
 */
export async function ask(url, signal) {
  const body = await (await get(url, signal)).json().catch(noAnswer);
  return body.window ? parseTimes(body) : noAnswer();
}

/**
 * @param {string} url From downloadUrl().
 * @returns {Promise<{name: string, content: Blob}>} Rejects as get() does.
 */
export async function askFile(url) {
  const response = await get(url);
  const name = /filename="(.*)"/.exec(response.headers.get("Content-Disposition") ?? "")?.[1];
  return { name: name ?? "", content: await response.blob().catch(noAnswer) };
}
