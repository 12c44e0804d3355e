// The panel under the network graph. assets.py puts `katex` in scope.

import { createChip, createHtml, createIconButton, setChildren, toggleClasses } from "./dom.js";
import { createEditButton, createEditField, createSelect, createTextField, updateField } from "./fields.js";
import { formatNumber, truncateMiddle } from "./format.js";
import { clamp, isComputed } from "./math.js";
import { createWeightHeatmap } from "./weight-heatmap.js";

const KATEX_OPTIONS = {
  displayMode: true,
  fleqn: true,
  throwOnError: false,
  strict: false,
  trust: ({ command }) => command === "\\htmlData",
};
const MIN_FORMULA_SCALE = 0.6;
const MAX_LINK_TARGETS = 500; // in the drop-down list
const MAX_WEIGHT_ROWS = 6; // a neuron with more incoming links gets a heatmap

/** Shows the values, controls and formulas of the selection, or of the last event if nothing is selected. */
export class Inspector {
  termLinks = []; // the link of each term of the formulas

  constructor(page) {
    this.page = page;
    this.header = createHtml("header");
    this.message = createHtml("p.message", { role: "status" });
    this.properties = createHtml("div.properties");
    this.explanation = createHtml("div.explanation", {
      onpointerover: ({ target }) => {
        const link = this.findTermLink(target);
        page.highlightLink(link);
        if (link !== null) page.graph.revealLinks([link]);
      },
      onpointerleave: () => page.highlightLink(null),
      onclick: ({ target }) => page.selectLink(this.findTermLink(target)),
    });
    this.element = createHtml(
      "section.panel.docked.inspector",
      {},
      this.header,
      this.message,
      createHtml("div.columns", {}, this.properties, this.explanation),
    );
  }

  /** The number of formula characters that fit on one line. */
  get lineLength() {
    const fontSize = parseFloat(getComputedStyle(this.explanation).fontSize);
    const isStacked = getComputedStyle(this.explanation.parentElement).flexDirection.startsWith("column");
    const width = this.element.parentElement.clientWidth - (isStacked ? 40 : 310);
    return width > 0 ? clamp(Math.floor(width / (0.62 * fontSize)) || 70, 24, 200) : 70;
  }

  drawFrame(frame) {
    const { page } = this;
    const { selection, network, selectedLink } = page;
    const neuronIndex = network.indexByName.get(selection?.neuron ?? frame.neuron);
    page.renderIfChanged(
      this.header,
      [selection, page.isolatedNeuron, frame.neuron, frame.phase, frame.notation, frame.row],
      () => this.createHeader(frame, neuronIndex, selectedLink),
    );
    page.renderIfChanged(this.message, frame.message, () => frame.message);
    toggleClasses(this.message, { breakpoint: frame.stop === "breakpoint", diverged: frame.stop === "diverged" });
    this.drawProperties(
      selectedLink !== null
        ? this.createLinkProperties(selectedLink)
        : neuronIndex !== undefined && this.createNeuronProperties(frame, neuronIndex),
    );
    this.properties.hidden = neuronIndex === undefined;
    if (
      page.renderIfChanged(this.explanation, [frame.explanation, !selection, frame.is_at_end], () =>
        this.renderExplanation(frame.explanation),
      )
    ) {
      this.shrinkWideFormulas();
      const lastSection = selection?.kind === "neuron" && this.explanation.lastElementChild;
      const top = lastSection?.previousSibling ? lastSection.offsetTop + 1 : 0;
      this.explanation.scrollTop = selection?.kind === "link" ? this.explanation.scrollHeight : top; // the result is last
    }
  }

  /** Reduce the font of each formula that is too wide, since Python wraps lines by an estimate of their width. */
  shrinkWideFormulas() {
    const formulas = [...this.explanation.querySelectorAll(".katex-display")];
    const scales = formulas.map(({ clientWidth, scrollWidth }) => clientWidth / scrollWidth);
    formulas.forEach((formula, index) => {
      if (scales[index] < 1) formula.style.fontSize = `${Math.max(0.98 * scales[index], MIN_FORMULA_SCALE)}em`;
    });
  }

  /** Replace the properties. While the user operates one of them, only update their values. */
  drawProperties(children) {
    const key = JSON.stringify([this.page.scene.key, this.page.selection]);
    const isInteracting =
      key === this.propertiesKey && this.properties.querySelector(":is(input, select):focus, :active");
    this.propertiesKey = key;
    if (!isInteracting) return void setChildren(this.properties, children);
    const getFields = (parent) => [...parent.querySelectorAll("[data-key]")];
    const fields = getFields(createHtml("div", {}, children));
    const textByKey = new Map(fields.map((field) => [field.dataset.key, field.defaultValue]));
    for (const field of getFields(this.properties)) {
      const text = textByKey.get(field.dataset.key) ?? "";
      if (field.matches("input")) updateField(field, text);
      else field.textContent = text;
    }
  }

