// The root component: it owns the panels and their shared state. Each entry point calls `render`.
//
// Python computes every number; the page requests and draws them. A reply has a `scene` (the static
// layout: see scene.py) and a `frame` (the values at one position: see frame.py). Text from a user's
// file enters the DOM only as a text node, or as TeX that Python has escaped.

import { Connection } from "./connection.js";
import { CommandConsole } from "./console.js";
import { Controls, Player } from "./controls.js";
import { DataTable } from "./data-table.js";
import { DiagnosisPanel } from "./diagnosis.js";
import { requestConfirmation } from "./dialog.js";
import { Dock } from "./dock.js";
import {
  createChip,
  createHtml,
  createIconButton,
  onResize,
  setAttributes,
  setChildren,
  toggleClasses,
} from "./dom.js";
import { Graph } from "./graph.js";
import { Inspector } from "./inspector.js";
import { handleKeyDown } from "./keyboard.js";
import { NetworkIndex } from "./network-index.js";
import { OutputChart } from "./output-chart.js";
import { Settings } from "./settings.js";
import { StartScreen } from "./start-screen.js";
import { Theme } from "./theme.js";
import { Timeline } from "./timeline.js";
import { Toast } from "./toast.js";
import { ValueChart } from "./value-chart.js";

const UNRESPONSIVE_MESSAGE = "The kernel does not answer. If it is not busy with a cell, run this cell again.";

class Page {
  selection = null; // { kind: "neuron" | "why" | "link", neuron, source }
  isolatedNeuron = null; // the name of the neuron that is drawn with only its neighbors
  frame = null;
  renderKeys = new WeakMap();

  constructor(model, hasStartScreen) {
    this.connection = new Connection(model, this);
    this.player = new Player(this);
    this.controls = new Controls(this);
    this.graph = new Graph(this);
    this.inspector = new Inspector(this);
    this.outputChart = new OutputChart(this);
    this.timeline = new Timeline(this);
    this.console = new CommandConsole(this);
    this.settings = new Settings(this);
    this.dataTable = new DataTable(this);
    this.diagnosis = new DiagnosisPanel(this);
    this.startScreen = new StartScreen(this);
    const panels = {
      Formulas: this.inspector,
      Data: this.dataTable,
      Values: new ValueChart(this),
      Diagnose: this.diagnosis,
    };
    this.dock = new Dock(this, panels);
    const openButton = createChip("Open…", null, () => this.sendNavigation("list_examples"), "Go to the start screen");
    const themeButton = createIconButton("theme", "Switch between light and dark", () => this.theme.toggleDarkMode());
    themeButton.classList.add("theme-button");
    this.heading = createHtml("div.heading");
    this.notationChips = createHtml("div.chips");
    this.disclosure = createHtml("footer.disclosure.note", { hidden: "" });
    this.toast = new Toast();
    const attributes = {
      tabindex: 0,
      "data-lm-suppress-shortcuts": true,
      onkeydown: (event) => handleKeyDown(this, event),
      onkeyup: () => this.element.toggleAttribute("data-lm-suppress-shortcuts", true),
      onclick: (event) => this.restoreFocus(event),
    };
    this.element = createHtml(
      "div.neurosim.loading",
      attributes,
      createHtml(
        "header.app-bar",
        {},
        createHtml("span.logo", {}, "neurosim"),
        hasStartScreen && openButton,
        this.heading,
        createHtml("small", {}, "Notation"),
        this.notationChips,
        themeButton,
      ),
      this.startScreen.element,
      this.controls.element,
      this.settings.element,
      createHtml(
        "main",
        {},
        createHtml(
          "div.main-column",
          {},
          this.graph.element,
          this.dock.element,
          Object.values(panels).map(({ element }) => element),
        ),
        createHtml("div.side-column", {}, this.outputChart.element, this.timeline.element, this.console.element),
      ),
      this.disclosure,
      this.toast.element,
    );
    this.theme = new Theme(this.element, () => this.handleThemeChange());
  }

  /** Return the `view` field of a request. */
  getViewState() {
    return {
      scene: this.scene?.key,
      selection: this.selection,
      around: this.isolatedNeuron,
      width: this.inspector.lineLength,
    };
  }

  setBusy(isBusy) {
    setAttributes(this.element, { "aria-busy": isBusy });
  }

