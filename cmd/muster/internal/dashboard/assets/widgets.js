// @ts-check
// The pieces that several views are made of.

import {cluster} from './api.js';
import {h, s} from './dom.js';
import {breakdown, finished, number, states, total} from './format.js';
import {pageLink, pagesBefore, vary} from './route.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./route.js').Route} Route */

const cross = 'M4 4l6 6M10 4l-6 6';
const bars = 'M5 4v6M9 4v6';
const ring = 'M7 2.5a4.5 4.5 0 1 0 .01 0';

/** Each state has a shape as well as a colour. @type {Record<string, string>} */
const glyphs = {
  succeeded: 'M3 7.5l2.7 2.7L11 4.5', failed: cross, timed_out: cross, out_of_memory: cross, lost: 'M7 3v5M7 11v.1', running: 'M4.5 3.5l6 3.5-6 3.5z',
  cancelled: 'M4 4h6v6H4z', skipped: 'M3 4l3 3-3 3M8 4l3 3-3 3', offline: 'M3.5 7h7', draining: bars, paused: bars, parked: bars,
  reused: 'M3.5 5.5h7M3.5 8.5h7', delayed: `${ring}M7 4.8V7h1.8`, fetching: 'M7 3v7M4 7.5l3 3 3-3',
};

/** A state's sign, in a box of 14 by 14. @param {string} state */
export const glyph = (state) => s('path', {class: 'glyph', d: glyphs[state] ?? ring});

/** @param {string} state */
export const words = (state) => state.replaceAll('_', ' ');

/** @param {string} state @param {string} label */
export function badge(state, label = words(state)) {
  return h('span', {class: `badge tone-${state}`}, s('svg', {width: 14, height: 14, 'aria-hidden': 'true'}, glyph(state)), label);
}

/** A workflow's state as it matters to a user, for whom “running” means that it is getting on. @param {import('./types.js').Workflow} workflow */
export function workflowBadge({state, stopping, paused, obstacle, startsIn}) {
  if (stopping) return badge(state, 'stopping');
  if (paused) return badge('paused');
  if (startsIn) return badge('delayed');
  if (obstacle) return obstacle.impossible ? badge('lost', 'stuck') : badge('waiting');
  return badge(state);
}

/** @param {import('./types.js').Wait} wait */
export const explainWait = ({step, reason}) => `Step ${step} ${reason}`;

/**
 * A bar of jobs by state. It is SVG because the content policy allows no style attribute.
 * @param {import('./types.js').Counts} counts @param {import('./dom.js').Attributes} place
 */
export function progress(counts, place = {}) {
  // A single failure among a million jobs still gets a sliver.
  const shares = states.map((state) => counts[state] && Math.max(counts[state] / total(counts), 0.008));
  const scale = 100 / (shares.reduce((sum, share) => sum + share) || 1);
  let x = 0;
  const parts = states.map((state, i) => {
    x += shares[i] * scale;
    return s('rect', {class: `tone-${state}`, x: `${x - shares[i] * scale}%`, width: `${shares[i] * scale}%`, height: '100%'});
  });
  return s('svg', {class: 'progress', role: 'img', ...place}, s('title', {}, breakdown(counts)), s('rect', {class: 'tone-waiting', width: '100%', height: '100%'}), parts);
}

/** A bar that is filled to a fraction. @param {number} fraction @param {string} tone @param {import('./dom.js').Attributes} more */
export function gauge(fraction, tone, more) {
  return s('svg', {class: 'progress', ...more},
    s('rect', {class: 'tone-waiting', width: '100%', height: '100%'}), s('rect', {class: `tone-${tone}`, width: `${100 * fraction}%`, height: '100%'}));
}

/** A bar with its numbers, for a table. @param {import('./types.js').Counts} counts */
export function tally(counts) {
  return h('div', {class: 'tally'}, progress(counts),
    h('span', {}, total(counts) ? `${number(finished(counts))} of ${number(total(counts))}` : 'no jobs yet'),
    counts.failed > 0 && h('span', {class: 'bad'}, `${number(counts.failed)} failed`));
}

