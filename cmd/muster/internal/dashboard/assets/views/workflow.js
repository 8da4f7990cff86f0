// @ts-check
// One workflow: its headline and buttons, above one of its tabs.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {duration, moment, none, number, rate, states, titleOf} from '../format.js';
import {link} from '../route.js';
import {action, explainWait, figure, progress, workflowBadge} from '../widgets.js';
import {revealTrouble} from './graph.js';
import {gridTab} from './grid.js';
import {jobView} from './job.js';
import {jobsTab} from './jobs.js';
import {overviewTab} from './overview.js';
import {timelineCard} from './timeline.js';
import {usageTab} from './usage.js';

/** @typedef {import('../types.js').Workflow} Workflow */
/** @typedef {import('../route.js').Route} Route */

const tabs = [['', 'Overview'], ['jobs', 'Jobs'], ['grid', 'Grid'], ['usage', 'Usage'], ['timeline', 'Timeline']];

/** @param {Route} route @returns {Promise<import('../types.js').Frame>} */
export async function workflowView(route) {
  const path = `workflows/${route.id}`;
  /** @type {Promise<Workflow>} */
  const headline = ask(path);
  if (route.tab === 'job') return jobView(route, await headline);

  const [workflow, tab] = await Promise.all([headline, loadTab(route)]);
  return {
    title: titleOf(workflow),
    shown: revealTrouble,
    content: [
      h('nav', {class: 'crumbs', 'aria-label': 'Breadcrumb'}, h('a', {href: link('workflows')}, 'Workflows'), h('span', {}, `#${workflow.id}`)),
      heading(workflow),
      summary(workflow),
      h('nav', {class: 'tabs', 'aria-label': 'Views of this workflow'}, tabs.map(
        ([name, label]) => h('a', {href: link(name ? `${path}/${name}` : path), 'aria-current': route.tab === name && 'page'}, label))),
      h('div', {}, tab),
    ],
  };
}

/** All that is left to show of a run whose dashboard has gone. @param {Workflow} outcome @returns {import('../types.js').Frame} */
export function outcomeView(outcome) {
  return {title: titleOf(outcome), content: [heading(outcome), summary(outcome)]};
}

/** @param {Workflow} workflow */
function heading(workflow) {
  return h('div', {class: 'heading'}, h('h1', {}, titleOf(workflow)), workflowBadge(workflow), buttons(workflow));
}

/** @param {Route} route @returns {Promise<import('../dom.js').Child>} */
function loadTab(route) {
  if (route.tab === 'jobs') return jobsTab(route);
  if (route.tab === 'grid') return gridTab(route);
  if (route.tab === 'usage') return usageTab(route);
  if (route.tab === 'timeline') return timelineCard(route, `workflows/${route.id}/timeline`, 'Hatching is time in which a worker ran nothing of this workflow.');
  return overviewTab(route);
}

/** @param {Workflow} workflow */
function buttons(workflow) {
  const {id, state, counts, stopping, paused} = workflow;
  const retriable = counts.failed + counts.cancelled > 0 || state === 'failed' || state === 'cancelled';
  return h('div', {class: 'tools'},
    stopping && h('small', {}, 'It can be retried once its jobs have stopped.'),
    retriable && action(state === 'running' ? 'Retry failed jobs' : 'Retry', `workflows/${id}/retry`, {'data-key': 'retry', disabled: stopping}),
    state === 'running' && action(paused ? 'Unpause' : 'Pause', `workflows/${id}/pause${paused ? '?undo=yes' : ''}`, {'data-key': 'pause'}),
    state === 'running' && action('Cancel…', `workflows/${id}/cancel`, {'data-key': 'cancel', class: 'danger', 'data-question': `Cancel ${titleOf(workflow)}?`}));
}

/** @param {Workflow} workflow */
function summary(workflow) {
  const {id, counts} = workflow;
  return h('section', {class: 'card summary'},
    h('div', {},
      progress(counts),
      h('div', {class: 'legend'}, states.filter((state) => counts[state]).map((state) =>
        h('a', {class: `tone-${state}`, href: link(`workflows/${id}/jobs`, {state})}, h('b', {}, number(counts[state])), ` ${state}`))),
      workflow.reason && h('p', {class: 'reason'}, workflow.reason),
      workflow.obstacle && h('p', {class: 'reason obstacle'}, explainWait(workflow.obstacle))),
    h('dl', {class: 'figures'},
      figure('Rate', rate(workflow.rate)),
      !workflow.ended && figure('Time left', workflow.left ? `~ ${duration(Math.ceil(workflow.left))}` : none),
      workflow.startsIn
        ? figure('Starts in', duration(Math.ceil(workflow.startsIn)))
        : figure(workflow.ended ? 'Took' : 'Elapsed', duration(workflow.elapsed)),
      figure('Submitted', moment(workflow.submitted))));
}
