// The tabs under the network graph.

import { createHtml, createSplitter, setAttributes } from "./dom.js";

const IDLE_TO_BUSY_RATIO = 4; // during playback, a panel's query takes at most 20% of the time

/** Shows one of several panels. A panel with `fetchContent` is queried while it is visible and outdated. */
export class Dock {
  fetchedRevision = null;
  isFetching = false;

  /** `panels` maps each tab's label to its panel. */
  constructor(page, panels) {
    this.page = page;
    this.panels = panels;
    this.tabs = Object.keys(panels).map((label) =>
      createHtml("button.tab", { role: "tab", onclick: () => this.selectTab(label) }, label),
    );
    this.tabList = createHtml("div.tabs", { role: "tablist" }, this.tabs);
    this.element = createHtml("div.dock-bar", {}, this.tabList, createSplitter());
    this.selectTab(Object.keys(panels)[0]);
  }

  selectTab(label) {
    this.activePanel = this.panels[label];
    for (const tab of this.tabs) setAttributes(tab, { "aria-selected": tab.textContent === label });
    for (const panel of Object.values(this.panels)) panel.element.hidden = panel !== this.activePanel;
    this.invalidateContent();
  }

  invalidateContent() {
    this.fetchedRevision = null;
    if (this.page.frame) this.drawFrame();
  }

  async drawFrame() {
    const { connection, scene, frame, player } = this.page;
    this.tabList.hidden = !scene.live;
    const revision = `${scene.key} ${connection.revision}`;
    const isCurrent = revision === this.fetchedRevision;
    if (isCurrent || this.isFetching || !this.activePanel.fetchContent || frame.stop === "moving") return;
    [this.fetchedRevision, this.isFetching] = [revision, true];
    const startTime = performance.now();
    await this.activePanel.fetchContent();
    const delay = IDLE_TO_BUSY_RATIO * (performance.now() - startTime);
    if (player.isRunning) await new Promise((resolve) => setTimeout(resolve, delay));
    this.isFetching = false;
    this.drawFrame();
  }
}
