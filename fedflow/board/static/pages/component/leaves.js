import { isNumber } from "../../numbers.js";

/** Nested settings as [dotted path, value] pairs. A list or an empty object is one value. */
export function leaves(settings, prefix = "") {
  return Object.entries(settings).flatMap(([name, value]) => {
    const nested = value !== null && typeof value === "object" && !Array.isArray(value) && Object.keys(value).length > 0;
    return nested && !isNumber(value) ? leaves(value, `${prefix}${name}.`) : [[prefix + name, value]];
  });
}
