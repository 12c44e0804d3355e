// The toolbar of the training options, with restart, undo and the downloads.

import { createChip, createHtml, setChildren } from "./dom.js";
import { createEditButton, createEditField, createSelect, updateField } from "./fields.js";

const OPTION_LABELS = {
  rate: "Rate",
  batch: "Batch",
  optimizer: "Optimizer",
  momentum: "Momentum",
  l2: "L2",
  epochs: "Epochs",
  seed: "Seed",
};

export class Settings {
  controls = new Map();

  constructor(page) {
    this.page = page;
    this.options = createHtml("div.options");
    this.undoButton = createEditButton(page, "Undo", "", "undo");
    const createDownloadButton = (kind, title) =>
      createHtml(
        "button.chip",
        { title, onclick: ({ currentTarget }) => this.downloadFile(kind, currentTarget) },
        kind,
      );
    this.element = createHtml(
      "div.settings",
      {},
      this.options,
      createHtml(
        "div.chips",
        {},
        createEditButton(
          page,
          "Restart",
          "Train this network again from the beginning, with these settings",
          "restart",
        ),
        this.undoButton,
        createChip(
          "Continue",
          null,
          () => page.sendNavigation("move", "continue"),
          "Run to a breakpoint or the end (C)",
        ),
      ),
      createHtml(
        "div.chips.downloads",
        {},
        createHtml("small", {}, "Save as"),
        createDownloadButton("scenario", "Download the network with its current weights, the data and the settings"),
        createDownloadButton("model", "Download a model that resumes at this position"),
      ),
    );
  }

  buildScene({ live, options, choices }) {
    this.element.hidden = !live;
    if (!live) return;
    if (!this.controls.size) this.createControls(choices);
    for (const [key, control] of this.controls) {
      if (key === "optimizer") control.value = options[key];
      else updateField(control, options[key]);
    }
  }

  createControls(choices) {
    const { page } = this;
    const selectOptimizer = async (name, select) => {
      await page.sendEdit(select, "set_option", "optimizer", name);
      select.value = page.scene.options.optimizer;
    };
    const createControl = ([key, label]) => {
      const control =
        key === "optimizer"
          ? createSelect(label, choices.optimizer, choices.optimizer[0], selectOptimizer)
          : createEditField(page, { name: key }, "set_option", key);
      this.controls.set(key, control);
      const title = key === "seed" ? "A new seed restarts with new weights" : "";
      return createHtml("label", { title }, createHtml("small", {}, label), control);
    };
    setChildren(this.options, Object.entries(OPTION_LABELS).map(createControl));
  }

  drawFrame({ edits = [] }) {
    this.undoButton.disabled = !edits.length;
    this.undoButton.title = edits.length ? `Undo: ${edits.at(-1).text} (Ctrl+Z)` : "There is no edit to undo";
  }

  async downloadFile(kind, button) {
    const { file_name: download, text } = await this.page.sendEdit(button, "download", kind);
    if (!text) return;
    const href = URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
    createHtml("a", { href, download }).click();
    URL.revokeObjectURL(href);
  }
}
