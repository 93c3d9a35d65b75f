// An axis that starts and ends on round numbers, with ticks at 1, 2 or 5 times a power of ten.

// Absorbs the error of dividing binary fractions, so that 0.3 / 0.1 counts as 3.
const SLACK = 1e-9;

/** The least and greatest of lists that may be too long to spread into arguments. */
export function extent(lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return [low, high];
}

/** Covers the values with about `wanted` steps. `share(value)` is 0 at the axis's start and 1 at its end. */
export function axis(lists, wanted) {
  let [low, high] = extent(lists);
  const size = Math.max(Math.abs(low), Math.abs(high));
  if (high - low <= size * SLACK) {
    const margin = size / 2 || 1;
    [low, high] = [low === 0 ? 0 : low - margin, high + margin];
  }
  const counted = high - low > 1 && lists.every((list) => list.every(Number.isInteger));
  const step = Math.max(roundStep((high - low) / wanted), counted ? 1 : 0);
  const [first, last] = [Math.floor(low / step + SLACK), Math.ceil(high / step - SLACK)];
  const label = labeller(step, Math.max(Math.abs(first), Math.abs(last)) * step);
  return {
    low: first * step,
    high: last * step,
    ticks: Array.from({ length: last - first + 1 }, (_, index) => {
      const value = (first + index) * step;
      return { value, label: value === 0 ? "0" : label(value) };
    }),
    share: (value) => (value / step - first) / (last - first),
  };
}

function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * [1, 2, 5, 10].find((factor) => rough <= factor * power * 1.42);
}

function labeller(step, largest) {
  const power = (value) => Math.floor(Math.log10(value) + SLACK);
  if (largest >= 1e7 || largest < 1e-3) return (value) => value.toExponential(power(largest) - power(step));
  return (value) => value.toFixed(Math.max(0, -power(step)));
}
