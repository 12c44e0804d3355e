// Editing of the network's structure: the layer toolbar, and drawing a link with the pointer.

import { createChip, createHtml, createSvg, setAttributes, toSvgPoint, toggleClasses } from "./dom.js";
import { createEditButton } from "./fields.js";

const MAX_LISTED_LAYERS = 6;

export class Builder {
  isEnabled = false;
  draftLine = null;

  constructor(page, svg) {
    this.page = page;
    this.svg = svg;
    this.toggle = createChip("Build", false, () => this.setEnabled(!this.isEnabled), "Add neurons and links (B)");
    this.element = createHtml("div.builder.chips", { hidden: "" });
    svg.addEventListener("pointerdown", (event) => this.startLink(event));
    svg.addEventListener("pointermove", (event) => this.draftLine && this.moveLink(event), true);
    svg.addEventListener("pointerup", (event) => this.finishLink(event));
    for (const type of ["pointerleave", "pointercancel"]) svg.addEventListener(type, () => this.cancelLink());
  }

  setEnabled(isEnabled) {
    this.isEnabled = isEnabled && this.page.scene.live;
    this.element.hidden = !this.isEnabled;
    setAttributes(this.toggle, { "aria-pressed": this.isEnabled });
    toggleClasses(this.svg, { building: this.isEnabled });
  }

  buildScene({ live, layer_sizes: layerSizes, steps, links }) {
    this.toggle.hidden = !live;
    if (!live) return;
    if (!links.source.some((source) => source >= 0)) this.setEnabled(true);
    const { page } = this;
    const createLayerButton = (text, title, operation, index) => {
      const button = createEditButton(page, text, title, "edit_layer", operation, index);
      button.ariaLabel = title;
      return button;
    };
    const createLayerControls = (size, index) =>
      createHtml(
        "span.layer",
        {},
        createLayerButton("−", `Remove a neuron from layer ${index + 1}`, "shrink", index),
        `${size}`,
        createLayerButton("+", `Add a neuron to layer ${index + 1}`, "grow", index),
        createLayerButton("×", `Remove layer ${index + 1}`, "remove", index),
      );
    const listedSizes = !steps.length && layerSizes.length <= MAX_LISTED_LAYERS ? layerSizes : [];
    const focusedTitle = this.element.querySelector(":focus")?.title;
    this.element.replaceChildren(
      ...listedSizes.map(createLayerControls),
      createEditButton(page, "+ Layer", "Insert a layer before the outputs", "add_layer"),
      createHtml("button.chip", { title: "Add a neuron without links", onclick: (e) => this.addNeuron(e) }, "+ Neuron"),
      createHtml("span.note", {}, "Drag from one neuron to another to link them."),
    );
    [...this.element.querySelectorAll("button")].find(({ title }) => title === focusedTitle)?.focus();
  }

  async addNeuron({ currentTarget }) {
    const { neuron } = await this.page.sendEdit(currentTarget, "add_neuron");
    if (neuron) this.page.setSelection({ kind: "neuron", neuron });
  }

  /** Remove the selected neuron or link. An error appears beside `anchor`. */
  removeSelection(anchor) {
    const { selection, scene } = this.page;
    if (!selection || !scene.live) return;
    const { kind, source, neuron } = selection;
    if (kind !== "link") this.page.sendEdit(anchor, "remove_neuron", neuron);
    else if (source !== null) this.page.sendEdit(anchor, "unlink", source, neuron);
  }

  /** Return the element and the name of the neuron under the pointer, or null. */
  findNeuron({ clientX, clientY }) {
    const element = document.elementFromPoint(clientX, clientY)?.closest("[data-neuron]");
    return element && { element, name: this.page.scene.neurons[element.getAttribute("data-neuron")].name };
  }

  startLink(event) {
    if (!this.isEnabled || !(this.source = this.findNeuron(event))) return;
    const { x, y } = toSvgPoint(this.svg, event);
    this.draftLine = createSvg("line.draft-link", { x1: x, y1: y, x2: x, y2: y });
    this.svg.append(this.draftLine);
  }

  moveLink(event) {
    event.stopImmediatePropagation(); // the viewport must not pan
    const { x, y } = toSvgPoint(this.svg, event);
    setAttributes(this.draftLine, { x2: x, y2: y });
  }

  finishLink(event) {
    if (!this.draftLine) return;
    this.cancelLink();
    const target = this.findNeuron(event);
    if (target && target.name !== this.source.name)
      this.page.sendEdit(target.element, "link", this.source.name, target.name);
  }

  cancelLink() {
    this.draftLine?.remove();
    this.draftLine = null;
  }
}
