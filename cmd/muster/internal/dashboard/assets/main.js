// @ts-check
// Shows the view that the address names, and keeps it fresh.

import {press} from './actions.js';
import {cluster, Refusal} from './api.js';
import {h, the, update} from './dom.js';
import {currentRoute, vary} from './route.js';
import {empty} from './widgets.js';
import {poolView} from './views/pool.js';
import {poolTimelineView} from './views/timeline.js';
import {workflowView} from './views/workflow.js';
import {workflowsView} from './views/workflows.js';

const main = the('main');

/** Counts refreshes, so that the answer to an overtaken one is dropped. */
let turn = 0;
let timer = 0;
/** The path whose content is on the screen. @type {string | undefined} */
let shownPath;

/** @param {import('./route.js').Route} route */
function load(route) {
  if (route.section === 'timeline') return poolTimelineView(route);
  if (route.section === 'workers') return poolView(route);
  return route.id ? workflowView(route) : workflowsView(route);
}

/** @param {'live' | 'stopped' | 'down'} state @param {string} headline @param {string} detail */
function showConnection(state, headline = '', detail = '') {
  document.body.dataset.connection = state;
  update(the('#connection'), {live: 'Live', stopped: 'Read only', down: 'Disconnected'}[state]);
  update(the('#banner'), headline && h('p', {}, h('strong', {}, headline), ' ', detail));
}

function showAnswered() {
  if (!cluster.stopped) showConnection('live');
  else showConnection('stopped', 'No node is running in this directory.', 'This is its state as it was left. The page goes live when a node starts there.');
}

/** @param {string} path @param {import('./types.js').Frame} frame */
function show(path, frame) {
  const moved = shownPath !== undefined && path !== shownPath;
  if (moved) main.replaceChildren();
  update(main, frame.content);
  document.title = `${frame.title} · Muster`;
  shownPath = path;
  if (moved) {
    main.focus({preventScroll: true});
    scrollTo(0, 0);
  }
  frame.shown?.();
}

/** Keeps what was last seen on the screen, if it is of the same view. @param {string} path @param {unknown} error */
function showFailure(path, error) {
  if (!(error instanceof Refusal)) throw error;
  const stale = path === shownPath ? ' This is what was last seen.' : '';
  if (error.status === 0) {
    showConnection('down', 'The dashboard has stopped.', `Its run ended, or it was interrupted.${stale} Run “muster dashboard” for a new address.`);
  } else if (error.status === 502) {
    showConnection('down', 'The cluster does not answer.', `Trying again.${stale} Cause: ${error.message}`);
  } else {
    showAnswered();
    show(path, {title: 'Not found', content: h('section', {class: 'card'}, empty('This cannot be shown', error.message))});
    return;
  }
  if (!stale) {
    update(main, h('section', {class: 'card'}, empty('Nothing to show yet', 'This page fills in by itself when the connection is back.')));
    shownPath = undefined;
  }
}

async function refresh() {
  clearTimeout(timer);
  const [mine, route, started] = [++turn, currentRoute(), performance.now()];
  for (const link of document.querySelectorAll('.masthead a')) {
    link.ariaCurrent = link.getAttribute('href') === `#/${route.section}` ? 'page' : null;
  }
  try {
    const frame = await load(route);
    if (mine !== turn) return;
    showAnswered();
    show(route.path, frame);
  } catch (error) {
    if (mine === turn) showFailure(route.path, error);
  } finally {
    // A costly view is asked for less often, so that watching never takes much of the leader's time.
    const pause = Math.max(cluster.stopped ? 5000 : 1000, Math.min(4 * (performance.now() - started), 8000));
    if (mine === turn && !document.hidden) timer = setTimeout(refresh, pause);
  }
}

addEventListener('hashchange', refresh);
document.addEventListener('visibilitychange', () => document.hidden || refresh());

main.addEventListener('click', async ({target}) => {
  if (!(target instanceof HTMLButtonElement && target.dataset.post)) return;
  await press(target);
  refresh();
});

main.addEventListener('input', ({target}) => {
  if (target instanceof HTMLInputElement) location.replace(vary(currentRoute(), {[target.name]: target.value}));
});

addEventListener('keydown', (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLInputElement || document.querySelector('dialog[open]')) return;
  const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (!(target instanceof HTMLElement)) return;
  event.preventDefault();
  target.focus();
  target.click();
});

refresh();
