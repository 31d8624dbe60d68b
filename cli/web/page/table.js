// The page's one table: sortable by its headings, with rows that can be chosen.

import { button, element, fill } from "./dom.js";
import { formatCount, splitQualifier } from "./format.js";
import { isRepeatedClick } from "./pointer.js";

/** @import { Child } from "./dom.js" */

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [style] A class in table.css.
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string} [key] Makes it sortable: numbers fall, text rises.
 */

/**
 * @template Row
 * @typedef {object} TableOptions
 * @property {(row: Row) => void} choose
 * @property {(row: Row) => boolean} [isChosen]
 * @property {(row: Row) => string} [refusal] Why a row cannot be chosen, or "".
 * @property {{by: string, change: (by: string) => void}} [sort] A title; "-" before it reverses.
 * @property {number} [omitted] Rows that the server left out.
 */

/** More would take long to lay out, and nobody scrolls that far instead of searching. */
const MAX_ROWS = 300;

/**
 * Text over a bar that is as long as a share.
 * @param {string} text
 * @param {number} share From 0 to 1.
 * @param {string} [style]
 */
export function meter(text, share, style = "") {
  const made = element("div", { className: `meter ${style}` }, text);
  made.style.setProperty("--share", `${100 * Math.min(share || 0, 1)}%`);
  return made;
}

/**
 * @param {string} name
 * @param {string} [detail]
 */
export function nameCell(name, detail = "") {
  const title = `${name} ${detail}`.trim();
  const [qualifier, rest] = splitQualifier(name);
  // Threads of a pool differ only at the end.
  const [, stem = rest, number] = /^(.+?)([a-z]{0,6}[-_#]\d+)$/i.exec(rest) ?? [];
  return element(
    "span",
    { title },
    qualifier && element("span", { className: "qualifier" }, qualifier),
    element("span", { className: number ? "" : "whole" }, stem),
    number && element("span", { className: "tail" }, number),
    detail && element("small", {}, ` ${detail}`),
  );
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {string} by
 */
function sorted(rows, columns, by) {
  const key = columns.find(({ title }) => title === by.replace(/^-/, ""))?.key;
  if (!key) return rows;
  const sign = by.startsWith("-") ? -1 : 1;
  return rows.toSorted((first, second) => {
    const [a, b] = [key(first), key(second)];
    if (typeof a === "number") return sign * (Number(b) - a);
    return sign * (Number(a > b) - Number(a < b));
  });
}

/**
 * @template Row
 * @param {Column<Row>} column
 * @param {TableOptions<Row>["sort"]} sort
 */
function heading({ title, style = "", key }, sort) {
  const made = element("th", { className: style, scope: "col" }, title);
  if (!sort || !key) return made;
  const reversed = sort.by === `-${title}`;
  if (reversed || sort.by === title)
    made.ariaSort = reversed === (style === "name") ? "descending" : "ascending";
  // A third click brings back the table's usual order.
  const next = reversed ? "" : sort.by === title ? `-${title}` : title;
  fill(
    made,
    button(title, () => sort.change(next)),
  );
  return made;
}

/** @param {KeyboardEvent} event */
function moveThroughRows(event) {
  const row = event.target;
  if (!(row instanceof HTMLTableRowElement)) return;
  const next = { ArrowDown: row.nextElementSibling, ArrowUp: row.previousElementSibling }[
    event.key
  ];
  if (next instanceof HTMLElement) next.focus();
  else if (event.key === "Enter") row.click();
  else return;
  event.preventDefault();
}

/**
 * Replaces what `holder` shows, and keeps the keyboard's focus where it was in the table.
 * @template Row
 * @param {HTMLElement} holder
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {TableOptions<Row>} options
 */
export function showTable(holder, rows, columns, options) {
  const { choose, isChosen, refusal, sort, omitted = 0 } = options;
  const stops = () =>
    /** @type {HTMLElement[]} */ ([...holder.querySelectorAll("button, tbody tr")]);
  const focused = stops().findIndex((stop) => stop === document.activeElement);
  const shown = sorted(rows, columns, sort?.by ?? "").slice(0, MAX_ROWS);
  const lines = shown.map((row, index) => {
    const line = element(
      "tr",
      { tabIndex: index ? -1 : 0, "aria-current": !!isChosen?.(row) },
      ...columns.map(({ style = "", cell }) => element("td", { className: style }, cell(row))),
    );
    const reason = refusal?.(row);
    if (reason) Object.assign(line, { title: reason, ariaDisabled: "true" });
    else line.onclick = (click) => isRepeatedClick(click) || choose(row);
    return line;
  });
  const more = rows.length - shown.length + omitted;
  fill(
    holder,
    element(
      "table",
      {},
      element("thead", {}, element("tr", {}, ...columns.map((column) => heading(column, sort)))),
      element("tbody", { onkeydown: moveThroughRows }, ...lines),
    ),
    more > 0 && element("p", { className: "notice" }, `and ${formatCount(more, "more row")}`),
  );
  if (sort && sort.by !== holder.dataset.sort) {
    holder.dataset.sort = sort.by;
    holder.scrollTop = 0;
  }
  if (focused >= 0) (stops()[focused] ?? stops().at(-1))?.focus();
}
