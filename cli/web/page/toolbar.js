// The two bars at the top: which range the timeline shows, and what is selected in it.

import { button, choice, element, fill, leaveOnEscape, setPressed } from "./dom.js";
import { Downloads } from "./downloads.js";
import { DAY, HOUR, MINUTE, formatDuration } from "./format.js";
import { lengthOf, splitFilter } from "./scope.js";
import { themeButton } from "./theme.js";
import { TimeFields } from "./time_fields.js";
import { zoneName } from "./zone.js";

/** @import { Commands } from "./commands.js" */
/** @import { Change, Scope } from "./scope.js" */

/** @type {Record<string, number>} */
const RECENT = { "1m": MINUTE, "5m": 5 * MINUTE, "1h": HOUR, "1d": DAY, "7d": 7 * DAY, All: 0 };
const SELECTORS = [
  ...["app", "unit", "process", "pid", "thread", "tid", "cpu", "user", "container", "pod"],
  ...["cgroup", "host", "label", "descendants", "match", "exclude", "frames", "leaf"],
];

/**
 * @param {string} symbol
 * @param {string} label
 * @param {() => void} action
 */
function iconButton(symbol, label, action) {
  return button(symbol, action, { className: "icon", title: label, "aria-label": label });
}

/** @param {...HTMLElement} buttons */
function group(...buttons) {
  return element("div", { className: "group" }, ...buttons);
}

export class RangeBar {
  #hosts = element("span", { className: "summary" });
  downloads = new Downloads();
  #live;

  /** @param {Commands} commands */
  constructor(commands) {
    const recent = Object.entries(RECENT).map(([label, length]) =>
      button(label, () => commands.showRecent(length), {
        title: length ? `The last ${formatDuration(length)} recorded` : "All that is recorded",
      }),
    );
    this.#live = button("Live", commands.toggleLive, { title: "Follow the recording ( l )" });
    this.root = element(
      "header",
      { className: "bar" },
      element("h1", {}, element("img", { src: "assets/icon.svg", alt: "" }), "retroprof"),
      this.#hosts,
      element(
        "div",
        { className: "controls" },
        group(...recent),
        group(
          iconButton("‹", "Earlier", commands.earlier),
          iconButton("−", "Zoom out", commands.zoomOut),
          iconButton("+", "Zoom in", commands.zoomIn),
          iconButton("›", "Later", commands.later),
        ),
        this.#live,
        this.downloads.opener,
        this.downloads.menu,
        iconButton("?", "Keys", commands.help),
        themeButton(),
      ),
    );
  }

  /** @param {Scope} scope */
  show(scope) {
    this.#hosts.textContent = scope.store.hosts.join(", ");
    document.title = `${this.#hosts.textContent} · retroprof`;
    setPressed(this.#live, scope.view.live !== "");
    this.downloads.show(scope);
  }
}

export class SelectionBar {
  /** @type {Scope | null} */
  #scope = null;
  #change;
  #event;
  #times;
  #length = element("span", { className: "summary" });
  #chips = element("div", { className: "chips" });
  #selector = choice("Filter by", [], () => this.#value.focus());
  #value = element("input", {
    placeholder: "Filter by name or glob",
    "aria-label": "Filter value",
  });
  #actions;

  /**
   * @param {Change} change
   * @param {Commands} commands
   */
  constructor(change, commands) {
    this.#change = change;
    this.#times = new TimeFields(change);
    this.#event = choice("Event", [], (event) => change({ event, zoom: "" }));
    this.#actions = group(
      button("Zoom to selection", commands.zoomToSelection),
      iconButton("×", "Clear the selection", commands.clearSelection),
    );
    this.#value.addEventListener("keydown", ({ key }) => key === "Enter" && this.#addFilter());
    leaveOnEscape(this.#value, () => (this.#value.value = ""));
    this.root = element(
      "div",
      { className: "bar selection" },
      this.#event,
      this.#times.root,
      this.#length,
      this.#actions,
      element("div", { className: "controls" }, this.#chips, group(this.#selector, this.#value)),
      this.#times.refusal,
    );
  }

  /** @param {Scope} scope */
  show(scope) {
    const { view, selection, selected } = scope;
    this.#scope = scope;
    offer(this.#event, scope.eventNames);
    this.#event.value = scope.event;
    const ofBaseline = view.compare ? SELECTORS.map((selector) => `base-${selector}`) : [];
    offer(this.#selector, [...SELECTORS, ...ofBaseline]);
    this.#times.show(scope);
    const hint = selected ? "" : " · drag across the timeline to select";
    const length = formatDuration(lengthOf(selection));
    this.#length.textContent = `${zoneName(selection.since)} · ${length}${hint}`;
    this.#actions.hidden = !selected;
    fill(this.#chips, ...view.filter.map((filter) => this.#chip(filter, view.filter)));
  }

  /**
   * @param {string} filter
   * @param {string[]} all
   */
  #chip(filter, all) {
    const remove = () => this.#change({ filter: all.filter((other) => other !== filter) });
    const text = splitFilter(filter.replace(/=$/, "=[none]")).join(": ");
    return button(text, remove, { className: "chip", "aria-label": `Remove the filter ${text}` });
  }

  #addFilter() {
    const value = this.#value.value.trim();
    if (!this.#scope || !value) return;
    this.#value.value = "";
    const filters = new Set([...this.#scope.view.filter, `${this.#selector.value}=${value}`]);
    this.#change({ filter: [...filters] });
  }
}

/**
 * Leaves the options alone unless they differ, as the list may be open.
 * @param {HTMLSelectElement} select
 * @param {string[]} values
 */
function offer(select, values) {
  if ([...select.options].map(({ value }) => value).join() !== values.join())
    fill(select, ...values.map((value) => element("option", { value }, value)));
}
