// @ts-check
// Attempts by worker, as the Go side draws them.

import {ask} from '../api.js';
import {h, s, the} from '../dom.js';
import {moment} from '../format.js';
import {currentRoute, vary} from '../route.js';
import {card, empty} from '../widgets.js';
import {handleTimelineInput} from './timeline-input.js';
import {linkToTime, windowTools} from './timeline-window.js';

/** @typedef {import('../route.js').Route} Route */
/** @typedef {{createHTML: (markup: string) => string}} Policy */

/** @type {Policy} */
const unchanged = {createHTML: (markup) => markup};
const browser = /** @type {{trustedTypes?: {createPolicy: (name: string, rules: Policy) => Policy}}} */ (globalThis);
/** Lets a drawing be parsed into a document of its own, where nothing runs. */
const policy = browser.trustedTypes?.createPolicy('timeline', unchanged) ?? unchanged;

const shapes = new Set(['svg', 'defs', 'pattern', 'g', 'a', 'rect', 'path', 'text', 'title']);

/** Copies shapes and text, and nothing else, into the page's document. @param {Node} node @returns {Element | string | null} */
function copy(node) {
  if (!(node instanceof Element)) return node.textContent;
  if (!shapes.has(node.tagName)) return null;
  const attributes = [...node.attributes].filter(({name, value}) => name !== 'href' || value.startsWith('#/'));
  return s(node.tagName, Object.fromEntries(attributes.map(({name, value}) => [name, value])), [...node.childNodes].map(copy));
}

// A drag is measured against the times that the drawing on the screen carries.
handleTimelineInput((start, end) => {
  const [from, to, latest] = ['from', 'to', 'latest'].map((name) => Number(the('.drawing').dataset[name]));
  location.hash = linkToTime(currentRoute(), {latest}, (end - start) * (to - from), from + end * (to - from));
});

/** The pixels that a drawing has within a card. */
function room() {
  const [main, cardMargins] = [the('main'), 18];
  const {paddingLeft, paddingRight} = getComputedStyle(main);
  return Math.floor(main.clientWidth - Number.parseFloat(paddingLeft) - Number.parseFloat(paddingRight) - cardMargins);
}

/** @param {Route} route @param {string} path @param {string} hint what idle time means in this drawing */
export async function timelineCard(route, path, hint) {
  const {span, to, worker, through} = route.query;
  const clock = {zone: Intl.DateTimeFormat().resolvedOptions().timeZone, offset: -new Date().getTimezoneOffset()};
  /** @type {import('../types.js').Drawing} */
  const drawing = await ask(path, {span, to, worker, through, width: room(), ...clock});
  if (!drawing.svg) return card('Attempts by worker', null, empty('Nothing has run yet', 'Each attempt appears here as a bar, in the row of its worker.'));
  const title = drawing.workers
    ? [`Attempts on ${drawing.workers} `, h('small', {}, h('a', {href: vary(route, {worker: '', through: ''})}, 'All workers'))]
    : 'Attempts by worker';
  return card(title, windowTools(route, drawing),
    h('div', {
      class: 'drawing', tabindex: 0, role: 'group', 'aria-label': 'Timeline. The arrow keys go from bar to bar.',
      'data-key': 'drawing', 'data-from': drawing.from, 'data-to': drawing.to, 'data-latest': drawing.latest,
    }, copy(new DOMParser().parseFromString(policy.createHTML(drawing.svg), 'image/svg+xml').documentElement)),
    h('p', {class: 'readout', 'aria-hidden': 'true', 'data-own': true}),
    h('p', {class: 'note'},
      drawing.to < drawing.latest && h('b', {}, `This is the past, up to ${moment(new Date(drawing.to).toISOString())}. `),
      drawing.since && h('b', {}, `Attempts are drawn only since ${moment(drawing.since)}; ‹ goes further back. `),
      drawing.crowded && h('b', {}, 'Too much is in progress to draw it all, so workers are busier than they look. '),
      drawing.partial && 'An attempt that ended long after this time may be missing. ',
      `${hint} Drag to zoom. `,
      (!worker || through) && 'A worker’s name opens all its bars.'));
}

/** @param {Route} route @returns {Promise<import('../types.js').Frame>} */
export async function poolTimelineView(route) {
  const hint = 'The latest workflows together. Hatching is time in which a worker ran nothing.';
  return {title: 'Timeline', content: [h('div', {class: 'heading'}, h('h1', {}, 'Timeline')), await timelineCard(route, 'timeline', hint)]};
}
