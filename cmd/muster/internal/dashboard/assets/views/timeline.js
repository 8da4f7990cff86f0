// @ts-check
// Attempts by worker, as the Go side draws them.

import {ask} from '../api.js';
import {h, s, the} from '../dom.js';
import {moment} from '../format.js';
import {card, choice, empty} from '../widgets.js';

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

/** @param {Route} route @param {string} path @param {string} hint what idle time means in this drawing */
export async function timelineCard(route, path, hint) {
  const margins = 66;
  /** @type {import('../types.js').Drawing} */
  const drawing = await ask(path, {span: route.query.span, width: the('main').clientWidth - margins});
  if (!drawing.svg) return card('Attempts by worker', null, empty('Nothing has run yet', 'Each attempt appears here as a bar, in the row of its worker.'));
  return card('Attempts by worker', choice(route, 'span', [['60', '1 min'], ['600', '10 min'], ['3600', '1 h'], ['', 'all recent']]),
    h('div', {class: 'scroll drawing'}, copy(new DOMParser().parseFromString(policy.createHTML(drawing.svg), 'image/svg+xml').documentElement)),
    h('p', {class: 'note'},
      drawing.since && h('b', {}, `Only the most recent attempts are drawn, since ${moment(drawing.since)}. `),
      drawing.crowded && h('b', {}, 'Too much is running to draw it all, so workers are busier than they look. '),
      hint));
}

/** @param {Route} route @returns {Promise<import('../types.js').Frame>} */
export async function poolTimelineView(route) {
  const hint = 'The latest workflows together. Hatching is time in which a worker ran nothing.';
  return {title: 'Timeline', content: [h('div', {class: 'heading'}, h('h1', {}, 'Timeline')), await timelineCard(route, 'timeline', hint)]};
}
