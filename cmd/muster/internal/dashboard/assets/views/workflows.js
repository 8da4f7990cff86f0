// @ts-check
// The list of workflows.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {count, duration, moment, none, number, rate, titleOf} from '../format.js';
import {shortener} from '../names.js';
import {link, pagesBefore} from '../route.js';
import {card, empty, explainWait, pager, pageSize, search, searching, stateChoice, table, tally, workflowBadge} from '../widgets.js';

/** @typedef {import('../types.js').Workflow} Workflow */
/** @typedef {import('../types.js').WorkflowPage} WorkflowPage */
/** @typedef {import('../route.js').Route} Route */

/** @param {Route} route @returns {Promise<import('../types.js').Frame>} */
export async function workflowsView(route) {
  /** @type {WorkflowPage} */
  const page = await ask('workflows', route.query);
  const live = page.rows.filter((workflow) => !workflow.ended);
  const ended = page.rows.filter((workflow) => workflow.ended);
  const unused = page.rows.length === 0 && !page.searching && !route.query.find && !route.query.state && !route.query.page;
  const isAll = !route.query.page && !page.atLeast && page.rows.length === page.total;
  return {
    title: 'Workflows',
    content: [
      h('div', {class: 'heading'}, h('h1', {}, 'Workflows'), !unused && [
        h('span', {class: 'quiet total'}, position(route, page)),
        h('div', {class: 'tools'}, stateChoice(route, ['running', 'paused', 'failed', 'succeeded', 'cancelled']), search(route, 'find', 'Name, user or #id')),
      ]),
      page.rows.length === 0 && !page.searching && h('section', {class: 'card'}, unused
        ? empty('No workflows yet', 'Submit one, and it appears here at once.', 'muster submit gzip -k {} ::: *.log')
        : empty(route.query.page ? 'No further workflow matches' : 'No workflow matches', 'Try another name or state.')),
      live.length > 0 && list('In progress', 'Time left', live, timeLeft),
      ended.length > 0 && list('Ended', 'Took', ended, (workflow) => duration(workflow.elapsed)),
      searching(page),
      pager(route, isAll ? '' : page.next),
    ],
  };
}

/** Says which of how many workflows are shown. @param {Route} route @param {WorkflowPage} page */
function position(route, {rows, total, atLeast}) {
  const all = `${atLeast ? 'at least ' : ''}${count(total, 'workflow')}`;
  const before = pagesBefore(route).length * pageSize;
  const isKnown = before > 0 || !route.query.page;
  return isKnown && rows.length > 0 && rows.length < total ? `${number(before + 1)}–${number(before + rows.length)} of ${all}` : all;
}

/** @param {Workflow} workflow */
function timeLeft(workflow) {
  if (workflow.startsIn) return `starts in ${duration(Math.ceil(workflow.startsIn))}`;
  return workflow.left ? `~ ${duration(Math.ceil(workflow.left))}` : none;
}

/** @param {string} title @param {string} timeHeading @param {Workflow[]} workflows @param {(workflow: Workflow) => string} time */
function list(title, timeHeading, workflows, time) {
  const name = shortener(workflows.map(titleOf));
  return card(title, null, table(
    [['Workflow', 'wide'], ['State', 'state'], ['Jobs finished', 'bar'], ['Rate', 'number fixed'], [timeHeading, 'number fixed'], ['Submitted', 'number date']],
    workflows.map((workflow) => ({
      key: String(workflow.id),
      cells: [
        [
          h('a', {class: 'subject', href: link(`workflows/${workflow.id}`)}, name(titleOf(workflow))),
          h('small', {}, `#${workflow.id}`, workflow.submitter && ` · ${workflow.submitter}`),
          workflow.obstacle && h('small', {class: 'obstacle wrap'}, explainWait(workflow.obstacle)),
        ],
        workflowBadge(workflow), tally(workflow.counts), rate(workflow.rate), time(workflow), moment(workflow.submitted),
      ],
    })), 'workflows'));
}
