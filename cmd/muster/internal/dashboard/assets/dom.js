// @ts-check
// Builds and updates the document. Text enters it only here, as text nodes and attribute values.

import {keepingFocus} from './focus.js';

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * Makes an HTML element. An attribute that is false or undefined is left out, and so is such a child.
 * @param {string} tag @param {Attributes} attributes @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * Makes an SVG element.
 * @param {string} tag @param {Attributes} attributes @param {Child[]} children
 */
export function s(tag, attributes = {}, ...children) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** @param {Element} element @param {Attributes} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  for (const child of children.flat(3)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(String(child));
  }
  return element;
}

/**
 * Gives `parent` this content with as few changes as it can, so that focus, selection and scrolling survive an update.
 * An element is never reused for one with another `data-key`, and the children of one with `data-own` are left alone.
 * @param {Element} parent @param {Child} content
 */
export function update(parent, content) {
  keepingFocus(parent, () => patchChildren(parent, h('div', {}, content)));
}

/** @param {ChildNode} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute('data-key') : null);

/** A child with a key goes on from the old one with that key, and the others go on in their order. @param {Element} present @param {Element} wanted */
function patchChildren(present, wanted) {
  /** The old children by key, the last one first. @type {Map<string | null, ChildNode[]>} */
  const old = new Map();
  for (const node of [...present.childNodes].reverse()) {
    const alike = old.get(keyOf(node)) ?? [];
    alike.push(node);
    old.set(keyOf(node), alike);
  }
  const children = [...wanted.childNodes].map((node) => {
    const before = old.get(keyOf(node))?.pop();
    return before ? patch(before, node) : node;
  });
  for (const node of [...old.values()].flat()) node.remove();
  let next = present.firstChild;
  for (const node of children) {
    if (node === next) next = node.nextSibling;
    else present.insertBefore(node, next);
  }
}

/** Gives the node that is in the document afterwards. @param {ChildNode} present @param {ChildNode} wanted */
function patch(present, wanted) {
  if (present instanceof Text && wanted instanceof Text) {
    if (present.data !== wanted.data) present.data = wanted.data;
    return present;
  }
  if (!(present instanceof Element && wanted instanceof Element) || present.tagName !== wanted.tagName) {
    present.replaceWith(wanted);
    return wanted;
  }
  for (const name of present.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  }
  for (const {name, value} of wanted.attributes) {
    if (present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
  if (present instanceof HTMLInputElement && present !== document.activeElement) present.value = present.defaultValue;
  if (!wanted.hasAttribute('data-own')) patchChildren(present, wanted);
  return present;
}

/** Finds an element that is known to be there. @param {string} selector */
export function the(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}
