// A part of the page that shows the answer to one request, and its loading, empty and error
// states. The last answer stays in sight, dimmed, until the next has come.

import { ask } from "./api.js";
import { button, element, fill } from "./dom.js";
import { pointerReleased } from "./pointer.js";

/** @template Data */
export class Pane {
  /** @type {Set<Pane<any>>} What made one fail has mostly made others fail too. */
  static #failed = new Set();

  /** @type {Data | null} */
  data = null;
  #url = "";
  /** @type {AbortController | null} */
  #pending = null;
  #content;
  #render;
  #notice = element("p", { className: "notice", role: "status" }, "Loading…");

  /**
   * @param {HTMLElement} content
   * @param {(data: Data) => string | void} render Returns a notice if there is nothing to show.
   */
  constructor(content, render) {
    this.#content = content;
    this.#render = render;
    content.hidden = true;
    this.root = element("div", { className: "pane" }, content, this.#notice);
  }

  /**
   * Asks only if the URL is new, and renders either way.
   * @param {string} url
   */
  show(url) {
    if (url !== this.#url) return this.load(url);
    if (!this.#pending) this.#present();
    return Promise.resolve();
  }

  /** @param {string} url */
  async load(url) {
    this.#pending?.abort();
    const request = (this.#pending = new AbortController());
    this.#url = url;
    Pane.#failed.delete(this);
    this.root.ariaBusy = "true";
    const outcome = await ask(url, request.signal).catch((error) => error);
    await pointerReleased();
    if (request.signal.aborted) return;
    this.#pending = null;
    this.root.ariaBusy = null;
    this.data = outcome instanceof Error ? null : outcome;
    if (this.data) return this.#present();
    Pane.#failed.add(this);
    const retry = button("Try again", () => {
      for (const pane of [...Pane.#failed]) void pane.load(pane.#url);
    });
    this.#say(element("span", { className: "error" }, outcome.message), retry);
  }

  #present() {
    if (!this.data) return;
    this.#content.hidden = false;
    this.#notice.hidden = true;
    fill(this.#notice);
    const notice = this.#render(this.data);
    if (notice) this.#say(notice);
  }

  /** @param {...(Node | string)} children */
  #say(...children) {
    this.#content.hidden = true;
    this.#notice.hidden = false;
    fill(this.#notice, ...children);
  }
}
