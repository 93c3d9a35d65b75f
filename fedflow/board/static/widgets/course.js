// How a component came to run, or not to.

/** Why a condition skipped it: its own, or that of an earlier component. Null if none did. */
export function whySkipped(component, components) {
  if (component.state !== "skipped") return null;
  const cut = new Set(components.filter(({ state, when }) => state === "skipped" && when).map(({ name }) => name));
  // A set's loop also visits what is added to it, and so follows each branch to its end.
  for (const name of cut) {
    for (const later of components) if (later.state === "skipped" && later.upstream.includes(name)) cut.add(later.name);
  }
  const source = component.upstream.find((name) => cut.has(name));
  if (source) return `${source} was skipped`;
  return component.when && `${component.when} was not met`;
}

/** Short lines for a node of the graph. */
export function captions(component, components) {
  const { when, retries, reused_from } = component;
  return [
    when ? `when ${when}` : whySkipped(component, components),
    retries > 0 && `${retries} ${retries === 1 ? "retry" : "retries"}`,
    reused_from && `reused from job …${reused_from.slice(-8)}`,
  ].filter(Boolean);
}
