import { html, useLayoutEffect, useMemo, useRef, useState } from "../ui.js";
import { Graph as Dagre, layout } from "../vendor/dagre.js";
import { captions } from "./course.js";
import { formatDuration, shorten } from "./formats.js";
import { Icon } from "./icon.js";

const NODE_WIDTH = 244;
const LINE_LETTERS = 23;
const CAPTION_HEIGHT = 16;
const SMALLEST_READABLE_SCALE = 0.8;
// A graph wider than this asks its page for the full width.
const WIDE = 1000;

/** Nodes in reading order, which is also the order of the tab key. A long name gets a second line. */
function arrange(components) {
  const graph = new Dagre().setGraph({ nodesep: 18, edgesep: 12, ranksep: 28, marginx: 16, marginy: 16 });
  // The colon keeps a name such as "constructor" from meeting an object's own properties.
  for (const { name, lines } of components) {
    const height = (name.length > LINE_LETTERS ? 62 : 46) + CAPTION_HEIGHT * lines.length;
    graph.setNode(`:${name}`, { name, width: NODE_WIDTH, height });
  }
  for (const { name, upstream } of components) for (const source of upstream) graph.setEdge(`:${source}`, `:${name}`, {});
  layout(graph);
  return {
    width: graph.graph().width,
    height: graph.graph().height,
    nodes: graph.nodes().map((id) => graph.node(id)).sort((a, b) => a.y - b.y || a.x - b.x),
    edges: graph.edges().map((edge) => curve(graph.node(edge.v), graph.edge(edge).points, graph.node(edge.w))),
  };
}

/** From the foot of one node to the head of another, through the gaps that the layout left, with an arrowhead. */
function curve(source, route, target) {
  const passes = route.slice(2, -2).filter((_, index) => index % 2 === 0);
  const stops = [
    ...passes.map(({ x, y }) => ({ x, top: y - 23, foot: y + 23 })),
    { x: target.x, top: target.y - target.height / 2 - 6, foot: target.y - target.height / 2 - 1 },
  ];
  let [x, y] = [source.x, source.y + source.height / 2];
  let path = `M${x} ${y}`;
  for (const stop of stops) {
    const middle = (y + stop.top) / 2;
    path += `C${x} ${middle} ${stop.x} ${middle} ${stop.x} ${stop.top}V${stop.foot}`;
    [x, y] = [stop.x, stop.foot];
  }
  return `${path}m-3.5 -4l3.5 4l3.5 -4`;
}

/** A job's `components`, each a link to `linkTo(name)`. `current` names one to mark and bring into view. */
export function Graph({ components: given, linkTo, current }) {
  const components = given.map((component) => ({ ...component, lines: captions(component, given) }));
  const shape = JSON.stringify(components.map(({ name, upstream, lines }) => [name, upstream, lines.length]));
  const { width, height, nodes, edges } = useMemo(() => arrange(components), [shape]);
  const frame = useRef();
  const [room, setRoom] = useState();
  const [whole, setWhole] = useState(false);
  useLayoutEffect(() => {
    const { parentElement } = frame.current;
    const measure = () =>
      setRoom({ width: parentElement.clientWidth, height: parseFloat(getComputedStyle(frame.current).maxHeight) });
    measure();
    addEventListener("resize", measure);
    return () => removeEventListener("resize", measure);
  }, []);
  const fitting = room ? Math.min(1, room.width / width, room.height / height) : 1;
  const readable = Math.max(room ? Math.min(1, room.width / width) : 1, SMALLEST_READABLE_SCALE);
  const scale = whole || fitting >= SMALLEST_READABLE_SCALE ? fitting : readable;

  // Only on opening: following a running job would fight the reader's own scrolling.
  useLayoutEffect(() => {
    const lively = components.find(({ state }) => ["failed", "running"].includes(state));
    const node = nodes.find(({ name }) => name === (current ?? lively?.name)) ?? nodes[0];
    const { clientWidth, clientHeight } = frame.current;
    frame.current.scrollTo(node.x * scale - clientWidth / 2, node.y * scale - clientHeight / 2);
  }, [current, scale, room?.width]);

  const byName = new Map(components.map((component) => [component.name, component]));
  function draw(node) {
    const { name, module, state, upstream, lines, elapsed_seconds: seconds } = byName.get(node.name);
    const [left, top] = [node.x - node.width / 2, node.y - node.height / 2];
    return html`<a key=${name} class="node state-${state}" href=${linkTo(name)} aria-current=${name === current ? "true" : null}
      title="${name} (${module})${upstream.length ? `, after ${upstream.join(", ")}` : ""}"
      style=${{ left: `${left}px`, top: `${top}px`, width: `${node.width}px`, height: `${node.height}px` }}>
      <${Icon} name=${state} />
      <strong>${shorten(name, 2 * LINE_LETTERS)}</strong>
      <small><span>${module}</span><span>${state}${seconds !== null && ` ${formatDuration(seconds)}`}</span></small>
      ${lines.map((line) => html`<small class="node-caption" title=${line}>${line}</small>`)}
    </a>`;
  }
  return html`<div class="graph ${width > WIDE ? "graph-wide" : ""}">
    ${fitting < SMALLEST_READABLE_SCALE &&
    html`<div class="graph-zoom">
      <span class="muted">${nodes.length} components${whole ? "" : "; scroll to see the rest"}</span>
      <button class="link" onClick=${() => setWhole(!whole)}>${whole ? "Zoom in" : "Fit all"}</button>
    </div>`}
    <nav class="scroll" aria-label="Components" ref=${frame}>
      <div class="graph-size" style=${{ width: `${Math.floor(width * scale)}px`, height: `${Math.floor(height * scale)}px` }}>
        <div class="graph-sheet" style=${{ transform: `scale(${scale})` }}>
          <svg width=${width} height=${height} aria-hidden="true">${edges.map((path) => html`<path d=${path} />`)}</svg>
          ${nodes.map(draw)}
        </div>
      </div>
    </nav>
  </div>`;
}
