import { Chart, createPolylinePath } from "./chart.js";
import { toCssColor } from "./colors.js";
import { createHtml, createLegendItem, createSvg, setChildren } from "./dom.js";
import { createTextField } from "./fields.js";
import { formatNumber } from "./format.js";
import { computeTicks, createScale } from "./math.js";

const EMPTY_MESSAGE = "Select a neuron or a link and press Pin, or type an expression.";

/** Plots the pinned expressions from the beginning of the run to the current position. */
export class ValueChart extends Chart {
  content = { epochs: [], series: [], message: "" };
  contentVersion = 0;

  constructor(page) {
    super(page, "docked.value-chart", "Values by epoch");
    const attributes = { class: "search", "aria-label": "Pin an expression", placeholder: "Pin, such as w(x1, h1)" };
    const pinExpression = async (text, field) => {
      if (!(await page.sendEdit(field, "pin", text)).error) field.value = "";
    };
    setChildren(this.toolbar, createTextField(attributes, pinExpression));
  }

  async fetchContent() {
    const { connection, frame } = this.page;
    const reply = frame.pinned.length ? await connection.sendRequest("record_pinned") : { error: EMPTY_MESSAGE };
    const { epochs = [], series = [], error: message = "" } = reply;
    this.content = { epochs, series, message };
    this.contentVersion++;
    setChildren(
      this.legend,
      frame.pinned.map((name, index) => this.createUnpinButton(name, index)),
    );
    this.repaint();
  }

  getColor(index) {
    return toCssColor(this.page.colorMap.getClassColor(index));
  }

  createUnpinButton(name, index) {
    const lastValue = createHtml("b", {}, formatNumber(this.content.series[index]?.values.at(-1) ?? NaN));
    const attributes = { title: `Unpin ${name}`, onclick: () => this.page.sendRequest("unpin", name) };
    return createHtml("button", attributes, createLegendItem(this.getColor(index), [name, lastValue, "×"], "stroke"));
  }

  getDependencies() {
    return this.contentVersion;
  }

  createPlot() {
    const { epochs, series, message } = this.content;
    if (!series.length) return createSvg("text", { x: this.width / 2, y: this.height / 2 }, message);
    const area = { left: 64, right: this.width - 28, top: 8, bottom: this.height - 22 };
    const values = series.flatMap((item) => [...item.values]).filter(Number.isFinite);
    const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
    const margin = 0.05 * (high - low) || Math.abs(high) || 1;
    const [firstEpoch, lastEpoch] = [Math.ceil(epochs[0]) - 1, epochs.at(-1)];
    const scaleX = createScale(firstEpoch, lastEpoch, area.left, area.right);
    const scaleY = createScale(low - margin, high + margin, area.bottom, area.top);
    const createTicks = (min, max, count, scale) =>
      computeTicks(min, max, Math.max(count, 2)).map((value) => [scale(value), formatNumber(value, 6)]);
    return [
      this.createAxes(
        area,
        createTicks(firstEpoch, lastEpoch, this.width / 90, scaleX),
        createTicks(low - margin, high + margin, this.height / 30, scaleY),
      ),
      series.map(({ values: ys }, index) => {
        const d = createPolylinePath(Array.from(epochs, scaleX), ys.map(scaleY));
        return createSvg("path.curve", { d: `${d}h0`, style: `stroke: ${this.getColor(index)}` });
      }),
    ];
  }
}
