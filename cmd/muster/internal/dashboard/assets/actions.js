// @ts-check
// The buttons that change the cluster. One with `data-question` asks first, and takes a reason.

import {ask, Refusal} from './api.js';
import {the} from './dom.js';

/** After an answer, buttons rest for this many milliseconds. One may have just become its opposite, or moved under the pointer. */
const rest = 500;
/** How long a button may be silent before the user is told that it is at work. */
const silence = 400;

/** What comes of cancelling a button's `data-subject`. @type {Record<string, string>} */
const consequences = {
  workflow: 'Its running jobs are stopped and its waiting jobs do not start. What has succeeded is kept, and Retry runs the rest.',
  job: 'It is stopped, or does not start. The rest of the workflow goes on, but for what needs this job.',
};

let toastTimer = 0;

/** @param {string} message @param {boolean} failed */
function toast(message, failed) {
  const element = the('#toast');
  element.textContent = message;
  element.classList.toggle('failed', failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), failed ? 10000 : 4000);
}

/** Gives the reason that was typed, or null if the user backed out. @param {string} question @param {string} subject @returns {Promise<string | null>} */
function confirm(question, subject) {
  const dialog = /** @type {HTMLDialogElement} */ (the('dialog'));
  const reason = /** @type {HTMLInputElement} */ (the('dialog input'));
  the('#question').textContent = question;
  the('#consequence').textContent = consequences[subject];
  the('dialog .danger').textContent = `Cancel ${subject}`;
  reason.value = dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => resolve(dialog.returnValue === 'cancel' ? reason.value : null), {once: true});
  });
}

/** Posts, and tells the user what came of it. @param {string} path @param {string} reason */
async function post(path, reason) {
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => the('#toast').replaceChildren('Waiting for the cluster…'), silence);
  the('#toast').replaceChildren();
  the('#toast').classList.remove('failed');
  const [address, search] = path.split('?');
  try {
    /** @type {{message: string}} */
    const done = await ask(address, {...Object.fromEntries(new URLSearchParams(search)), reason}, 'POST');
    toast(done.message, false);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    toast(`${error.disconnected ? 'That may not have taken effect' : 'That was refused'}: ${error.message}`, true);
  }
}

/** Carries out a button, unless another is still at work. @param {HTMLElement} button @param {() => Promise<void>} refresh */
async function press(button, refresh) {
  const {post: path = '', question, subject = 'workflow'} = button.dataset;
  if (document.body.hasAttribute('data-acting')) return;
  const reason = question ? await confirm(question, subject) : '';
  if (reason === null) return;
  document.body.toggleAttribute('data-acting', true);
  try {
    await post(path, reason);
    await refresh();
  } finally {
    setTimeout(() => document.body.removeAttribute('data-acting'), rest);
  }
}

/** @param {() => Promise<void>} refresh shows what a button has changed */
export function handleButtons(refresh) {
  addEventListener('click', (event) => {
    const {target, detail: clicks} = event;
    if (!(target instanceof HTMLButtonElement) || !(target.dataset.post || target.form)) return;
    // The second half of a double click was aimed at what the button was before, or at what was there before the dialog.
    if (clicks > 1) event.preventDefault();
    else if (target.dataset.post) press(target, refresh);
  });
}
