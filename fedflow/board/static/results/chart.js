// A line chart. A line is {name, x, y, colour?}; lines that share a colour still differ in dash and marker.
// With a `shape` of "steps" it holds each value until the next, and with "dots" it has only its points.

import { html, useLayoutEffect, useMemo, useRef, useState } from "../ui.js";
import { formatNumber } from "../widgets/formats.js";
import { axis } from "./axis.js";
import { LINEAR } from "./scales.js";

const HEIGHT = 250;
const [TOP, RIGHT, BOTTOM] = [10, 16, 24];
const DIGIT_WIDTH = 7;
const COLOURS = 8;
const DASHES = ["none", "7 4", "1 4", "10 4 1 4", "3 3"];
const MARKERS = [
  "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  "M-3.5-3.5h7v7h-7z",
  "M0-4.5 4.5 3.5h-9z",
  "M0-5 5 0 0 5-5 0z",
  "M0 4.5 4.5-3.5h-9z",
  "M-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
  "M-3.5-4.5 4.5 0-3.5 4.5z",
];

export function Chart({ label, lines, xLabel, yLabel, diagonal, scale = LINEAR }) {
  const frame = useRef();
  const width = useWidth(frame);
  const plot = useMemo(() => layOut(lines, width, scale), [lines, width, scale]);
  const [pointed, point] = useState(null);
  const cursor = pointed && pointed.index < lines[pointed.line]?.x.length ? pointed : null;

  // Without a cursor a screen reader gets the end, which is the news while a curve grows.
  const reading = cursor ?? { line: 0, index: lines[0].x.length - 1 };
  const x = lines[reading.line].x[reading.index];
  const indexes = lines.map((line) => (line.x === lines[reading.line].x ? reading.index : indexAt(line.x, x)));
  const values = lines.map((line, n) => (indexes[n] === null ? "none" : formatNumber(line.y[indexes[n]])));
  const spoken = [`${xLabel} ${scale.format(x)}`, ...lines.map((line, n) => `${line.name} ${values[n]}`)].join(", ");

  function onPointer(event) {
    const box = frame.current.getBoundingClientRect();
    point(nearest(lines, plot, event.clientX - box.left, event.clientY - box.top));
  }
  function onKeyDown(event) {
    const next = event.altKey || event.ctrlKey || event.metaKey ? null : moved(lines, reading, event.key);
    if (!next) return;
    event.preventDefault();
    point(next);
  }

  return html`<div class="chart">
    <div class="chart-label">${yLabel}</div>
    <div
      ref=${frame}
      class="chart-plot"
      role="slider"
      tabindex="0"
      aria-label=${`${label}: ${yLabel} by ${xLabel}`}
      aria-valuemin="1"
      aria-valuemax=${lines[reading.line].x.length}
      aria-valuenow=${reading.index + 1}
      aria-valuetext=${spoken}
      onPointerMove=${onPointer}
      onPointerDown=${onPointer}
      onPointerLeave=${(event) => event.pointerType === "mouse" && point(null)}
      onFocus=${() => point(reading)}
      onBlur=${() => point(null)}
      onKeyDown=${onKeyDown}
    >
      <svg width=${width} height=${HEIGHT} aria-hidden="true">
        <${Axes} plot=${plot} diagonal=${diagonal} />
        ${plot.paths.map((path, n) => html`<${Stroke} n=${n} ...${lines[n]} path=${path} />`)}
        ${cursor && html`<path class="chart-cursor" d=${`M${plot.left(x)} ${TOP}V${HEIGHT - BOTTOM}`} />`}
        ${lines.map((line, n) => {
          const index = cursor ? indexes[n] : line.shape ? null : line.x.length - 1;
          return index !== null && html`<${Marker} n=${n} colour=${line.colour} x=${plot.left(line.x[index])} y=${plot.top(line.y[index])} />`;
        })}
      </svg>
    </div>
    <div class="chart-label chart-x">${xLabel} <output aria-live="off">${cursor && scale.format(x)}</output></div>
    <ul class="chart-legend">
      ${lines.map(
        (line, n) => html`<li>
          <svg width="38" height="12" aria-hidden="true">
            <${Stroke} n=${n} ...${line} path=${line.shape === "dots" ? "M32 6h0" : "M1 6H32"} />
            ${!line.shape && html`<${Marker} n=${n} colour=${line.colour} x="32" y="6" />`}
          </svg>
          <span>${line.name}</span>
          <output aria-live="off">${cursor && values[n]}</output>
        </li>`,
      )}
      ${diagonal &&
      html`<li>
        <svg width="38" height="12" aria-hidden="true"><path class="chart-chance" d="M1 6H37" /></svg>
        <span>chance</span>
      </li>`}
    </ul>
  </div>`;
}

