// What keeps one click from counting as none, or as two.

/** A touch's click comes a moment after the finger has left. */
const CLICK_DELAY = 50;

/** @type {Promise<unknown>} */
let released = Promise.resolve();

/** A browser drops a click whose element was replaced while the button was down. */
export function pointerReleased() {
  return released;
}

export function watchPointer() {
  /** @param {(value?: unknown) => void} resolve */
  const awaitRelease = (resolve) => {
    const listening = new AbortController();
    const options = { capture: true, signal: listening.signal };
    const end = () => {
      listening.abort();
      setTimeout(resolve, CLICK_DELAY);
    };
    for (const type of ["pointerup", "pointercancel", "contextmenu"])
      addEventListener(type, end, options);
    // The button can go up where the page does not see it.
    addEventListener("pointermove", ({ buttons }) => buttons || end(), options);
  };
  addEventListener("pointerdown", ({ button, target }) => {
    // A drop-down list keeps the release to itself.
    if (button === 0 && !(target instanceof Element && target.closest("select")))
      released = new Promise(awaitRelease);
  });
}

/**
 * After the first click of a double click, something else may be under the pointer.
 * @param {MouseEvent} click
 */
export function isRepeatedClick({ detail }) {
  return detail > 1;
}
