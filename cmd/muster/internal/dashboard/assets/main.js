// @ts-check
// Shows the view that the address names, and keeps it fresh.

import {handleButtons} from './actions.js';
import {cluster, Refusal} from './api.js';
import {expectAnswer, showAnswered, showEnded, showUnanswered} from './connection.js';
import {h, the, update} from './dom.js';
import {awaitEnding} from './ending.js';
import {arrive, leave} from './place.js';
import {currentRoute, vary} from './route.js';
import {empty} from './widgets.js';
import {workerView} from './views/jobs.js';
import {poolView} from './views/pool.js';
import {schedulesView} from './views/schedules.js';
import {poolTimelineView} from './views/timeline.js';
import {outcomeView, workflowView} from './views/workflow.js';
import {workflowsView} from './views/workflows.js';

const main = the('main');

/** Counts refreshes, so that the answer to an overtaken one is dropped. */
let turn = 0;
let timer = 0;
/** What is on the screen. It is final if it is from after the run's end. @type {{path: string, page?: string, perishable?: boolean, final: boolean} | undefined} */
let shown;

/** @param {import('./route.js').Route} route */
function load(route) {
  if (route.section === 'timeline') return poolTimelineView(route);
  if (route.path === 'workers/jobs') return workerView(route);
  if (route.section === 'workers') return poolView(route);
  if (route.section === 'schedules') return schedulesView(route);
  return route.id ? workflowView(route) : workflowsView(route);
}

/** @param {string} path @param {import('./types.js').Frame} frame */
function show(path, frame) {
  const moved = shown !== undefined && path !== shown.path;
  const {page} = currentRoute().query;
  // A change of filter also leads to the first page, but leaves the user at the filter.
  const turned = shown !== undefined && page !== shown.page && !document.activeElement?.closest('.tools');
  if (moved) main.replaceChildren();
  update(main, frame.content);
  document.title = `${frame.title} · Muster`;
  shown = {path, page, perishable: frame.perishable, final: Boolean(cluster.outcome)};
  if (moved) arrive(main);
  else arrive(turned ? main.querySelector('.card:has(.pager)') ?? main : undefined);
  frame.shown?.();
}

/** @param {string} title @param {string} advice */
const notice = (title, advice) => h('section', {class: 'card'}, empty(title, advice));

/** Keeps what was last seen on the screen, if it is of the same view and may still be true. @param {string} path @param {unknown} error */
function showFailure(path, error) {
  if (!(error instanceof Refusal)) throw error;
  if (!error.disconnected) {
    showAnswered();
    show(path, {title: 'Not found', content: notice('This cannot be shown', error.message)});
  } else if (cluster.outcome) {
    showEnded(cluster.outcome);
    if (path !== shown?.path || !shown.final) show(path, outcomeView(cluster.outcome));
  } else if (path === shown?.path && !shown.perishable) {
    showUnanswered(error, true);
  } else {
    showUnanswered(error, false);
    update(main, notice('Nothing to show', error.status ? 'This page fills in by itself when the connection is back.' : ''));
    shown = undefined;
  }
}

async function refresh() {
  clearTimeout(timer);
  const [mine, route, started] = [++turn, currentRoute(), performance.now()];
  for (const link of document.querySelectorAll('.masthead a')) {
    link.ariaCurrent = link.getAttribute('href') === `#/${route.section}` ? 'page' : null;
  }
  expectAnswer();
  let searching = false;
  try {
    const frame = await load(route);
    if (mine !== turn) return;
    showAnswered(frame);
    show(route.path, frame);
    searching = main.querySelector('.searching') !== null;
  } catch (error) {
    if (mine === turn) showFailure(route.path, error);
  } finally {
    // A costly view is asked for less often, so that watching never takes much of the leader's time.
    const pause = Math.max(cluster.stopped ? 5000 : 1000, Math.min(4 * (performance.now() - started), 8000));
    if (mine === turn && !document.hidden && !cluster.outcome) timer = setTimeout(refresh, searching ? 0 : pause);
  }
}

addEventListener('hashchange', () => {
  leave();
  refresh();
});
document.addEventListener('visibilitychange', () => (document.hidden ? clearTimeout(timer) : refresh()));

handleButtons(refresh);

awaitEnding((outcome) => {
  cluster.outcome = outcome;
  return refresh();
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
