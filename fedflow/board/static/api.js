// Every request to /api/v1. Paths are relative to it, such as "/jobs".
import { parseExact } from "./numbers.js";
import { queryString } from "./router.js";
import { useCallback, useEffect, useLayoutEffect, useRef, useState } from "./ui.js";

const RETRY_MS = 2000;
const READ_TIMEOUT_MS = 30000;
// Another site's page cannot set this header, so the server takes it as proof against a forged request.
const HEADERS = { "X-Requested-With": "fedflow" };

/** Fires "away" when the server does not answer, "answered" when it does, and "signed-out" on a 401. */
const connection = new EventTarget();

/** Fires "changed", for what is shown elsewhere and is now out of date, such as the count of approvals. */
export const announce = () => connection.dispatchEvent(new Event("changed"));

export function useConnection(name, listener) {
  useLayoutEffect(() => {
    connection.addEventListener(name, listener);
    return () => connection.removeEventListener(name, listener);
  });
}

/** `status` is 0 when the server did not answer. */
export class ApiError extends Error {
  constructor(status, { code, message, faults = [] }) {
    super(message);
    Object.assign(this, { status, code, faults });
  }
}

function unreachable() {
  connection.dispatchEvent(new Event("away"));
  return new ApiError(0, { code: "unreachable", message: "The server does not answer. Check that it is running." });
}

function interpret(status, text, parse = JSON.parse) {
  let body;
  try {
    body = text ? parse(text) : null;
  } catch {
    // Not the site's own reply: a proxy's, for one.
  }
  if (status === 0 || (status >= 502 && !body?.error)) throw unreachable();
  connection.dispatchEvent(new Event(status === 401 ? "signed-out" : "answered"));
  if (status < 400 && body !== undefined) return body;
  const unexpected = { code: "unexpected", message: `The reply (HTTP ${status}) is not fedflow's. Check the proxy.` };
  throw new ApiError(status, body?.error ?? unexpected);
}

export const href = (path, query) => `api/v1${path}${queryString(query)}`;

async function request(url, options, parse) {
  let reply, text;
  try {
    reply = await fetch(url, { cache: "no-store", ...options, headers: { ...HEADERS, ...options.headers } });
    text = await reply.text();
  } catch {
    throw unreachable();
  }
  return interpret(reply.status, text, parse);
}

export const get = (path, query, parse) => request(href(path, query), { signal: AbortSignal.timeout(READ_TIMEOUT_MS) }, parse);

export function send(method, path, body, headers = {}) {
  if (body === undefined) return request(href(path), { method, headers });
  const json = { "Content-Type": "application/json" };
  return request(href(path), { method, headers: { ...json, ...headers }, body: JSON.stringify(body) });
}

/** PUT a file. `onProgress` gets the fraction sent, which fetch cannot report. */
export async function upload(path, file, query, onProgress) {
  const transfer = new XMLHttpRequest();
  transfer.open("PUT", href(path, query));
  for (const header of Object.entries({ ...HEADERS, "Content-Type": "application/octet-stream" })) {
    transfer.setRequestHeader(...header);
  }
  transfer.upload.onprogress = (event) => onProgress?.(event.total ? event.loaded / event.total : 0);
  await new Promise((resolve) => {
    transfer.onloadend = resolve;
    transfer.send(file);
  });
  return interpret(transfer.status, transfer.responseText);
}

/**
 * Read `path` (nothing while it is null), and again `every` so many ms: a number, or a function of the data
 * that gives null to stop. It pauses in a hidden tab and retries while the server is away; the last data stays
 * through an error. With `keep`, it also stays while another path or query loads. With `exact`, numbers are read
 * by `parseExact`.
 */
export function useApi(path, query, { every = null, keep = false, exact = false } = {}) {
  const url = path && href(path, query);
  const [state, setState] = useState({});
  const [round, setRound] = useState(0);
  const pace = useRef();
  pace.current = every;

  useEffect(() => {
    if (!url) return;
    let live = true;
    let timer, data;
    const whenVisible = () =>
      document.hidden ? document.addEventListener("visibilitychange", read, { once: true }) : read();
    async function read() {
      let error;
      try {
        data = await get(path, query, exact ? parseExact : JSON.parse);
      } catch (caught) {
        error = caught;
      }
      if (!live) return;
      setState((last) => ({ url, error, data: error && last.url === url ? last.data : data }));
      let pause = pace.current;
      if (typeof pause === "function") pause = data === undefined ? RETRY_MS : pause(data);
      if (error && (error.status === 0 || error.status >= 500)) pause = RETRY_MS;
      if (pause) timer = setTimeout(whenVisible, pause);
    }
    read();
    return () => {
      live = false;
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", read);
    };
  }, [url, round]);

  const reload = useCallback(() => setRound((count) => count + 1), []);
  const current = state.url === url;
  return {
    data: current || keep ? state.data : undefined,
    error: current ? state.error : undefined,
    loading: Boolean(url) && !current,
    reload,
  };
}
