// @ts-check
// Remembers where the user was in each entry of the browser's history. The browser would restore that by itself, but
// before the view's answer has come, when there is nothing to scroll yet.

import {the} from './dom.js';
import {findControl, identify} from './focus.js';

/** @typedef {{top: number, focus?: import('./focus.js').Identity}} Place */

/** How many entries are remembered, which is more than a browser keeps. */
const most = 200;

/** @type {Map<string, Place>} */
const places = new Map();
/** The entry whose view is on the screen, and is empty from the moment at which it is left. */
let entry = '';

history.scrollRestoration = 'manual';

/** @returns {Place} */
function here() {
  const focused = document.activeElement;
  return {top: scrollY, focus: focused?.matches('main *') ? identify(focused) : undefined};
}

/** Notes the place in the view that is on the screen, as the address has just changed. */
export function leave() {
  if (entry) places.set(entry, here());
  if (places.size > most) places.delete([...places.keys()][0]);
  entry = '';
}

addEventListener('pagehide', () => history.replaceState({...history.state, place: here()}, ''));

/**
 * Goes to where the user was in the view that has just been shown, if they have come back to it, and else to its start.
 * @param {Element | null | undefined} start is left out where the user is to stay, as after a change of filter
 */
export function arrive(start) {
  if (entry) return;
  entry = history.state?.entry ?? String(Math.random());
  /** @type {Place | undefined} */
  const place = places.get(entry) ?? history.state?.place;
  history.replaceState({entry}, '');
  const main = the('main');
  if (place) {
    (place.focus && findControl(main, place.focus) || main).focus({preventScroll: true});
    scrollTo(0, place.top);
  } else if (start === main) {
    main.focus({preventScroll: true});
    scrollTo(0, 0);
  } else if (start) {
    start.scrollIntoView();
    start.querySelector(/** @type {'a'} */ ('tbody :is(a, button)'))?.focus({preventScroll: true});
  }
}
