// @ts-check
// The list of workflows.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {duration, moment, none, rate, titleOf} from '../format.js';
import {link} from '../route.js';
import {card, empty, explainWait, pager, table, tally, workflowBadge} from '../widgets.js';

/** @typedef {import('../types.js').Workflow} Workflow */

/** @param {import('../route.js').Route} route @returns {Promise<import('../types.js').Frame>} */
export async function workflowsView(route) {
  /** @type {import('../types.js').WorkflowPage} */
  const page = await ask('workflows', route.query);
  const live = page.workflows.filter((workflow) => !workflow.ended);
  const ended = page.workflows.filter((workflow) => workflow.ended);
  return {
    title: 'Workflows',
    content: [
      h('div', {class: 'heading'}, h('h1', {}, 'Workflows')),
      page.workflows.length === 0 && h('section', {class: 'card'},
        empty('No workflows yet', 'Submit one, and it appears here at once.', 'muster submit gzip -k {} ::: *.log')),
      live.length > 0 && list('In progress', 'Time left', live, timeLeft),
      ended.length > 0 && list('Ended', 'Took', ended, (workflow) => duration(workflow.elapsed)),
      pager(route, page.next),
    ],
  };
}

/** @param {Workflow} workflow */
function timeLeft(workflow) {
  if (workflow.startsIn) return `starts in ${duration(Math.ceil(workflow.startsIn))}`;
  return workflow.left ? `~ ${duration(Math.ceil(workflow.left))}` : none;
}

/** @param {string} title @param {string} timeHeading @param {Workflow[]} workflows @param {(workflow: Workflow) => string} time */
function list(title, timeHeading, workflows, time) {
  return card(title, null, table(
    [['Workflow', 'wide'], ['State', 'state'], ['Jobs finished', 'bar'], ['Rate', 'number fixed'], [timeHeading, 'number fixed'], ['Submitted', 'number date']],
    workflows.map((workflow) => ({
      key: String(workflow.id),
      cells: [
        [
          h('a', {class: 'subject', href: link(`workflows/${workflow.id}`)}, titleOf(workflow)),
          h('small', {}, `#${workflow.id}`, workflow.submitter && ` · ${workflow.submitter}`),
          workflow.obstacle && h('small', {class: 'obstacle wrap'}, explainWait(workflow.obstacle)),
        ],
        workflowBadge(workflow), tally(workflow.counts), rate(workflow.rate), time(workflow), moment(workflow.submitted),
      ],
    }))));
}
