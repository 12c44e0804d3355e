// Formatting of numbers and names for display.

import { isComputed } from "./math.js";

const LATIN_CHARACTER_EMS = 0.58;
const FIRST_WIDE_CHARACTER = "\u2e80"; // the CJK blocks start here

export const formatInteger = (value) => value.toLocaleString("en");
export const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Format `value` to `digits` significant digits. NaN gives an empty string. */
export function formatNumber(value, digits = 3) {
  if (!isComputed(value)) return "";
  const rounded = Number(value.toPrecision(digits));
  const magnitude = Math.abs(rounded);
  const text = magnitude && (magnitude < 1e-3 || magnitude >= 1e6) ? rounded.toExponential() : String(rounded);
  return text.replace("Infinity", "∞").replace("e+", "e").replaceAll("-", "−");
}

export const estimateWidthEms = (text) =>
  [...text].reduce((width, character) => width + (character >= FIRST_WIDE_CHARACTER ? 1 : LATIN_CHARACTER_EMS), 0);

/** Limit `text` to the width of `maxLength` Latin characters. Both ends stay, since names often differ only there. */
export function truncateMiddle(text, maxLength) {
  const fraction = ((maxLength + 0.5) * LATIN_CHARACTER_EMS) / estimateWidthEms(text);
  if (fraction >= 1) return text;
  const characters = [...text];
  const keptCount = Math.floor(fraction * characters.length) - 1;
  const prefix = characters.slice(0, Math.ceil(keptCount / 2));
  const suffix = characters.slice(characters.length - (keptCount >> 1));
  return [...prefix, "…", ...suffix].join("");
}
