// @ts-check
// For each step, histograms of the time and the memory that its jobs used, against what they asked for.

import {ask} from '../api.js';
import {h, s} from '../dom.js';
import {bytes, count, duration, number} from '../format.js';
import {link} from '../route.js';
import {badge, card, empty, pager} from '../widgets.js';

/** @typedef {import('../types.js').Histogram} Histogram */

/** The heights of a chart's parts, in pixels. */
const height = {label: 15, bars: 84, axis: 20};

/** How a measure is spelled, and the round values that its axis may name. @typedef {{spell: (value: number) => string, round: number[]}} Unit */

/** @type {Unit} */
const time = {
  spell: (seconds) => duration(seconds).replace(/ 0 (s|min|h)$/, ''),
  round: [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800,
    ...[1, 2, 4, 8, 12, 24, 48, 96, 168].map((hours) => hours * 3600)],
};
/** @type {Unit} */
const memory = {spell: bytes, round: Array.from({length: 40}, (_, i) => 2 ** (10 + i))};

/** @param {import('../route.js').Route} route */
export async function usageTab(route) {
  /** @type {import('../types.js').UsagePage} */
  const page = await ask(`workflows/${route.id}/usage`, route.query);
  if (page.trouble) return h('section', {class: 'card'}, empty('The cluster gives no usage', page.trouble));
  if (page.steps.length === 0) return h('section', {class: 'card'}, empty('No job has finished yet', 'Jobs that were reused or cancelled do not count.'));
  return [
    page.steps.map((step) => card(
      [h('a', {class: 'subject', href: link(`workflows/${route.id}/jobs`, {step: step.key, sort: 'longest'})}, step.name), ' ', h('small', {}, count(step.jobs, 'job'))],
      [step.timedOut > 0 && badge('timed_out', `${number(step.timedOut)} timed out`), step.outOfMemory > 0 && badge('out_of_memory', `${number(step.outOfMemory)} out of memory`)],
      h('div', {class: 'columns'}, measure('Time', step.time, time), measure('Memory', step.memory, memory)))),
    pager(route, page.next),
  ];
}

/** @param {string} title @param {Histogram} histogram @param {Unit} unit */
function measure(title, histogram, unit) {
  const {spell} = unit;
  const {buckets, median, p95, max, asked} = histogram;
  const figures = buckets.length ? `median ${spell(median)}, 95% within ${spell(p95)}, most ${spell(max)}` : 'not measured';
  return h('figure', {class: 'histogram'},
    h('figcaption', {}, h('b', {}, title), ' ', h('small', {}, figures, asked.length === 0 && buckets.length > 0 && '; nothing was asked for')),
    buckets.length > 0 && chart(histogram, unit));
}

/** The scale is logarithmic, as the buckets are. @param {Histogram} histogram @param {Unit} unit */
function chart({buckets, asked}, {spell, round}) {
  const values = [...buckets.flatMap((bucket) => bucket.slice(0, 2)), ...asked.map(({value}) => value)].filter((value) => value > 0);
  const [first, last] = [Math.log2(Math.min(...values)) - 1, Math.log2(Math.max(...values)) + 1];
  /** @param {number} value */
  const x = (value) => 100 * Math.max(0, Math.log2(value) - first) / (last - first);
  const top = height.label * Math.max(1, asked.length) + 4;
  const base = top + height.bars;
  const most = Math.max(...buckets.map(([, , jobs]) => jobs));
  const bars = buckets.map(([low, high, jobs]) => {
    // One job among a million still gets a bar.
    const tall = Math.max(3, height.bars * jobs / most);
    const over = asked.length > 0 && low >= Math.max(...asked.map(({value}) => value));
    return s('rect', {class: over ? 'tone-failed' : 'tone-running', x: `${x(low)}%`, width: `${x(high) - x(low)}%`, y: base - tall, height: tall},
      s('title', {}, `${spell(low)} to ${spell(high)}: ${count(jobs, 'job')}`));
  });
  const marks = asked.map(({name, value}, i) => {
    const [at, onLeft] = [`${x(value)}%`, x(value) > 50];
    return s('g', {class: 'asked'}, s('line', {x1: at, x2: at, y1: height.label * i + 2, y2: base}),
      s('text', {x: at, dx: onLeft ? -5 : 5, y: height.label * i + 12, 'text-anchor': onLeft ? 'end' : 'start'}, `${name} ${spell(value)}`));
  });
  /** @type {number[]} */
  const named = [];
  for (const value of round) {
    if (x(value) > 9 && x(value) < 91 && x(value) - x(named.at(-1) ?? 0) >= (named.length ? 19 : 0)) named.push(value);
  }
  const ticks = named.map((value) => s('g', {}, s('line', {x1: `${x(value)}%`, x2: `${x(value)}%`, y1: base, y2: base + 4}),
    s('text', {x: `${x(value)}%`, y: base + 16, 'text-anchor': 'middle'}, spell(value))));
  return s('svg', {width: '100%', height: base + height.axis, role: 'img'}, bars, s('line', {x2: '100%', y1: base, y2: base}), ticks, marks);
}
