// @ts-check
// One job: its item, its attempts, and the log of one of them.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {bytes, duration, moment, none, number, titleOf} from '../format.js';
import {encode, link, vary} from '../route.js';
import {badge, card, empty, figure, table} from '../widgets.js';
import {followLog} from './log.js';

/** @typedef {import('../types.js').Attempt} Attempt */
/** @typedef {import('../types.js').Job} Job */
/** @typedef {import('../route.js').Route} Route */

/** @param {Route} route @param {import('../types.js').Workflow} workflow @returns {Promise<import('../types.js').Frame>} */
export async function jobView(route, workflow) {
  const path = `workflows/${route.id}`;
  /** @type {Job} */
  const job = await ask(`${path}/job`, route.query);
  const chosen = job.attempts.find((attempt) => String(attempt.number) === route.query.attempt) ?? job.attempts.at(-1);
  const log = chosen && await followLog(path, chosen);
  const title = `${job.step} #${job.index}`;
  return {
    title,
    shown: log?.shown,
    content: [
      h('nav', {class: 'crumbs', 'aria-label': 'Breadcrumb'}, h('a', {href: link('workflows')}, 'Workflows'),
        h('a', {href: link(path)}, titleOf(workflow)), h('a', {href: link(`${path}/jobs`, {step: job.key})}, job.step)),
      h('div', {class: 'heading'}, h('h1', {}, title), badge(job.state, job.reused ? 'reused' : undefined),
        job.why && h('small', {}, `ran because ${job.why}`)),
      h('div', {}, job.params && h('dl', {class: 'card figures params'}, job.params.map(({name, value}) => figure(/^\d+$/.test(name) ? `Item {${name}}` : name, value)))),
      chosen ? attempts(route, job, chosen)
        : h('section', {class: 'card'}, empty('This job has not run', job.state === 'waiting' ? 'The workflow’s overview says what its step waits for.' : job.error)),
      chosen && card(`Log of attempt ${chosen.number}`,
        [
          chosen.outcome === 'running' && badge('running', 'following'),
          h('a', {class: 'button', download: true, href: `api/${path}/download${encode({attempt: chosen.id, size: chosen.logBytes})}`}, 'Download'),
        ],
        log?.content),
    ],
  };
}

/** @param {Route} route @param {Job} job @param {Attempt} chosen */
function attempts(route, job, chosen) {
  return card('Attempts', job.tries > job.attempts.length && h('small', {}, `the last ${job.attempts.length} of ${number(job.tries)}`), table(
    [['Attempt'], ['Outcome', 'state'], ['Worker', 'worker'], ['Error', 'wide wrap'], ['Started', 'number'], ['Time', 'number'], ['Exit code', 'number'], ['Peak memory', 'number']],
    job.attempts.map((attempt) => ({
      key: attempt.id,
      current: attempt === chosen,
      cells: [
        h('a', {class: 'subject', href: vary(route, {attempt: attempt.number})}, `Attempt ${attempt.number}`),
        badge(attempt.outcome), attempt.worker, attempt.error || none, moment(attempt.started), duration(attempt.seconds),
        attempt.exitCode ?? none, attempt.peakMemory ? bytes(attempt.peakMemory) : none,
      ],
    }))));
}
