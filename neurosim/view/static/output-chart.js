import { Chart, createPolylinePath } from "./chart.js";
import { createImageUrl, toCssColor } from "./colors.js";
import { createHtml, createLegendItem, createSvg, setChildren, toSvgPoint } from "./dom.js";
import { formatInteger, formatNumber, truncateMiddle } from "./format.js";
import { computeTicks, createScale } from "./math.js";

const MAX_CLICK_DISTANCE_PX = 16;
const PARTS = ["train", "test"];

/** Plots the network's output as decision regions, as a fitted curve, or as one bar per output neuron. */
export class OutputChart extends Chart {
  imageCache = new Map();
  previewedNeuron = null;

  constructor(page) {
    super(page, "output-chart", "Output");
    this.svg.addEventListener("click", (event) => this.selectNearestPoint(event));
  }

  /** Inspect the sample whose point is nearest to a click, if one is within MAX_CLICK_DISTANCE_PX. */
  selectNearestPoint(event) {
    const { page } = this;
    if (!page.frame.boundary || !page.scene.live) return;
    const pointer = toSvgPoint(this.svg, event);
    let nearest = { distance: MAX_CLICK_DISTANCE_PX, part: null, index: null };
    page.frame.boundary.splits.forEach(({ x, y, indices }, splitIndex) =>
      indices.forEach((index, point) => {
        const distance = Math.hypot(this.scaleX(x[point]) - pointer.x, this.scaleY(y[point]) - pointer.y);
        if (distance < nearest.distance) nearest = { distance, part: PARTS[splitIndex], index };
      }),
    );
    if (nearest.part === null) return;
    page.selectRow(nearest.part, nearest.index);
    page.dataTable.changeQuery({ part: nearest.part });
    page.dock.selectTab("Data");
  }

  drawFrame({ boundary, version, scores }) {
    if (version !== this.version) this.imageCache.clear();
    this.version = version;
    const { colorMap } = this.page;
    setChildren(
      this.toolbar,
      scores.map(([label, score]) => createHtml("span.note", {}, label, " ", createHtml("b", {}, score))),
    );
    setChildren(
      this.legend,
      boundary?.classes
        .slice(0, 10)
        .map((name, index) => createLegendItem(toCssColor(colorMap.getClassColor(index)), truncateMiddle(name, 18))),
      boundary?.splits.length > 1 && createLegendItem(boundary.y ? "transparent" : "var(--test)", "test", "ring"),
      boundary?.plane && createHtml("span.note", {}, boundary.plane),
      !boundary && [
        createLegendItem("var(--positive)", "prediction", "stroke"),
        createLegendItem("var(--foreground)", "target", "tick"),
      ],
    );
    this.repaint();
  }

  /** Plot the heatmap of the neuron `name` instead of the network's output. Null ends the preview. */
  previewNeuron(name) {
    const previewedNeuron = name !== null && this.getHeatmapUrl(name) ? name : null;
    if (previewedNeuron === this.previewedNeuron) return;
    this.previewedNeuron = previewedNeuron;
    this.repaint();
  }

  /** Return the image of a neuron's output over the input plane, or null if the frame has none. */
  getHeatmapUrl(name) {
    const { boundary } = this.page.frame;
    const grid = boundary?.y && boundary.heatmaps[boundary.names.indexOf(name)];
    if (!grid) return null;
    return this.getCachedImageUrl(name, grid.length, (index) =>
      this.page.colorMap.getDivergingColor(grid[index] / 127),
    );
  }

  getRegionsUrl({ class_indices: classIndices, value, classes, range }) {
    const { colorMap } = this.page;
    const normalizeValue = createScale(...range, -1, 1);
    const getColor = classes.length
      ? (index) => colorMap.interpolateColor(colorMap.getClassColor(classIndices[index]), 0.5 * value[index])
      : (index) => colorMap.getDivergingColor(0.8 * normalizeValue(value[index]));
    return this.getCachedImageUrl(this, value.length, getColor);
  }

  getCachedImageUrl(key, pixelCount, getColor) {
    const size = Math.sqrt(pixelCount);
    if (!this.imageCache.has(key)) this.imageCache.set(key, createImageUrl(size, size, getColor));
    return this.imageCache.get(key);
  }

  getDependencies({ version, phase, outputs, boundary, row }) {
    return [version, row, this.previewedNeuron, outputs.sample_index, boundary ? !phase : outputs.predictions];
  }

