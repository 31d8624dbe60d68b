// Keeps a view in the URL's fragment, so that a link, a reload and the back button all bring it
// back. The defaults name the fields and give their types; a field at its default is left out.

/** @typedef {string | boolean | string[]} Field */

/** @template {Record<string, Field>} View */
export class Fragment {
  #defaults;
  #show;
  /** That made the history's current entry. */
  #gesture = "";

  /**
   * @param {View} defaults
   * @param {(view: View) => void} show Called after every change.
   */
  constructor(defaults, show) {
    this.#defaults = defaults;
    this.#show = show;
    this.view = this.#read();
    addEventListener("popstate", () => {
      this.#gesture = "";
      show((this.view = this.#read()));
    });
  }

  /**
   * Typing a search replaces the history's entry, and so does a gesture that goes on. Any other
   * change adds one.
   * @param {Partial<View>} changes
   * @param {string} [gesture] Names what makes a run of changes, such as a pinch.
   */
  change(changes, gesture = "") {
    const replaces = "search" in changes || (gesture !== "" && gesture === this.#gesture);
    if (this.#record(changes, replaces)) this.#gesture = gesture;
    this.#show(this.view);
  }

  /**
   * Completes the view that is about to be shown.
   * @param {Partial<View>} changes
   */
  amend(changes) {
    this.#record(changes, true);
  }

  /**
   * @param {Partial<View>} changes
   * @param {boolean} replaces
   * @returns {boolean} Whether the URL is another now.
   */
  #record(changes, replaces) {
    this.view = { ...this.view, ...changes };
    const url = new URL(location.href);
    url.hash = this.#write();
    if (url.hash === location.hash) return false;
    try {
      history[replaces ? "replaceState" : "pushState"](null, "", url);
    } catch {
      // A sandboxed frame has no history, and browsers ration it: the view changes all the same.
    }
    return true;
  }

  #read() {
    const fields = new URLSearchParams(location.hash.slice(1));
    const entries = Object.entries(this.#defaults).map(([name, fallback]) => {
      if (Array.isArray(fallback)) return [name, fields.getAll(name)];
      const text = fields.get(name);
      return [name, text === null ? fallback : typeof fallback === "boolean" ? text === "1" : text];
    });
    return /** @type {View} */ (Object.fromEntries(entries));
  }

  #write() {
    const fields = new URLSearchParams();
    for (const [name, value] of Object.entries(this.view)) {
      if (Array.isArray(value)) value.forEach((item) => fields.append(name, item));
      else if (value !== this.#defaults[name])
        fields.set(name, typeof value === "boolean" ? String(Number(value)) : value);
    }
    return fields.toString();
  }
}
