// What the buttons and the keys do, and the list of keys.

import { bindKeys, button, element } from "./dom.js";
import { MINUTE } from "./format.js";
import { lengthOf, shifted, writeSpan } from "./scope.js";

/** @import { Change, Scope, View } from "./scope.js" */

/** @typedef {ReturnType<typeof makeCommands>} Commands */

/** @type {[key: string, command: Exclude<keyof Commands, "showRecent">, help: string][]} */
const KEYS = [
  ["+", "zoomIn", "Zoom in"],
  ["-", "zoomOut", "Zoom out"],
  ["[", "earlier", "Move the selection, or else the range, earlier"],
  ["]", "later", "Move it later"],
  ["z", "zoomToSelection", "Zoom to the selection"],
  ["Escape", "stepBack", "Clear the search, or else the zoom or function, or else the selection"],
  ["l", "toggleLive", "Follow the recording"],
  ["h", "toggleHeatMap", "Heat map"],
  ["f", "toggleTab", "Flame graph or functions"],
  ["i", "toggleInverted", "Invert the flame graph"],
  ["c", "toggleCompare", "Compare with a baseline"],
  ["/", "search", "Search functions; Enter goes to the widest match"],
  ["?", "help", "This list"],
];

const GESTURES = [
  ["Drag", "Select a span of the timeline or the heat map"],
  ["Shift + drag", "Select the baseline"],
  ["Ctrl + wheel", "Zoom the timeline"],
  ["Arrows, Enter", "Move through a flame graph or a table, and zoom or choose"],
];

const USUAL_LIVE_RANGE = 5 * MINUTE;

function showHelp() {
  const lines = [...GESTURES, ...KEYS.map(([key, , help]) => [key, help])];
  const terms = lines.flatMap(([key, help]) => [
    element("dt", {}, element("kbd", {}, key)),
    element("dd", {}, help),
  ]);
  const dialog = element("dialog", { "aria-label": "Keys", onclose: () => dialog.remove() });
  dialog.append(
    element("dl", {}, ...terms),
    button("Close", () => dialog.close()),
  );

  document.body.append(dialog);
  dialog.showModal();
}

/**
 * @param {Scope} scope
 * @param {number} direction
 * @returns {Partial<View>}
 */
function moved(scope, direction) {
  const { range, selected } = scope;
  const step = direction * (selected ? lengthOf(selected) : lengthOf(range) / 2);
  if (!selected) return { live: "", range: writeSpan(shifted(range, step)) };
  const next = shifted(selected, step);
  const visible = next.since >= range.since && next.until <= range.until;
  return {
    select: writeSpan(next),
    live: "",
    range: writeSpan(shifted(range, visible ? 0 : step)),
  };
}

/**
 * @param {Scope} scope
 * @param {number} length
 * @returns {Partial<View>}
 */
function recent({ view, store }, length) {
  if (length === 0) return { range: "", live: "", whole: writeSpan(store.window) };
  const { until } = store.window;
  return view.live
    ? { live: String(length) }
    : { range: writeSpan({ since: until - length, until }) };
}

/**
 * @param {() => Scope | null} currentScope
 * @param {Change} change
 * @param {{search: () => void, refresh: () => Promise<void>}} page Focuses the search field, and
 *   finds out how far the store has got.
 */
export function makeCommands(currentScope, change, { search, refresh }) {
  /** @param {(scope: Scope) => Partial<View>} changes */
  const command = (changes) => () => {
    const scope = currentScope();
    if (scope) change(changes(scope));
  };
  return {
    /** @param {number} length Of the range at the store's end, or 0 for all. */
    async showRecent(length) {
      await refresh();
      command((scope) => ({ select: "", ...recent(scope, length) }))();
    },
    zoomIn: command((scope) => scope.zoomed(1 / 2)),
    zoomOut: command((scope) => scope.zoomed(2)),
    earlier: command((scope) => moved(scope, -1)),
    later: command((scope) => moved(scope, 1)),
    zoomToSelection: command(({ selection }) => ({
      range: writeSpan(selection),
      select: "",
      live: "",
    })),
    clearSelection: command(() => ({ select: "" })),
    stepBack: command(({ view }) => {
      if (view.search && view.tab !== "threads") return { search: "" };
      if (view.zoom && view.tab === "flame") return { zoom: "" };
      if (view.function && view.tab === "functions")
        return { function: "", kernel: "", module: [] };
      return { select: "" };
    }),
    toggleLive: command((scope) => {
      if (scope.view.live) return scope.pinned();
      const length = scope.view.range ? lengthOf(scope.range) : USUAL_LIVE_RANGE;
      return { live: String(Math.max(length, MINUTE)), range: "", select: "" };
    }),
    toggleHeatMap: command(({ view }) => ({ heat: !view.heat })),
    toggleTab: command(({ view }) => ({ tab: view.tab === "flame" ? "functions" : "flame" })),
    toggleInverted: command(({ view }) => ({ inverted: !view.inverted, zoom: "" })),
    toggleCompare: command(({ view }) => ({ compare: !view.compare })),
    search,
    help: showHelp,
  };
}

/** @param {Commands} commands */
export function bindCommands(commands) {
  bindKeys(document.body, Object.fromEntries(KEYS.map(([key, name]) => [key, commands[name]])));
}
