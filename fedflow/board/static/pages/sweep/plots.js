// A sweep's scores, by trial and against one parameter.
import { Chart } from "../../results/chart.js";
import { categories, LINEAR, LOGARITHMIC } from "../../results/scales.js";
import { setQuery } from "../../router.js";
import { html, useMemo } from "../../ui.js";
import { Card } from "../../widgets/card.js";
import { formatValue } from "../../widgets/formats.js";

function byTrial(scored, direction) {
  const [x, y] = [scored.map(({ number }) => number), scored.map(({ score }) => score)];
  const better = direction === "maximize" ? Math.max : Math.min;
  let best = y[0];
  return [
    { name: "score", x, y, shape: "dots" },
    { name: "best so far", x, y: y.map((score) => (best = better(best, score))), shape: "steps" },
  ];
}

/** Listed values are evenly spaced, whatever they are. A range has the scale that it is drawn from. */
function byParameter(scored, path, space) {
  let [scale, place] = space.log_uniform ? [LOGARITHMIC, Math.log10] : [LINEAR, Number];
  if (Array.isArray(space)) {
    const values = space.every(Number.isFinite) ? space.toSorted((a, b) => a - b) : space;
    const texts = values.map((value) => JSON.stringify(value));
    [scale, place] = [categories(values.map(formatValue)), (value) => texts.indexOf(JSON.stringify(value))];
  }
  const points = scored.map(({ parameters, score }) => [place(parameters[path]), score]).sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  return { scale, lines: [{ name: "score", x: points.map(([x]) => x), y: points.map(([, y]) => y), shape: "dots" }] };
}

export function Plots({ sweep, trials, query }) {
  const paths = Object.keys(sweep.parameters);
  const path = paths.includes(query.parameter) ? query.parameter : paths[0];
  const plots = useMemo(() => {
    const scored = trials.filter(({ score }) => score !== null).sort((a, b) => a.number - b.number);
    return scored.length > 0 && [byTrial(scored, sweep.direction), byParameter(scored, path, sweep.parameters[path])];
  }, [trials, path]);
  if (!plots) return null;
  const chooser = html`<select aria-label="Parameter" value=${path}
    onChange=${(event) => setQuery({ parameter: event.target.value }, { replace: true })}>
    ${paths.map((each) => html`<option value=${each}>${each}</option>`)}
  </select>`;
  return html`<div class="results sweep-plots">
    <${Card} flush title="Score by trial">
      <${Chart} label="Trials" lines=${plots[0]} xLabel="trial" yLabel=${sweep.metric} />
    <//>
    <${Card} flush title="Score by parameter" actions=${chooser}>
      <${Chart} key=${path} label="Trials" ...${plots[1]} xLabel=${path} yLabel=${sweep.metric} />
    <//>
  </div>`;
}
