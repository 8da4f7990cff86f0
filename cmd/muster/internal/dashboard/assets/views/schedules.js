// @ts-check
// Schedules, the workflows that wait for their start, and the limits in use.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {count, duration, moment, number, titleOf, total} from '../format.js';
import {link} from '../route.js';
import {badge, card, pager} from '../widgets.js';

/** @typedef {import('../dom.js').Child} Child */

/** @param {import('../route.js').Route} route @returns {Promise<import('../types.js').Frame>} */
export async function schedulesView(route) {
  /** @type {import('../types.js').Timetable} */
  const {schedules, next, delayed, limits} = await ask('schedules', route.query);
  return {
    title: 'Schedules',
    content: [
      h('div', {class: 'heading'}, h('h1', {}, 'Schedules and limits')),
      card('Schedules', null, list(schedules, schedule, 'There are none. “muster schedule add” makes one.'), pager(route, next)),
      h('div', {class: 'columns'},
        card('Delayed workflows', null, list(delayed, delayedWorkflow, 'No workflow waits for its start time.')),
        card('Limits in use', null, list(limits, limit, 'No job runs under a limit or a rate, or waits for one.'))),
    ],
  };
}

/** @template Row @param {import('../types.js').Section<Row>} section @param {(row: Row) => Element} draw @param {string} nothing */
function list({rows, more, trouble}, draw, nothing) {
  if (trouble) return h('p', {class: 'note'}, `This cannot be shown: ${trouble}`);
  if (rows.length === 0 && !more) return h('p', {class: 'note'}, nothing);
  return h('ul', {class: 'findings'}, rows.map(draw), more && h('li', {}, h('small', {}, 'There may be more.')));
}

/** @param {import('../types.js').Schedule} schedule */
function schedule({name, cron, zone, summary, next, paused, runs, last, skipped}) {
  /** @param {string} label @param {Child} value */
  const run = (label, value) => h('div', {}, h('small', {}, label), h('p', {}, value));
  return h('li', {class: 'schedule', 'data-key': name},
    h('div', {}, h('p', {}, h('b', {}, name), ' ', h('small', {}, `${cron} (${zone}) · ${count(runs, 'run')}`)), h('p', {class: 'mono quiet'}, summary),
      skipped && h('p', {class: 'obstacle'}, `The last due time was skipped: ${skipped}`)),
    run('Last run', last ? [h('a', {href: last.state !== 'forgotten' && link(`workflows/${last.workflow}`)}, moment(last.due)), ' ', badge(last.state)] : 'none yet'),
    run('Next run', paused ? badge('paused') : moment(next)));
}

/** @param {import('../types.js').Workflow} workflow */
function delayedWorkflow(workflow) {
  return h('li', {'data-key': workflow.id},
    h('p', {}, h('a', {class: 'subject', href: link(`workflows/${workflow.id}`)}, titleOf(workflow)), ' ', h('small', {}, count(total(workflow.counts), 'job'))),
    workflow.paused ? badge('paused') : badge('delayed', `starts in ${duration(Math.ceil(workflow.startsIn ?? 0))}`));
}

/** @param {import('../types.js').Limit} limit */
function limit({key, count: most, window: seconds, used, waiting}) {
  return h('li', {},
    h('p', {}, h('b', {}, key), ` ${number(used)} of ${number(most)} ${seconds ? `started in the last ${duration(seconds)}` : 'running'}`),
    waiting > 0 && badge('waiting', `${number(waiting)} waiting`));
}
