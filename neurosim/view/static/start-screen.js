// The choice of what to open: an example, an empty network, or the user's files.

import { createChip, createHtml, createSvg, setChildren } from "./dom.js";

const MAX_UPLOAD_BYTES = 45e6; // as base64, this fits MAX_REQUEST_BYTES of server.py
const NODE_COLORS = { input: "forward", hidden: "positive", output: "negative" };

export class StartScreen {
  thumbnails = new Map();

  constructor(page) {
    this.page = page;
    this.examples = createHtml("div.cards");
    this.backButton = createChip("Back to the run", null, () => this.setVisible(false));
    this.element = createHtml(
      "div.start-screen",
      {
        hidden: "",
        ondragover: (event) => event.preventDefault(),
        ondrop: (event) => {
          event.preventDefault();
          this.openFiles([...event.dataTransfer.files]);
        },
      },
      createHtml(
        "header",
        {},
        createHtml("h1", {}, "Watch a neural network learn, one number at a time"),
        this.backButton,
      ),
      createHtml("p.note", {}, "If this is your first visit, choose xor and press the play button."),
      createHtml("div.cards.own", {}, this.createEmptyCard(), this.createUploadCard()),
      createHtml("h2", {}, "Examples"),
      this.examples,
    );
  }

  get isVisible() {
    return !this.element.hidden;
  }

  setVisible(isVisible) {
    this.element.hidden = !isVisible;
    this.backButton.hidden = !this.page.frame;
    this.page.element.classList.toggle("starting", isVisible);
    this.page.toast.hide();
    if (isVisible) this.loadThumbnails();
    else this.page.element.focus();
  }

  createEmptyCard() {
    const counts = [2, 1].map((value) => createHtml("input", { type: "number", min: 1, max: 12, value }));
    const onclick = ({ currentTarget }) =>
      this.openRun(currentTarget, "open_empty", ...counts.map(({ value }) => value));
    return createHtml(
      "div.card",
      {},
      createHtml("b", {}, "An empty network"),
      createHtml("span.note", {}, "Add layers, neurons and links with the mouse, and type the samples."),
      createHtml(
        "div.chips",
        {},
        ["Inputs", "Outputs"].map((label, index) => createHtml("label", {}, `${label} `, counts[index])),
        createHtml("button.chip.primary", { onclick }, "Create"),
      ),
    );
  }

  createUploadCard() {
    const onchange = async () => {
      await this.openFiles([...input.files]);
      input.value = "";
    };
    const input = createHtml("input", { type: "file", multiple: "", hidden: "", onchange });
    this.uploadButton = createHtml("button.chip.primary", { onclick: () => input.click() }, "Choose files");
    return createHtml(
      "div.card",
      {},
      createHtml("b", {}, "Your own files"),
      createHtml(
        "span.note",
        {},
        "A table, a scenario with the files that it names, or a table with a graph or an ONNX model.",
      ),
      createHtml("div.chips", {}, this.uploadButton, createHtml("span.note", {}, "or drop them here"), input),
    );
  }

  showCatalog({ examples }) {
    const createCard = ({ name, description }) => {
      this.thumbnails.set(name, createSvg("svg.thumbnail", { "aria-hidden": true }));
      const attributes = {
        "data-example": name,
        onclick: (event) => this.openRun(event.currentTarget, "open_example", name),
      };
      const texts = [createHtml("b", {}, name), createHtml("span.note", {}, description)];
      return createHtml("button.card", attributes, this.thumbnails.get(name), texts);
    };
    if (!this.thumbnails.size) setChildren(this.examples, examples.map(createCard));
    this.setVisible(true);
  }

  /** Request one thumbnail at a time, so that a click on a card waits for one at most. */
  async loadThumbnails() {
    if (this.isLoading) return;
    this.isLoading = true;
    for (const [name, svg] of this.thumbnails) {
      if (!this.isVisible || svg.firstChild) continue;
      const { thumbnail } = await this.page.connection.sendRequest("get_thumbnail", name);
      if (thumbnail) drawThumbnail(svg, thumbnail);
    }
    this.isLoading = false;
  }

  async openFiles(files) {
    const anchor = this.uploadButton;
    if (!files.length) return;
    if (files.reduce((byteCount, { size }) => byteCount + size, 0) > MAX_UPLOAD_BYTES) {
      const message = `The files exceed ${MAX_UPLOAD_BYTES / 1e6} MB; open them with: neurosim debug FILE --web`;
      return this.page.toast.show(message, { anchor });
    }
    try {
      const entries = await Promise.all(files.map(async (file) => [file.name, await readBase64(file)]));
      await this.openRun(anchor, "open_upload", Object.fromEntries(entries));
    } catch (error) {
      this.page.toast.show(`Cannot read the files: ${error.message}`, { anchor });
    }
  }

  async openRun(anchor, ...request) {
    anchor.ariaBusy = true;
    const { notes } = await this.page.sendEdit(anchor, ...request);
    anchor.ariaBusy = false;
    if (!notes) return;
    this.setVisible(false);
    this.page.resetPanels(notes);
  }
}

const readBase64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",").at(-1));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });

function drawThumbnail(svg, { size, nodes, routes }) {
  svg.setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  setChildren(
    svg,
    createSvg("path", { d: routes.map((points) => `M${points[0]}L${points.at(-1)}`).join("") }),
    nodes.map(([x, y, width, height, role, isBox]) =>
      createSvg("rect", {
        x: x - width / 2,
        y: y - height / 2,
        width,
        height,
        rx: isBox ? 0.2 : 0.5,
        style: `fill: var(--${NODE_COLORS[role]})`,
      }),
    ),
  );
}
