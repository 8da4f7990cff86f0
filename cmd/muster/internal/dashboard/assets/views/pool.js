// @ts-check
// The workers, with their load and quality, and the servers.

import {ask} from '../api.js';
import {h} from '../dom.js';
import {bytes, moment, none, number} from '../format.js';
import {shortener} from '../names.js';
import {encode, link} from '../route.js';
import {action, badge, card, empty, figure, gauge, pager, search, table} from '../widgets.js';

/** @typedef {import('../types.js').Pool} Pool */
/** @typedef {import('../types.js').Server} Server */
/** @typedef {import('../types.js').Share} Share */
/** @typedef {import('../route.js').Route} Route */

/** @param {Route} route @returns {Promise<import('../types.js').Frame>} */
export async function poolView(route) {
  /** @type {Pool} */
  const pool = await ask('pool', route.query);
  const {load} = pool;
  return {
    title: 'Workers',
    perishable: true,
    leaderless: pool.leaderless,
    content: [
      h('div', {class: 'heading'}, h('h1', {}, 'Workers and servers')),
      pool.online > 0 && h('dl', {class: 'card figures totals'},
        figure('Workers taking jobs', outOf([pool.taking, pool.known], number)),
        figure('Jobs running', number(load.jobs)),
        figure('CPUs reserved', outOf(load.cpus, number)),
        figure('Memory reserved', outOf(load.memory, bytes)),
        load.gpus[1] > 0 && figure('GPUs reserved', outOf(load.gpus, number))),
      !pool.leaderless && workers(route, pool),
      pool.servers.some((server) => server.address) && servers(pool),
    ],
  };
}

/** @param {Share} share @param {(n: number) => string} format */
const outOf = ([used, capacity], format) => `${format(used)} of ${format(capacity)}`;

/** @param {number} fraction @param {string} tone @param {string} label */
function meter(fraction, tone, label) {
  return h('div', {class: 'tally'}, gauge(fraction, tone, {'aria-hidden': 'true'}), h('span', {}, label));
}

/** @param {Share} share @param {(n: number) => string} format */
const usage = (share, format) => (share[1] ? meter(share[0] / share[1], 'running', outOf(share, format)) : none);

/** @param {import('../types.js').Worker} worker */
function workerState({state, draining, obstacle, load, offlineAt}) {
  if (state === 'offline') return [badge(state), offlineAt && h('small', {}, `since ${moment(offlineAt)}`), draining && h('small', {}, 'drained')];
  if (draining) return badge('draining', load.jobs ? 'draining' : 'drained');
  if (obstacle) return [badge('lost', 'not accepting'), h('small', {class: 'wrap'}, obstacle)];
  return badge(state === 'calculating' ? 'running' : state, state);
}

/** @param {import('../types.js').Worker} worker @param {(name: string) => Element} shorten */
function workerRow(worker, shorten) {
  const {key, name, state, draining, quality, labels, load} = worker;
  const online = state !== 'offline';
  return {
    key,
    cells: [
      [h('a', {class: 'subject', href: link('workers/jobs', {worker: key})}, shorten(name)), labels.length > 0 && h('small', {}, labels.join(' · '))],
      workerState(worker),
      jobsOn(worker), usage(load.cpus, number), usage(load.memory, bytes), usage(load.gpus, number),
      online ? meter(quality, qualityTone(worker), quality.toFixed(2)) : none,
      action(draining ? 'Undrain' : 'Drain', `drain${encode({worker: key, undo: draining ? 'yes' : ''})}`, {'aria-label': `${draining ? 'Undrain' : 'Drain'} ${name}`}),
    ],
  };
}

/** Links to the jobs that run on a worker, or to those that were lost with it. @param {import('../types.js').Worker} worker */
function jobsOn({key, name, state, load}) {
  if (state === 'offline') return h('a', {href: link('workers/jobs', {worker: key, lost: 'yes'}), 'aria-label': `Jobs lost with ${name}`}, 'lost');
  return h('a', {href: link('workers/jobs', {worker: key, state: 'running'}), 'aria-label': `${number(load.jobs)} running on ${name}`}, number(load.jobs));
}

/** Green is kept for a worker that is given jobs. @param {import('../types.js').Worker} worker */
function qualityTone({quality, lowQuality, obstacle}) {
  if (lowQuality) return 'failed';
  if (obstacle) return 'cancelled';
  return quality < 0.5 ? 'lost' : 'succeeded';
}

/** @param {Route} route @param {Pool} pool */
function workers(route, pool) {
  const {known} = pool;
  if (known === 0) return card('Workers', null, empty('No workers yet', 'Jobs wait until one joins. On each machine, run:', 'muster worker --join worker.token'));
  const shorten = shortener(pool.workers.map((worker) => worker.name));
  return card('Workers', known > 10 && search(route, 'find', 'Find a worker'),
    pool.workers.length === 0 ? empty('No worker matches', 'Try another name.') : table(
      [['Worker', 'wide'], ['State', 'state'], ['Jobs', 'number'], ['CPUs', 'gauge'], ['Memory', 'gauge'], ['GPUs', 'gauge'], ['Quality', 'gauge'], ['Action', 'number fixed']],
      pool.workers.map((worker) => workerRow(worker, shorten)), 'workers'),
    pager(route, pool.next));
}

/** @param {Pool} pool */
function servers(pool) {
  return card('Servers', null, table([['Address', 'wide'], ['Role', 'role'], ['State', 'state'], ['Lag', 'number fixed']], pool.servers.map((server) => ({
    key: server.address,
    cells: [
      [h('span', {class: 'mono'}, server.address), server.problem && h('small', {class: 'wrap'}, server.problem)],
      role(server, pool.leaderless), serverState(server), lag(server),
    ],
  })), 'servers'));
}

/** @param {Server} server @param {boolean} leaderless */
function role({leader, voter}, leaderless) {
  if (leader) return h('b', {}, 'Leader');
  if (!voter) return 'Catching up';
  return leaderless ? 'Voter' : 'Follower';
}

/** @param {Server} server */
function serverState({reachable, problem}) {
  if (!reachable) return badge('failed', 'unreachable');
  return problem ? badge('lost', 'not ready') : badge('succeeded', 'ready');
}

/** @param {Server} server */
function lag({lag: entries}) {
  if (entries === null) return 'unknown';
  return `${number(entries)} ${entries === 1 ? 'entry' : 'entries'}`;
}
