// @ts-check
// The light in the header and the banner below it, which say how far the page can be believed.

import {cluster} from './api.js';
import {h, the, update} from './dom.js';
import {breakdown, moment, titleOf} from './format.js';

const labels = {live: 'Live', stopped: 'Read only', silent: 'No answer', leaderless: 'No leader', down: 'Disconnected', ended: 'Ended'};

/** How long an answer may take before the page stops calling itself live, in milliseconds. */
const patience = 3000;

/** Is set while an answer is awaited. */
let watchdog = 0;

/** @param {keyof typeof labels} state @param {string} headline @param {import('./dom.js').Child} detail */
function show(state, headline = '', detail = '') {
  clearTimeout(watchdog);
  watchdog = 0;
  document.body.dataset.connection = state;
  update(the('#connection'), labels[state]);
  update(the('#banner'), headline && h('p', {}, h('strong', {}, headline), ' ', detail));
}

/** Starts the wait for an answer. Asking again does not start it anew. */
export function expectAnswer() {
  if (watchdog || !['live', 'stopped', undefined].includes(document.body.dataset.connection)) return;
  const asked = new Date().toISOString();
  watchdog = setTimeout(() => show('silent', `There has been no answer since ${moment(asked)}.`,
    'The dashboard’s process may be suspended, or the cluster slow. This is what was last seen.'), patience);
}

/** @param {import('./types.js').Frame} [frame] */
export function showAnswered(frame) {
  if (cluster.outcome) showEnded(cluster.outcome);
  else if (cluster.stopped) show('stopped', 'No node is running in this directory.', 'This is its state as it was left. The page goes live when a node starts there.');
  else if (frame?.leaderless) show('leaderless', 'The server that answered knows of no leader.', 'Jobs start only while a majority of the servers can reach each other.');
  else show('live');
}

/** @param {import('./types.js').Workflow} outcome */
export function showEnded(outcome) {
  const verb = outcome.state === 'cancelled' ? 'was cancelled' : outcome.state;
  show('ended', `The run has ended: ${titleOf(outcome)} ${verb} (${breakdown(outcome.counts)}).`, nextStep());
}

/** @param {import('./api.js').Refusal} refusal @param {boolean} kept whether an earlier answer is still on the screen */
export function showUnanswered({status, message}, kept) {
  const stale = kept ? 'This is what was last seen. ' : '';
  if (status === 0) {
    show('down', 'The dashboard has stopped.', [stale, nextStep()]);
  } else if (status === 403) {
    show('down', 'The cluster refuses the token.',
      `${stale}The page goes on once the token’s file holds the new one; with MUSTER_TOKEN, start the dashboard again. Cause: ${message}`);
  } else {
    show('down', 'The cluster does not answer.', `Trying again. ${stale}Cause: ${message}`);
  }
}

function nextStep() {
  const {advice, command} = cluster.afterwards;
  return [advice, ' ', command && h('code', {}, command)];
}