  createPlot({ boundary, outputs, phase, row }) {
    const title = !boundary
      ? `Outputs, ${row?.title ?? `row ${formatInteger(outputs.row_number)}`}`
      : boundary.classes.length
        ? "Boundary"
        : "Fit";
    const outputName = this.previewedNeuron ?? (boundary?.y && !boundary.classes.length && boundary.output);
    setChildren(this.title, outputName ? ["Output of ", createHtml("span", {}, outputName)] : title);
    if (!boundary) return this.createBars(outputs);
    const [maxWidth, maxHeight] = [this.width - 64, this.height - 40];
    const width = boundary.y ? Math.min(maxWidth, 1.2 * maxHeight) : maxWidth;
    const height = boundary.y ? Math.min(maxHeight, maxWidth) : maxHeight;
    const left = 48 + (maxWidth - width) / 2;
    const area = { left, right: left + width, top: 4, bottom: 4 + height };
    const yAxis = boundary.y ?? { label: boundary.output, limits: boundary.range };
    const scaleX = (this.scaleX = createScale(...boundary.x.limits, area.left, area.right));
    const scaleY = (this.scaleY = createScale(...yAxis.limits, area.bottom, area.top));
    const createTicks = (axis, scale, count) =>
      computeTicks(...axis.limits, count).map((value) => [scale(value), formatNumber(value, 6)]);
    return [
      this.createAxes(
        area,
        createTicks(boundary.x, scaleX, width / 50),
        createTicks(yAxis, scaleY, Math.max(height / 36, 2)),
      ),
      boundary.y &&
        createSvg("image", {
          href: this.getHeatmapUrl(this.previewedNeuron) ?? this.getRegionsUrl(boundary),
          x: left,
          y: area.top,
          width,
          height,
          preserveAspectRatio: "none",
        }),
      createSvg("text.title", { x: left + width / 2, y: area.bottom + 28 }, truncateAxisLabel(boundary.x.label, 44)),
      createSvg(
        "text.title",
        { transform: `translate(${left - 37} ${area.top + height / 2}) rotate(-90)` },
        truncateAxisLabel(yAxis.label, Math.floor(height / 5.5)),
      ),
      boundary.splits.map((split, isTest) => this.createPoints(boundary, split, isTest, scaleX, scaleY)),
      !boundary.y &&
        createSvg("path.curve.fit", {
          d: createPolylinePath(
            Array.from(boundary.value, (_, index) => left + (width * index) / (boundary.value.length - 1)),
            boundary.value.map(scaleY),
          ),
        }),
      phase && this.createSampleMarker(boundary, outputs.sample_index, row),
    ];
  }

  /** Return the scatter plot of `split`, with one path per color. */
  createPoints({ classes, range, sample_indices: sampleIndices, y: isPlane }, split, isTest, scaleX, scaleY) {
    const { colorMap } = this.page;
    const radius = sampleIndices.length > 100 ? 2.8 : sampleIndices.length > 20 ? 4 : 6.5;
    const normalizeValue = createScale(...range, -1, 1);
    const getColor = (target) => {
      if (classes.length) return toCssColor(colorMap.getClassColor(target));
      if (!isPlane) return `var(--${isTest ? "test" : "train"})`;
      return toCssColor(colorMap.getDivergingColor(Math.round(8 * normalizeValue(target)) / 8));
    };
    const arcs = `a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ${-2 * radius} 0`;
    const pathByColor = new Map();
    split.target.forEach((target, index) => {
      const circle = `M${(scaleX(split.x[index]) - radius).toFixed(1)} ${scaleY(split.y[index]).toFixed(1)}${arcs}`;
      pathByColor.set(getColor(target), (pathByColor.get(getColor(target)) ?? "") + circle);
    });
    return [...pathByColor].map(([color, d]) =>
      createSvg(isTest ? "path.points.test" : "path.points", { d, style: `fill: ${color}` }),
    );
  }

  createSampleMarker({ sample_indices: sampleIndices, splits }, sampleIndex, row) {
    const points = splits[row ? PARTS.indexOf(row.part) : 0];
    const index = row ? points?.numbers.indexOf(row.number) : sampleIndices.indexOf(sampleIndex);
    const radius = sampleIndices.length > 20 ? 7 : 11;
    return (
      index >= 0 &&
      createSvg("circle.current-sample", {
        cx: this.scaleX(points.x[index]),
        cy: this.scaleY(points.y[index]),
        r: radius,
      })
    );
  }

  createBars({ predictions, targets }) {
    const outputs = this.page.scene.outputs.slice(0, Math.max(Math.floor(this.height / 14), 1));
    const values = [...predictions, ...targets].filter(Number.isFinite);
    const scaleX = createScale(Math.min(0, ...values), Math.max(1, ...values), 84, this.width - 70);
    const rowHeight = Math.min((this.height - 6) / outputs.length, 44);
    const barHeight = Math.min(0.62 * rowHeight, 18);
    const barAttributes = { y: -barHeight / 2, height: barHeight, rx: 3 };
    return outputs.map((neuronIndex, outputIndex) => {
      const { name, label } = this.page.scene.neurons[neuronIndex];
      const value = Number.isFinite(predictions[outputIndex]) ? predictions[outputIndex] : 0;
      const [zeroX, valueX] = [scaleX(0), scaleX(value)];
      return createSvg(
        "g.bar",
        { transform: `translate(0 ${this.height / 2 + (outputIndex - (outputs.length - 1) / 2) * rowHeight})` },
        createSvg("text.y-label", { x: 76 }, truncateMiddle(label || name, 10)),
        createSvg("rect.track", { x: 84, width: Math.max(this.width - 154, 0), ...barAttributes }),
        createSvg("rect", { x: Math.min(zeroX, valueX), width: Math.abs(valueX - zeroX), ...barAttributes }),
        Number.isFinite(targets[outputIndex]) &&
          createSvg("path", { d: `M${scaleX(targets[outputIndex])} ${-barHeight / 2 - 2}v${barHeight + 4}` }),
        createSvg("text", { x: this.width - 62 }, formatNumber(predictions[outputIndex])),
      );
    });
  }
}

/** Limit `label` to `maxLength` characters. A parenthesized suffix is removed first. */
function truncateAxisLabel(label, maxLength) {
  return truncateMiddle(label, maxLength) === label ? label : truncateMiddle(label.replace(/ \(.*\)$/, ""), maxLength);
}