  /** As `Connection.sendRequest`, and show an error reply in the toast. */
  async sendRequest(action, ...args) {
    const reply = await this.connection.sendRequest(action, ...args);
    if (reply.error) this.toast.show(reply.error);
    return reply;
  }

  /** Send a request for the control `anchor`. An error stays beside it until the next edit. */
  sendEdit(anchor, action, ...args) {
    return this.sendEditAsOf(this.connection.externalChangeCount, anchor, action, ...args);
  }

  /** As `sendEdit`, with the `baseline` of `Connection.sendRequestAsOf`. */
  async sendEditAsOf(baseline, anchor, action, ...args) {
    if (this.frame?.stop === "moving") this.player.pause(); // a `continue` would block the queue
    const lastEpoch = this.frame?.curve.epochs.at(-1) ?? 0;
    const hadPendingEdits = this.frame?.edits.some(({ applied }) => !applied);
    const editsBefore = JSON.stringify(this.frame?.edits);
    const reply = await this.connection.sendRequestAsOf(baseline, action, ...args);
    if (reply.question && (await requestConfirmation(this.element, reply.question)))
      return this.sendEdit(anchor, action, ...args, true);
    const isEdited = reply.frame?.edits.length && JSON.stringify(reply.frame.edits) !== editsBefore;
    const hadFuture = hadPendingEdits || lastEpoch > reply.frame?.progress;
    if (reply.error) this.toast.show(reply.error, { anchor });
    else if (reply.notice) this.toast.show(reply.notice);
    else if (hadFuture && isEdited)
      this.toast.show("This edit discarded the later part of the run. Undo brings it back.");
    else if (this.toast.element.matches(".error")) this.toast.hide();
    return reply;
  }

  /** Pause playback, then send a request that changes the position. */
  sendNavigation(action, ...args) {
    this.player.pause();
    return this.sendRequest(action, ...args);
  }

  setSelection(selection) {
    this.selection = selection;
    this.sendRequest("refresh");
  }

  selectLink(link) {
    if (link !== null) this.setSelection(this.network.getLinkSelection(link));
  }

  isolateNeuron(name) {
    this.isolatedNeuron = name;
    this.sendRequest("refresh");
  }

  /** Inspect the sample at `index` of `part`, or with null the current sample again. */
  selectRow(part, index) {
    this.sendNavigation("select_row", part, index);
  }

  undoEdit() {
    this.sendEdit(this.settings.undoButton, "undo");
  }

  /** Discard the panels' state of the previous run, and log the `notes` on how the new one was loaded. */
  resetPanels(notes) {
    this.diagnosis.showMessage();
    this.dataTable.changeQuery({ part: "train", sortKey: "row", isDescending: false });
    this.dock.selectTab("Formulas");
    this.setSelection(null);
    for (const note of notes) this.console.appendEntry("output", note);
  }

  handleReply({ scene, frame, catalog, closed }) {
    if (scene) this.buildScene(scene);
    if (frame) this.drawFrame(frame);
    if (catalog) {
      this.applyPalette(catalog.palette);
      this.startScreen.showCatalog(catalog);
    }
    if (closed) this.handleDisconnect();
  }

  handleDisconnect() {
    this.isClosed = true;
    this.player.pause();
    this.element.classList.add("closed");
    for (const child of this.element.children) child.inert = child !== this.toast.element;
    this.toast.show("neurosim has stopped. Start it again to go on.", { isPersistent: true });
  }

  setUnresponsive(isUnresponsive) {
    if (isUnresponsive) this.toast.show(UNRESPONSIVE_MESSAGE, { isPersistent: true });
    else if (this.toast.isPersistent) this.toast.hide({ includePersistent: true });
  }

  applyPalette(palette) {
    this.palette = palette;
    this.colorMap = this.theme.applyPalette(palette);
    toggleClasses(this.element, { loading: false });
  }

  handleThemeChange() {
    if (this.palette) this.applyPalette(this.palette);
    this.renderKeys = new WeakMap();
    this.outputChart.imageCache.clear();
    if (this.frame) this.drawFrame();
    this.dock.invalidateContent();
  }

