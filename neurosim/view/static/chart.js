import { createHtml, createSvg, onResize } from "./dom.js";
import { clamp, isComputed } from "./math.js";

/** A panel filled by an SVG chart. A subclass overrides `createPlot` and `getDependencies`. */
export class Chart {
  constructor(page, className, title) {
    this.page = page;
    this.title = createHtml("h2", {}, title);
    this.toolbar = createHtml("span.toolbar");
    this.svg = createSvg("svg.chart", { role: "img", "aria-label": title });
    this.legend = createHtml("div.legend");
    const canvas = createHtml("div.canvas", {}, this.svg);
    const header = createHtml("header", {}, this.title, this.toolbar);
    this.element = createHtml(`section.panel.${className}`, {}, header, canvas, this.legend);
    onResize(canvas, (width, height) => {
      this.width = width;
      this.height = height;
      this.repaint();
    });
  }

  /** Return the values that the plot depends on. */
  getDependencies(_frame) {
    return null;
  }

  /** Return the children of the SVG element. */
  createPlot(_frame) {
    return null;
  }

  repaint() {
    const { frame } = this.page;
    if (this.width && frame)
      this.page.renderIfChanged(this.svg, [this.width, this.height, this.getDependencies(frame)], () =>
        this.createPlot(frame),
      );
  }

  /** Return the tick labels and horizontal grid lines of a plot area. Each tick is [coordinate, text]. */
  createAxes({ left, right, bottom }, xTicks, yTicks) {
    return createSvg(
      "g.axes",
      {},
      yTicks.map(([y, text]) => [
        createSvg("path", { d: `M${left} ${y}H${right}` }),
        createSvg("text.y-label", { x: left - 6, y }, text),
      ]),
      xTicks.map(([x, text]) => createSvg("text", { x, y: bottom + 12 }, text)),
    );
  }
}

/** Return the SVG path data through the points. It has a gap where y is NaN. */
export function createPolylinePath(xs, ys) {
  const formatPoint = (x, index) => {
    const command = index && isComputed(ys[index - 1]) ? "L" : "M";
    return isComputed(ys[index]) ? `${command}${x.toFixed(1)} ${clamp(ys[index], -1e4, 1e4).toFixed(1)}` : "";
  };
  return Array.from(xs, formatPoint).join("") || "M-9 -9";
}
