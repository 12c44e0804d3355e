// The SVG elements of the network graph. graph.js updates them with each frame's values.

import { createSvg, setAttributes, toggleClasses } from "./dom.js";
import { estimateWidthEms, formatCount, formatInteger, formatNumber, truncateMiddle } from "./format.js";
import { clamp, isComputed } from "./math.js";

export const UNIT = 48; // SVG user units per layout unit, which is one neuron diameter
const RADIUS = UNIT / 2;
const MAX_LABELED_LINKS = 24; // a graph with more links has no weight labels
const LABEL_POSITIONS = [0.5, 0.42, 0.58, 0.34, 0.66, 0.27, 0.73, 0.2, 0.8]; // fractions of a link's length

/** Text on a rounded background. */
class ValueLabel {
  constructor(className, x, y) {
    this.background = createSvg("rect", { y: -7.5, height: 15, rx: 7.5 });
    this.textElement = createSvg("text");
    const style = `translate: ${x}px ${y}px`;
    this.element = createSvg(`g.value-label.${className}`, { style }, this.background, this.textElement);
  }

  setText(text) {
    if (text === this.text) return;
    this.textElement.textContent = this.text = text;
    const width = text ? 10 * estimateWidthEms(text) + 8 : 0;
    setAttributes(this.background, { x: -width / 2, width });
  }
}

/** A neuron drawn as a circle, with its bias above, its name and o inside, and its δ below. */
export class NeuronCircle {
  constructor({ title, label, x, y, side, function: functionName }) {
    const name = truncateMiddle(title, 9);
    this.background = createSvg("circle.neuron-background", { r: RADIUS });
    this.heatmap = createSvg("image.heatmap", { x: -RADIUS, y: -RADIUS, width: UNIT, height: UNIT });
    this.outputText = createSvg("text.value", { y: 9 });
    this.biasLabel = new ValueLabel("bias", 0, -RADIUS - 12);
    this.deltaLabel = new ValueLabel("delta", 0, RADIUS + 13);
    this.targetText = createSvg("tspan.target", { x: 0, dy: label ? "1.35em" : 0 });
    this.element = createSvg(
      "g.neuron",
      { transform: `translate(${x * UNIT} ${y * UNIT})` },
      this.biasLabel.element,
      createSvg(
        "g.neuron-circle",
        {},
        createSvg("circle.neuron-outline", { r: RADIUS + 5 }),
        this.background,
        this.heatmap,
        createSvg("circle.neuron-border", { r: RADIUS }),
        createSvg("text.name", { style: `--max-font-size: ${36 / estimateWidthEms(name)}px` }, name),
        this.outputText,
        createSvg("circle.breakpoint-marker", { cx: -0.85 * RADIUS, cy: -0.6 * RADIUS, r: 6 }),
      ),
      functionName && createSvg("text.function", { x: RADIUS - 1, y: RADIUS - 1 }, functionName),
      this.deltaLabel.element,
      side && createSvg(`text.side-label.${side}`, {}, label && truncateMiddle(label, 20), this.targetText),
    );
  }

  setValues({ o, deltaText, biasText, target, heatmapUrl }) {
    this.outputText.textContent = formatNumber(o);
    this.outputText.style.fontSize = `${Math.min(11, 38 / estimateWidthEms(formatNumber(o) || "0"))}px`;
    this.deltaLabel.setText(deltaText);
    this.biasLabel.setText(biasText);
    this.targetText.textContent = isComputed(target) ? `target ${formatNumber(target)}` : "";
    if (heatmapUrl) setAttributes(this.heatmap, { href: heatmapUrl });
    toggleClasses(this.element, { "has-heatmap": heatmapUrl });
  }
}

/** Return the `rect` attributes of a neuron's cell in a box, scaled by `scale` about its center. */
export function getCellAttributes({ x, y, cell }, scale) {
  const size = cell * UNIT * scale;
  return { x: x * UNIT - size / 2, y: y * UNIT - size / 2, width: size, height: size, rx: size / 8 };
}

