// The network panel: draws a frame's values on the scene's neurons and links.

import { Builder } from "./builder.js";
import { toCssColor } from "./colors.js";
import {
  createChip,
  createHtml,
  createIconButton,
  createLegendItem,
  createSvg,
  setAttributes,
  setChildren,
  toggleClasses,
} from "./dom.js";
import { createTextField } from "./fields.js";
import { estimateWidthEms, formatNumber, truncateMiddle } from "./format.js";
import { clamp, getMaxAbs, isComputed } from "./math.js";
import {
  createBox,
  createCellFrame,
  createRoute,
  createTimeStep,
  createWeightLabels,
  getCellAttributes,
  NeuronCircle,
  UNIT,
} from "./shapes.js";
import { Viewport } from "./viewport.js";

const MAX_UNBUNDLED_LINKS = 16; // drawn individually on each side of a neuron whose links are bundled
const DELTA_DECADES = 8; // the range of the logarithmic color scale of δ
const MAX_SMALL_NEURONS = 12; // such a network keeps its o and δ at the zoom of a phone
const MAX_ANIMATED_ROUTES = 64;

export class Graph {
  colorBy = "o";

  constructor(page) {
    this.page = page;
    this.svg = createSvg("svg.network", {
      role: "img",
      "aria-label": "The network",
      onclick: (event) => page.setSelection(this.findSelection(event.target)),
      onpointermove: (event) => this.handleHover(event),
      onpointerleave: (event) => this.handleHover(event),
    });
    this.tooltip = createHtml("div.graph-tooltip", { hidden: "" });
    this.colorChips = createHtml("span.chips");
    this.legend = createHtml("div.legend");
    this.searchOptions = createHtml("datalist", { id: `neurons-${Math.random()}` });
    this.searchInput = createTextField(
      {
        class: "search",
        placeholder: "Find a neuron  /",
        "aria-label": "Find a neuron",
        list: this.searchOptions.id,
      },
      () => this.handleSearch(),
    );
    this.builder = new Builder(page, this.svg);
    this.element = createHtml(
      "section.panel.graph",
      {},
      createHtml(
        "header",
        {},
        createHtml("h2", {}, "Network"),
        this.colorChips,
        this.builder.toggle,
        this.legend,
        this.searchInput,
        this.searchOptions,
        createIconButton("fit", "Show the whole network (0)", () => this.resetView()),
      ),
      this.builder.element,
      createHtml("div.canvas", {}, this.svg, this.tooltip),
    );
    this.viewport = new Viewport(this.svg, (zoom) =>
      toggleClasses(this.svg, {
        "zoom-below-80": zoom < 0.8,
        "zoom-below-55": zoom < 0.55,
        "zoom-below-36": zoom < 0.36,
        "zoom-below-22": zoom < 0.22,
      }),
    );
  }

  buildScene(scene) {
    const { neurons, boxes, routes, steps, width, height } = (this.scene = scene);
    const getMargin = (side, minMargin) =>
      neurons
        .filter((neuron) => neuron.side === side)
        .reduce(
          (margin, { label }) => Math.max(margin, minMargin, 13 * estimateWidthEms(truncateMiddle(label, 20))),
          0,
        );
    this.viewport.fitContent({
      width: width * UNIT,
      height: height * UNIT,
      leftMargin: getMargin("left", 0),
      rightMargin: getMargin("right", 66),
    });
    toggleClasses(this.svg, { layered: scene.layered, small: neurons.length <= MAX_SMALL_NEURONS });
    this.routes = routes.map(createRoute);
    this.routeByLink = new Map(this.routes.map((route) => [route.link, route]));
    this.shapes = neurons.map((neuron, index) => this.createNeuronShape(neuron, index));
    this.builder.buildScene(scene);
    this.magnitudeLayer = createSvg("g.magnitude-layer");
    this.unbundledLayer = createSvg("g");
    this.messageLayer = createSvg("g.message-layer");
    this.highlightLayer = createSvg("g.highlight-layer");
    this.outlineLayer = createSvg("g.outline-layer");
    setChildren(
      this.svg,
      steps.map((step) => createTimeStep(step, height)),
      scene.cell_frames.map(createCellFrame),
      createSvg(
        "g.routes",
        {},
        this.routes.map((route) => route.element),
      ),
      boxes.map(createBox),
      createSvg(
        "g",
        {},
        this.shapes.map((shape) => shape?.cell),
      ),
      this.unbundledLayer,
      this.highlightLayer,
      this.messageLayer,
      createWeightLabels(this.routes, neurons, this.viewport.zoom),
      createSvg(
        "g",
        {},
        this.shapes.map((shape) => shape?.circle?.element),
      ),
      this.outlineLayer,
      this.magnitudeLayer,
    );
    setChildren(
      this.searchOptions,
      neurons.map(({ name, label }) => createHtml("option", { value: name }, label)),
    );
  }

