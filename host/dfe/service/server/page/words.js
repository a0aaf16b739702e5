// Numbers as text.

const COMPACT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const PREFIXES = [
  [1e9, " G"],
  [1e6, " M"],
  [1e3, " k"],
  [0, ""],
];
const UNITS = [
  [86_400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
];

/** In at most two units: "40 ms", "7.5 s", "2 min 30 s". */
export function duration(seconds) {
  if (seconds > 0 && seconds < 0.9995) return `${Math.max(Math.round(seconds * 1000), 1)} ms`;
  if (seconds < 59.95) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds);
  const first = UNITS.findIndex(([size]) => whole >= size);
  const [[large, largeName], [small, smallName]] = UNITS.slice(first);
  const rest = Math.floor((whole % large) / small);
  return `${Math.floor(whole / large)} ${largeName}${rest ? ` ${rest} ${smallName}` : ""}`;
}

export function rate(perSecond) {
  const [size, prefix] = PREFIXES.find(([least]) => perSecond >= least);
  return `${COMPACT.format(perSecond / (size || 1))}${prefix}/s`;
}

/** Its name, or else "board" and its number. */
export const boardLabel = ({ id, name }, word = "Board") => name ?? `${word} ${id}`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
