// Draws a FlameTree from the top down, and lets the pointer and the keys move through it. The
// canvas is only as large as its window on the graph, which scrolls beneath it.

import { beginDrawing, bindKeys, element, hideTooltip, keepDrawn, themeValue } from "./dom.js";
import { FlamePalette } from "./flame_colours.js";
import { widestBox } from "./flame_tree.js";
import { splitQualifier } from "./format.js";
import { isRepeatedClick } from "./pointer.js";

/** @import { Box, FlameTree, Frame } from "./flame_tree.js" */

/**
 * @typedef {object} FlameListener
 * @property {(box: Box) => void} zoom
 * @property {(box: Box | null, pointer?: MouseEvent) => void} inspect
 */

const ROW_HEIGHT = 19;
const NARROWEST_BOX = 0.75;
const NARROWEST_LABEL = 28;
const LABEL_PADDING = 4;
/** So many rows of callers stay in sight above a box that is scrolled to. */
const ROWS_OF_CONTEXT = 3;

export class FlameCanvas {
  /** @type {FlameTree | null} */
  #tree = null;
  /** @type {Box | null} */
  #zoomed = null;
  /** @type {Box | null} The keyboard's position. */
  #cursor = null;
  /** @type {Set<Frame> | null} */
  #matches = null;
  /** @type {{box: Box, x: number, width: number}[][]} What is wide enough to see, by depth. */
  #rows = [];
  #paintedTop = 0;
  #listener;
  #canvas = element("canvas", {
    tabIndex: 0,
    role: "application",
    "aria-label": "Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.",
  });
  #extent = element("div");
  root = element("div", { className: "flame-scroll", tabIndex: -1 }, this.#extent);

  /** @param {FlameListener} listener */
  constructor(listener) {
    this.#listener = listener;
    this.#extent.append(this.#canvas);
    this.root.addEventListener("scroll", () => {
      if (this.root.scrollTop !== this.#paintedTop) this.#paint();
    });
    keepDrawn(this.root, () => this.#draw());
    this.#bindPointer();
    this.#bindKeyboard();
  }

  /**
   * @param {FlameTree} tree
   * @param {Box} zoomed
   * @param {Set<Frame> | null} matches
   */
  show(tree, zoomed, matches) {
    const moved = !this.#tree || !this.#zoomed || this.#zoomed.depth !== zoomed.depth;
    if (tree !== this.#tree || zoomed !== this.#zoomed) this.#cursor = zoomed;
    this.#tree = tree;
    this.#zoomed = zoomed;
    this.#matches = matches;
    this.#layOut();
    if (moved) this.root.scrollTop = (zoomed.depth - ROWS_OF_CONTEXT) * ROW_HEIGHT;
    this.#paint();
  }

  /** Moves the keyboard to the widest match whose name can be read. Says whether there is one. */
  goToMatch() {
    const boxes = this.#rows
      .flat()
      .flatMap(({ box, width }) => (width < NARROWEST_LABEL ? [] : box));
    const match = widestBox(boxes.filter(({ frame }) => this.#matches?.has(frame)));
    if (!match) return false;
    this.#canvas.focus();
    this.root.scrollTop = (match.depth - ROWS_OF_CONTEXT) * ROW_HEIGHT;
    this.#moveCursor(match);
    return true;
  }

  #draw() {
    this.#layOut();
    this.#paint();
  }

  #layOut() {
    const [tree, zoomed, fullWidth] = [this.#tree, this.#zoomed, this.root.clientWidth];
    if (!tree || !zoomed || fullWidth === 0) return;
    const scale = fullWidth / zoomed.width;
    this.#rows = [];
    for (let box = zoomed.parent; box; box = box.parent)
      this.#rows[box.depth] = [{ box, x: 0, width: fullWidth }];
    for (let boxes = [zoomed]; boxes.length > 0;) {
      this.#rows.push(
        boxes.map((box) => ({
          box,
          x: (box.offset - zoomed.offset) * scale,
          width: box.width * scale,
        })),
      );
      boxes = boxes.flatMap((box) =>
        tree.children(box).filter((child) => child.width * scale >= NARROWEST_BOX),
      );
    }
    this.#rows.push([]); // For the shade below the deepest boxes.
    this.#canvas.style.height = `${this.root.clientHeight}px`;
    this.#extent.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
  }

  #paint() {
    const [tree, zoomed, matches] = [this.#tree, this.#zoomed, this.#matches];
    if (!tree || !zoomed) return;
    const { context, height } = beginDrawing(this.#canvas);
    const palette = new FlamePalette();
    const top = (this.#paintedTop = this.root.scrollTop);
    const end = Math.min(this.#rows.length, Math.ceil((top + height) / ROW_HEIGHT));
    context.font = `11px ${themeValue("mono")}`;
    const widthOf = textMeasure(context);

    // A browser that bounces at the end of a scroll goes above the top.
    for (let depth = Math.max(0, Math.floor(top / ROW_HEIGHT)); depth < end; depth++) {
      const y = depth * ROW_HEIGHT - top;
      context.fillStyle = palette.narrow;
      if (depth > zoomed.depth) this.#shadeCallees(context, tree, depth - 1, y);
      for (const { box, x, width } of this.#rows[depth]) {
        const matched = matches?.has(box.frame);
        context.globalAlpha = depth < zoomed.depth || (matches && !matched) ? 0.6 : 1;
        context.fillStyle = matched ? palette.match : palette.ofBox(box, tree.isDiff);
        context.fillRect(x, y, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
        context.globalAlpha = 1;
        if (width >= NARROWEST_LABEL) {
          const label = shorten(box.frame.name, width - 2 * LABEL_PADDING, widthOf);
          context.fillStyle = palette.text;
          context.fillText(label, x + LABEL_PADDING, y + ROW_HEIGHT / 2);
        }
        if (box === this.#cursor && this.#canvas.matches(":focus-visible")) {
          context.strokeStyle = palette.text;
          context.lineWidth = 2;
          context.strokeRect(x + 1, y + 1, Math.max(1, width - 3), ROW_HEIGHT - 3);
        }
      }
    }
  }

  /**
   * Shades what the children of a row's boxes cover. Where they are too narrow to draw, a blank
   * would read as their parent's own time.
   * @param {CanvasRenderingContext2D} context
   * @param {FlameTree} tree
   * @param {number} depth
   * @param {number} y
   */
  #shadeCallees(context, tree, depth, y) {
    for (const { box, x, width } of this.#rows[depth]) {
      const last = tree.children(box).at(-1);
      const covered = last ? (last.offset + last.width - box.offset) / box.width : 0;
      if (covered * width > 2) context.fillRect(x, y, covered * width - 1, ROW_HEIGHT - 1);
    }
  }

  /** @param {MouseEvent} pointer */
  #boxAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.root.scrollTop) / ROW_HEIGHT)];
    return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.box ?? null;
  }

  #bindPointer() {
    this.#canvas.addEventListener("mousemove", (event) => {
      const box = this.#boxAt(event);
      this.#canvas.style.cursor = box ? "pointer" : "";
      this.#listener.inspect(box, event);
    });
    this.#canvas.addEventListener("mouseleave", () => this.#listener.inspect(null));
    this.#canvas.addEventListener("click", (event) => {
      const box = this.#boxAt(event);
      hideTooltip();
      if (box && !isRepeatedClick(event)) this.#listener.zoom(box);
    });
  }

  #bindKeyboard() {
    /** @param {(cursor: Box, tree: FlameTree) => Box | null | undefined} step */
    const move = (step) => () => {
      const box = this.#cursor && this.#tree && step(this.#cursor, this.#tree);
      if (box) this.#moveCursor(box);
    };
    /** @param {number} by */
    const sideways = (by) =>
      move((cursor) => {
        const row = this.#rows[cursor.depth] ?? [];
        return row[row.findIndex(({ box }) => box === cursor) + by]?.box;
      });
    bindKeys(this.#canvas, {
      ArrowUp: move((cursor) => cursor.parent),
      ArrowDown: move((cursor) => {
        const below = this.#rows[cursor.depth + 1] ?? [];
        return widestBox(below.map(({ box }) => box).filter((box) => box.parent === cursor));
      }),
      ArrowLeft: sideways(-1),
      ArrowRight: sideways(1),
      Enter: () => this.#cursor && this.#listener.zoom(this.#cursor),
    });
    for (const change of ["focus", "blur"])
      this.#canvas.addEventListener(change, () => this.#paint());
  }

  /** @param {Box} box */
  #moveCursor(box) {
    const y = box.depth * ROW_HEIGHT;
    const lowest = y + ROW_HEIGHT - this.root.clientHeight;
    this.#cursor = box;
    this.root.scrollTop = Math.min(y, Math.max(lowest, this.root.scrollTop));
    this.#paint();
    this.#listener.inspect(box);
  }
}

/**
 * Fits a name into `room` pixels.
 * @param {string} name
 * @param {number} room
 * @param {(text: string) => number} widthOf
 */
function shorten(name, room, widthOf) {
  if (widthOf(name) <= room) return name;
  const [, short] = splitQualifier(name);
  if (widthOf(short) <= room) return short;
  let [kept, left] = ["", room - widthOf("…")];
  for (const letter of short) {
    if ((left -= widthOf(letter)) < 0) break;
    kept += letter;
  }
  return `${kept}…`;
}

/**
 * Measures text in the context's font, in which only ASCII's letters are sure to be of one width.
 * @param {CanvasRenderingContext2D} context
 * @returns {(text: string) => number}
 */
function textMeasure(context) {
  const letterWidth = context.measureText("m").width;
  return (text) =>
    /[^ -~]/.test(text) ? context.measureText(text).width : text.length * letterWidth;
}
