// Where things are in a JSON text. JSON.parse keeps no positions, and each browser words its errors differently.
// A place is {start, end}, in the offsets that a textarea's selection uses.

const MAX_DEPTH = 200;
const SPACE = /[ \t\r\n]*/y;
const PLAIN = /[^"\\\u0000-\u001f]*/y;
const ESCAPE = /\\(["\\/bfnrt]|u[0-9a-fA-F]{4})/y;
const WORD = /[\w.+-]+/y;
const LITERAL = /^(true|false|null|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?)$/;

class Malformed extends Error {
  constructor(message, start, end) {
    super(message);
    this.place = { start, end };
  }
}

/** {tree, repeats} for a JSON object, where `repeats` are keys that a later one overrides; otherwise {error}. */
export function outline(text) {
  const repeats = [];
  let at = 0;

  function take(pattern) {
    pattern.lastIndex = at;
    const found = pattern.exec(text)?.[0] ?? "";
    at += found.length;
    return found;
  }

  function next() {
    take(SPACE);
    return text[at];
  }

  function expected(what) {
    const start = at;
    if (at >= text.length) {
      const end = text.trimEnd().length;
      return new Malformed(`the text ends too soon; expected ${what}`, Math.max(end - 1, 0), end);
    }
    const found = take(WORD) || String.fromCodePoint(text.codePointAt(at));
    const problem = ["/", "#"].includes(found) ? "JSON has no comments" : `expected ${what}, not ${shown(found)}`;
    return new Malformed(problem, start, start + found.length);
  }

  function string() {
    const start = at++;
    do take(PLAIN);
    while (take(ESCAPE));
    if (text[at] === "\\") throw new Malformed("unknown escape; write a backslash as \\\\", at, at + 1);
    if (at >= text.length || text[at] === "\n") throw new Malformed("this string has no closing quote", start, at);
    if (text[at] !== '"') throw new Malformed(`a string cannot hold ${shown(text[at])}; escape it`, at, at + 1);
    return { start, end: ++at };
  }

  function sequence(closer, readItem) {
    at++;
    while (next() !== closer) {
      readItem();
      if (next() === closer) break;
      if (next() !== ",") throw expected(`a comma or ${closer}`);
      const comma = at++;
      if (next() === closer) throw new Malformed(`remove the comma before ${closer}`, comma, comma + 1);
    }
    at++;
  }

  function member(members, depth) {
    if (next() !== '"') throw expected("a key in double quotes");
    const key = string();
    if (next() !== ":") throw expected("a colon");
    at++;
    const name = JSON.parse(text.slice(key.start, key.end));
    if (members.has(name)) repeats.push(members.get(name).key);
    members.set(name, { ...value(depth), key });
  }

  function value(depth) {
    const first = next();
    const start = at;
    if (depth > MAX_DEPTH) throw new Malformed("this is nested too deeply", at, at + 1);
    if (first === '"') return string();
    if (first === "{") {
      const members = new Map();
      sequence("}", () => member(members, depth + 1));
      return { start, end: at, members };
    }
    if (first === "[") {
      const items = [];
      sequence("]", () => items.push(value(depth + 1)));
      return { start, end: at, items };
    }
    if (LITERAL.test(take(WORD))) return { start, end: at };
    at = start;
    throw expected('a value, such as "text", 0.5, true or null');
  }

  try {
    if (next() !== "{") throw expected("an object, which starts with {");
    const tree = value(0);
    if (next() !== undefined) throw expected("nothing after the last }");
    return { tree, repeats };
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    return { error: { message: error.message, place: error.place } };
  }
}

function shown(found) {
  const code = found.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  return /^[\p{C}\p{Z}]/u.test(found) ? `the invisible character U+${code}` : found.slice(0, 30);
}

/** The place of a path such as `.role.guest[0]`, or of its nearest parent that the text has. */
export function locate(tree, path) {
  const { node } = descend(tree, path);
  const start = (node.key ?? node).start;
  // Of an object or a list, only the opening: marking all of it would hide the faults within.
  return { start, end: node.members || node.items ? node.start + 1 : node.end };
}

// A path does not quote its keys, and a key may hold dots or brackets, so each key that fits is tried.
function descend(node, rest) {
  const steps = node.members
    ? [...node.members].map(([name, child]) => [`.${name}`, child])
    : (node.items ?? []).map((child, index) => [`[${index}]`, child]);
  let best = { node, rest };
  for (const [step, child] of steps) {
    if (!rest.startsWith(step) || !["", ".", "["].includes(rest.charAt(step.length))) continue;
    const found = descend(child, rest.slice(step.length));
    if (found.rest.length < best.rest.length) best = found;
  }
  return best;
}

/** Both count from 1, and columns count characters. */
export function lineAndColumn(text, offset) {
  const lines = text.slice(0, offset).split("\n");
  return { line: lines.length, column: [...lines.at(-1)].length + 1 };
}
