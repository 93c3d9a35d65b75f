// The one place that names the rendering libraries.
import htm from "./vendor/htm.js";
import { h } from "./vendor/preact.js";

export const html = htm.bind(h);
export { createContext, Fragment, render } from "./vendor/preact.js";
export * from "./vendor/preact-hooks.js";