/** @param {Child} title @param {Child} tools @param {Child[]} body */
export function card(title, tools, ...body) {
  return h('section', {class: 'card'}, h('header', {}, h('h2', {}, title), h('div', {class: 'tools'}, tools)), ...body);
}

/** @param {string} label @param {Child} value */
export const figure = (label, value) => h('div', {class: 'figure'}, h('dt', {}, label), h('dd', {}, value));

/**
 * A column is its heading and the class of its cells. A table that is given a name is stacked on a narrow screen; see lists.css.
 * @param {[string, string?][]} columns @param {{key: string, cells: Child[], current?: boolean}[]} rows @param {string} [name]
 */
export function table(columns, rows, name) {
  return h('div', {class: 'scroll'}, h('table', {class: name && `stacked ${name}`},
    h('thead', {}, h('tr', {}, columns.map(([heading, kind]) => h('th', {class: kind, scope: 'col'}, heading)))),
    h('tbody', {}, rows.map(({key, cells, current}) =>
      h('tr', {'data-key': key, 'aria-current': current && 'true'}, cells.map((cell, i) => h('td', {class: columns[i][1], 'data-heading': columns[i][0]}, cell)))))));
}

/** @param {string} title @param {string} advice @param {string} [command] */
export function empty(title, advice, command) {
  return h('div', {class: 'empty'}, h('h3', {}, title), h('p', {}, advice), command && h('code', {}, command));
}

/** The most rows in a table. */
export const pageSize = 50;

/** @param {Route} route @param {string | number} next */
export function pager(route, next) {
  const {page = ''} = route.query;
  const before = pagesBefore(route);
  // A page that was opened without its way there has no number.
  const trail = page && before.length === 0 ? [] : [...before, page];
  return Boolean(page || next) && h('nav', {class: 'pager', 'aria-label': 'Pages', 'data-key': 'pager'},
    h('a', {class: 'button', href: Boolean(page) && vary(route, {})}, 'First page'),
    h('a', {class: 'button', href: before.length > 0 && pageLink(route, before)}, 'Previous'),
    h('a', {class: 'button', href: Boolean(next) && pageLink(route, [...trail, next])}, 'Next page'));
}

/** Says that a page is not whole yet. While this is on the screen, main.js asks again at once. @param {{searching: boolean, rows: unknown[]}} page */
export function searching(page) {
  return page.searching && h('p', {class: 'searching', role: 'status'}, page.rows.length ? 'Still searching; more may follow…' : 'Searching…');
}

/** A link that turns one parameter of the route on or off. @param {Route} route @param {string} name @param {string} value @param {string} label */
export function toggle(route, name, value, label) {
  const on = route.query[name] === value;
  return h('a', {class: 'button', href: vary(route, {[name]: on ? '' : value}), 'aria-current': on && 'true', 'data-key': name}, label);
}

/** Links that set one parameter of the route. @param {Route} route @param {string} name @param {[string, string][]} options values and labels */
export function choice(route, name, options) {
  return h('nav', {class: 'choice', 'aria-label': `Filter by ${name}`}, options.map(([value, label]) =>
    h('a', {href: vary(route, {[name]: value}), 'aria-current': (route.query[name] ?? '') === value && 'true'}, label)));
}

/** @param {Route} route @param {readonly string[]} offered */
export function stateChoice(route, offered) {
  return choice(route, 'state', [['', 'all'], ...offered.map((state) => /** @type {[string, string]} */ ([state, state]))]);
}

/** A field that sets one parameter of the route as it is typed. @param {Route} route @param {string} name @param {string} label */
export function search(route, name, label) {
  return h('input', {
    type: 'search', name, value: route.query[name] ?? '', placeholder: label, 'aria-label': label, 'aria-keyshortcuts': '/', 'data-key': name,
  });
}

/** A button that posts to `path`; see actions.js. @param {string} label @param {string} path @param {import('./dom.js').Attributes} more */
export function action(label, path, more = {}) {
  const disabled = Boolean(more.disabled || cluster.stopped || cluster.outcome);
  return h('button', {type: 'button', 'data-post': path, ...more, disabled}, label);
}