  createHeader({ phase, row }, neuronIndex, link) {
    const { selection, network } = this.page;
    const neuron = network.neurons[neuronIndex];
    const description =
      link === null &&
      neuron &&
      [neuron.role, neuron.aggregation, neuron.activation, neuron.label, this.page.describeSubscript(neuronIndex)]
        .filter(Boolean)
        .join(" · ");
    return [
      row &&
        createChip(`${row.title} ×`, true, () => this.page.selectRow("train", null), "Return to the current sample"),
      !selection && !row && (phase ? createHtml(`span.badge.${phase}`, {}, phase) : createHtml("h2", {}, "Formulas")),
      neuron && createHtml("h3", {}, link === null ? neuron.name : this.page.getParameter(link).title),
      description && createHtml("span.note", {}, description),
      createHtml("span.spacer"),
      neuron && link === null && this.createViewToggles(neuron),
      selection && this.page.scene.live && this.createSelectionActions(neuron),
      selection &&
        createIconButton("close", "Follow the current event again (Esc)", () => this.page.setSelection(null)),
    ];
  }

  createViewToggles({ name, role }) {
    const { page } = this;
    const [showsPaths, isIsolated] = [page.selection?.kind === "why", page.isolatedNeuron === name];
    const togglePaths = () => page.setSelection({ kind: showsPaths ? "neuron" : "why", neuron: name });
    const toggleIsolation = () => page.isolateNeuron(isIsolated ? null : name);
    return [
      role !== "input" && createChip("Why this δ?", showsPaths, togglePaths, "Unfold δ into its paths to the outputs"),
      page.scene.live &&
        createChip("Only its links", isIsolated, toggleIsolation, "Draw just this neuron and its neighbours"),
    ];
  }

  createNeuronProperties(frame, neuronIndex) {
    const { page } = this;
    const { name, role } = page.network.neurons[neuronIndex];
    const createValueRow = (key) =>
      isComputed(frame[key][neuronIndex]) &&
      this.createRow(
        page.getSymbols(neuronIndex)[key],
        createHtml("output", { "data-key": key }, formatNumber(frame[key][neuronIndex], frame.digits)),
      );
    const incomingLinks = page.network.incomingLinks[neuronIndex];
    const usesHeatmap = incomingLinks.length > MAX_WEIGHT_ROWS;
    const listedLinks = [...(usesHeatmap ? [] : incomingLinks), page.network.thresholdLinks[neuronIndex]];
    return [
      createValueRow("o"),
      createValueRow("delta"),
      page.scene.live && role !== "input" && this.createBreakpointToggles(frame, name),
      frame.waiting_message && createHtml("p.note.waiting", {}, frame.waiting_message),
      listedLinks.filter((link) => link >= 0).map((link) => this.createWeightRow(link)),
      usesHeatmap && createWeightHeatmap(page, incomingLinks),
      page.scene.live && page.selection && this.createNeuronEditor(page.network.neurons[neuronIndex]),
    ];
  }

  createNeuronEditor({ name, role, activation, aggregation }) {
    const { page } = this;
    const createFunctionRow = (key, value) => {
      const onSelect = async (choice, select) => {
        if ((await page.sendEdit(select, "set_function", key, name, choice)).error) select.value = value;
      };
      return this.createRow(key, createSelect(key, page.scene.choices[key], value, onSelect));
    };
    const targets = page.network.neurons.filter((other) => other.role !== "input" && other.name !== name);
    const targetNames = targets.slice(0, MAX_LINK_TARGETS).map((other) => other.name);
    const addLink = async (target, select) => {
      await page.sendEdit(select, "link", name, target);
      select.value = "";
    };
    const addBreakpoint = async (condition, field) => {
      if (!(await page.sendEdit(field, "break", name, "backward", condition)).error) field.value = "";
    };
    const conditionAttributes = { placeholder: "abs(delta) > 0.1", title: "Tested after its backward event" };
    return [
      role !== "input" && [
        createFunctionRow("activation", activation),
        createFunctionRow("aggregation", aggregation || "sum"),
        this.createRow("break if", createTextField(conditionAttributes, addBreakpoint)),
      ],
      this.createRow("link to", createSelect("link to", ["", ...targetNames], "", addLink)),
    ];
  }

  createPinButton(label, kind, source, neuron) {
    const { page } = this;
    const onclick = async ({ currentTarget }) => {
      if (!(await page.sendEdit(currentTarget, "pin_value", kind, source, neuron)).error) page.dock.selectTab("Values");
    };
    return createHtml("button.chip", { onclick, title: "Plot it over time" }, label);
  }

