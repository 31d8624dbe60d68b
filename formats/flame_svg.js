// Zoom and search for a flame graph in SVG. flame_svg.c puts this at the end of the file, where it
// stands in a CDATA section. Without scripts, as in an <img>, the picture is whole all the same.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const HTML = "http://www.w3.org/1999/xhtml";
const TEXT_INSET = 3;
const BASELINE = 12;
const NARROWEST_LABEL = 26;
/** Going to a match zooms until it has at least this share of the graph's width. */
const READABLE_SHARE = 1 / 8;

/**
 * @typedef {object} Frame
 * @property {SVGGElement} group
 * @property {SVGRectElement} box
 * @property {string} name
 * @property {number} start From the root's left edge, in the unit of `total`.
 * @property {number} total
 * @property {number} y
 * @property {Frame | undefined} parent
 */

/** @returns {Frame[]} Each before its callees, as the file has them. */
function readFrames() {
  /** @type {Frame[]} */
  const path = [];
  return [...document.querySelectorAll("g")].map((group) => {
    const box = /** @type {SVGRectElement} */ (group.querySelector("rect"));
    const [start, total] = (group.dataset.span ?? "").split(" ").map(Number);
    const [heading] = (group.firstChild?.textContent ?? "").split("\n");
    const [name, y] = [heading.slice(0, heading.lastIndexOf(" (")), box.y.baseVal.value];
    while (path.length > 0 && path[path.length - 1].y >= y) path.pop();
    path.push({ group, box, name, start, total, y, parent: path.at(-1) });
    return path[path.length - 1];
  });
}

const frames = readFrames();
const root = frames[0];
const slot = /** @type {SVGForeignObjectElement} */ (document.querySelector("foreignObject"));
const [left, fullWidth] = [slot.x.baseVal.value, slot.width.baseVal.value];
const ruler = /** @type {CanvasRenderingContext2D} */ (make("canvas").getContext("2d"));
ruler.font = `11px ${document.documentElement.getAttribute("font-family")}`;

const search = make("input", { type: "search", placeholder: "Search functions" });
const reset = make("button", { textContent: "Reset zoom", disabled: true });
const hint = "Click a frame to zoom. In a search, Enter goes to the widest match.";
const matched = make("output", { value: hint });
/** @type {Frame[]} Those that no other match is above, so that no stack counts twice. */
let outermostMatches = [];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, properties) {
  const made = /** @type {HTMLElementTagNameMap[Tag]} */ (document.createElementNS(HTML, tag));
  return Object.assign(made, properties);
}

/**
 * Fits a name into `room` pixels. A Java name gives up its packages first.
 * @param {string} name
 * @param {number} room
 */
function shorten(name, room) {
  const fits = (/** @type {string} */ text) => ruler.measureText(text).width <= room;
  if (fits(name)) return name;
  const short = name.replace(/^([a-z_]\w*\.)+(?=[A-Z][\w$]*\.)/, "");
  if (fits(short)) return short;
  let kept = "";
  for (const letter of short) {
    if (!fits(`${kept}${letter}…`)) break;
    kept += letter;
  }
  return `${kept}…`;
}

/**
 * @param {Frame} frame
 * @param {number} x
 * @param {number} width
 */
function place({ group, box, name, y }, x, width) {
  box.setAttribute("x", String(x));
  box.setAttribute("width", String(width > 2 ? width - 0.5 : width));
  group.querySelector("text")?.remove();
  if (width < NARROWEST_LABEL) return;
  const label = document.createElementNS(SVG, "text");
  label.setAttribute("x", String(x + TEXT_INSET));
  label.setAttribute("y", String(y + BASELINE));
  label.textContent = shorten(name, width - 2 * TEXT_INSET);
  group.append(label);
}

/** @param {Frame} zoomed */
function zoomTo(zoomed) {
  const scale = fullWidth / zoomed.total;
  const [callers, inside] = [new Set(), new Set([zoomed])];
  for (let at = zoomed.parent; at; at = at.parent) callers.add(at);
  for (const frame of frames) {
    if (frame.parent && inside.has(frame.parent)) inside.add(frame);
    frame.group.classList.toggle("caller", callers.has(frame));
    frame.group.classList.toggle("outside", !callers.has(frame) && !inside.has(frame));
    if (callers.has(frame)) place(frame, left, fullWidth);
    if (inside.has(frame))
      place(frame, left + (frame.start - zoomed.start) * scale, frame.total * scale);
  }
  reset.disabled = zoomed === root;
}

/**
 * The rules are those of the web page's search.js.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
function nameMatcher(text) {
  const letters = text.replace(/\\[BDSW]/g, "");
  const flags = letters === letters.toLowerCase() ? "i" : "";
  const patterns = [new RegExp(text.replace(/[^\w\s]/g, "\\$&"), flags)];
  try {
    patterns.push(new RegExp(text, flags));
  } catch {
    // It is no expression, and counts only as it stands.
  }
  return (name) => patterns.some((pattern) => pattern.test(name));
}

function showMatches() {
  const matches = nameMatcher(search.value);
  /** @type {Set<Frame | undefined>} */
  const inside = new Set();
  outermostMatches = [];
  for (const frame of frames.slice(1)) {
    const isMatch = search.value !== "" && matches(frame.name);
    frame.group.classList.toggle("match", isMatch);
    if (isMatch && !inside.has(frame.parent)) outermostMatches.push(frame);
    if (isMatch || inside.has(frame.parent)) inside.add(frame);
  }
  const sum = outermostMatches.reduce((sum, { total }) => sum + total, 0);
  const percent = (100 * sum) / root.total;
  const share = percent > 0 && percent < 0.05 ? "<0.1" : percent.toFixed(1);
  matched.value = search.value ? `${share}% matched among the frames drawn` : hint;
}

function goToMatch() {
  const [match] = outermostMatches.toSorted((a, b) => b.total - a.total);
  if (!match) return;
  let around = match;
  while (around.parent && match.total >= READABLE_SHARE * around.parent.total)
    around = around.parent;
  zoomTo(around);
  match.box.scrollIntoView({ block: "nearest", inline: "nearest" });
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const isTyping = event.target === search;
  if (event.key === "Escape" && (isTyping || search.value)) {
    search.value = "";
    search.blur();
    showMatches();
  } else if (event.key === "Escape") zoomTo(root);
  else if (event.key === "Enter" && isTyping) goToMatch();
  else if (event.key === "/" && !isTyping) search.focus();
  else return;
  event.preventDefault();
}

if (root) {
  slot.append(search, reset, matched);
  search.addEventListener("input", showMatches);
  reset.addEventListener("click", () => zoomTo(root));
  document.addEventListener("keydown", handleKey);
  // After the first click of a double click, another frame may be under the pointer.
  for (const frame of frames)
    frame.group.addEventListener("click", ({ detail }) => detail > 1 || zoomTo(frame));
}
