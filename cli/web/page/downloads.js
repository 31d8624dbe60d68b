// The menu that saves the selection as a file. The page fetches the file itself, since a browser
// that follows a link leaves the page to show a failure.

import { askFile, downloadUrl, spanParameters } from "./api.js";
import { button, element, fill } from "./dom.js";
import { MINUTE } from "./format.js";

/** @import { Scope } from "./scope.js" */

/** Nothing tells a page when the browser has finished saving. */
const TIME_TO_SAVE = MINUTE;

export class Downloads {
  #snapshot = element("a", {}, "Snapshot", element("small", {}, "every event"));
  #pprof = element("a", {}, "pprof", element("small", {}, "this event"));
  menu = element("div", { className: "menu", popover: "auto" }, this.#snapshot, this.#pprof);
  opener = element("button", { type: "button", popoverTargetElement: this.menu }, "Download");
  status = element("p", { className: "alarm", role: "status", hidden: true });

  constructor() {
    for (const link of [this.#snapshot, this.#pprof])
      link.addEventListener("click", (click) => {
        click.preventDefault();
        this.menu.hidePopover();
        void this.#save(link.href);
      });
  }

  /** @param {Scope} scope */
  show(scope) {
    const everyEvent = [...spanParameters(scope.selection), ...scope.filters(), scope.zone];
    this.#snapshot.href = downloadUrl("snapshot", everyEvent);
    this.#pprof.href = downloadUrl("pprof", scope.parameters());
  }

  /** @param {string} url */
  async #save(url) {
    this.status.hidden = true;
    Object.assign(this.opener, { disabled: true, textContent: "Preparing…" });
    const file = await askFile(url).catch((/** @type {Error} */ error) => error);
    Object.assign(this.opener, { disabled: false, textContent: "Download" });
    if (file instanceof Error) {
      const close = button("Close", () => (this.status.hidden = true));
      fill(this.status, `The download failed: ${file.message} `, close);
      this.status.hidden = false;
      return;
    }
    const href = URL.createObjectURL(file.content);
    element("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), TIME_TO_SAVE);
  }
}
