// @ts-check
// Requests to the Go side. Their addresses are relative, so they carry the secret in the page's own path.

import {encode} from './route.js';

/** A failed request. Its status is zero if the dashboard's own process did not answer. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** Whether the request failed for want of a way to the cluster, and not for what it asked. */
  get disconnected() {
    return [0, 403, 502].includes(this.status);
  }
}

/** What the Go side has last said, apart from any one view. */
export const cluster = {
  /** Replies are read from a directory whose node is not running. */
  stopped: false,
  /** What to do once the dashboard has gone. */
  afterwards: {advice: '', command: ''},
  /** Set once the run that the dashboard belongs to has ended. @type {import('./types.js').Workflow | undefined} */
  outcome: undefined,
};

/**
 * @template T
 * @param {string} path @param {import('./route.js').Query} query @param {'GET' | 'POST'} method
 * @returns {Promise<T>}
 */
export async function ask(path, query = {}, method = 'GET') {
  /** @type {{data: T, stopped: boolean, afterwards: typeof cluster.afterwards, error?: string}} */
  let reply;
  let response;
  try {
    response = await fetch(`api/${path}${encode(query)}`, {method});
    reply = await response.json();
  } catch {
    throw new Refusal(0, 'the dashboard has stopped');
  }
  cluster.stopped = reply.stopped;
  cluster.afterwards = reply.afterwards;
  if (reply.error) throw new Refusal(response.status, reply.error);
  return reply.data;
}
