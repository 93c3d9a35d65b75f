// The address after "#" is the whole state of a view, so that it survives a reload and the back button.
import { useLayoutEffect, useState } from "./ui.js";

/** "?a=1", or nothing. Null, undefined and empty values are left out. */
export function queryString(query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => (value ?? "") !== "")).toString();
  return text && `?${text}`;
}

function parse(hash) {
  const [, path, query] = hash.match(/^#?([^?]*)\??(.*)$/s);
  return { path: path || "/", query: Object.fromEntries(new URLSearchParams(query)) };
}

export const link = (path, query) => `#${path}${queryString(query)}`;

export function go(path, query, { replace = false } = {}) {
  const target = link(path, query);
  if (target === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", target);
  dispatchEvent(new Event("hashchange"));
}

/** Change some of the query, and keep the rest. */
export function setQuery(changes, options) {
  const { path, query } = parse(location.hash);
  go(path, { ...query, ...changes }, options);
}

export function useRoute() {
  const [, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return parse(location.hash);
}
