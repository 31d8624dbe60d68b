// The script of a saved flame graph (`retroprof flame -o x.html`).

import { bindKeys, element } from "./dom.js";
import { FlamePanel } from "./flame_panel.js";
import { Fragment } from "./fragment.js";
import { themeButton } from "./theme.js";

/** @import { FlameSettings } from "./flame_panel.js" */
/** @import { Profile } from "./flame_tree.js" */

/** @param {Profile & {title: string, notes: string[]}} profile */
function showSaved(profile) {
  const { title, notes, inverted } = profile;
  /** @type {Fragment<FlameSettings>} */
  const fragment = new Fragment({ zoom: "", search: "", inverted }, (view) =>
    panel.show(profile, view),
  );
  const panel = new FlamePanel((changes) => fragment.change(changes));
  const heading = element(
    "hgroup",
    {},
    element("h1", {}, title),
    ...notes.map((note) => element("p", {}, note)),
  );
  const empty = element("p", { className: "notice" }, "No samples match this selection.");
  document.title = title;
  panel.controls.append(themeButton());
  document.body.append(
    element("header", { className: "bar" }, heading, panel.controls),
    element("main", { className: "card" }, profile.parent.length > 1 ? panel.root : empty),
  );
  bindKeys(document.body, {
    "/": () => panel.search.focus(),
    Escape: () => fragment.change(fragment.view.search ? { search: "" } : { zoom: "" }),
    i: () => fragment.change({ inverted: !fragment.view.inverted, zoom: "" }),
  });
  panel.show(profile, fragment.view);
}

showSaved(JSON.parse(document.getElementById("profile")?.textContent ?? ""));
