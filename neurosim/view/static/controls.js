// The toolbar: playback, step buttons, position counters and phase progress.

import { createHtml, createIcon, createIconButton, setAttributes, setChildren, toggleClasses } from "./dom.js";
import { formatInteger } from "./format.js";
import { clamp } from "./math.js";
import { loadPreference, savePreference } from "./preferences.js";

const SPEED_LABELS = {
  event: "Event by event",
  sample: "Sample by sample",
  epoch: "Epoch by epoch",
  full: "Full speed",
};

/** Plays by sending one short `play` request after another. Pausing ends that loop. */
export class Player {
  speed = loadPreference("speed", "epoch");
  playbackToken = null; // identifies the running loop, so that an earlier loop exits

  constructor(page) {
    this.page = page;
  }

  get isRunning() {
    return Boolean(this.playbackToken || (this.page.connection.activeRequest && this.page.frame?.stop === "moving"));
  }

  togglePlayback() {
    if (this.isRunning) this.pause();
    else this.play();
  }

  pause() {
    if (this.isRunning) this.page.connection.interruptActiveRequest();
    this.playbackToken = null;
    this.page.controls.updatePlayButton();
  }

  async play() {
    const token = (this.playbackToken = {});
    this.page.controls.updatePlayButton();
    while (this.playbackToken === token) {
      const delay = new Promise((resolve) => setTimeout(resolve, this.getIntervalMs()));
      const { frame, error } = await this.page.sendRequest("play", this.speed);
      if (!frame || error || !["arrived", "paused"].includes(frame.stop)) break;
      await delay;
    }
    if (this.playbackToken === token) this.pause();
  }

  /** Return the minimum time between requests: long enough to read a formula, or to watch a short run. */
  getIntervalMs() {
    const { play_step_count: playStepCount, events: eventCount } = this.page.scene;
    const intervals = {
      event: clamp(20000 / eventCount, 150, 1200),
      sample: 400,
      epoch: clamp(8000 / playStepCount, 33, 400),
    };
    return intervals[this.speed] ?? 16;
  }
}

export class Controls {
  constructor(page) {
    this.page = page;
    const { player } = page;
    const createMoveHandler = (command) => () => page.sendNavigation("move", command);
    this.playButton = createHtml("button.icon-button.play", { onclick: () => player.togglePlayback() });
    this.speedSelect = createHtml("select", {
      "aria-label": "Pace",
      onchange: () => {
        savePreference("speed", (player.speed = this.speedSelect.value));
        page.element.focus();
      },
    });
    this.counters = createHtml("div.counters");
    this.phaseButtons = createHtml("div.phases");
    this.backButtons = [
      createIconButton("restart", "Back to the beginning (Home)", () => page.sendNavigation("seek", 0)),
      createIconButton("back", "Step back (←)", createMoveHandler("reverse-step")),
    ];
    this.forwardButtons = [
      this.playButton,
      createIconButton("step", "Step (→)", createMoveHandler("step")),
      createIconButton("next", "Finish the phase (N)", createMoveHandler("next")),
      createIconButton("finish", "Finish the sample (F)", createMoveHandler("finish")),
    ];
    this.element = createHtml(
      "div.controls",
      {},
      createHtml("div.playback-buttons", {}, this.backButtons, this.forwardButtons),
      createHtml("label.field", {}, createHtml("small", {}, "Play"), this.speedSelect),
      this.counters,
      this.phaseButtons,
    );
  }

  buildScene({ phases, live }) {
    const speeds = Object.keys(SPEED_LABELS).filter((speed) => live || speed !== "full");
    setChildren(
      this.speedSelect,
      speeds.map((speed) => createHtml("option", { value: speed }, SPEED_LABELS[speed])),
    );
    if (!speeds.includes(this.page.player.speed)) this.page.player.speed = "epoch";
    this.speedSelect.value = this.page.player.speed;
    setChildren(
      this.phaseButtons,
      phases.map(({ name, first, last }) => {
        const attributes = {
          onclick: () => this.page.sendNavigation("goto", first),
          title: `Go to this sample's ${name} phase`,
          style: `flex-grow: ${first < last ? 2 : 1}`,
        };
        return createHtml(`button.phase.${name}`, attributes, createHtml("span", {}, name), createHtml("i"));
      }),
    );
  }

  drawFrame(
    { position: [epoch, sample, event], phase, is_at_beginning: isAtBeginning, is_at_end: isAtEnd },
    { phases, samples, epochs },
  ) {
    for (const button of this.backButtons) button.disabled = isAtBeginning;
    for (const button of this.forwardButtons) button.disabled = isAtEnd;
    const createCounter = (label, value, total) =>
      createHtml(
        "div.field",
        { style: `min-width: ${2 * formatInteger(total).length + 2}ch` },
        createHtml("small", {}, label),
        createHtml(
          "span",
          {},
          createHtml(`b.${label.toLowerCase()}`, {}, formatInteger(value)),
          value <= total && ` / ${formatInteger(total)}`,
        ),
      );
    setChildren(this.counters, createCounter("Epoch", epoch, epochs), createCounter("Sample", sample, samples));
    phases.forEach(({ name, first, last }, index) => {
      const button = this.phaseButtons.children[index];
      button.style.setProperty(
        "--progress",
        phase && phase !== "row" ? clamp((event - first + 1) / (last - first + 1), 0, 1) : 0,
      );
      toggleClasses(button, { current: name === phase });
    });
    this.updatePlayButton();
  }

  updatePlayButton() {
    const action = this.page.player.isRunning ? "pause" : "play";
    if (this.playButton.dataset.action === action) return;
    const label = action === "play" ? "Play (Space)" : "Pause (Space)";
    setChildren(this.playButton, createIcon(action));
    setAttributes(this.playButton, { "data-action": action, title: label, "aria-label": label });
  }
}
