// How a chart's x is laid out and read. A scale is {axis(lists, wanted), format(x)}.
import { formatNumber, shorten } from "../widgets/formats.js";
import { axis, extent } from "./axis.js";

const LETTERS_PER_TICK = 12;

export const LINEAR = { axis, format: formatNumber };

/** From `low` to `high`, with a tick on as many of the whole numbers as fit. */
function spaced(low, high, wanted, label) {
  const [first, last] = [Math.ceil(low), Math.floor(high)];
  const step = Math.ceil((last - first + 1) / Math.floor(wanted));
  const values = Array.from({ length: Math.floor((last - first) / step) + 1 }, (_, index) => first + index * step);
  return { low, high, ticks: values.map((value) => ({ value, label: label(value) })), share: (x) => (x - low) / (high - low) };
}

/** For an x that is a power of ten's exponent. */
export const LOGARITHMIC = {
  format: (x) => formatNumber(10 ** x),
  axis(lists, wanted) {
    const [low, high] = extent(lists);
    const first = Math.floor(low);
    return spaced(first, Math.max(Math.ceil(high), first + 1), wanted + 1, (power) => formatNumber(Number(`1e${power}`)));
  },
};

/** For an x that is an index into `names`. */
export const categories = (names) => ({
  format: (x) => names[x],
  axis: (_, wanted) => spaced(-0.5, names.length - 0.5, wanted, (x) => shorten(names[x], LETTERS_PER_TICK)),
});
