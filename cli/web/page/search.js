// What the search field matches, in the flame graph and in the table of functions.

/**
 * The text counts as it stands, and as a regular expression if it is one: "Map$Node" and
 * "operator[" are names too. Letter case matters only if it has a capital, which \S and its
 * like are not.
 * @param {string} text
 * @returns {(name: string) => boolean}
 */
export function nameMatcher(text) {
  const letters = text.replace(/\\[BDSW]/g, "");
  const anyCase = letters === letters.toLowerCase();
  const wanted = anyCase ? text.toLowerCase() : text;
  /** @param {string} name */
  const holdsText = (name) => (anyCase ? name.toLowerCase() : name).includes(wanted);
  try {
    const pattern = new RegExp(text, anyCase ? "i" : "");
    return (name) => holdsText(name) || pattern.test(name);
  } catch {
    return holdsText;
  }
}
