// The debugger's command line, with the list of breakpoints and displays.

import { createHtml, createIcon, createIconButton, setChildren } from "./dom.js";
import { clamp } from "./math.js";
import { loadPreference, savePreference } from "./preferences.js";

const MAX_LOG_ENTRIES = 200;
const SCROLL_MARGIN_PX = 30; // keeps a command visible above its output

export class CommandConsole {
  history = [];
  historyIndex = 0;

  constructor(page) {
    this.page = page;
    this.entries = createHtml("div", { role: "log" });
    this.chips = createHtml("div.chips");
    this.input = createHtml("input", {
      placeholder: "type a command, such as help",
      "aria-label": "Command",
      spellcheck: false,
      autocapitalize: "off",
      onkeydown: (event) => this.handleKeyDown(event),
    });
    const expandButton = createIconButton("expand", "Enlarge or shrink the console", () =>
      this.element.classList.toggle("expanded"),
    );
    this.element = createHtml(
      "section.panel.console",
      {},
      this.chips,
      createHtml("div.log", {}, this.entries),
      createHtml("label.prompt", {}, "›", this.input, expandButton),
    );
    // A notebook's widgets share one tab, so only the standalone page keeps its log.
    this.isLogSaved = !document.body.dataset.jpThemeLight;
    for (const [className, text] of this.isLogSaved ? loadPreference("log", []) : []) {
      this.entries.append(createHtml(`pre.${className}`, {}, text));
      if (className === "command") this.historyIndex = this.history.push(text);
    }
  }

  drawFrame({ breakpoints, displays }) {
    const createDeleteChip = (className, { number, text }) =>
      createHtml(
        `button.chip.${className}`,
        { title: `Delete ${number}`, onclick: () => this.page.sendRequest("delete", number) },
        createHtml("span", {}, text),
        createIcon("close"),
      );
    this.page.renderIfChanged(this.chips, [breakpoints, displays], () => [
      breakpoints.map((breakpoint) => createDeleteChip("breakpoint", breakpoint)),
      displays.map((display) => createDeleteChip("display", display)),
    ]);
  }

  appendEntry(className, text) {
    const [entry, log] = [createHtml(`pre.${className}`, {}, text), this.entries.parentElement];
    setChildren(this.entries, [...this.entries.children].slice(-MAX_LOG_ENTRIES), entry);
    if (this.isLogSaved)
      savePreference(
        "log",
        [...this.entries.children].map((item) => [item.className, item.textContent]),
      );
    // Scroll to the top of a long entry. With column-reverse (console.css), scrollTop 0 is the bottom.
    log.scrollTop = Math.min(0, log.clientHeight - entry.offsetHeight - SCROLL_MARGIN_PX);
  }

  handleKeyDown(event) {
    const line = this.input.value;
    const handler = {
      Enter: () => this.runCommand(line.trim()),
      ArrowUp: () => this.navigateHistory(-1),
      ArrowDown: () => this.navigateHistory(1),
      Tab: line && !event.shiftKey && (() => this.completeLine(line)),
    }[event.key];
    if (!handler || event.isComposing) return;
    event.preventDefault();
    handler();
  }

  async runCommand(line) {
    if (line && line !== this.history.at(-1)) this.history.push(line);
    this.historyIndex = this.history.length;
    this.input.value = "";
    this.page.player.pause();
    this.appendEntry("command", line);
    const { output, error } = await this.page.connection.sendRequest("command", line);
    if (output || error) this.appendEntry(error ? "error" : "output", error ?? output);
  }

  navigateHistory(offset) {
    this.historyIndex = clamp(this.historyIndex + offset, 0, this.history.length);
    this.input.value = this.history[this.historyIndex] ?? "";
  }

  async completeLine(line) {
    const { completion, choices } = await this.page.connection.sendRequest("complete", line);
    if (completion === undefined || this.input.value !== line) return;
    this.input.value = completion;
    if (choices) this.appendEntry("output", choices);
  }
}
