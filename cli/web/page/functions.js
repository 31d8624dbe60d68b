// The table of functions, and beside it the chosen one's callers and callees, or its source.

import { apiUrl } from "./api.js";
import { button, element, fill, tabs } from "./dom.js";
import { formatChange, formatShare, formatValue } from "./format.js";
import { Pane } from "./pane.js";
import { nameMatcher } from "./search.js";
import { sourcePane } from "./source.js";
import { meter, nameCell, showTable } from "./table.js";

/** @import { Comparison, Parameters } from "./api.js" */
/** @import { Change, Scope, View } from "./scope.js" */
/** @import { Column } from "./table.js" */

/**
 * @typedef {object} FunctionRow
 * @property {string} name
 * @property {string | null} module
 * @property {boolean} kernel
 * @property {number} self
 * @property {number} total
 * @property {number} base_self Only in a comparison, as are the next two.
 * @property {number} base_total
 * @property {number} noise
 *
 * @typedef {Comparison & {rows: FunctionRow[], omitted: number}} Functions
 * @typedef {{name: string, module?: string | null, kernel?: boolean}} Code A row's function.
 * @typedef {Code & {value: number, base_value: number}} Call
 * @typedef {{rows: Call[], omitted: number}} CallList
 * @typedef {{total: number, base_total: number}} Totals
 * @typedef {Comparison & {function: Totals, callers: CallList, callees: CallList}} Calls
 */

/** @param {Code} code */
function codeCell({ name, module, kernel }) {
  if (module === undefined) return nameCell(name, kernel ? "kernel" : "");
  return nameCell(name, !module || name.startsWith(`${module}+`) ? "" : module);
}

/**
 * @param {Code} code
 * @returns {Partial<View>}
 */
function choosing({ name, module, kernel }) {
  return {
    function: name,
    kernel: kernel === undefined ? "" : String(Number(kernel)),
    module: module === undefined ? [] : [module ?? ""],
  };
}

/**
 * A comparison matches functions by name, so that a renamed library compares. Its rows are thus
 * of every module.
 * @param {View} view
 * @returns {Code}
 */
function chosenIn({ function: name, kernel, module, compare }) {
  return {
    name,
    module: compare ? undefined : module[0],
    kernel: kernel ? kernel === "1" : undefined,
  };
}

/** @type {Column<FunctionRow>} */
const NAME_COLUMN = { title: "Function", style: "name", cell: codeCell, key: ({ name }) => name };

/**
 * @param {Functions} functions
 * @returns {Column<FunctionRow>[]}
 */
function plainColumns({ total: whole, unit }) {
  /** @type {(title: string, key: (row: FunctionRow) => number) => Column<FunctionRow>[]} */
  const pair = (title, key) => [
    { title, key, style: "number", cell: (row) => formatValue(key(row), unit) },
    {
      title: "",
      style: "number",
      cell: (row) => meter(formatShare(key(row), whole), key(row) / whole),
    },
  ];
  return [NAME_COLUMN, ...pair("Self", (row) => row.self), ...pair("Total", (row) => row.total)];
}

/**
 * @param {Functions} functions
 * @returns {Column<FunctionRow>[]}
 */
function diffColumns({ rows, unit }) {
  /** @type {(title: string, key: (row: FunctionRow) => number) => Column<FunctionRow>} */
  const value = (title, key) => ({
    title,
    key,
    style: "number",
    cell: (row) => formatValue(key(row), unit),
  });
  /** @type {(title: string, change: (row: FunctionRow) => number) => Column<FunctionRow>} */
  const difference = (title, change) => {
    const size = (/** @type {FunctionRow} */ row) => Math.abs(change(row));
    const largest = rows.reduce((most, row) => Math.max(most, size(row)), 0);
    /** @param {FunctionRow} row */
    const cell = (row) =>
      meter(formatChange(change(row), unit), size(row) / largest, change(row) > 0 ? "grew" : "");
    return { title, key: change, cell, style: "number" };
  };
  return [
    { ...NAME_COLUMN, cell: ({ name, kernel }) => codeCell({ name, kernel }) },
    { ...value("Baseline", (row) => row.base_self), style: "number spare" },
    value("Self", (row) => row.self),
    difference("Self change", (row) => row.self - row.base_self),
    difference("Total change", (row) => row.total - row.base_total),
    value("Noise", (row) => row.noise),
  ];
}

export class FunctionsPanel {
  /** @type {Scope | null} */
  #scope = null;
  #change;
  #table = element("div", { className: "table" });
  #totals = element("p", { className: "totals" });
  #callers = element("div");
  #callees = element("div");
  #chosen = element("code", { className: "name" });
  #calls = new Pane(
    element("div", { className: "table calls" }, this.#totals, this.#callers, this.#callees),
    (/** @type {Calls} */ calls) => this.#renderCalls(calls),
  );
  #source = sourcePane();
  #tabs = tabs({ calls: "Calls", source: "Source" }, (detail) => this.#change({ detail }));
  #functions;
  #side;