function Axes({ plot: { across, up, left, top }, diagonal }) {
  const [from, to] = [Math.max(across.low, up.low), Math.min(across.high, up.high)];
  return html`<g>
    ${up.ticks.map(
      ({ value, label }) => html`
        <path class="chart-grid" d=${`M${left(across.low)} ${top(value)}H${left(across.high)}`} />
        <text x=${left(across.low) - 8} y=${top(value) + 4} text-anchor="end">${label}</text>
      `,
    )}
    ${across.ticks.map(
      ({ value, label }) => html`
        <path class="chart-grid" d=${`M${left(value)} ${TOP}V${HEIGHT - BOTTOM + 4}`} />
        <text x=${left(value)} y=${HEIGHT - 6} text-anchor="middle">${label}</text>
      `,
    )}
    ${diagonal && from < to && html`<path class="chart-chance" d=${`M${left(from)} ${top(from)} ${left(to)} ${top(to)}`} />`}
  </g>`;
}

function Stroke({ n, colour = n, shape, path }) {
  const dots = shape === "dots";
  return html`<path class="chart-line chart-colour-${(colour % COLOURS) + 1} ${dots ? "chart-dots" : ""}"
    stroke-dasharray=${dots ? "none" : DASHES[n % DASHES.length]} d=${path} />`;
}

function Marker({ n, colour = n, x, y }) {
  const shape = MARKERS[n % MARKERS.length];
  return html`<path class="chart-marker chart-colour-${(colour % COLOURS) + 1}" transform="translate(${x} ${y})" d=${shape} />`;
}

function useWidth(element) {
  const [width, setWidth] = useState(300);
  useLayoutEffect(() => {
    const measure = () => element.current?.clientWidth && setWidth(element.current.clientWidth);
    const observer = new ResizeObserver(measure);
    observer.observe(element.current);
    measure();
    return () => observer.disconnect();
  }, []);
  return width;
}

function layOut(lines, width, scale) {
  const across = scale.axis(lines.map((line) => line.x), Math.max(2, width / 80));
  const up = axis(lines.map((line) => line.y), 5);
  const margin = 12 + DIGIT_WIDTH * Math.max(...up.ticks.map((tick) => tick.label.length));
  const room = width - margin - Math.max(RIGHT, (DIGIT_WIDTH * across.ticks.at(-1).label.length) / 2);
  const left = (x) => margin + across.share(x) * room;
  const top = (y) => HEIGHT - BOTTOM - up.share(y) * (HEIGHT - TOP - BOTTOM);
  const paths = lines.map(({ x, y, shape }) => trace(x.map((_, i) => [left(x[i]).toFixed(1), top(y[i]).toFixed(1)]), shape));
  return { across, up, left, top, paths };
}

function trace(points, shape) {
  if (shape === "dots") return points.map(([x, y]) => `M${x} ${y}h0`).join("");
  return points.map(([x, y], i) => (i === 0 ? `M${x} ${y}` : shape === "steps" ? `H${x}V${y}` : ` ${x} ${y}`)).join("");
}

/** The point nearest to the pointer. Height counts for little, so that sweeping sideways reads along a line. */
function nearest(lines, { left, top }, pointerX, pointerY) {
  let [best, least] = [null, Infinity];
  lines.forEach(({ x, y }, line) => {
    x.forEach((_, index) => {
      const distance = Math.abs(left(x[index]) - pointerX) + Math.abs(top(y[index]) - pointerY) / 20;
      if (distance < least) [best, least] = [{ line, index }, distance];
    });
  });
  return best;
}

/** A line's last point at or before `x`, or null where the line does not reach. */
function indexAt(xs, x) {
  let best = null;
  xs.forEach((value, index) => {
    if (value <= x && (best === null || value >= xs[best])) best = index;
  });
  return xs.some((value) => value >= x) ? best : null;
}

/** Left and right move along a line; up and down move to another line. */
function moved(lines, { line, index }, key) {
  const turn = { ArrowUp: lines.length - 1, ArrowDown: 1 }[key];
  if (turn !== undefined) {
    const other = (line + turn) % lines.length;
    const same = lines[other].x === lines[line].x;
    return { line: other, index: same ? index : (indexAt(lines[other].x, lines[line].x[index]) ?? 0) };
  }
  const count = lines[line].x.length;
  const leap = Math.ceil(count / 10);
  const step = { ArrowLeft: -1, ArrowRight: 1, PageDown: -leap, PageUp: leap, Home: -count, End: count }[key];
  return step && { line, index: Math.min(count - 1, Math.max(0, index + step)) };
}