/** Return the elements of one link or, if `link` is null, of a bundle of `count` links. */
export function createRoute({ points, link, count }) {
  const [start, ...controlPoints] = points.map(([x, y]) => `${(x * UNIT).toFixed(1)} ${(y * UNIT).toFixed(1)}`);
  const d = `M${start}C${controlPoints.join(" ")}`;
  if (link === null) {
    const line = createSvg("path.bundle", { d, "stroke-width": clamp(3 * Math.log2(count), 3, 36) });
    return { d, link, line, element: createSvg("g", {}, line, createSvg("title", {}, formatCount(count, "link"))) };
  }
  const line = createSvg("path.line", { d });
  return {
    d,
    link,
    line,
    element: createSvg("g.link", { "data-link": link }, createSvg("path.hit-area", { d }), line),
  };
}

/** Return the border and title of a group whose neurons are drawn as cells. */
export function createBox({ title, count, x, y, width, height, function: functionName, is_title_above: isAbove }) {
  const [left, top] = [(x - width / 2) * UNIT, (y - height / 2) * UNIT];
  return createSvg(
    "g.box",
    {},
    createSvg("rect", { x: left, y: top, width: width * UNIT, height: height * UNIT, rx: 8 }),
    createSvg(
      "text",
      { x: x * UNIT, y: isAbove ? top : top + height * UNIT, dy: isAbove ? "-0.9em" : "0.9em" },
      truncateMiddle(title, 20),
      createSvg("tspan", {}, ` × ${formatInteger(count)}${functionName && `, ${functionName}`}`),
    ),
  );
}

/** Return the border and title around the neurons of an LSTM or GRU layer. */
export function createCellFrame({ title, left, top, width, height }) {
  return createSvg(
    "g.cell-frame",
    {},
    createSvg("rect", { x: left * UNIT, y: top * UNIT, width: width * UNIT, height: height * UNIT, rx: 14 }),
    createSvg("text", { x: (left + width) * UNIT - 10, y: top * UNIT, dy: "1em" }, truncateMiddle(title, 20)),
  );
}

/** Return the background and caption of one time step of an unrolled network. */
export function createTimeStep({ time, left, right }, height) {
  return createSvg(
    "g.time-step",
    {},
    createSvg("rect", {
      x: (left - 0.3) * UNIT,
      y: 0,
      width: (right - left + 0.6) * UNIT,
      height: height * UNIT,
      rx: 10,
    }),
    createSvg("text", { x: ((left + right) / 2) * UNIT, y: height * UNIT, dy: "-0.9em" }, `t = ${time}`),
  );
}

/** Set each link's `route.label`, at the position farthest from other elements, and return the labels' elements. */
export function createWeightLabels(routes, neurons, zoom) {
  const linkRoutes = routes.filter((route) => route.link !== null);
  if (linkRoutes.length > MAX_LABELED_LINKS) return [];
  const getPoint = (route, fraction) => route.line.getPointAtLength(fraction * route.line.getTotalLength());
  const routePoints = linkRoutes.map((route) => Array.from({ length: 31 }, (_, index) => getPoint(route, index / 30)));
  const occupiedPoints = neurons
    .filter((neuron) => neuron.x !== undefined && !neuron.cell)
    .flatMap(({ x, y }) => [-33, 0, 35].map((dy) => ({ x: x * UNIT, y: y * UNIT + dy })));
  const getMinDistance = ({ x, y }, points) =>
    Math.min(...points.map((point) => Math.max(Math.abs(point.x - x) / 3, Math.abs(point.y - y))));
  const targetDistance = 17 * clamp(1.2 / zoom, 1, 2.4); // labels keep their screen size at a low zoom
  return linkRoutes.map((route, routeIndex) => {
    const otherRoutePoints = routePoints.filter((_, index) => index !== routeIndex).flat();
    const computeScore = (point) =>
      4 * Math.min(getMinDistance(point, occupiedPoints), targetDistance) +
      Math.min(getMinDistance(point, otherRoutePoints), 0.75 * targetDistance);
    const candidates = LABEL_POSITIONS.map((fraction) => getPoint(route, fraction));
    const position = candidates.reduce((best, point) => (computeScore(point) > computeScore(best) ? point : best));
    occupiedPoints.push(position);
    route.label = new ValueLabel("weight", position.x, position.y);
    setAttributes(route.label.element, { "data-link": route.link });
    return route.label.element;
  });
}
