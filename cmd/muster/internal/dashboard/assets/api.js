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
}

/** What the latest reply said: whether it was read from a directory whose node is not running. */
export const cluster = {stopped: false};

/**
 * @template T
 * @param {string} path @param {import('./route.js').Query} query @param {'GET' | 'POST'} method
 * @returns {Promise<T>}
 */
export async function ask(path, query = {}, method = 'GET') {
  /** @type {{data: T, stopped: boolean, error?: string}} */
  let reply;
  let response;
  try {
    response = await fetch(`api/${path}${encode(query)}`, {method});
    reply = await response.json();
  } catch {
    throw new Refusal(0, 'the dashboard has stopped');
  }
  cluster.stopped = reply.stopped;
  if (reply.error) throw new Refusal(response.status, reply.error);
  return reply.data;
}
