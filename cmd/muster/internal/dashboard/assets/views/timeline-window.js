// @ts-check
// Which time a timeline shows. The address has its `span` in seconds, and the Unix millisecond `to` unless it follows the present.

import {h} from '../dom.js';
import {vary} from '../route.js';
import {choice} from '../widgets.js';

/** @typedef {import('../route.js').Route} Route */
/** @typedef {import('../types.js').Drawing} Drawing */

/** In milliseconds. */
const shortest = 10;

/** Links to a stretch of time. One that reaches the latest moment follows it. @param {Route} route @param {{latest: number}} drawing @param {number} span @param {number} to */
export function linkToTime(route, drawing, span, to) {
  return vary(route, {span: Math.max(shortest, Math.round(span)) / 1000, to: to < drawing.latest ? Math.round(to) : ''});
}

/** @param {Route} route @param {Drawing} drawing */
export function windowTools(route, drawing) {
  const {from, to, latest, earlier, since} = drawing;
  const [span, past] = [Math.max(to - from, shortest), to < latest];
  /** @param {string} label @param {string} sign @param {string} key @param {string | false} href */
  const button = (label, sign, key, href) =>
    h('a', {class: 'button', href, 'data-key': label, 'aria-label': label, 'aria-keyshortcuts': key, title: `${label}: press ${key}`}, sign);
  return [
    h('nav', {class: 'steer', 'aria-label': 'Time shown'},
      button('Earlier', '‹', '[', earlier && linkToTime(route, drawing, span, to - span / 2)),
      button('Later', '›', ']', past && linkToTime(route, drawing, span, to + span / 2)),
      button('Zoom in', '+', '+', span > shortest && linkToTime(route, drawing, span / 2, past ? to - span / 4 : to)),
      button('Zoom out', '−', '-', ((earlier && !since) || past) && linkToTime(route, drawing, span * 2, to + span / 2)),
      button('Latest', 'Latest', '0', Boolean(route.query.to) && vary(route, {to: ''}))),
    choice(route, 'span', [['60', '1 min'], ['600', '10 min'], ['3600', '1 h'], ['', 'all recent']]),
  ];
}
