// Color scales over the palette of neurosim.plot, and raster images. A color is an [r, g, b] array.

import { createHtml } from "./dom.js";
import { clamp } from "./math.js";

const parseHexColor = (hex) => [1, 3, 5].map((offset) => parseInt(hex.slice(offset, offset + 2), 16));

export class ColorMap {
  constructor(palette) {
    const [negative, zero, positive] = palette.diverging.map(parseHexColor);
    this.negative = negative;
    this.zero = zero;
    this.positive = positive;
    this.classColors = palette.classes.map(parseHexColor);
  }

  /** Interpolate from the color of zero, at `fraction` 0, to `color`, at `fraction` 1. */
  interpolateColor(color, fraction) {
    return this.zero.map((zero, channel) => Math.round(zero + (color[channel] - zero) * clamp(fraction || 0, 0, 1)));
  }

  /** Return the color of a `value` in [−1, 1]. */
  getDivergingColor(value) {
    return this.interpolateColor(value < 0 ? this.negative : this.positive, Math.abs(value));
  }

  getClassColor(classIndex) {
    return this.classColors[classIndex % this.classColors.length];
  }
}

export const toCssColor = (color) => `rgb(${color})`;

/** Return the data URL of an image whose pixels, in row-major order, are `getColor(index)`. Null gives white. */
export function createImageUrl(width, height, getColor) {
  const image = new ImageData(width, height);
  image.data.fill(255);
  for (let index = 0; index < width * height; index++) image.data.set(getColor(index) ?? [], 4 * index);
  const canvas = createHtml("canvas", { width, height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas.toDataURL();
}
