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
      h('div', {class: 'columns'}, measure('Time', step.time, duration), measure('Memory', step.memory, bytes)))),
    pager(route, page.next),
  ];
}

/** @param {string} title @param {Histogram} histogram @param {(value: number) => string} spell */
function measure(title, histogram, spell) {
  const {buckets, median, p95, max, asked} = histogram;
  const figures = buckets.length ? `median ${spell(median)}, 95% within ${spell(p95)}, most ${spell(max)}` : 'not measured';
  return h('figure', {class: 'histogram'},
    h('figcaption', {}, h('b', {}, title), ' ', h('small', {}, figures, asked.length === 0 && buckets.length > 0 && '; nothing was asked for')),
    buckets.length > 0 && chart(histogram, spell));
}

/** The scale is logarithmic, as the buckets are. @param {Histogram} histogram @param {(value: number) => string} spell */
function chart({buckets, asked}, spell) {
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
  const ticks = [12, 37, 63, 88].map((at) => s('g', {}, s('line', {x1: `${at}%`, x2: `${at}%`, y1: base, y2: base + 4}),
    s('text', {x: `${at}%`, y: base + 16, 'text-anchor': 'middle'}, spell(2 ** (first + (last - first) * at / 100)))));
  return s('svg', {width: '100%', height: base + height.axis, role: 'img'}, bars, s('line', {x2: '100%', y1: base, y2: base}), ticks, marks);
}
