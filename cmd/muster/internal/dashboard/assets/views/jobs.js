// @ts-check
// A page of a workflow's jobs.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {bytes, duration, none} from '../format.js';
import {jobLink, vary} from '../route.js';
import {badge, card, empty, pager, search, stateChoice, table} from '../widgets.js';

/** @param {import('../route.js').Route} route */
export async function jobsTab(route) {
  const asked = location.hash;
  /** @type {import('../types.js').JobPage} */
  const page = await ask(`workflows/${route.id}/jobs`, route.query);
  const rows = page.jobs.map((job) => {
    const last = job.attempts.at(-1);
    return {
      key: `${job.key} ${job.index}`,
      cells: [
        h('a', {class: 'subject', href: jobLink(route.id, job.key, job.index)}, `${job.step} #${job.index}`),
        [h('span', {class: 'mono', title: job.item}, job.item), job.error && h('small', {class: 'bad', title: job.error}, job.error)],
        badge(job.state, job.reused ? 'reused' : undefined), last?.worker ?? none, job.tries || none, duration(last?.seconds ?? 0), last?.peakMemory ? bytes(last.peakMemory) : none,
      ],
    };
  });
  const filters = [
    h('span', {}, route.query.step && h('a', {class: 'button', href: vary(route, {step: ''})}, 'Show all steps')),
    stateChoice(route, ['running', 'failed', 'waiting', 'succeeded', 'cancelled', 'skipped']),
    search(route, 'index', 'Job number'),
  ];
  const nothing = page.next ? empty('Searching…', 'Few of this workflow’s jobs match.')
    : empty(route.query.page ? 'No further job matches' : 'No job matches', 'Try another state, step or number.');
  // A reply looks at a bounded number of jobs, so the search goes on from where it stopped, unless the user has moved on.
  if (rows.length === 0 && page.next && location.hash === asked) location.replace(vary(route, {page: page.next}));
  return card('Jobs', filters,
    rows.length ? table([['Job', 'name'], ['Item', 'wide'], ['State', 'state'], ['Worker', 'worker'], ['Attempts', 'number'], ['Time', 'number'], ['Peak memory', 'number']], rows) : nothing,
    pager(route, page.next));
}
