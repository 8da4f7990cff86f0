// @ts-check
// Numbers and times as people read them.

const decimal = new Intl.NumberFormat('en', {maximumFractionDigits: 2});
const rough = new Intl.NumberFormat('en', {maximumSignificantDigits: 3});

export const none = '–';

/** In the order in which they are listed, and in which a bar shows them. */
export const states = /** @type {const} */ (['succeeded', 'failed', 'cancelled', 'skipped', 'running', 'waiting']);

/** @param {number} n */
export const number = (n) => decimal.format(n);

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {import('./types.js').Counts} counts */
export const total = (counts) => Object.values(counts).reduce((sum, n) => sum + n);

/** @param {import('./types.js').Counts} counts */
export const finished = (counts) => counts.succeeded + counts.failed;

/** @param {import('./types.js').Counts} counts */
export function breakdown(counts) {
  return states.filter((state) => counts[state]).map((state) => `${number(counts[state])} ${state}`).join(', ') || 'no jobs';
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds <= 0) return none;
  if (seconds < 0.9995) return `${Math.max(1, Math.round(seconds * 1000))} ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
  return `${number(Math.floor(whole / 86400))} d ${Math.floor(whole / 3600) % 24} h`;
}

/** @param {number} perSecond */
export function rate(perSecond) {
  if (perSecond <= 0) return none;
  if (perSecond >= 1) return `${rough.format(perSecond)}/s`;
  return perSecond * 60 >= 1 ? `${rough.format(perSecond * 60)}/min` : `${rough.format(perSecond * 3600)}/h`;
}

/** @param {number} n */
export function bytes(n) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${rough.format(n / 1024 ** power)} ${units[power]}`;
}

/** The time of day, with the date unless it is today. @param {string | undefined} timestamp */
export function moment(timestamp) {
  if (!timestamp) return none;
  const then = new Date(timestamp);
  const time = then.toLocaleTimeString('en', {hourCycle: 'h23', timeStyle: 'medium'});
  if (then.toDateString() === new Date().toDateString()) return time;
  return `${then.toLocaleDateString('en', {month: 'short', day: 'numeric'})}, ${time}`;
}

/** @param {import('./types.js').Workflow} workflow */
export const titleOf = (workflow) => workflow.name || `Workflow ${workflow.id}`;
