// @ts-check
// Shows a name in less room than it needs, so that it can still be told from its neighbours.

import {h} from './dom.js';

/** How many characters at a name's end are the last to be cut. */
const ending = 8;

/**
 * Gives a function that makes the element for one of these names. What they all start with is cut first, and then the
 * middle. The style sheet does the cutting, so it fits any width and any script.
 * @param {string[]} names
 */
export function shortener(names) {
  const shared = sharedStart(names);
  return (/** @type {string} */ name) => {
    const start = name.startsWith(shared) ? shared : '';
    const rest = Array.from(name.slice(start.length));
    const cut = rest.length > 2 * ending ? rest.length - ending : 0;
    const parts = {start, middle: rest.slice(0, cut).join(''), end: rest.slice(cut).join('')};
    return h('span', {class: 'shortened', title: name}, Object.entries(parts).map(([part, text]) => text && h('span', {class: part}, text)));
  };
}

/** A name by itself, which is cut in its middle. @param {string} name */
export const shortened = (name) => shortener([])(name);

/** The words with which all the names start, if the names differ and those are worth cutting. @param {string[]} names */
function sharedStart(names) {
  const sorted = names.filter(Boolean).sort();
  const [first, last] = [sorted[0], sorted[sorted.length - 1]];
  if (first === last) return '';
  let length = 0;
  while (first[length] === last[length]) length++;
  const shared = Array.from(first.slice(0, length + 1)).slice(0, -1).join('');
  // A few characters before the difference stay with it, so that it can be read.
  const start = shared.replace(/[\p{L}\p{N}]{0,4}.?\d*$/u, '');
  return start.length > ending ? start : '';
}
