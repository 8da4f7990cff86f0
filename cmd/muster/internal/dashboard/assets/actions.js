// @ts-check
// The buttons that change the cluster. One with `data-question` asks first, and takes a reason.

import {ask} from './api.js';
import {the} from './dom.js';

let toastTimer = 0;

/** @param {string} message @param {boolean} failed */
function toast(message, failed) {
  const element = the('#toast');
  element.textContent = message;
  element.classList.toggle('failed', failed);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.replaceChildren(), failed ? 10000 : 4000);
}

/** Gives the reason that was typed, or null if the user backed out. @param {string} question @returns {Promise<string | null>} */
function confirm(question) {
  const dialog = /** @type {HTMLDialogElement} */ (the('dialog'));
  const reason = /** @type {HTMLInputElement} */ (the('dialog input'));
  the('#question').textContent = question;
  reason.value = dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener('close', () => resolve(dialog.returnValue === 'cancel' ? reason.value : null), {once: true});
  });
}

/** Carries out a button, and tells the user what came of it. @param {HTMLElement} button */
export async function press(button) {
  const {post = '', question} = button.dataset;
  const reason = question ? await confirm(question) : '';
  if (reason === null) return;
  try {
    /** @type {{message: string}} */
    const done = await ask(post, {reason}, 'POST');
    toast(done.message, false);
  } catch (error) {
    toast(`That may not have taken effect: ${error instanceof Error ? error.message : error}`, true);
  }
}