  /** Return a circle or a box cell for `neuron`, or null if the layout omits it. */
  createNeuronShape(neuron, index) {
    if (neuron.x === undefined) return null;
    if (!neuron.cell) {
      const circle = new NeuronCircle(neuron);
      setAttributes(circle.element, { "data-neuron": index });
      setAttributes(circle.biasLabel.element, { "data-link": this.page.network.thresholdLinks[index] });
      return { circle, background: circle.background, element: circle.element };
    }
    const cell = createSvg("rect.cell", { ...getCellAttributes(neuron, 0.92), "data-neuron": index });
    return { cell, background: cell, element: cell };
  }

  drawFrame(frame) {
    this.frame = frame;
    const { network, selection } = this.page;
    this.currentIndex = network.indexByName.get(frame.neuron);
    this.selectedIndex = selection && selection.kind !== "link" ? network.indexByName.get(selection.neuron) : undefined;
    const weights = this.routes.map(({ link }) => frame.weights[link]);
    this.maxWeight = getMaxAbs(weights, 1);
    setAttributes(this.svg, { "data-phase": frame.phase ?? "", "data-stop": frame.stop });
    const activeLinkGroups = this.getActiveLinkGroups();
    this.drawNeurons();
    this.drawLinks(activeLinkGroups);
    this.drawUnbundledLinks(activeLinkGroups);
    this.drawMessages();
    this.drawOutlines();
    this.drawLegend();
    this.highlightLink(null);
    this.tooltip.hidden = true;
    const pathKey = `${this.getPathLinks()}`;
    if (pathKey !== this.pathKey) this.revealLinks(this.getPathLinks());
    this.pathKey = pathKey;
  }

  /** Return the links of the paths that "Why this δ?" lists. */
  getPathLinks() {
    const { selection, inspector, network } = this.page;
    return selection?.kind === "why" ? inspector.termLinks.filter((link) => network.source[link] >= 0) : [];
  }

  revealLinks(links) {
    const { neurons, source, target } = this.page.network;
    const ends = links.flatMap((link) => [neurons[source[link]], neurons[target[link]]]);
    const points = ends.filter((neuron) => neuron?.x !== undefined).map(({ x, y }) => ({ x: x * UNIT, y: y * UNIT }));
    this.viewport.revealPoints(points);
  }

  /** Return the links to emphasize, grouped by direction: the selected neuron's, or else the last event's. */
  getActiveLinkGroups() {
    const { incomingLinks, outgoingLinks } = this.page.network;
    if (this.getPathLinks().length) return [this.getPathLinks()];
    if (this.selectedIndex !== undefined) return [incomingLinks[this.selectedIndex], outgoingLinks[this.selectedIndex]];
    if (this.currentIndex === undefined) return [];
    return [(this.frame.phase === "backward" ? outgoingLinks : incomingLinks)[this.currentIndex]];
  }

