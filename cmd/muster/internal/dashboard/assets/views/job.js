// @ts-check
// One job: what it is at, its item, command and files, its attempts and children, and the log of one attempt.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {bytes, duration, moment, none, number, titleOf} from '../format.js';
import {encode, link, vary} from '../route.js';
import {action, badge, card, figure, gauge, pager, searching, table, tally, workflowBadge} from '../widgets.js';
import {commandCard, fileCards} from './invocation.js';
import {followLog} from './log.js';

/** @typedef {import('../types.js').Attempt} Attempt */
/** @typedef {import('../types.js').JobDetail} Job */
/** @typedef {import('../types.js').Workflow} Workflow */
/** @typedef {import('../route.js').Route} Route */

/** @param {Route} route @param {Workflow} workflow @returns {Promise<import('../types.js').Frame>} */
export async function jobView(route, workflow) {
  const path = `workflows/${route.id}`;
  /** @type {Job} */
  const job = await ask(`${path}/job`, route.query);
  const chosen = job.attempts.find((attempt) => String(attempt.number) === route.query.attempt) ?? job.attempts.at(-1);
  const [log, children] = await Promise.all([chosen && followLog(path, chosen), chosen && job.invocation?.function && childrenCard(route, job)]);
  const title = `${job.step} #${job.index}`;
  return {
    title,
    shown: log?.shown,
    content: [
      h('nav', {class: 'crumbs', 'aria-label': 'Breadcrumb'}, h('a', {href: link('workflows')}, 'Workflows'),
        h('a', {href: link(path)}, titleOf(workflow)), h('a', {href: link(`${path}/jobs`, {step: job.key})}, job.step)),
      h('div', {class: 'heading'}, h('h1', {}, title), badge(job.standing),
        workflow.paused && job.state === 'waiting' && badge('paused'),
        job.why && h('small', {}, `ran because ${job.why}`), buttons(workflow, job, title)),
      h('div', {}, standing(job)),
      h('div', {}, job.params && h('dl', {class: 'card figures params'}, job.params.map(({name, value}) => figure(/^\d+$/.test(name) ? `Item {${name}}` : name, value)))),
      commandCard(job),
      fileCards(path, job),
      h('div', {}, children),
      chosen && attempts(route, job, chosen),
      chosen && card(`Log of attempt ${chosen.number}`,
        [
          chosen.outcome === 'running' && badge('running', 'following'),
          h('a', {class: 'button', download: true, href: `api/${path}/download${encode({attempt: chosen.id, size: chosen.logBytes, name: logName(workflow, job, chosen)})}`}, 'Download'),
        ],
        log?.content),
    ],
  };
}

/** @param {Workflow} workflow @param {Job} job @param {Attempt} attempt */
function logName(workflow, job, attempt) {
  const parts = [workflow.name || `workflow-${workflow.id}`, job.step, job.index, job.tries > 1 && `attempt-${attempt.number}`];
  return `${parts.filter(Boolean).join('-').replace(/[\s/]+/g, '_')}.log`;
}

/** @param {Workflow} workflow @param {Job} job @param {string} title */
function buttons(workflow, job, title) {
  /** @param {string} verb */
  const path = (verb) => `workflows/${workflow.id}/job/${verb}${encode({step: job.key, index: job.index})}`;
  const unfinished = job.state === 'waiting' || job.state === 'running';
  return h('div', {class: 'tools'},
    (job.state === 'failed' || job.state === 'cancelled') && action('Retry job', path('retry'), {'data-key': 'retry', disabled: workflow.stopping}),
    unfinished && workflow.state === 'running' && action('Cancel job…', path('cancel'), {
      'data-key': 'cancel', class: 'danger', 'data-question': `Cancel ${title}?`, 'data-subject': 'job',
    }));
}

/** What the job is at, or why it does not run. @param {Job} job */
function standing(job) {
  if (job.reused) return card('Why it did not run', null, h('p', {class: 'standing'}, 'An earlier success still holds, and was reused.'));
  if (job.state === 'running') {
    const memory = job.attempts.at(-1)?.peakMemory ?? 0;
    const parts = [job.meanwhile, job.standing === 'parked' && 'it has given up its room to wait for its children', memory > 0 && `up to ${bytes(memory)} of memory so far`];
    return parts.some(Boolean) && card('Now', null, h('div', {class: 'standing'}, h('p', {}, parts.filter(Boolean).join(' · ')),
      job.done !== null && gauge(job.done, 'running', {role: 'img', 'aria-label': `${Math.floor(100 * job.done)}% done`})));
  }
  const unstarted = job.state === 'failed' && job.attempts.length === 0;
  const reasons = [job.startsAt && `It is delayed until ${moment(job.startsAt)} (${job.meanwhile}).`, ...job.reasons, unstarted && job.error].filter(Boolean);
  const title = {waiting: 'Why it waits', failed: 'Why it failed'}[job.state] ?? `Why it was ${job.state}`;
  return reasons.length > 0 && card(title, null, h('div', {class: 'standing'}, reasons.map((reason) => h('p', {}, reason))));
}

/** @param {Route} route @param {Job} job */
async function childrenCard(route, job) {
  /** @type {{rows: Workflow[], next: string, searching: boolean}} */
  const page = await ask(`workflows/${route.id}/children`, {step: job.key, index: job.index, page: route.query.page});
  return (page.rows.length > 0 || page.searching) && card('Children', null,
    table([['Workflow', 'wide'], ['State', 'state'], ['Jobs finished', 'bar']], page.rows.map((child) => ({
      key: String(child.id),
      cells: [h('a', {class: 'subject', href: link(`workflows/${child.id}`)}, titleOf(child)), workflowBadge(child), tally(child.counts)],
    })), 'children'),
    searching(page), pager(route, page.next));
}

/** @param {Route} route @param {Job} job @param {Attempt} chosen */
function attempts(route, job, chosen) {
  return card('Attempts', job.tries > job.attempts.length && h('small', {}, `${job.attempts.length} of ${number(job.tries)}`), table(
    [['Attempt'], ['Outcome', 'state'], ['Worker', 'worker'], ['Error', 'wide wrap'], ['Started', 'number'], ['Time', 'number'], ['Exit code', 'number'], ['Peak memory', 'number']],
    job.attempts.map((attempt) => ({
      key: attempt.id,
      current: attempt === chosen,
      cells: [
        h('a', {class: 'subject', href: vary(route, {attempt: attempt.number})}, `Attempt ${attempt.number}`),
        badge(attempt.outcome), attempt.worker, attempt.error && h('small', {class: 'bad wrap'}, attempt.error), moment(attempt.started), duration(attempt.seconds),
        attempt.exitCode ?? none, attempt.peakMemory ? bytes(attempt.peakMemory) : none,
      ],
    })), 'attempts'));
}
