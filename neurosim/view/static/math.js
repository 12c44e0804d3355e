// Numeric helpers for scales and axes.

/** Python sends NaN for a value that has not been computed yet. */
export const isComputed = (value) => !Number.isNaN(value);
export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

/** Return the largest finite |value| in `values`, or `lowerBound` if that is larger. */
export const getMaxAbs = (values, lowerBound) =>
  values.reduce((max, value) => (Number.isFinite(value) ? Math.max(max, Math.abs(value)) : max), lowerBound);

/** Return about `count` ticks from `min` to `max`, at multiples of 1, 2 or 5 times a power of ten. */
export function computeTicks(min, max, count) {
  const minStep = (max - min) / count;
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((candidate) => candidate >= minStep);
  const first = Math.ceil(min / step);
  return Array.from({ length: Math.floor(max / step + 1e-9) - first + 1 }, (_, index) => (first + index) * step);
}

/** Return the linear function that maps [domainStart, domainEnd] to [rangeStart, rangeEnd]. */
export const createScale = (domainStart, domainEnd, rangeStart, rangeEnd) => (value) =>
  rangeStart + ((value - domainStart) / (domainEnd - domainStart)) * (rangeEnd - rangeStart);
