import { createHtml } from "./dom.js";

/** Show `question` in a modal dialog inside `parent`, and resolve with whether the user confirmed it. */
export function requestConfirmation(parent, question) {
  const createButton = (label, value) => createHtml("button.chip", { onclick: () => dialog.close(value) }, label);
  const dialog = createHtml(
    "dialog",
    { onkeydown: (event) => event.stopPropagation() },
    createHtml("p", {}, question),
    createHtml("div.chips", {}, createButton("Cancel", ""), createButton("Replace the run", "confirmed")),
  );
  parent.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "confirmed");
    }),
  );
}
