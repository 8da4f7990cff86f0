// @ts-check
// Finds a control again after the view around it has been drawn anew.

/**
 * A control is known by what it does. Its text and the key of its row tell apart those that do the same.
 * @typedef {{does: string, text: string | null, row?: string | null}} Identity
 */

/** @typedef {HTMLElement | SVGElement} Control */

/** @param {Element} control @returns {Identity} */
export function identify(control) {
  const purpose = ['name', 'data-key', 'data-post', 'href', 'id', 'aria-label'].map((name) => control.getAttribute(name)).find(Boolean);
  return {does: `${control.tagName} ${purpose ?? control.textContent}`, text: control.textContent, row: control.closest('[data-key]')?.getAttribute('data-key')};
}

/** @param {Element} parent @param {Identity} wanted @returns {Control | undefined} */
export function findControl(parent, wanted) {
  const controls = /** @type {Control[]} */ ([...parent.querySelectorAll('a[href], button, input, select, summary, [tabindex]')]);
  const alike = controls.filter((control) => identify(control).does === wanted.does);
  return alike.find((control) => control.textContent === wanted.text) ?? alike[0];
}

/** Makes a change, after which the control that had the keyboard's focus has it again. @param {Element} parent @param {() => void} change */
export function keepingFocus(parent, change) {
  const focused = /** @type {Control | null} */ (document.activeElement);
  if (!focused || focused === parent || !parent.contains(focused)) return change();
  const before = identify(focused);
  change();
  const after = identify(focused);
  // A link such as Next, or a button such as Drain, stays the same control when only what it does changes.
  const stays = focused.isConnected && after.row === before.row && (after.does === before.does || after.text === before.text);
  const heir = stays ? focused : findControl(parent, before) ?? (focused.isConnected ? focused : parent.closest('main'));
  if (heir === document.activeElement) return;
  if (heir !== focused && heir instanceof HTMLInputElement && focused instanceof HTMLInputElement) {
    heir.value = focused.value;
    heir.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  }
  heir?.focus({preventScroll: true});
}
