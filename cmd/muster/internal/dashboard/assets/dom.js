// @ts-check
// Builds and updates the document. Text enters it only here, as text nodes and attribute values.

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
  patchChildren(parent, h('div', {}, content));
}

/** @param {Element} present @param {Element} wanted */
function patchChildren(present, wanted) {
  const old = [...present.childNodes];
  const fresh = [...wanted.childNodes];
  for (const [i, node] of fresh.entries()) {
    if (i < old.length) patch(old[i], node);
    else present.append(node);
  }
  for (const node of old.slice(fresh.length)) node.remove();
}

/** @param {ChildNode} present @param {ChildNode} wanted */
function patch(present, wanted) {
  if (present instanceof Text && wanted instanceof Text) {
    if (present.data !== wanted.data) present.data = wanted.data;
    return;
  }
  if (!(present instanceof Element && wanted instanceof Element) || present.tagName !== wanted.tagName ||
      present.getAttribute('data-key') !== wanted.getAttribute('data-key')) {
    present.replaceWith(wanted);
    return;
  }
  for (const name of present.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  }
  for (const {name, value} of wanted.attributes) {
    if (present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
  if (present instanceof HTMLInputElement && present !== document.activeElement) present.value = present.defaultValue;
  if (!wanted.hasAttribute('data-own')) patchChildren(present, wanted);
}

/** Finds an element that is known to be there. @param {string} selector */
export function the(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}
