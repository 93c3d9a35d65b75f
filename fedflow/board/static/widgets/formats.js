// Times and numbers as text. A missing value is a dash.
const orDash = (format) => (value) => (value === null || value === undefined ? "–" : format(value));
const two = (number) => String(number).padStart(2, "0");

export const formatCount = orDash((count) => count.toLocaleString("en"));

/** A whole number in full, and any other to four significant digits or one decimal. */
export const formatNumber = orDash((value) => {
  if (typeof value !== "number" || Number.isInteger(value)) return String(value);
  if (Math.abs(value) >= 1000) return value.toFixed(1);
  return Math.abs(value) < 1e-4 ? value.toExponential(2) : String(Number(value.toPrecision(4)));
});

/** Such as "1 job" or "2 jobs". */
export const formatAmount = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A parameter's value, which may be any JSON. */
export const formatValue = (value) => (typeof value === "object" ? JSON.stringify(value) : formatNumber(value));

export const formatDuration = orDash((seconds) => {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
  return `${Math.floor(whole / 86400)} d ${Math.floor((whole % 86400) / 3600)} h`;
});

export const formatBytes = orDash((bytes) => {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
});

/** Cut from the middle, since names in one job often differ only at the end. */
export function shorten(name, longest) {
  const half = Math.floor((longest - 1) / 2);
  return name.length <= longest ? name : `${name.slice(0, half)}…${name.slice(-half)}`;
}

/** The last two, since most jobs begin with the same modules. */
export const formatModules = (modules) => `${modules.slice(-2).join(", ")}${modules.length > 2 ? ` +${modules.length - 2}` : ""}`;

/** In the browser's time zone. */
export const formatTime = orDash((iso) => {
  const time = new Date(iso);
  const day = [time.getFullYear(), time.getMonth() + 1, time.getDate()].map(two).join("-");
  return `${day} ${[time.getHours(), time.getMinutes(), time.getSeconds()].map(two).join(":")}`;
});

/** A grant of a whole namespace has no name. */
export const formatTable = ({ namespace, name }) => (name === null ? `the namespace ${namespace}` : `${namespace}.${name}`);
