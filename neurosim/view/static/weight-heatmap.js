import { createImageUrl } from "./colors.js";
import { createHtml, createSvg, toSvgPoint } from "./dom.js";
import { formatInteger } from "./format.js";
import { getMaxAbs } from "./math.js";

/** Return a heatmap of the weights of `links`. It has the layout of their sources if those share one box. */
export function createWeightHeatmap(page, links) {
  const { network, colorMap, frame } = page;
  const sources = links.map((link) => network.neurons[network.source[link]]);
  const isInOneBox = sources.every(({ cell, box }) => cell && box === sources[0].box);
  const columnCount = Math.max(12, Math.ceil(Math.sqrt(links.length)));
  const coordinates = sources.map(({ x, y, cell }, index) =>
    isInOneBox ? [x / cell, y / cell] : [index % columnCount, Math.floor(index / columnCount)],
  );
  const [xs, ys] = [0, 1].map((axis) => {
    const origin = coordinates.reduce((min, point) => Math.min(min, point[axis]), Infinity);
    return coordinates.map((point) => Math.round(point[axis] - origin));
  });
  const [width, height] = [getMaxAbs(xs, 0) + 1, getMaxAbs(ys, 0) + 1];
  const linkByPixel = new Map(links.map((link, index) => [ys[index] * width + xs[index], link]));
  const weights = links.map((link) => frame.weights[link]);
  const maxWeight = getMaxAbs(weights, Number.MIN_VALUE);
  const href = createImageUrl(width, height, (pixel) =>
    linkByPixel.has(pixel) ? colorMap.getDivergingColor(frame.weights[linkByPixel.get(pixel)] / maxWeight) : null,
  );
  const findLink = (event) => {
    const { x, y } = toSvgPoint(event.target, event);
    return linkByPixel.get(Math.floor(y) * width + Math.floor(x)) ?? null;
  };
  const image = createSvg("image", {
    href,
    width,
    height,
    onpointermove: (event) => page.highlightLink(findLink(event)),
    onpointerleave: () => page.highlightLink(null),
    onclick: (event) => page.selectLink(findLink(event)),
  });
  const style = `max-height: ${20 * height}px; min-height: ${Math.min(20 * height, 60)}px`;
  return [
    createHtml("span.note", {}, `${formatInteger(links.length)} weights lead in; click one`),
    createSvg("svg.weight-heatmap", { viewBox: `0 0 ${width} ${height}`, style }, image),
  ];
}
