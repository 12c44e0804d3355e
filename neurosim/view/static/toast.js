import { createHtml, setChildren, toggleClasses } from "./dom.js";
import { clamp } from "./math.js";

const NOTICE_TIMEOUT_MS = 6000;
const MARGIN_PX = 8;

/** A message beside the control that caused it, or at the bottom of the page. */
export class Toast {
  element = createHtml("div.toast", { role: "alert", hidden: "", onclick: () => this.hide() });
  isPersistent = false;

  /** Show `content`. With an `anchor` it is an error, which stays until `hide`. */
  show(content, { anchor = null, isPersistent = false } = {}) {
    if (this.isPersistent) return;
    this.isPersistent = isPersistent;
    clearTimeout(this.timer);
    const { element } = this;
    const isAnchored = Boolean(anchor?.checkVisibility());
    setChildren(element, content).hidden = false;
    toggleClasses(element, { anchored: isAnchored, error: anchor });
    element.style.left = element.style.top = isAnchored ? "0" : "";
    element.style.setProperty("--scroll-top", `${element.parentElement.scrollTop}px`); // a narrow page scrolls
    if (isAnchored) this.moveBeside(anchor);
    if (!anchor && !isPersistent) this.timer = setTimeout(() => this.hide(), NOTICE_TIMEOUT_MS);
  }

  moveBeside(anchor) {
    const { offsetWidth: width, offsetHeight: height, parentElement, style } = this.element;
    const [bounds, target] = [parentElement.getBoundingClientRect(), anchor.getBoundingClientRect()];
    const fitsBelow = target.bottom + height + 2 * MARGIN_PX < Math.min(bounds.bottom, innerHeight);
    style.left = `${clamp(target.left - bounds.left, MARGIN_PX, bounds.width - width - MARGIN_PX)}px`;
    style.top = `${(fitsBelow ? target.bottom + MARGIN_PX : Math.max(target.top - height - MARGIN_PX, 0)) - bounds.top}px`;
  }

  hide({ includePersistent = false } = {}) {
    if (includePersistent) this.isPersistent = false;
    if (!this.isPersistent) this.element.hidden = true;
  }
}
