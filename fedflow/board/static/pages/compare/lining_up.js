// Lines up the tasks of several jobs. `jobs` is a list of {index, label, tasks}, and every row has one cell for each job.

import { leaves } from "../component/leaves.js";

const member = (task) => `${task.role} ${task.party_id}`;

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

const tasksOf = (jobs) => jobs.flatMap(({ tasks }, job) => tasks.map((task) => ({ job, task })));

/** Rows of {component, members, path, cells}. A cell is JSON text, or null where the job has no such parameter. */
export function differences(jobs) {
  const rows = grouped(tasksOf(jobs), ({ task }) => [task.component, member(task)]).flatMap((alike) => {
    const { task: first } = alike[0];
    const tasks = jobs.map((_, job) => alike.find((other) => other.job === job)?.task);
    const settings = tasks.map((task) => new Map(task ? leaves(task.parameters) : []));
    const paths = new Set(settings.flatMap((values) => [...values.keys()]));
    const place = { component: first.component, member: member(first) };
    const modules = { ...place, path: "(module)", cells: tasks.map((task) => task?.module ?? null) };
    const parameters = [...paths].map((path) => ({
      ...place,
      path,
      cells: settings.map((values) => (values.has(path) ? JSON.stringify(values.get(path)) : null)),
    }));
    // That a job lacks a task is said once, in the module's row, and not again for each parameter.
    return [
      ...(new Set(modules.cells).size > 1 ? [modules] : []),
      ...parameters.filter(({ cells }) => new Set(cells.filter((_, job) => tasks[job])).size > 1),
    ];
  });
  return grouped(rows, ({ component, path, cells }) => [component, path, cells]).map((same) => ({
    ...same[0],
    members: same.map((row) => row.member),
  }));
}

function resultsOf(jobs, type) {
  return tasksOf(jobs).flatMap(({ job, task }) =>
    task.results.filter((result) => result.type === type).map((result) => ({ job, task, result })),
  );
}

/** What tells a result from the others of its job in the group, if there are any. */
function source(found, group) {
  const own = group.filter((other) => other.job === found.job);
  const aspects = [({ task }) => task.component, ({ result }) => result.subject, ({ task }) => member(task)];
  return aspects
    .filter((aspect) => new Set(own.map(aspect)).size > 1)
    .map((aspect) => aspect(found))
    .join(", ");
}

/** Rows of {name, split, cells}. Results meet by their own names, since two jobs may name a component differently. */
export function scores(jobs) {
  const all = resultsOf(jobs, "scores").flatMap((found) =>
    Object.entries(found.result.values).map(([name, value]) => ({ ...found, name, value })),
  );
  return grouped(all, ({ result, name }) => [result.name, result.split, name]).map((group) => ({
    name: group[0].name,
    split: group[0].result.split,
    cells: jobs.map((_, job) => {
      const own = group.filter((found) => found.job === job);
      const agreed = new Set(own.map((found) => found.value)).size === 1;
      return agreed ? [{ value: own[0].value, source: "" }] : own.map((found) => ({ value: found.value, source: source(found, group) }));
    }),
  }));
}

/** A list of {key, result, lines}: the first result of a kind, and every job's lines of that kind. */
export function curves(jobs) {
  const kind = ({ result }) => [result.name, result.split, result.x_label, result.y_label];
  return grouped(resultsOf(jobs, "curve"), kind).map((all) => {
    // Members of one job often report the very same curve.
    const group = grouped(all, ({ job, result }) => [job, result]).map(([first]) => first);
    const lines = group.flatMap((found) => {
      const series = Object.entries(found.result.series);
      return series.map(([name, y]) => ({
        name: [jobs[found.job].label, source(found, group), series.length > 1 && name].filter(Boolean).join(", "),
        colour: jobs[found.job].index,
        x: found.result.x,
        y,
      }));
    });
    return { key: JSON.stringify(kind(group[0])), result: group[0].result, lines };
  });
}
