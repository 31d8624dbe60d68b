// The names and colours of the series that a lane stacks.

import { themeValue } from "./dom.js";

/** @import { Series } from "./api.js" */

/** @param {Series} series */
export function seriesName({ keys }) {
  return keys[0] || "[none]";
}

/** Gives a series one colour in every lane, and keeps it for as long as the series is in sight. */
export class SeriesColours {
  /** @type {Map<string, number>} Least recently shown first. */
  #slots = new Map();

  /**
   * @param {Series[]} series
   * @returns {string[]}
   */
  of(series) {
    const palette = themeValue("series").split(/\s+/);
    const named = series.filter(({ rest }) => !rest).map(seriesName);
    for (const name of named) {
      const slot = this.#slots.get(name) ?? this.#takeSlot(palette.length, named);
      this.#slots.delete(name);
      this.#slots.set(name, slot);
    }
    return series.map((one) =>
      one.rest ? themeValue("series-other") : palette[this.#slots.get(seriesName(one)) ?? 0],
    );
  }

  /**
   * @param {number} count
   * @param {string[]} needed
   */
  #takeSlot(count, needed) {
    if (this.#slots.size < count) return this.#slots.size;
    const [name, slot] = [...this.#slots].find(([held]) => !needed.includes(held)) ?? ["", 0];
    this.#slots.delete(name);
    return slot;
  }
}