  /** Return the buttons that pin or remove the selection. */
  createSelectionActions({ role }) {
    const { kind, source = null, neuron } = this.page.selection;
    if (kind === "link")
      return [
        this.createPinButton("Pin", "parameter", source, neuron),
        source !== null && createEditButton(this.page, "Delete", "Remove this link (Delete)", "unlink", source, neuron),
      ];
    return [
      this.createPinButton("Pin o", "o", null, neuron),
      role !== "input" && this.createPinButton("Pin δ", "delta", null, neuron),
      createEditButton(this.page, "Delete", "Remove this neuron (Delete)", "remove_neuron", neuron),
    ];
  }

  createLinkProperties(link) {
    const { page } = this;
    const { frozen } = page.getParameter(link);
    const { source, neuron } = page.selection;
    const toggleFrozen = ({ currentTarget }) => page.sendEdit(currentTarget, "freeze", source, neuron, !frozen);
    const createNeuronChip = (name) =>
      name !== null &&
      createChip(
        truncateMiddle(name, 12),
        null,
        () => page.setSelection({ kind: "neuron", neuron: name }),
        "Select this neuron",
      );
    return [
      this.createWeightRow(link),
      createHtml(
        "div.chips",
        {},
        page.scene.live && createChip("Frozen", frozen, toggleFrozen, "Keep it from learning"),
        createNeuronChip(source),
        createNeuronChip(neuron),
      ),
    ];
  }

  createBreakpointToggles({ breakpoints }, neuron) {
    const createToggle = (phase) => {
      const existing = breakpoints.find(
        (breakpoint) => breakpoint.neuron === neuron && breakpoint.phase === phase && breakpoint.unconditional,
      );
      const request = existing ? ["delete", existing.number] : ["break", neuron, phase];
      return createChip(phase, existing, () => this.page.sendRequest(...request), `Stop just after its ${phase} event`);
    };
    return createHtml(
      "div.chips.breakpoint-toggles",
      {},
      createHtml("small", {}, "Break"),
      ["forward", "backward", "update"].map(createToggle),
    );
  }

  createRow(label, value, attributes = {}) {
    return createHtml("label.row", attributes, createHtml("span", {}, label), value);
  }

  createWeightRow(link) {
    const { page } = this;
    const { title, value } = page.getParameter(link);
    const { source, neuron } = page.network.getLinkSelection(link);
    const text = formatNumber(value, page.frame.digits);
    const field = page.scene.live
      ? createEditField(page, { value: text, "data-key": link }, "set", source, neuron)
      : createHtml("output", {}, text);
    return this.createRow(title, field, {
      title,
      onpointerenter: () => page.highlightLink(link),
      onpointerleave: () => page.highlightLink(null),
    });
  }

  renderExplanation(explanation) {
    this.termLinks = (explanation?.links ?? []).map(([source, target]) => this.page.network.findLink(source, target));
    if (!explanation)
      return this.page.selection
        ? createHtml("p.note", {}, "Step into a sample to see its formulas.")
        : this.createUsageHelp();
    const renderSection = ({ heading, title, note, tex }) => {
      const formula = createHtml("div");
      if (tex) katex.render(tex, formula, KATEX_OPTIONS);
      const caption = this.page.selection
        ? [createHtml("h4", {}, heading, " ", createHtml("span", {}, title)), " ", createHtml("span.note", {}, note)]
        : !title && note && createHtml("span.note", {}, note);
      return createHtml("div.section", {}, caption, formula);
    };
    return [explanation.note && createHtml("p.note", {}, explanation.note), explanation.sections.map(renderSection)];
  }

  createUsageHelp() {
    const createShortcut = (key, text) => createHtml("li", {}, createHtml("kbd", {}, key), text);
    return createHtml(
      "div.usage-help",
      {},
      createHtml(
        "p",
        {},
        this.page.frame.is_at_end
          ? "This is the end of the lesson. Click a neuron or a link to see its last formulas, or press Home."
          : [
              createHtml("b", {}, "Press ▶ to train."),
              " Or press → to see each formula with its numbers. Click any neuron or link to follow it.",
            ],
      ),
      createHtml(
        "ul",
        {},
        createShortcut("→", "step"),
        createShortcut("←", "step back"),
        createShortcut("Space", "play or pause"),
        createShortcut("N", "finish the phase"),
        createShortcut("F", "finish the sample"),
        createShortcut("Home", "back to the beginning"),
        createShortcut("/", "find a neuron"),
        this.page.scene.live && [
          createShortcut("C", "continue to a breakpoint"),
          createShortcut("B", "build"),
          createShortcut(":", "type a command"),
        ],
      ),
    );
  }

  /** Return the link of the formula term that contains `element`, or null. */
  findTermLink(element) {
    const term = element.closest("[data-link]");
    return term ? this.termLinks[term.dataset.link] : null;
  }

  highlightLink(link) {
    for (const term of this.explanation.querySelectorAll("[data-link]"))
      toggleClasses(term, { highlighted: this.termLinks[term.dataset.link] === link });
  }
}