  drawNeurons() {
    const { frame, page } = this;
    const values = (this.colorBy === "delta" && frame.mean_delta) || frame[this.colorBy];
    const normalizeValue = this.createColorScale(values);
    const targets = new Map(
      this.scene.outputs.map((neuronIndex, index) => [neuronIndex, frame.outputs.targets[index]]),
    );
    const breakpointNeurons = new Set(frame.breakpoints.map((breakpoint) => breakpoint.neuron));
    this.shapes.forEach((shape, index) => {
      if (!shape) return;
      const { name, column } = this.scene.neurons[index];
      const [o, delta] = [frame.o[index], frame.delta[index]];
      const value = normalizeValue(values[index], column);
      shape.background.style.fill = isComputed(value) ? toCssColor(page.colorMap.getDivergingColor(value)) : "";
      toggleClasses(shape.element, {
        "has-output": isComputed(o),
        "has-delta": isComputed(delta),
        "has-breakpoint": breakpointNeurons.has(name),
        dark: Math.abs(value) > 0.62,
      });
      if (!shape.circle) return;
      const bias = page.getParameter(page.network.thresholdLinks[index]);
      shape.circle.setValues({
        o,
        deltaText: isComputed(delta) ? `${page.getSymbols(index).delta} ${formatNumber(delta)}` : "",
        biasText: bias ? `${bias.symbol} ${formatNumber(bias.value)}` : "",
        target: frame.phase && targets.has(index) ? targets.get(index) : NaN,
        heatmapUrl: !frame.phase && this.colorBy === "o" && page.outputChart.getHeatmapUrl(name),
      });
      toggleClasses(shape.circle.biasLabel.element, { frozen: bias?.frozen });
    });
  }

  /** Return a function from a value and its column to [−1, 1]. δ has one logarithmic scale, to show it vanishing. */
  createColorScale(values) {
    const columns = new Map();
    this.scene.neurons.forEach(({ column, x, role }, index) => {
      const magnitude = getMaxAbs([values[index]], columns.get(column)?.magnitude ?? 0);
      if (x !== undefined) columns.set(column, { magnitude, x, hasDelta: role !== "input" });
    });
    const labeledColumns =
      this.colorBy === "delta" ? [...columns.values()].filter((c) => c.hasDelta && c.magnitude) : [];
    setChildren(
      this.magnitudeLayer,
      labeledColumns.map(({ x, magnitude }) => createSvg("text", { x: x * UNIT, y: 0 }, formatNumber(magnitude, 1))),
    );
    if (this.colorBy !== "delta") return (value, column) => value / Math.max(columns.get(column).magnitude, 1);
    const maxMagnitude = getMaxAbs(values, Number.MIN_VALUE);
    return (value) => Math.sign(value) * Math.max(1 + Math.log10(Math.abs(value) / maxMagnitude) / DELTA_DECADES, 0);
  }

  drawLinks(activeLinkGroups) {
    const activeLinks = new Set(activeLinkGroups.flat());
    const widthRange = this.routes.length > 400 ? 1.5 : this.routes.length > 30 ? 3.5 : 6;
    toggleClasses(this.svg, { "has-active-links": activeLinks.size });
    for (const { link, line, element, label } of this.routes) {
      if (link === null) continue;
      this.styleLine(line, link, widthRange);
      toggleClasses(element, { active: activeLinks.has(link) });
      if (!label) continue;
      label.setText(formatNumber(this.frame.weights[link]));
      toggleClasses(label.element, {
        active: activeLinks.has(link),
        frozen: this.frame.frozen[link],
        shared: this.page.network.shared[link],
      });
    }
  }

  /** Set the width, opacity and color of `line` from the weight of `link`, and return `line`. */
  styleLine(line, link, widthRange, maxWeight = this.maxWeight) {
    const weight = this.frame.weights[link];
    const fraction = Math.min(Math.abs(weight) / maxWeight, 1) || 0;
    const style = `--width: ${(0.8 + widthRange * fraction).toFixed(1)}px; --opacity: ${(0.35 + 0.6 * fraction).toFixed(1)}`;
    if (line.getAttribute("style") !== style) setAttributes(line, { style });
    toggleClasses(line, { negative: weight < 0, frozen: this.frame.frozen[link] });
    return line;
  }

