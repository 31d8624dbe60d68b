// The fields Since and Until. The page reads no times itself: the server does, as the command line
// would. What was typed stays until it has become the selection or is taken back.

import { apiUrl, ask, spanParameters } from "./api.js";
import { element, fill, leaveOnEscape } from "./dom.js";
import { DAY, formatTime } from "./format.js";
import { lengthOf, writeSpan } from "./scope.js";
import { formatUnambiguously, zoneParameter } from "./zone.js";

/** @import { Parameters, Store } from "./api.js" */
/** @import { Span } from "./format.js" */
/** @import { Change, Scope } from "./scope.js" */

const FORMS = "14:30, yesterday 14:30, 2026-12-24 14:30:05.250, 10min, now";

export class TimeFields {
  /** @type {Scope | null} */
  #scope = null;
  /** @type {Set<HTMLInputElement>} */
  #edited = new Set();
  /** @type {AbortController | null} */
  #pending = null;
  /** @type {{text: string, range: Span, gave: string} | null} An Until that was entered alone. */
  #untilFirst = null;
  #change;
  #since = element("input", { className: "time", title: FORMS, "aria-label": "Since" });
  #until = element("input", { className: "time", title: `${FORMS}, +5min`, "aria-label": "Until" });
  root = element("div", { className: "group times" }, this.#since, this.#until);
  refusal = element("p", { className: "refusal", role: "alert", hidden: true });

  /** @param {Change} change */
  constructor(change) {
    this.#change = change;
    for (const field of [this.#since, this.#until]) {
      leaveOnEscape(field, () => this.#restore());
      field.addEventListener("input", () => {
        this.#stopAsking();
        this.#edited.add(field);
      });
    }
    this.root.addEventListener("keydown", ({ key }) => key === "Enter" && this.#submit());
    // On the way from one field to the other, only half of the span is typed.
    this.root.addEventListener("focusout", ({ relatedTarget }) => {
      if (relatedTarget !== this.#since && relatedTarget !== this.#until) this.#submit();
    });
  }

  /** @param {Scope} scope */
  show(scope) {
    const previous = this.#scope?.selection;
    const moved = !previous || writeSpan(previous) !== writeSpan(scope.selection);
    this.#scope = scope;
    if (moved && !scope.view.live) this.#restore();
    else this.#showTimes((field) => !this.#edited.has(field) && field !== document.activeElement);
  }

  /** @param {(field: HTMLInputElement) => boolean} isFree */
  #showTimes(isFree) {
    if (!this.#scope) return;
    const { since, until } = this.#scope.selection;
    for (const field of [this.#since, this.#until].filter(isFree)) {
      const time = field === this.#since ? since : until;
      field.value = formatUnambiguously(time);
      field.classList.toggle("with-offset", field.value !== formatTime(time));
    }
  }

  #restore() {
    this.#stopAsking();
    this.#edited.clear();
    this.#refuse("");
    this.#showTimes(() => true);
  }

  #stopAsking() {
    this.#pending?.abort();
    this.#pending = this.root.ariaBusy = null;
  }

  /** @param {string} reason Or "". */
  #refuse(reason) {
    const consequence = "The figures below are still those of the times that Escape brings back.";
    this.refusal.hidden = !reason;
    fill(this.refusal, reason && element("span", { className: "error" }, reason), consequence);
    for (const field of [this.#since, this.#until])
      field.ariaInvalid = reason && this.#edited.has(field) ? "true" : null;
  }

  /**
   * An Until that was entered first got its day from a Since that was about to be replaced, so it
   * is read again with the new one. That is not needed where both were on one day,
   * and the new Since has a date.
   * @param {Scope} scope
   */
  #untilToReadAgain({ view, selection }) {
    const days = [selection.since, selection.until].map((time) => formatTime(time).slice(0, 10));
    const isSettled = days[0] === days[1] && /^\s*\d{4}\D/.test(this.#since.value);
    const isCurrent = this.#untilFirst?.gave === view.select && !this.#edited.has(this.#until);
    return isCurrent && !isSettled ? this.#untilFirst : null;
  }

  async #submit() {
    const scope = this.#scope;
    if (!scope || this.#edited.size === 0) return;
    const first = this.#untilToReadAgain(scope);
    const typed = { since: this.#since.value, until: first?.text ?? this.#until.value };
    const range = first?.range ?? scope.range;

    this.#stopAsking();
    const { signal } = (this.#pending = new AbortController());
    this.root.ariaBusy = "true";
    const outcome = await askWindow(typed, range, scope.store, signal).catch((error) => error);
    if (signal.aborted) return;
    this.#stopAsking();
    if (outcome instanceof Error) return this.#refuse(outcome.message);

    const entered = { text: typed.until, range, gave: writeSpan(outcome) };
    this.#untilFirst = this.#edited.has(this.#since) ? null : entered;
    this.#change(scope.selecting(outcome));
    this.#restore();
  }
}

/**
 * @param {{since: string, until: string}} typed An empty one is that end of the store.
 * @param {Span} range What is in view, which decides the day of a bare time.
 * @param {Store} store
 * @param {AbortSignal} signal
 * @returns {Promise<Span>}
 */
async function askWindow(typed, range, store, signal) {
  const horizon = Math.max(Date.now(), store.window.until) + 366 * DAY;
  /** @type {Parameters} */
  const parameters = [
    ...Object.entries(typed).filter(([, text]) => text.trim()),
    ...spanParameters(range, "view-"),
    zoneParameter({ since: 0, until: horizon }),
  ];
  const { window } = await ask(apiUrl("window", parameters), signal);
  if (lengthOf(window) > 0) return window;
  throw new Error("The window is empty: Until must be after Since.");
}