  /**
   * @param {Change} change
   * @param {(answer: Comparison) => string} summarise Returns a notice if there is nothing to show.
   */
  constructor(change, summarise) {
    this.#change = change;
    this.#functions = new Pane(
      this.#table,
      (/** @type {Functions} */ functions) => summarise(functions) || this.#render(functions),
    );
    const close = button("×", () => change(choosing({ name: "" })), {
      className: "quiet",
      "aria-label": "Close callers and callees",
    });
    const controls = element("div", { className: "controls" }, this.#tabs.root, close);
    this.#side = element(
      "aside",
      { "aria-label": "Callers and callees" },
      element("div", { className: "bar" }, this.#chosen, controls),
      this.#calls.root,
      this.#source.root,
    );
    this.root = element("div", { className: "functions" }, this.#functions.root, this.#side);
  }

  /** @param {Scope} scope */
  show(scope) {
    const chosen = chosenIn(scope.view);
    const { name, ...place } = chosen;
    /** @type {Parameters} */
    const identity = Object.entries({ function: name, ...place })
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => [key, String(value)]);
    this.#scope = scope;
    this.#side.hidden = !name;
    fill(this.#chosen, codeCell(chosen));
    const showsSource = scope.view.detail === "source";
    this.#tabs.select(showsSource ? "source" : "calls");
    this.#calls.root.hidden = showsSource;
    this.#source.root.hidden = !showsSource;
    return Promise.all([
      this.#functions.show(apiUrl("functions", [...scope.comparison(), ...scope.ranking()])),
      name &&
        (showsSource
          ? this.#source.show(apiUrl("source", [...scope.stacks(), ...identity]))
          : this.#calls.show(apiUrl("calls", [...scope.comparison(), ...identity]))),
    ]);
  }

  /** @param {Functions} functions */
  #render(functions) {
    if (!this.#scope) return "";
    const { search, sort } = this.#scope.view;
    const chosen = chosenIn(this.#scope.view);
    const matches = nameMatcher(search);
    const rows = functions.rows.filter(({ name }) => matches(name));
    if (rows.length === 0) return "No function matches the search.";
    const columns = functions.base ? diffColumns(functions) : plainColumns(functions);
    const known = sort && columns.some(({ title }) => [title, `-${title}`].includes(sort));
    // A comparison's usual order is no column's: the largest change in either direction is first.
    const usual = functions.base ? "" : "Self";
    if (functions.base)
      rows.sort((a, b) => Math.abs(b.self - b.base_self) - Math.abs(a.self - a.base_self));
    showTable(this.#table, rows, columns, {
      omitted: functions.omitted,
      sort: { by: known ? sort : usual, change: (by) => this.#change({ sort: by }) },
      isChosen: ({ name, module, kernel }) =>
        name === chosen.name &&
        kernel === (chosen.kernel ?? kernel) &&
        (chosen.module === undefined || chosen.module === (module ?? "")),
      choose: (row) => this.#change(choosing(functions.base ? { ...row, module: undefined } : row)),
    });
    return "";
  }

  /** @param {Calls} calls */
  #renderCalls({ callers, callees, function: { total, base_total }, base, unit }) {
    if (!total && !base_total) return "The selection has no sample in this function.";
    const ofBase = base ? ` · Baseline ${formatValue(base_total, unit)}` : "";
    fill(this.#totals, `Total ${formatValue(total, unit)}${ofBase}`);
    /** @param {Call} call */
    const share = ({ value }) => meter(formatShare(value, total), value / total);
    /** @param {Call} call */
    const change = ({ value, base_value }) =>
      meter(
        formatChange(value - base_value, unit),
        Math.abs(value - base_value) / Math.max(total, base_total),
        value > base_value ? "grew" : "",
      );
    /** @type {(holder: HTMLElement, title: string, calls: CallList) => void} */
    const list = (holder, title, { rows, omitted }) => {
      /** @type {Column<Call>[]} */
      const columns = [
        { title, style: "name", cell: codeCell },
        { title: "", style: "number", cell: ({ value }) => formatValue(value, unit) },
        { title: base ? "Change" : "", style: "number", cell: base ? change : share },
      ];
      showTable(holder, rows, columns, { omitted, choose: (row) => this.#change(choosing(row)) });
      if (rows.length === 0) holder.append(element("p", { className: "notice" }, "None"));
    };
    list(this.#callers, "Callers", callers);
    list(this.#callees, "Callees", callees);
    return "";
  }
}
