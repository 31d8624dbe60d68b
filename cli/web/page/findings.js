// What `explain` finds in the range: a list above the timeline, and flags on it.

import { apiUrl, spanParameters } from "./api.js";
import { fractionOf } from "./axis.js";
import { button, element, fill } from "./dom.js";
import { DAY, MINUTE, formatTime } from "./format.js";
import { Pane } from "./pane.js";
import { lengthOf, writeSpan } from "./scope.js";

/** @import { Span } from "./format.js" */
/** @import { Change, Scope } from "./scope.js" */

/**
 * @typedef {object} Evidence
 * @property {string | null} event
 * @property {Record<string, string>} selectors
 * @property {string} since
 * @property {string} until
 * @property {string | null} base_since
 * @property {string | null} base_until
 *
 * @typedef {{since: string, routine: boolean, summary: string, details: string[], evidence: Evidence}} Finding
 * @typedef {{rows: Finding[], searched: {baseline: boolean}}} Explanation
 */

/**
 * @param {string} since
 * @param {string} until
 */
function spanOf(since, until) {
  return { since: Date.parse(since), until: Date.parse(until) };
}

export class Findings {
  /** @type {Scope | null} */
  #scope = null;
  /** @type {Span | null} What was searched. It stays while the range only zooms into it. */
  #searched = null;
  #change;
  #list = element("ol");
  #pane = new Pane(this.#list, (/** @type {Explanation} */ answer) => this.#render(answer));
  root = element(
    "section",
    { className: "card findings", "aria-label": "Findings" },
    this.#pane.root,
  );
  /** Lies over the timeline's lanes. */
  flagLayer = element("div", { className: "flags" });

  /** @param {Change} change */
  constructor(change) {
    this.#change = change;
  }

  /** @param {Scope} scope */
  show(scope) {
    this.#scope = scope;
    const { range, store } = scope;
    const until = Math.min(range.until, store.window.until);
    const since =
      scope.view.range || scope.view.live ? range.since : Math.max(range.since, until - DAY);
    const known = this.#searched;
    // A live range would otherwise be searched anew every two seconds.
    if (!known || since < known.since || until > known.until + (scope.view.live ? MINUTE / 2 : 0))
      this.#searched = { since, until: Math.max(until, since + 1) };
    return this.#pane.show(
      apiUrl("explain", [...spanParameters(this.#searched ?? range), scope.zone]),
    );
  }

  /** @param {Explanation} explanation */
  #render({ rows, searched }) {
    const news = rows.filter((finding) => !finding.routine);
    fill(this.#list, ...news.map((finding) => this.#item(finding)));
    fill(this.flagLayer, ...news.map((finding, index) => this.#flag(finding, index + 1)));
    if (news.length > 0) return "";
    if (!searched.baseline) return "Too little was recorded to tell what is usual.";
    return rows.length > 0 ? "Nothing stands out but what is routine." : "Nothing stands out.";
  }

  /** @param {Finding} finding */
  #item(finding) {
    const time = element(
      "time",
      { dateTime: finding.since },
      formatTime(Date.parse(finding.since)).slice(0, 19),
    );
    const summary = button(finding.summary, () => this.#open(finding), { className: "quiet" });
    const details = finding.details.join(" ");
    return element("li", {}, time, summary, element("span", { title: details }, details));
  }

  /**
   * @param {Finding} finding
   * @param {number} number
   */
  #flag(finding, number) {
    const fraction = this.#scope ? fractionOf(Date.parse(finding.since), this.#scope.range) : -1;
    const flag = button(String(number), () => this.#open(finding), {
      title: finding.summary,
      "aria-label": `Finding ${number}`,
    });
    flag.style.left = `${100 * fraction}%`;
    return fraction >= 0 && fraction < 1 && flag;
  }

  /** @param {Finding} finding */
  #open({ evidence }) {
    const scope = this.#scope;
    if (!scope) return;
    const span = spanOf(evidence.since, evidence.until);
    const { base_since, base_until } = evidence;
    const base = base_since && base_until ? spanOf(base_since, base_until) : null;
    const margin = lengthOf(span) / 2;
    const near = base && Math.abs(base.since - span.since) < DAY / 2 ? base : span;
    this.#change({
      live: "",
      range: writeSpan({
        since: Math.min(span.since, near.since) - margin,
        until: Math.max(span.until, near.until) + margin,
      }),
      select: writeSpan(span),
      compare: base !== null,
      base: base ? writeSpan(base) : "",
      event: scope.eventNames.includes(evidence.event ?? "") ? (evidence.event ?? "") : "",
      filter: Object.entries(evidence.selectors).map((selector) => selector.join("=")),
      zoom: "",
    });
  }
}
