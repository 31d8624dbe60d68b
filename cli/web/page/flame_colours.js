// A box's colour: by the kind of its frame or, in a diff, by how it changed.

import { themeValue } from "./dom.js";

/** @import { Box } from "./flame_tree.js" */

/** @type {Record<string, {label: string, hue: number, saturation: number}>} */
const FRAME_KINDS = {
  native: { label: "native", hue: 212, saturation: 1 },
  kernel: { label: "kernel", hue: 30, saturation: 1.2 },
  "java-compiled": { label: "Java", hue: 140, saturation: 0.75 },
  "java-inlined": { label: "inlined", hue: 178, saturation: 0.75 },
  "java-interpreted": { label: "interpreted", hue: 72, saturation: 0.8 },
  "java-stub": { label: "JVM stub", hue: 48, saturation: 0.6 },
  python: { label: "Python", hue: 100, saturation: 0.9 },
  ruby: { label: "Ruby", hue: 335, saturation: 1 },
  js: { label: "JavaScript", hue: 56, saturation: 1.2 },
  php: { label: "PHP", hue: 240, saturation: 0.8 },
  dotnet: { label: ".NET", hue: 286, saturation: 0.8 },
  perl: { label: "Perl", hue: 16, saturation: 0.6 },
  jit: { label: "JIT", hue: 262, saturation: 0.9 },
};
const GREY = { hue: 220, saturation: 0.15 };
const HUE_GREW = 6;
const HUE_SHRANK = 212;
const HUE_MATCH = 305;

/** The colours in the current theme. */
export class FlamePalette {
  saturation = Number(themeValue("flame-saturation"));
  lightness = Number(themeValue("flame-lightness"));
  strongLightness = Number(themeValue("flame-strong-lightness"));
  text = themeValue("flame-text");
  narrow = themeValue("hover");
  match = `hsl(${HUE_MATCH} 75% ${this.strongLightness}%)`;

  /**
   * @param {string} kind
   * @param {number} [shade] From -1 to 1: tells neighbours of one kind apart.
   */
  ofKind(kind, shade = 0) {
    const { hue, saturation } = FRAME_KINDS[kind] ?? GREY;
    const lightness = this.lightness + 4 * shade;
    return `hsl(${hue + 7 * shade} ${saturation * this.saturation}% ${lightness}%)`;
  }

  /** @param {number} change From -1, gone, to 1, new. */
  ofChange(change) {
    const size = Math.abs(change);
    const lightness = this.lightness + (this.strongLightness - this.lightness) * size;
    const saturation = (this.saturation + 15) * size ** 0.75;
    return `hsl(${change > 0 ? HUE_GREW : HUE_SHRANK} ${saturation}% ${lightness}%)`;
  }

  /**
   * @param {Box} box
   * @param {boolean} isDiff
   */
  ofBox({ frame: { name, kind }, total, base }, isDiff) {
    if (isDiff) return this.ofChange((total - base) / (Math.max(total, base) || 1));
    const mixed = name.length * 7 + (name.charCodeAt(name.length >> 1) || 0);
    return this.ofKind(kind, (mixed % 9) / 4 - 1);
  }

  /**
   * @param {Set<string> | null} kinds Those that a graph holds, or null for a diff.
   * @returns {[string, string][]} Colours and their labels.
   */
  legend(kinds) {
    if (!kinds)
      return [
        [this.ofChange(-1), "shrank"],
        [this.ofChange(0), "same"],
        [this.ofChange(1), "grew"],
      ];
    return Object.entries(FRAME_KINDS)
      .filter(([kind]) => kinds.has(kind))
      .map(([kind, { label }]) => [this.ofKind(kind), label]);
  }
}
