// Names come from profiled processes, so the page never parses text as markup: every element is
// built here, and strings become text nodes.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} [properties] Those with a dash, and `role`, are attributes.
 * @param {...Child} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name === "role" || name.includes("-")) made.setAttribute(name, String(value));
    else Reflect.set(made, name, value);
  }
  fill(made, ...children);
  return made;
}

/**
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {Record<string, unknown>} [properties]
 */
export function button(label, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, label);
}

/**
 * @param {HTMLElement} toggle
 * @param {boolean} pressed
 */
export function setPressed(toggle, pressed) {
  toggle.setAttribute("aria-pressed", String(pressed));
}

/**
 * A legend's entry.
 * @param {string} colour
 * @param {string} label
 */
export function swatch(colour, label) {
  const dot = element("i");
  dot.style.background = colour;
  return element("span", { className: "swatch", title: label }, dot, label);
}

/** A sign beside figures that come with warnings, which its title gives. */
export function warningSign() {
  const root = element("span", { className: "caution", role: "img", hidden: true }, "!");
  return {
    root,
    /** @param {string[]} warnings */
    show(warnings) {
      root.hidden = warnings.length === 0;
      root.title = warnings.join("\n");
    },
  };
}

/**
 * The current theme's value of a custom property in theme.css.
 * @param {string} name
 */
export function themeValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Clears a canvas, sized to its box and the screen's density, to draw on in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function beginDrawing(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [columns, rows] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== columns || canvas.height !== rows)
    Object.assign(canvas, { width: columns, height: rows });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width + 1, height + 1);
  context.globalAlpha = 1;
  context.font = `11px ${themeValue("sans")}`;
  context.textBaseline = "middle";
  return { context, width, height };
}

/**
 * Calls `draw` whenever the size of `target` or the theme changes.
 * @param {Element} target
 * @param {() => void} draw
 */
export function keepDrawn(target, draw) {
  new ResizeObserver(draw).observe(target);
  new MutationObserver(draw).observe(document.documentElement, { attributeFilter: ["data-theme"] });
}

const tooltip = element("div", { className: "tooltip", role: "tooltip", hidden: true });

/**
 * @param {MouseEvent} pointer
 * @param {...Child} children
 */
export function showTooltip({ clientX, clientY }, ...children) {
  const margin = 14;
  fill(tooltip, ...children);
  tooltip.hidden = false;
  if (!tooltip.isConnected) document.body.append(tooltip);
  const left = Math.min(clientX + margin, innerWidth - tooltip.offsetWidth - margin);
  const fitsBelow = clientY + margin + tooltip.offsetHeight < innerHeight;
  const top = fitsBelow ? clientY + margin : clientY - margin - tooltip.offsetHeight;
  tooltip.style.translate = `${Math.max(0, left)}px ${Math.max(0, top)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * One line of a tooltip.
 * @param {Child} label
 * @param {string} value
 */
export function tooltipRow(label, value) {
  return element("div", { className: "row" }, element("span", {}, label), element("b", {}, value));
}

/**
 * Makes Escape take back what was typed in a field, and give the keys back to the page.
 * @param {HTMLInputElement} field
 * @param {() => void} takeBack
 */
export function leaveOnEscape(field, takeBack) {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    event.preventDefault();
    takeBack();
    field.blur();
  });
}

/**
 * Runs a key's action when it is pressed outside any field, menu or dialog.
 * @param {HTMLElement} scope
 * @param {Record<string, () => void>} actions By `KeyboardEvent.key`.
 */
export function bindKeys(scope, actions) {
  scope.addEventListener("keydown", (event) => {
    const fields = event.key === "Escape" ? "input" : "input, select";
    const typing = event.target instanceof Element && event.target.matches(fields);
    const covered = document.querySelector(":popover-open, dialog[open]");
    if (typing || covered || event.ctrlKey || event.metaKey || event.altKey) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  });
}

/**
 * A drop-down list.
 * @param {string} label
 * @param {string[]} values
 * @param {(value: string) => void} choose
 * @param {string} [prefix] Shown before each value.
 */
export function choice(label, values, choose, prefix = "") {
  const options = values.map((value) => element("option", { value }, prefix + value));
  const select = element("select", { title: label, "aria-label": label }, ...options);
  select.addEventListener("change", () => choose(select.value));
  return select;
}

/**
 * @param {Record<string, string>} labels By value.
 * @param {(value: string) => void} choose
 */
export function tabs(labels, choose) {
  const buttons = Object.entries(labels).map(([value, label]) =>
    button(label, () => choose(value), { role: "tab", value }),
  );
  return {
    root: element("div", { role: "tablist" }, ...buttons),
    /** @param {string} value */
    select(value) {
      for (const tab of buttons) tab.ariaSelected = String(tab.value === value);
    },
  };
}
