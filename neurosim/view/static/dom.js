// DOM construction and pointer helpers. Strings are always inserted as text nodes, never parsed as HTML.

import { clamp } from "./math.js";

/** Return an element factory for `namespace`, called as `createHtml("p.note", { onclick }, "text", child)`. */
const createElementFactory =
  (namespace) =>
  (selector, attributes = {}, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const element = document.createElementNS(namespace, tag);
    element.classList.add(...classes);
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else element.setAttribute(name, value);
    }
    return setChildren(element, ...children);
  };
export const createHtml = createElementFactory("http://www.w3.org/1999/xhtml");
export const createSvg = createElementFactory("http://www.w3.org/2000/svg");

/** Replace the children of `element` and return it. Nested arrays are flattened, and falsy children omitted. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}

export function toggleClasses(element, classes) {
  for (const [name, isEnabled] of Object.entries(classes)) element.classList.toggle(name, Boolean(isEnabled));
}

const ICON_PATHS = {
  restart: "M5 12a7 7 0 1 0 2.2-5.1M6.5 3v4.5H11",
  back: "M17 6v12l-8-6zM6.5 6v12",
  play: "M8.5 5.5v13l10.5-6.5z",
  pause: "M8 6h1.5v12H8zM14.5 6H16v12h-1.5z",
  step: "M7 6v12l8-6zM17.5 6v12",
  next: "M4.5 7v10l7-5zM13 7v10l7-5z",
  finish: "M3 7.5v9l6-4.5zM10.5 7.5v9l6-4.5zM20 6v12",
  fit: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  theme: "M12 4a8 8 0 1 0 8 9.5A6.5 6.5 0 0 1 12 4z",
  expand: "M14 4h6v6M10 20H4v-6M20 4l-6 6M4 20l6-6",
  close: "M6 6l12 12M18 6 6 18",
};
export const createIcon = (name) =>
  createSvg(`svg.icon.${name}`, { viewBox: "0 0 24 24" }, createSvg("path", { d: ICON_PATHS[name] }));
export const createIconButton = (name, label, onclick) =>
  createHtml("button.icon-button", { title: label, "aria-label": label, onclick }, createIcon(name));
/** Return a toggle button, or a plain one if `isPressed` is null. */
export const createChip = (label, isPressed, onclick, title = "") =>
  createHtml(
    "button.chip",
    { ...(isPressed !== null && { "aria-pressed": Boolean(isPressed) }), title, onclick },
    label,
  );
export const createLegendItem = (color, label, shape = "dot") =>
  createHtml("span.legend-item", {}, createHtml(`i.${shape}`, { style: `--color: ${color}` }), label);

/** Call `callback(width, height)` whenever `element` is resized to a nonzero width. */
export function onResize(element, callback) {
  new ResizeObserver(
    ([
      {
        contentRect: { width, height },
      },
    ]) => width && callback(width, height),
  ).observe(element);
}

/** Call `callback(event)` on pointerdown in `element`, and on each pointermove until the pointer is released. */
export function onDrag(element, callback) {
  element.addEventListener("pointerdown", (event) => (element.setPointerCapture(event.pointerId), callback(event)));
  element.addEventListener("pointermove", (event) => element.hasPointerCapture(event.pointerId) && callback(event));
}

/** Convert a pointer event's position to the user coordinates of `svgElement`. */
export const toSvgPoint = (svgElement, { clientX, clientY }) =>
  new DOMPoint(clientX, clientY).matrixTransform(svgElement.getScreenCTM().inverse());

/** Return a drag handle that divides the main column's height between the panels above and below it. */
export function createSplitter() {
  const handle = createHtml("div.splitter", { title: "Drag to resize" });
  onDrag(handle, ({ clientY }) => {
    const column = handle.closest(".main-column");
    const { top, height } = column.getBoundingClientRect();
    column.style.setProperty("--split-percent", clamp((100 * (clientY - top)) / height, 15, 90));
  });
  return handle;
}
