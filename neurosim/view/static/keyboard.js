// The page's keyboard shortcuts.

const COMMAND_BY_KEY = {
  ArrowRight: "step",
  s: "step",
  ArrowLeft: "reverse-step",
  n: "next",
  f: "finish",
  c: "continue",
  C: "reverse-continue",
};

export function handleKeyDown(page, event) {
  const { key, target } = event;
  const hasModifier = event.ctrlKey || event.metaKey;
  // JupyterLab's single-key shortcuts stay suppressed, but those such as Ctrl+S must reach it.
  page.element.toggleAttribute("data-lm-suppress-shortcuts", !hasModifier);
  if (event.ctrlKey && key === "c") page.player.pause();
  if (!page.frame || page.isClosed || page.startScreen.isVisible) return;
  if (key === "Escape") return handleEscape(page, target);
  if (target.matches("input, select") || (key === " " && target.matches("button")) || event.altKey) return;
  const handler = hasModifier ? key === "z" && page.scene.live && (() => page.undoEdit()) : findHandler(page, key);
  if (!handler) return;
  event.preventDefault();
  event.stopPropagation();
  if (!(event.repeat && page.connection.activeRequest)) handler(); // auto-repeat must not fill the queue
}

function handleEscape(page, target) {
  if (target.matches("input")) {
    target.value = target.defaultValue;
    target.ariaInvalid = false;
  } else if (page.selection || !page.frame.row) page.setSelection(null);
  else page.selectRow("train", null);
  page.toast.hide();
  page.player.pause();
  page.element.focus();
}

function findHandler(page, key) {
  const { builder } = page.graph;
  const handlers = {
    " ": () => page.player.togglePlayback(),
    "/": () => page.graph.searchInput.focus(),
    ":": () => page.console.input.focus(),
    Home: () => page.sendNavigation("seek", 0),
    Delete: () => builder.removeSelection(page.inspector.header),
    b: () => builder.setEnabled(!builder.isEnabled),
    0: () => page.graph.resetView(),
  };
  return handlers[key] ?? (COMMAND_BY_KEY[key] && (() => page.sendNavigation("move", COMMAND_BY_KEY[key])));
}
