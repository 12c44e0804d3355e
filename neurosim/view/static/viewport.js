import { onResize, setAttributes, toSvgPoint } from "./dom.js";
import { clamp } from "./math.js";

const DRAG_THRESHOLD_PX = 4; // a shorter movement counts as a click
const MAX_ZOOM = 6;
const VERTICAL_MARGIN_PX = 8; // for the labels above the columns
const REVEAL_MARGIN = 50; // in content coordinates

/** Zooms and pans an SVG element by setting its viewBox. */
export class Viewport {
  content = { width: 1, height: 1, leftMargin: 0, rightMargin: 0 }; // the margins are reserved for labels
  size = [800, 400];
  pointers = new Map(); // the latest event of each pressed pointer

  constructor(svg, onChange) {
    this.svg = svg;
    this.onChange = onChange;
    onResize(svg.parentElement, (...size) => {
      this.size = size;
      this.fitContent();
    });
    svg.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
    svg.addEventListener("pointerdown", (event) => {
      if (event.isPrimary) this.pointers.clear();
      this.pointers.set(event.pointerId, event);
      this.dragDistance = 0;
    });
    svg.addEventListener("pointerup", (event) => this.pointers.delete(event.pointerId));
    svg.addEventListener("pointermove", (event) => event.buttons === 1 && this.handleDrag(event));
    svg.addEventListener("click", (event) => this.dragDistance > DRAG_THRESHOLD_PX && event.stopPropagation(), true);
  }

  /** Show all of `content`. Labels scale up with the zoom, but keep their screen size when the zoom is below 1. */
  fitContent(content = this.content) {
    const { width, height, leftMargin, rightMargin } = (this.content = content);
    const [screenWidth, screenHeight] = this.size;
    this.minZoom = Math.min(
      screenWidth / (width + leftMargin + rightMargin),
      Math.max(screenWidth - leftMargin - rightMargin, screenWidth / 2) / width,
      Math.max(screenHeight - 2 * VERTICAL_MARGIN_PX, 1) / height,
      2.2,
    );
    this.setView((width + (rightMargin - leftMargin) / Math.min(this.minZoom, 1)) / 2, height / 2, this.minZoom);
  }

  /** Center the view on (`x`, `y`), in content coordinates. */
  setView(x, y, zoom) {
    this.x = clamp(x, 0, this.content.width);
    this.y = clamp(y, 0, this.content.height);
    this.zoom = zoom;
    const [width, height] = this.size.map((pixels) => pixels / zoom);
    setAttributes(this.svg, { viewBox: [this.x - width / 2, this.y - height / 2, width, height].join(" ") });
    this.svg.style.setProperty("--screen-pixel", 1 / zoom);
    this.onChange(zoom);
  }

  /** Pan and zoom out as far as needed to show all `points`, in content coordinates. */
  revealPoints(points) {
    const [width, height] = this.size;
    const isVisible = ({ x, y }) =>
      Math.abs(x - this.x) < width / this.zoom / 2 && Math.abs(y - this.y) < height / this.zoom / 2;
    if (points.every(isVisible)) return;
    const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => {
      const values = points.map((point) => point[axis]);
      return [Math.min(...values) - REVEAL_MARGIN, Math.max(...values) + REVEAL_MARGIN];
    });
    const zoom = Math.min(this.zoom, width / (right - left), height / (bottom - top));
    this.setView((left + right) / 2, (top + bottom) / 2, Math.max(zoom, this.minZoom));
  }

  /** Pan with one pointer, or pinch to zoom with two. */
  handleDrag(event) {
    const previous = this.pointers.get(event.pointerId);
    if (!previous) return;
    const other = [...this.pointers.values()].find(({ pointerId }) => pointerId !== event.pointerId);
    const [movementX, movementY] = [event.clientX - previous.clientX, event.clientY - previous.clientY];
    this.pointers.set(event.pointerId, event);
    this.dragDistance += Math.hypot(movementX, movementY);
    const getSpan = ({ clientX, clientY }) => Math.hypot(clientX - other.clientX, clientY - other.clientY) || 1;
    if (other) this.zoomAt(other, getSpan(event) / getSpan(previous));
    else if (this.dragDistance > DRAG_THRESHOLD_PX)
      this.setView(this.x - movementX / this.zoom, this.y - movementY / this.zoom, this.zoom);
  }

  handleWheel(event) {
    if (!this.svg.closest(".neurosim").matches(":focus-within")) return; // without focus, the notebook scrolls
    event.preventDefault();
    this.zoomAt(event, Math.exp(-event.deltaY / 400));
  }

  /** Multiply the zoom by `factor`, and keep the point under the pointer of `event` fixed. */
  zoomAt(event, factor) {
    const pointer = toSvgPoint(this.svg, event);
    const zoom = clamp(this.zoom * factor, this.minZoom, MAX_ZOOM);
    const ratio = this.zoom / zoom;
    this.setView(pointer.x + (this.x - pointer.x) * ratio, pointer.y + (this.y - pointer.y) * ratio, zoom);
  }
}
