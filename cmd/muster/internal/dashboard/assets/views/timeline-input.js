// @ts-check
// The keyboard and the mouse in a timeline: arrow keys go from bar to bar, and a drag zooms to the time that it covers.

import {s} from '../dom.js';

/** A shorter drag is a click. In pixels. */
const leastDrag = 8;

/** What the keyboard can reach in a row, from left to right. @param {Element} row */
function stopsOf(row) {
  const stops = [...row.querySelectorAll('a[data-key]')].filter((stop) => stop instanceof SVGElement);
  return stops.map((stop) => ({stop, left: stop.getBoundingClientRect().left})).sort((a, b) => a.left - b.left).map(({stop}) => stop);
}

/** @param {Element} row @param {Element} other */
function nearestIn(row, other) {
  const {left} = other.getBoundingClientRect();
  /** @param {Element} stop */
  const distance = (stop) => Math.abs(stop.getBoundingClientRect().left - left);
  return stopsOf(row).reduce((best, stop) => (distance(stop) < distance(best) ? stop : best));
}

/** @param {Element} drawing @param {Element} from @param {string} key @returns {SVGElement | undefined} */
function destination(drawing, from, key) {
  const rows = [...drawing.querySelectorAll('.row:has(a[data-key])')];
  const row = from.closest('.row');
  if (!row) return rows[0] && stopsOf(rows[0]).at(key === 'End' ? -1 : 0);
  if (key === 'ArrowUp' || key === 'ArrowDown') {
    const next = rows[rows.indexOf(row) + (key === 'ArrowUp' ? -1 : 1)];
    return next && nearestIn(next, from);
  }
  const stops = stopsOf(row);
  const place = from instanceof SVGElement ? stops.indexOf(from) : 0;
  return stops[{ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0}[key] ?? stops.length - 1];
}

/** @param {KeyboardEvent} event */
function moveFocus(event) {
  const {target, key} = event;
  if (!(target instanceof Element) || event.altKey || event.ctrlKey || event.metaKey || !/^(Arrow|Home$|End$)/.test(key)) return;
  const drawing = target.closest('.drawing');
  if (!drawing) return;
  event.preventDefault();
  destination(drawing, target, key)?.focus();
}

/** A tooltip shows only under the mouse, so the keyboard's is written out. @param {FocusEvent} event */
function readOut({target}) {
  const tooltip = target instanceof Element ? target.closest('.drawing a')?.querySelector('title') : undefined;
  document.querySelector('.readout')?.replaceChildren(tooltip?.textContent ?? '');
}

/** @param {MouseEvent} press @param {(from: number, to: number) => void} zoom */
function drag(press, zoom) {
  const axis = press.target instanceof Element && press.target.closest('.drawing')?.querySelector('.axis')?.getBoundingClientRect();
  if (!axis || press.button !== 0 || press.clientX < axis.left || press.clientX > axis.right) return;
  press.preventDefault(); // The browser would drag a link, or select text.
  /** The ends of the drag, as parts of the axis. @param {MouseEvent} event */
  const covered = (event) => [press, event].map(({clientX}) => Math.min(Math.max((clientX - axis.left) / axis.width, 0), 1)).sort((a, b) => a - b);
  /** @param {MouseEvent} event */
  const far = (event) => Math.abs(event.clientX - press.clientX) >= leastDrag;
  // It lies outside the view, where a refresh leaves it alone.
  const band = s('rect', {y: axis.top, height: axis.height});
  const overlay = s('svg', {class: 'selection'}, band);
  const over = new AbortController();
  addEventListener('mousemove', (event) => {
    if (!far(event)) return;
    const [from, to] = covered(event);
    band.setAttribute('x', String(axis.left + from * axis.width));
    band.setAttribute('width', String((to - from) * axis.width));
    if (!overlay.isConnected) document.body.append(overlay);
  }, {signal: over.signal});
  addEventListener('mouseup', (event) => {
    over.abort();
    const dragged = overlay.isConnected;
    overlay.remove();
    const [from, to] = covered(event);
    if (dragged && far(event)) zoom(from, to);
  }, {signal: over.signal});
}

/** @param {(from: number, to: number) => void} zoom is given the ends of a drag, as parts of the axis */
export function handleTimelineInput(zoom) {
  addEventListener('keydown', moveFocus);
  addEventListener('focusin', readOut);
  addEventListener('mousedown', (press) => drag(press, zoom));
}
