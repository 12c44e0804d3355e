// The light and the dark colors. The light ones are the palette of neurosim.plot.

import { ColorMap } from "./colors.js";
import { loadPreference, savePreference } from "./preferences.js";

const DARK_COLORS = {
  background: "#1b1f27",
  panel: "#11141a",
  foreground: "#e8ebf0",
  muted: "#9aa4b5",
  outline: "#4d5566",
  positive: "#56b4e9",
  train: "#56b4e9",
  negative: "#ff8a3d",
  forward: "#2fc99a",
  backward: "#e878b5",
  diverging: ["#ff8a3d", "#262b35", "#56b4e9"],
};
const SYSTEM_QUERY = matchMedia("(prefers-color-scheme: dark)");

/** Follows the user's choice, or else JupyterLab's theme, or else the system's. */
export class Theme {
  choice = loadPreference("isDark", null);

  constructor(element, onChange) {
    this.element = element;
    this.onChange = onChange;
    SYSTEM_QUERY.addEventListener("change", onChange);
  }

  get isDark() {
    const { jpThemeLight } = document.body.dataset;
    return this.choice ?? (jpThemeLight ? jpThemeLight === "false" : SYSTEM_QUERY.matches);
  }

  toggleDarkMode() {
    savePreference("isDark", (this.choice = !this.isDark));
    this.onChange();
  }

  /** Set the custom properties of the element from `lightPalette`, and return the color map. */
  applyPalette(lightPalette) {
    const palette = { ...lightPalette, ...(this.isDark ? DARK_COLORS : {}) };
    for (const [name, color] of Object.entries(palette)) this.element.style.setProperty(`--${name}`, color);
    this.element.style.colorScheme = this.isDark ? "dark" : "light";
    return new ColorMap(palette);
  }
}
