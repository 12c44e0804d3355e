// The training and test rows, and the attribution of the selected one.

import { createImageUrl } from "./colors.js";
import { createChip, createHtml, setAttributes, setChildren } from "./dom.js";
import { createEditButton, createEditField, updateField } from "./fields.js";
import { formatInteger, formatNumber } from "./format.js";
import { getMaxAbs } from "./math.js";

export class DataTable {
  query = { part: "train", sortKey: "row", isDescending: false, offset: 0 };

  constructor(page) {
    this.page = page;
    this.header = createHtml("header");
    this.table = createHtml("table");
    this.attribution = createHtml("div.properties.attribution");
    const columns = createHtml("div.columns", {}, this.attribution, createHtml("div.scroller", {}, this.table));
    this.element = createHtml("section.panel.docked.data-table", {}, this.header, columns);
  }

  changeQuery(changes) {
    Object.assign(this.query, { offset: 0 }, changes);
    this.page.dock.invalidateContent();
  }

  async fetchContent() {
    const { part, sortKey, isDescending, offset } = this.query;
    const { table, attribution } = await this.page.sendRequest("list_rows", part, sortKey, isDescending, offset);
    if (!table) return;
    setChildren(this.header, this.createHeader(table));
    this.drawRows(table);
    setChildren(this.attribution, this.createAttribution(attribution));
  }

  createHeader({ part, offset, rows, row_count: rowCount, page_size: pageSize, ...table }) {
    const createPageButton = (label, nextOffset) =>
      nextOffset >= 0 &&
      nextOffset < rowCount &&
      createChip(label, null, () => this.changeQuery({ offset: nextOffset }));
    const range = [offset + 1, offset + rows.length].map(formatInteger).join("–");
    const hiddenColumns = table.hidden_column_count ? `; ${table.hidden_column_count} inputs are not shown` : "";
    return [
      (table.has_test ? ["train", "test"] : ["train"]).map((name) =>
        createChip(name, name === part, () => this.changeQuery({ part: name })),
      ),
      createHtml("span.note", {}, `${range} of ${formatInteger(rowCount)}${hiddenColumns}`),
      createPageButton("Previous", offset - pageSize),
      createPageButton("Next", offset + pageSize),
      createHtml("span.spacer"),
      table.is_editable && createEditButton(this.page, "+ Row", "Repeat the last row", "resize_samples", part, null),
    ];
  }

  /** Rebuild the table only if its rows or columns changed, so that a focused cell keeps the focus. */
  drawRows(table) {
    const { part, rows, columns, outputs } = table;
    const key = JSON.stringify([this.query, part, columns, outputs, table.is_editable, rows.map((row) => row.title)]);
    if (key !== this.layoutKey || table.image_shape) {
      const focusedLabel = this.table.querySelector("button:focus")?.textContent.replace(/ [▲▼]$/, "");
      const body = rows.map((row) => this.createRow(table, row));
      setChildren(this.table, createHtml("thead", {}, this.createHeadings(table)), createHtml("tbody", {}, body));
      const buttons = [...this.table.querySelectorAll("button")];
      buttons
        .find((button) => button.textContent.replace(/ [▲▼]$/, "") === focusedLabel)
        ?.focus({ preventScroll: true });
    }
    this.layoutKey = key;
    rows.forEach((row, index) => {
      const element = this.table.tBodies[0].rows[index];
      setAttributes(element, { "aria-selected": row.title === this.page.frame.row?.title });
      const texts = [...row.inputs, ...row.targets, ...row.predictions, row.loss];
      element.querySelectorAll(".cell-value").forEach((cell, column) => {
        if (cell.matches("input")) updateField(cell, texts[column]);
        else cell.textContent = texts[column];
      });
    });
  }

  createHeadings({ columns, outputs, image_shape: imageShape }) {
    const { sortKey, isDescending } = this.query;
    const createSortHeading = (key, label) => {
      const onclick = () =>
        this.changeQuery({ sortKey: key, isDescending: key === sortKey ? !isDescending : key === "loss" });
      const arrow = key !== sortKey ? "" : isDescending ? " ▼" : " ▲";
      return createHtml("th", {}, createHtml("button", { onclick, title: `Sort by ${key}` }, label + arrow));
    };
    const createOutputHeadings = (key) =>
      outputs.map((name, index) =>
        index ? createHtml("th", {}, name) : createSortHeading(key, outputs.length > 1 ? `${key} ${name}` : key),
      );
    return createHtml(
      "tr",
      {},
      createSortHeading("row", "row"),
      (imageShape ? ["image"] : columns).map((name) => createHtml("th", {}, name)),
      createOutputHeadings("target"),
      createOutputHeadings("prediction"),
      createSortHeading("loss", "loss"),
    );
  }

  createRow(
    { part, columns, outputs, image_shape: imageShape, is_editable: isEditable },
    { index, number, title, image },
  ) {
    const { page } = this;
    const createTextCell = () => createHtml("td.cell-value");
    const createFieldCell = (name, column) => {
      const attributes = { class: "cell-value", "aria-label": `${name} of ${title}` };
      return createHtml("td", {}, createEditField(page, attributes, "set_cell", part, index, column));
    };
    const onclick = ({ target }) => {
      if (!target.closest("input, .chip")) page.selectRow(part, page.frame.row?.title === title ? null : index);
    };
    const maxValue = image && getMaxAbs(image, Number.MIN_VALUE);
    const getPixelColor = (pixel) => Array(3).fill(255 * (1 - Math.abs(image[pixel]) / maxValue));
    return createHtml(
      "tr",
      { onclick },
      createHtml(
        "td",
        {},
        createHtml("button.row-number", { "aria-label": `Inspect ${title}` }, formatInteger(number)),
      ),
      image && createHtml("td", {}, createImage(imageShape, title, getPixelColor)),
      [...columns, ...outputs].map(isEditable ? createFieldCell : createTextCell),
      outputs.map(createTextCell),
      createTextCell(),
      isEditable && createHtml("td", {}, createEditButton(page, "×", `Remove ${title}`, "resize_samples", part, index)),
    );
  }

  createAttribution(attribution) {
    if (!attribution)
      return createHtml(
        "p.note",
        {},
        "Click a row to see its values in the network, and which inputs decide its prediction.",
      );
    const { message, labels = [], effects = [], image, image_shape: imageShape } = attribution;
    const maxEffect = getMaxAbs(image ?? effects, Number.MIN_VALUE);
    const createBar = (label, index) => {
      const color = effects[index] < 0 ? "negative" : "positive";
      const style = `--color: var(--${color}); --fraction: ${Math.abs(effects[index]) / maxEffect}`;
      const value = createHtml("b", {}, formatNumber(effects[index]));
      return createHtml("div.row.effect", { style, title: label }, createHtml("span", {}, label), value);
    };
    const getPixelColor = (pixel) => this.page.colorMap.getDivergingColor(image[pixel] / maxEffect);
    return [
      createHtml("h4", {}, `Attribution of ${this.page.frame.row?.title}`),
      createHtml("p.note", {}, message),
      image ? createImage(imageShape, "The effect of each pixel", getPixelColor) : labels.map(createBar),
    ];
  }
}

const createImage = ([height, width], alt, getColor) =>
  createHtml("img", { alt, src: createImageUrl(width, height, getColor) });
