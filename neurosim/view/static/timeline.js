import { Chart, createPolylinePath } from "./chart.js";
import { createChip, createHtml, createLegendItem, createSvg, onDrag, setAttributes, setChildren } from "./dom.js";
import { formatNumber } from "./format.js";
import { clamp, computeTicks, createScale, getMaxAbs } from "./math.js";

/** Plots the mean error of each epoch. Clicking or dragging on the plot seeks to that epoch. */
export class Timeline extends Chart {
  isLogScale = false;

  constructor(page) {
    super(page, "timeline", "Mean error per sample");
    onDrag(this.svg, (event) => this.seekToPointer(event));
    this.logChip = createChip("log", false, () => this.toggleLogScale(), "A logarithmic axis");
    setChildren(this.toolbar, this.logChip);
  }

  toggleLogScale() {
    this.isLogScale = !this.isLogScale;
    setAttributes(this.logChip, { "aria-pressed": this.isLogScale });
    this.repaint();
  }

  seekToPointer({ clientX }) {
    const epoch = this.convertXToEpoch(clientX - this.svg.getBoundingClientRect().left);
    const { beginning } = this.page.frame;
    if (epoch < beginning && beginning > 0)
      this.page.toast.show(
        `The past begins at epoch ${formatNumber(beginning, 9)}, where this model was saved or opened.`,
      );
    this.page.sendNavigation("seek", clamp(Math.round(epoch), 0, this.lastEpoch));
  }

  drawFrame({ errors: [trainError, testError], curve, edits }) {
    const createErrorItem = (split, error) =>
      createLegendItem(`var(--${split})`, [split, " ", createHtml("b", {}, formatNumber(error))], "stroke");
    setChildren(
      this.legend,
      createErrorItem("train", trainError),
      curve.test && createErrorItem("test", testError),
      this.page.scene.recorded && createLegendItem("var(--forward)", "has steps", "triangle"),
      edits?.length && createLegendItem("var(--backward)", "edit", "diamond"),
      createHtml("span.hint", {}, "drag to travel"),
    );
    this.repaint();
  }

  getDependencies({ version, curve, progress, edits }) {
    return [version, edits, curve.epochs.at(-1), Math.floor(progress * 100), this.isLogScale];
  }

  createPlot({ curve, progress, edits = [] }) {
    const area = { left: 46, right: this.width - 28, top: 10, bottom: this.height - 22 };
    this.lastEpoch = Math.max(this.page.scene.epochs, curve.epochs.at(-1) ?? 0, Math.ceil(progress), 1);
    const scaleX = createScale(0, this.lastEpoch, area.left, area.right);
    this.convertXToEpoch = createScale(area.left, area.right, 0, this.lastEpoch);
    const errors = [...curve.train, ...(curve.test ?? [])].filter(Number.isFinite);
    const [scaleY, errorTicks] = this.createErrorScale(errors, area);
    const completedCount = curve.epochs.filter((epoch) => epoch <= progress).length;
    const xs = Array.from(curve.epochs, scaleX);
    const createCurve = (split) =>
      curve[split]?.length && [
        createSvg(`path.curve.future.${split}`, { d: createPolylinePath(xs, curve[split].map(scaleY)) }),
        completedCount &&
          createSvg(`path.curve.${split}`, {
            d: `${createPolylinePath(xs.slice(0, completedCount), curve[split].map(scaleY))}h0`,
          }),
      ];
    const epochTicks = computeTicks(0, this.lastEpoch, clamp(this.width / 80, 1, this.lastEpoch));
    const notation = this.lastEpoch < 1e5 ? "standard" : "compact";
    return [
      this.createAxes(
        area,
        epochTicks.map((epoch) => [scaleX(epoch), epoch.toLocaleString("en", { notation })]),
        errorTicks.map((error) => [scaleY(error), formatNumber(error)]),
      ),
      createCurve("test"),
      createCurve("train"),
      createSvg(
        "g.playhead",
        { transform: `translate(${scaleX(progress)} 0)` },
        createSvg("path", { d: `M0 ${area.top}V${area.bottom}` }),
        createSvg("circle", { cy: area.top - 2, r: 5 }),
      ),
      edits.map(({ progress: epoch, text, applied }) =>
        createSvg(
          applied ? "path.edit-marker" : "path.edit-marker.future",
          { d: `M${scaleX(epoch)} ${area.bottom - 6}l5 6l-5 6l-5 -6z` },
          createSvg("title", {}, text),
        ),
      ),
      this.page.scene.recorded
        ?.map((epoch, index) => this.createRecordedMarker(index, scaleX(epoch), area.bottom))
        .reverse(),
    ];
  }

  /** Return a marker that navigates to the first event of the lesson's recorded sample at `index`. */
  createRecordedMarker(index, x, y) {
    const onpointerdown = (event) => {
      event.stopPropagation();
      this.page.sendNavigation("recorded", index);
    };
    return createSvg("path.recorded-marker", { d: `M${x} ${y - 9}l5 9h-10z`, onpointerdown });
  }

  /** @returns {[(error: number) => number, number[]]} The function from an error to its y, and the tick values. */
  createErrorScale(errors, { top, bottom }) {
    const maxError = getMaxAbs(errors, 0) || 1;
    const tickCount = clamp((bottom - top) / 26, 2, 6);
    if (!this.isLogScale) {
      const low = Math.min(0, ...errors); // the `output` loss can be negative
      const high = low ? Math.max(0, ...errors) : maxError;
      return [createScale(low, high, bottom, top), computeTicks(low, high, tickCount)];
    }
    const minExponent = Math.floor(Math.log10(Math.min(maxError / 2, ...errors.filter((error) => error > 0))));
    const maxExponent = Math.log10(maxError);
    const exponents = computeTicks(minExponent, maxExponent, Math.min(tickCount, maxExponent - minExponent));
    const scaleY = createScale(minExponent, maxExponent, bottom, top);
    return [(error) => Math.min(scaleY(Math.log10(error)), bottom), exponents.map((exponent) => 10 ** exponent)];
  }
}