  /** Of the active links that are in a bundle, draw those with the largest |weight| individually. */
  drawUnbundledLinks(activeLinkGroups) {
    const getMagnitude = (link) => Math.abs(this.frame.weights[link]);
    const selectLargest = (links) =>
      links
        .filter((link) => !this.routeByLink.has(link))
        .sort((a, b) => getMagnitude(b) - getMagnitude(a))
        .slice(0, MAX_UNBUNDLED_LINKS);
    const links = (this.page.isolatedNeuron ? [] : activeLinkGroups)
      .flatMap(selectLargest)
      .filter((link) => this.getLinkPath(link));
    const maxWeight = getMaxAbs(links.map(getMagnitude), Number.MIN_VALUE);
    const createLine = (link) => createSvg("path.line.unbundled", { d: this.getLinkPath(link) });
    setChildren(
      this.unbundledLayer,
      links.map((link) => this.styleLine(createLine(link), link, 1.2, maxWeight)),
    );
  }

  /** Return the SVG path data of `link`, bundled or not, or null if the layout omits one of its neurons. */
  getLinkPath(link) {
    if (this.routeByLink.has(link)) return this.routeByLink.get(link).d;
    const { network } = this.page;
    const [source, target] = [network.neurons[network.source[link]], network.neurons[network.target[link]]];
    if (source?.x === undefined || target.x === undefined) return null;
    const [startX, startY] = [(source.x + (source.cell ? 0 : 0.5)) * UNIT, source.y * UNIT];
    const [endX, endY] = [(target.x - (target.cell ? 0 : 0.5)) * UNIT, target.y * UNIT];
    const middleX = (startX + endX) / 2;
    return `M${startX} ${startY}C${middleX} ${startY} ${middleX} ${endY} ${endX} ${endY}`;
  }

  /** Animate the routes that have an unconsumed message. */
  drawMessages() {
    const routes = [...this.frame.in_flight].slice(-MAX_ANIMATED_ROUTES).map((index) => this.routes[index]);
    setChildren(
      this.messageLayer,
      routes.map(({ d, link }) => createSvg(link === null ? "path.bundled" : "path", { d })),
    );
  }

  /** Outline the current and the selected neuron. */
  drawOutlines() {
    const { currentIndex, selectedIndex } = this;
    const createCellOutline = (className, index) => {
      const neuron = this.scene.neurons[index];
      return neuron?.cell && createSvg(`rect.${className}`, getCellAttributes(neuron, 1.1));
    };
    setChildren(
      this.outlineLayer,
      createCellOutline("current", currentIndex),
      createCellOutline("selected", selectedIndex),
    );
    this.shapes.forEach((shape, index) => {
      if (shape?.circle)
        toggleClasses(shape.element, { current: index === currentIndex, selected: index === selectedIndex });
    });
  }

  drawLegend() {
    const { frame, page } = this;
    const createColorChip = (key, label) =>
      createChip(
        label,
        this.colorBy === key,
        () => {
          this.colorBy = key;
          page.drawFrame();
        },
        "Colour the neurons by it",
      );
    const deltaLabel = frame.mean_delta && this.colorBy === "delta" ? "mean |δ|" : "δ";
    page.renderIfChanged(this.colorChips, [this.colorBy, deltaLabel], () => [
      createColorChip("o", "output"),
      createColorChip("delta", deltaLabel),
    ]);
    const isLogScale = this.colorBy === "delta";
    const [hasFrozen, hasShared] = [frame.frozen, page.network.shared].map((flags) => flags.includes(1));
    page.renderIfChanged(this.legend, [hasFrozen, hasShared, isLogScale], () => [
      isLogScale && createHtml("span", {}, "log scale; numbers are each layer’s largest"),
      createLegendItem("var(--positive)", "positive", "stroke"),
      createLegendItem("var(--negative)", "negative", "stroke"),
      hasFrozen && createLegendItem("var(--muted)", "frozen", "dashes"),
      hasShared && createLegendItem("var(--foreground)", "shared", "outline"),
      createLegendItem("var(--forward)", "activation"),
      createLegendItem("var(--backward)", "δ"),
    ]);
  }

