// @ts-check
// A page of jobs: those of a workflow, or those of a worker.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {bytes, count, duration, none} from '../format.js';
import {shortener} from '../names.js';
import {jobLink, link, vary} from '../route.js';
import {badge, card, empty, pager, search, searching, stateChoice, table, toggle} from '../widgets.js';

/** @typedef {import('../route.js').Route} Route */
/** @typedef {import('../types.js').JobPage} JobPage */

/** @param {Route} route */
export async function jobsTab(route) {
  /** @type {JobPage} */
  const page = await ask(`workflows/${route.id}/jobs`, route.query);
  const filters = [
    route.query.step && h('a', {class: 'button', href: vary(route, {step: ''})}, 'Show all steps'),
    stateChoice(route, ['running', 'failed', 'waiting', 'succeeded', 'cancelled', 'skipped']),
    toggle(route, 'lost', 'yes', 'lost a worker'), toggle(route, 'sort', 'longest', 'longest first'),
  ];
  return jobsCard(route, page, filters);
}

/** @param {Route} route @returns {Promise<import('../types.js').Frame>} */
export async function workerView(route) {
  /** @type {JobPage} */
  const page = await ask('worker', route.query);
  return {
    title: page.worker,
    content: [
      h('nav', {class: 'crumbs', 'aria-label': 'Breadcrumb'}, h('a', {href: link('workers')}, 'Workers')),
      h('div', {class: 'heading'}, h('h1', {}, page.worker), h('span', {class: 'quiet'}, 'Jobs with an attempt here, the newest workflow first')),
      jobsCard(route, page, [stateChoice(route, ['running', 'failed', 'succeeded']), toggle(route, 'lost', 'yes', 'lost here')]),
    ],
  };
}

/** @param {Route} route @param {JobPage} page @param {import('../dom.js').Leaf[]} filters */
function jobsCard(route, page, filters) {
  return card('Jobs', [...filters, search(route, 'find', 'Item or #number')],
    page.number && !route.query.find.includes('#') && h('p', {class: 'note'}, `Showing job #${page.number}. `,
      h('a', {href: vary(route, {find: `"${route.query.find.trim()}"`})}, `Look for ${route.query.find.trim()} in items`)),
    page.rows.length > 0 ? jobsTable(route, page.rows) : nothing(route, page),
    searching(page), pager(route, page.next));
}

/** @param {Route} route @param {JobPage} page */
function nothing(route, page) {
  if (page.unsearchable) return empty('This server cannot search jobs', 'It can list them by step, state and number. Upgrade Muster on the servers for the rest.');
  return !page.searching && empty(route.query.page ? 'No further job matches' : 'No job matches', 'Try another state, item or number.');
}

/** @param {Route} route @param {import('../types.js').JobRow[]} jobs */
function jobsTable(route, jobs) {
  const step = shortener(jobs.map((job) => job.step));
  const item = shortener(jobs.map((job) => job.item));
  const worker = shortener(jobs.map((job) => job.attempts.at(-1)?.worker ?? ''));
  const rows = jobs.map((job) => {
    const last = job.attempts.at(-1);
    return {
      key: `${job.workflow} ${job.key} ${job.index}`,
      cells: [
        [
          h('a', {class: 'subject numbered', href: jobLink(String(job.workflow), job.key, job.index)}, step(job.step), h('span', {}, ` #${job.index}`)),
          !route.id && h('small', {}, `workflow ${job.workflow}`),
        ],
        [h('span', {class: 'mono'}, item(job.item)), job.error && h('small', {class: 'bad', title: job.error}, job.error)],
        [badge(job.standing), job.meanwhile !== job.standing && job.meanwhile && h('small', {}, job.meanwhile), job.lost > 0 && h('small', {}, `lost ${count(job.lost, 'worker')}`)],
        last?.worker ? worker(last.worker) : none, job.tries || none, duration(last?.seconds ?? 0), last?.peakMemory ? bytes(last.peakMemory) : none,
      ],
    };
  });
  return table([
    ['Job', 'name'], ['Item', 'wide'], ['State', 'state'], ['Worker', 'worker'], ['Attempts', 'number'], ['Time', 'number'], ['Peak memory', 'number'],
  ], rows, 'jobs');
}
