// @ts-check
// A workflow's graph, its failures by cause, why it waits, and its steps.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {count, number} from '../format.js';
import {shortener} from '../names.js';
import {jobLink, link} from '../route.js';
import {badge, card, empty, pager, search, stateChoice, table, tally} from '../widgets.js';
import {drawGraph} from './graph.js';

/** @typedef {import('../types.js').Overview} Overview */
/** @typedef {import('../route.js').Route} Route */

/** @param {Route} route */
export async function overviewTab(route) {
  /** @type {Overview} */
  const overview = await ask(`workflows/${route.id}/overview`, route.query);
  const folded = overview.nodes.length < overview.allSteps;
  return [
    card('Graph', h('small', {}, count(overview.allSteps, 'step'), folded && ', folded around those that failed or are running'),
      h('div', {class: 'scroll canvas'}, drawGraph(route.id, overview))),
    h('div', {class: 'columns'}, overview.causes.length > 0 && failures(route.id, overview), overview.waits.length > 0 && waits(overview)),
    gangs(overview),
    steps(route, overview),
  ];
}

/** @param {string} id @param {Overview} overview */
function failures(id, {causes, moreCauses}) {
  return card('Failures by cause', h('a', {href: link(`workflows/${id}/jobs`, {state: 'failed'})}, 'All failed jobs'),
    h('ul', {class: 'findings'},
      causes.map(({cause, count: jobs, examples}) => h('li', {},
        h('div', {},
          h('p', {class: 'mono'}, cause),
          h('p', {class: 'examples'}, examples.map(({key, step, index}) => h('a', {href: jobLink(id, key, index)}, `${step} #${index}`)))),
        badge('failed', jobs ? count(jobs, 'job') : 'step'))),
      moreCauses > 0 && h('li', {}, h('small', {}, `and ${count(moreCauses, 'rarer cause')}`))));
}

/** @param {Overview} overview */
function waits({waits, moreWaits}) {
  return card('Why it waits', null, h('ul', {class: 'findings'},
    waits.map(({step, jobs, reason, impossible}) => h('li', {},
      h('p', {}, h('b', {}, step), ' ', reason),
      impossible ? badge('lost', 'no worker fits') : jobs > 0 && badge('waiting', count(jobs, 'job')))),
    moreWaits && h('li', {}, h('small', {}, 'More steps wait; “muster why” lists them.'))));
}

/** The gangs among the steps that are listed below. @param {Overview} overview */
function gangs({steps}) {
  const rows = steps.flatMap(({name, state, gang}) => (gang ? [h('li', {},
    h('div', {}, h('p', {}, h('b', {}, name), ' ', gang.standing), gang.cause && h('p', {class: 'mono'}, `first cause: ${gang.cause}`)),
    badge(state))] : []));
  return rows.length > 0 && card('Gangs', null, h('ul', {class: 'findings'}, rows));
}

/** @param {Route} route @param {Overview} overview */
function steps(route, overview) {
  const filters = overview.allSteps > 10 && [stateChoice(route, ['running', 'failed', 'waiting', 'succeeded']), search(route, 'find', 'Find a step')];
  const name = shortener(overview.steps.map((step) => step.name));
  const rows = overview.steps.map((step) => ({
    key: step.key,
    cells: [
      [h('a', {class: 'subject', href: link(`workflows/${route.id}/jobs`, {step: step.key})}, name(step.name)), step.reason && h('small', {}, step.reason)],
      h('span', {class: 'mono quiet', title: step.command}, step.command), badge(step.state), tally(step.counts),
    ],
  }));
  return card(['Steps ', h('small', {}, number(overview.matches))], filters,
    rows.length ? table([['Step', 'name'], ['Runs', 'wide'], ['State', 'state'], ['Jobs finished', 'bar']], rows, 'steps')
      : empty('No step matches', 'Try another name or state.'),
    pager(route, overview.next));
}
