// The texts being edited. They are kept for the tab, so they survive a reload and do not outlive the visit.
import { useLayoutEffect, useState } from "../../ui.js";

const STORAGE_KEY = "fedflow.draft";

// crypto.randomUUID is missing on plain HTTP.
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

function stored() {
  const blank = { conf: "", dsl: "", options: {}, origin: null, edited: false, previous: null, key: newKey() };
  try {
    return { ...blank, ...JSON.parse(sessionStorage.getItem(STORAGE_KEY)) };
  } catch {
    return blank;
  }
}

function store(draft) {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(draft));
    return true;
  } catch {
    sessionStorage.removeItem(STORAGE_KEY);
    return false;
  }
}

/**
 * `origin` names the example or job that the draft began as. `key` is the idempotency key: it changes with the
 * texts, with the options and after a submit, so that trying again after a lost reply cannot make a second job.
 */
export function useDraft() {
  const [draft, setDraft] = useState(stored);
  const [kept, setKept] = useState(true);
  useLayoutEffect(() => setKept(store(draft)), [draft]);
  const change = (changes) => setDraft((last) => ({ ...last, ...changes(last), key: newKey() }));
  const own = ({ conf, dsl, edited, previous }) => (edited && (conf || dsl) ? { conf, dsl } : previous);
  return {
    ...draft,
    kept,
    edit: (texts) => change(() => ({ ...texts, edited: true })),
    setOptions: (changes) => change((last) => ({ options: { ...last.options, ...changes } })),
    replace: (texts, origin) => change((last) => ({ ...texts, origin, edited: false, previous: own(last) })),
    restore: () => change((last) => ({ ...last.previous, origin: null, edited: true, previous: null })),
    // Straight to storage, because the page may be gone by the time that the reply comes.
    spend() {
      const latest = stored();
      if (latest.key === draft.key) store({ ...latest, options: {}, origin: null, edited: false, previous: null, key: newKey() });
    },
  };
}