  /** Highlight `hoveredLink`, the selected link, and the links that share the selected link's parameter. */
  highlightLink(hoveredLink) {
    const { network, selectedLink } = this.page;
    const sharedLinks = network.shared[selectedLink]
      ? [...network.parameter.keys()].filter((link) => network.parameter[link] === network.parameter[selectedLink])
      : [];
    const links = new Set(
      [hoveredLink, selectedLink, ...sharedLinks, ...(hoveredLink === null ? this.getPathLinks() : [])].filter(
        (link) => link !== null && link >= 0,
      ),
    );
    const visibleLinks = [...links].filter((link) => this.getLinkPath(link));
    setChildren(
      this.highlightLayer,
      visibleLinks.map((link) => [
        createSvg("path.link-highlight", { d: this.getLinkPath(link), "data-highlighted-link": link }),
        this.styleLine(createSvg("path.line", { d: this.getLinkPath(link) }), link, 4),
      ]),
    );
    for (const label of this.svg.querySelectorAll(".value-label[data-link]"))
      toggleClasses(label, { highlighted: links.has(Number(label.dataset.link)) });
  }

  /** Return the selection of the link or neuron that contains `element`, or null. */
  findSelection(element) {
    const { link, neuron } = element.closest("[data-link], [data-neuron]")?.dataset ?? {};
    if (link) return this.page.network.getLinkSelection(Number(link));
    return neuron ? { kind: "neuron", neuron: this.scene.neurons[neuron].name } : null;
  }

  handleHover({ target, clientX, clientY }) {
    if (!this.frame) return;
    const { page, frame } = this;
    const hovered = this.findSelection(target);
    const link = hovered?.kind === "link" ? page.network.findLink(hovered.source, hovered.neuron) : null;
    page.highlightLink(link);
    page.outputChart.previewNeuron(hovered?.kind === "neuron" ? hovered.neuron : null);
    this.tooltip.hidden = !hovered;
    if (!hovered) return;
    const index = page.network.indexByName.get(hovered.neuron);
    const formatValue = (key) =>
      isComputed(frame[key][index]) &&
      `${page.getSymbols(index)[key]} = ${formatNumber(frame[key][index], frame.digits)}`;
    const lines =
      link === null
        ? [this.scene.neurons[index].label, page.describeSubscript(index), formatValue("o"), formatValue("delta")]
        : [formatNumber(page.getParameter(link).value, frame.digits)];
    setChildren(
      this.tooltip,
      createHtml("b", {}, link === null ? hovered.neuron : page.getParameter(link).title),
      lines.map((line) => line && createHtml("span", {}, line)),
    );
    const bounds = this.svg.getBoundingClientRect();
    this.tooltip.style.left = `${clamp(clientX - bounds.left + 14, 0, bounds.width - this.tooltip.offsetWidth)}px`;
    this.tooltip.style.top = `${clamp(clientY - bounds.top + 16, 0, bounds.height - this.tooltip.offsetHeight)}px`;
  }

  handleSearch() {
    const { page, viewport } = this;
    const query = this.searchInput.value.trim();
    if (!query) return;
    const findNeuronBy = (key) => this.scene.neurons.find((neuron) => neuron[key] === query);
    const neuron = findNeuronBy("name") ?? findNeuronBy("label");
    if (!neuron)
      return page.toast.show(`There is no neuron “${query}”; choose one from the list.`, { anchor: this.searchInput });
    this.searchInput.value = "";
    page.toast.hide();
    page.element.focus();
    if (neuron.x === undefined) page.isolatedNeuron = neuron.name;
    else if ((neuron.cell || 1) * UNIT * viewport.minZoom < 12 || viewport.zoom > viewport.minZoom) {
      viewport.setView(neuron.x * UNIT, neuron.y * UNIT, Math.max(viewport.zoom, 1));
    }
    page.setSelection({ kind: "neuron", neuron: neuron.name });
  }

  resetView() {
    this.viewport.fitContent();
    if (this.page.isolatedNeuron) this.page.isolateNeuron(null);
  }
}