  buildScene(scene) {
    if (!this.scene && this.startScreen.isVisible) this.startScreen.setVisible(false); // another tab opened a run
    this.scene = scene;
    this.network = new NetworkIndex(scene);
    this.applyPalette(scene.palette);
    // An edit may have removed the selected neuron or link.
    const { indexByName } = this.network;
    if (!indexByName.has(this.selection?.neuron) || this.selectedLink < 0) this.selection = null;
    if (!indexByName.has(this.isolatedNeuron)) this.isolatedNeuron = null;
    this.outputChart.previewedNeuron = null;
    this.outputChart.imageCache.clear();
    if (this.element.parentElement === document.body) document.title = `${scene.title} · neurosim`;
    setChildren(
      this.heading,
      createHtml("h1", {}, scene.title),
      createHtml("span", { title: scene.description }, scene.description),
    );
    setChildren(this.disclosure, `This file holds ${scene.disclosure}.`).hidden = !scene.disclosure;
    this.console.element.hidden = !scene.live;
    this.controls.buildScene(scene);
    this.settings.buildScene(scene);
    this.graph.buildScene(scene);
  }

  drawFrame(frame = this.frame) {
    this.frame = frame;
    const { scene } = this;
    const hadFocus = this.element.contains(document.activeElement);
    const createNotationChip = ({ name }) =>
      createChip(name, name === frame.notation, () => this.sendRequest("notation", name));
    this.renderIfChanged(this.notationChips, frame.notation, () => scene.notations.map(createNotationChip));
    for (const panel of [this.settings, this.outputChart, this.inspector, this.graph, this.timeline, this.console])
      panel.drawFrame(frame);
    this.controls.drawFrame(frame, scene);
    this.dock.drawFrame();
    setAttributes(this.element, { "data-position": frame.position.join(" ") });
    if (hadFocus && !this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
  }

  /** Replace the children of `element` only if `dependencies` changed, to preserve focus and scroll position. */
  renderIfChanged(element, dependencies, createChildren) {
    const key = JSON.stringify([this.scene.key, dependencies]);
    if (this.renderKeys.get(element) === key) return false;
    this.renderKeys.set(element, key);
    setChildren(element, createChildren());
    return true;
  }

  highlightLink(link) {
    if (!this.frame) return;
    this.graph.highlightLink(link);
    this.inspector.highlightLink(link);
  }

  get selectedLink() {
    return this.selection?.kind === "link" ? this.network.findLink(this.selection.source, this.selection.neuron) : null;
  }

  get notation() {
    return this.scene.notations.find(({ name }) => name === this.frame.notation);
  }

  /** Return the current notation's symbols for a neuron's `o`, `delta` and `threshold`. */
  getSymbols(neuronIndex) {
    return this.notation[this.scene.neurons[neuronIndex].role];
  }

  /** Return a text that gives a neuron's number in the formulas, or "" if they use its name. */
  describeSubscript(neuronIndex) {
    const subscript = this.notation.subscripts[neuronIndex];
    return subscript ? `subscript ${subscript}` : "";
  }

  /** Return a weight, threshold or bias in the current notation, or null if `link` is −1. */
  getParameter(link) {
    if (link < 0) return null;
    const { source, neuron } = this.network.getLinkSelection(link);
    const [value, frozen] = [this.frame.weights[link], this.frame.frozen[link]];
    if (source !== null) return { value, frozen, title: `${source} → ${neuron}` };
    const { name, sign } = this.notation;
    return {
      value: sign * value,
      frozen,
      title: `${name} of ${neuron}`,
      symbol: this.getSymbols(this.network.target[link]).threshold,
    };
  }

  /** Move the focus off a clicked button, so that Space toggles playback instead of activating the button. */
  restoreFocus(event) {
    if (
      event.composedPath().some((element) => element.matches?.("button")) &&
      event.detail &&
      !this.element.querySelector("dialog")
    )
      this.element.focus({ preventScroll: true });
  }
}

/** Mount the page in `el` and return a cleanup function, as anywidget's interface requires. */
export function render({ model, el, hasStartScreen = false }) {
  const page = new Page(model, hasStartScreen);
  el.append(page.element);
  page.sendRequest("refresh");
  let lineLength = page.inspector.lineLength;
  onResize(page.inspector.element, () => {
    if (lineLength !== page.inspector.lineLength) page.sendRequest("refresh"); // Python wraps the formulas
    lineLength = page.inspector.lineLength;
  });
  return () => page.player.pause();
}
