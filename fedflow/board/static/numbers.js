// JSON that keeps its numbers as they were written. JSON.parse alone turns 1.0 into 1, and rounds a long seed.

const altered = (value, context) => typeof value === "number" && JSON.rawJSON && String(value) !== context.source;

/** A number that would not come back the same is opaque: only JSON.stringify can read it. */
export const parseExact = (text) =>
  JSON.parse(text, (_, value, context) => (altered(value, context) ? JSON.rawJSON(context.source) : value));

export const isNumber = (value) => typeof value === "number" || Boolean(JSON.isRawJSON?.(value));
