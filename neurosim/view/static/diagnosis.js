import { createHtml, setChildren } from "./dom.js";

const INTRODUCTION = "Diagnose looks for the reasons why the network does not learn, and tries each fix on a copy.";

/** The findings of `diagnose`, and a button for each fix. */
export class DiagnosisPanel {
  constructor(page) {
    this.page = page;
    this.button = createHtml("button.chip.primary", { onclick: () => this.runDiagnosis() }, "Diagnose this run");
    this.summary = createHtml("span.note");
    this.report = createHtml("div.scroller");
    const header = createHtml("header", {}, this.button, this.summary);
    this.element = createHtml("section.panel.docked.diagnosis", {}, header, this.report);
    this.showMessage(INTRODUCTION);
  }

  showMessage(message = INTRODUCTION) {
    setChildren(this.summary);
    setChildren(this.report, createHtml("p.note", {}, message));
  }

  async runDiagnosis() {
    this.page.player.pause();
    this.button.disabled = true;
    this.showMessage("Training copies of the network…");
    const { summary, fits, findings, fixes } = await this.page.sendEdit(this.button, "diagnose");
    this.button.disabled = false;
    if (!findings) return this.showMessage();
    const caveat = fits ? "" : ", though the network does not fit its training samples closely";
    setChildren(
      this.report,
      fixes.map((fix, index) => this.createFix(fix, index)),
      !findings.some(({ harmful }) => harmful) &&
        createHtml("p", {}, createHtml("b", {}, `No problem found${caveat}.`)),
      findings.map(({ title, location, evidence, remedy, harmful }) =>
        createHtml(
          "p",
          {},
          createHtml("b", {}, `${harmful ? "Problem" : "Note"}: ${title}${location && ` (${location})`}. `),
          `${evidence} ${remedy}`,
        ),
      ),
      createHtml("p.note", {}, summary),
    );
  }

  createFix({ description, change, set }, index) {
    const onclick = async ({ currentTarget }) => {
      const { error, question } = await this.page.sendEdit(currentTarget, "apply_fix", index);
      if (!error && !question) this.showMessage(`Applied: ${description}. Press play to train.`);
    };
    return createHtml(
      "div.fix",
      {},
      createHtml("button.chip.primary", { onclick, title: set.join(" ") }, "Apply"),
      createHtml("span", {}, createHtml("b", {}, `Fix: ${description}`), ` gives ${change}`),
    );
  }
}
