// Says when Live has stopped following, which a graph that stands still does not show.

import { element } from "./dom.js";
import { MINUTE, SECOND, formatTime } from "./format.js";

/** @import { Store } from "./api.js" */

/** The daemon writes to its store every 4 s. */
const LONGEST_SILENCE = 15 * SECOND;
/** Until the store is seen to grow, its end is judged by the browser's clock, which may be off. */
const CLOCK_TOLERANCE = MINUTE;

export class LiveStatus {
  root = element("p", {
    className: "alarm",
    role: "status",
    "aria-label": "Stalled",
    hidden: true,
  });
  #storeEnd = 0;
  #grewAt = 0;
  #answeredAt = Date.now();
  #hasFailed = false;
  #hasEnded = false;
  #isFollowing;

  /** @param {() => boolean} isFollowing */
  constructor(isFollowing) {
    this.#isFollowing = isFollowing;
    setInterval(() => this.show(), SECOND);
  }

  /** @param {Store | null} store The server's latest answer, or null if it gave none. */
  hear(store) {
    const now = Date.now();
    this.#hasFailed = !store;
    if (store) {
      const end = store.window.until || 0;
      if (end > this.#storeEnd)
        this.#grewAt = this.#storeEnd ? now : Math.min(now, end + CLOCK_TOLERANCE);
      this.#storeEnd = end;
      this.#answeredAt = now;
      this.#hasEnded = end > 0 && now - this.#grewAt > LONGEST_SILENCE;
    }
    this.show();
  }

  show() {
    if (!this.#isFollowing()) this.#answeredAt = Date.now(); // Nothing is being asked.
    const text = this.#isFollowing() ? this.#trouble() : "";
    this.root.hidden = !text;
    if (text !== this.root.textContent) this.root.textContent = text;
  }

  #trouble() {
    const since = (/** @type {number} */ time) => `since ${formatTime(time).slice(0, 19)}`;
    if (this.#hasFailed || Date.now() - this.#answeredAt > LONGEST_SILENCE)
      return `Not live: the server has sent nothing new ${since(this.#answeredAt)}.`;
    if (!this.#hasEnded) return "";
    return `Not live: nothing was recorded ${since(this.#storeEnd)}. Is retroprofd running?`;
  }
}
