// Form controls that send a request when the user commits a value.

import { createHtml } from "./dom.js";

/**
 * Return a text field that calls `onCommit(text, field)` on Enter or on blur, if its text was changed.
 * Enter is handled explicitly, because JupyterLab cancels it and `change` then never fires.
 */
export function createTextField(attributes, onCommit) {
  const commit = () => {
    if (field.value === field.defaultValue || field.value === field.committedText) return;
    field.committedText = field.value;
    onCommit(field.value.replaceAll("−", "-"), field);
  };
  const field = createHtml("input", {
    spellcheck: false,
    autocapitalize: "off",
    ...attributes,
    oninput: () => (field.committedText = null),
    onchange: commit,
    onkeydown: (event) => {
      if (event.key !== "Enter" || event.isComposing) return;
      field.committedText = null;
      commit();
    },
  });
  return field;
}

/** Return a field whose text becomes the last argument of the edit `request`. A rejected text stays in it. */
export function createEditField(page, attributes, ...request) {
  let baseline = null; // the count of external changes when typing began
  const field = createTextField(attributes, async (text) => {
    const typedAt = baseline ?? page.connection.externalChangeCount;
    baseline = null;
    const { error } = await page.sendEditAsOf(typedAt, field, ...request, text);
    field.ariaInvalid = Boolean(error);
    if (error) return;
    field.value = field.defaultValue;
    if (field.matches(":focus") && !field.closest("table")) page.element.focus({ preventScroll: true });
  });
  field.addEventListener("input", () => (baseline ??= page.connection.externalChangeCount));
  return field;
}

/** Show `text` in `field`, unless the user has typed in it. */
export function updateField(field, text) {
  if (field.defaultValue === text) return;
  const [isEdited, isSelected] = [field.value !== field.defaultValue, field.selectionStart !== field.selectionEnd];
  const { value } = field;
  field.defaultValue = text;
  if (field.value !== (isEdited ? value : text)) field.value = isEdited ? value : text;
  if (isSelected && !isEdited && field.matches(":focus")) field.select();
}

/** Return a drop-down list that calls `onSelect(value, select)`. */
export function createSelect(label, options, value, onSelect) {
  const select = createHtml(
    "select",
    { "aria-label": label, onchange: () => onSelect(select.value, select) },
    [...new Set([...options, value])].map((option) => createHtml("option", { value: option }, option)),
  );
  select.value = value;
  return select;
}

/** Return a button that sends the edit `request`, and shows an error beside itself. */
export const createEditButton = (page, label, title, ...request) =>
  createHtml("button.chip", { title, onclick: ({ currentTarget }) => page.sendEdit(currentTarget, ...request) }, label);
