// Who the selection's samples belong to. Choosing a row filters the whole page to it.

import { apiUrl } from "./api.js";
import { choice, element, tabs, warningSign } from "./dom.js";
import { formatShare, formatValue } from "./format.js";
import { Pane } from "./pane.js";
import { meter, nameCell, showTable } from "./table.js";

/** @import { Answer } from "./api.js" */
/** @import { Change, Scope } from "./scope.js" */
/** @import { Column } from "./table.js" */

/**
 * @typedef {{keys: string[], value: number}} Group
 * @typedef {Answer & {rows: Group[], omitted: number}} Groups
 */

const TABS = { unit: "Unit", app: "App", process: "Process", thread: "Thread", cpu: "CPU" };
const MORE_KEYS = ["container", "pod", "cgroup", "user", "host"];
/** An empty value of these is no filter for the samples that lack one. */
const NO_FILTER_FOR_NONE = ["pid", "tid", "cpu", "cgroup"];
const LABELS = ["state", "operation", "device", "file", "class", "waker_thread", "freed"];

/**
 * The keys to group by. The first names a row. Those in `ids` are what it filters by.
 * @param {Scope} scope
 */
function keysOf({ view: { group }, hostKey }) {
  if (group === "process") return { names: ["process"], ids: ["pid", ...hostKey] };
  if (group === "thread") return { names: ["thread", "process"], ids: ["tid", ...hostKey] };
  return { names: [], ids: [group] };
}

/**
 * Selectors are globs; "*" stands in for bytes that are not text, which the server has written as
 * \xNN.
 * @param {string} key
 * @param {string} value
 */
function filterOf(key, value) {
  const glob = value.replace(/\\x[0-9a-f]{2}|[*?[]/g, (special) =>
    special.length > 1 ? "*" : `[${special}]`,
  );
  return LABELS.includes(key) ? `label=${key}=${glob}` : `${key}=${glob}`;
}

/**
 * The filters that select one row and no other. A process keeps its id through an exec, and ids
 * are used again, so where another row may have the same ones the names are needed too. A row
 * without an id goes by its names. If those are not its own either, there are no such filters.
 * @param {Scope} scope
 * @param {Groups} groups
 * @param {Group} row
 */
function filtersOf(scope, { rows, omitted }, row) {
  const { names, ids } = keysOf(scope);
  const filters = [...names, ...ids].map((key, at) => filterOf(key, row.keys[at]));
  if (row.keys[names.length] === "" && NO_FILTER_FOR_NONE.includes(ids[0])) {
    const hasSameNames = (/** @type {Group} */ { keys }) =>
      keys.every((value, at) => at === names.length || value === row.keys[at]);
    const isAlone = omitted === 0 && rows.filter(hasSameNames).length === 1;
    return names.length > 0 && isAlone ? filters.toSpliced(names.length, 1) : [];
  }
  const hasSameIds = (/** @type {Group} */ { keys }) =>
    keys.every((value, at) => at < names.length || value === row.keys[at]);
  const shared = omitted > 0 || rows.some((other) => other !== row && hasSameIds(other));
  return [...filters.slice(names.length), ...filters.slice(0, shared ? names.length : 0)];
}

/**
 * "unit=" or "label=device=": filters that start alike mean either, so a narrower one has to take
 * the others' place.
 * @param {string} filter
 */
function subjectOf(filter) {
  return /^(label=)?[^=]*=/.exec(filter)?.[0];
}

export class Breakdown {
  /** @type {Scope | null} */
  #scope = null;
  #change;
  #tabs;
  #more;
  /** The filters before and after the last row was chosen, so that choosing it again undoes that. */
  #lastChoice = { before: /** @type {string[]} */ ([]), after: "" };
  #caution = warningSign();
  #table = element("div", { className: "table" });
  #pane = new Pane(this.#table, (/** @type {Groups} */ groups) => this.#render(groups));

  /** @param {Change} change */
  constructor(change) {
    this.#change = change;
    this.#tabs = tabs(TABS, (group) => change({ group }));
    this.#more = choice("Group by", [...MORE_KEYS, ...LABELS], (group) => change({ group }));
    this.#more.prepend(element("option", { value: "", hidden: true }, "More"));
    this.root = element(
      "section",
      { className: "card breakdown", "aria-label": "Breakdown" },
      element("div", { className: "bar" }, this.#tabs.root, this.#more, this.#caution.root),
      this.#pane.root,
    );
  }

  /** @param {Scope} scope */
  show(scope) {
    const { group } = scope.view;
    this.#scope = scope;
    this.#tabs.select(group);
    this.#more.value = Object.hasOwn(TABS, group) ? "" : group;
    const by = Object.values(keysOf(scope)).flat().join();
    return this.#pane.show(apiUrl("groups", [...scope.parameters(), ["by", by]]));
  }

  /**
   * @param {string[]} filter Those in force.
   * @param {string[]} chosen A row's, its id first.
   */
  #toggle(filter, chosen) {
    const { before, after } = this.#lastChoice;
    if (chosen.every((one) => filter.includes(one))) {
      const rest = filter.filter((one) => one !== chosen[0]);
      return this.#change({ filter: after === JSON.stringify(filter) ? before : rest });
    }
    const subjects = chosen.map(subjectOf);
    const next = [...filter.filter((one) => !subjects.includes(subjectOf(one))), ...chosen];
    this.#lastChoice = { before: filter, after: JSON.stringify(next) };
    this.#change({ filter: next });
  }

  /** @param {Groups} groups */
  #render(groups) {
    const { rows, omitted, total, unit, warnings } = groups;
    const scope = this.#scope;
    this.#caution.show(warnings);
    if (!scope || rows.length === 0) return "No samples";
    const { group, filter } = scope.view;
    const nameOf = (/** @type {string} */ key) => (group === "cpu" && key ? `CPU ${key}` : key);
    /** @type {Column<Group>[]} */
    const columns = [
      {
        title: "Name",
        style: "name",
        cell: ({ keys }) => nameCell(nameOf(keys[0]) || "[none]", keys.slice(1).join(" ")),
      },
      { title: "Total", style: "number", cell: ({ value }) => formatValue(value, unit) },
      {
        title: "Share",
        style: "number",
        cell: ({ value }) => meter(formatShare(value, total), value / total),
      },
    ];
    showTable(this.#table, rows, columns, {
      omitted,
      isChosen: (row) => {
        const own = filtersOf(scope, groups, row);
        return own.length > 0 && own.every((one) => filter.includes(one));
      },
      refusal: (row) =>
        filtersOf(scope, groups, row).length > 0
          ? ""
          : `No filter selects just the samples without a ${keysOf(scope).ids[0]}.`,
      choose: (row) => this.#toggle(filter, filtersOf(scope, groups, row)),
    });
    return "";
  }
}
