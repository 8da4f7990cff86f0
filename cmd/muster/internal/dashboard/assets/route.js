// @ts-check
// Everything that says what is on the screen is in the address, after the #, so links and the Back button work.

/** @typedef {Record<string, string | number | undefined>} Query */
/** @typedef {{path: string, section: string, id: string, tab: string, query: Record<string, string>}} Route */

/** @returns {Route} */
export function currentRoute() {
  const [path, search] = location.hash.replace(/^#\/?/, '').split('?');
  const [section, id = '', tab = ''] = path.split('/');
  return {path, section: section || 'workflows', id: /^\d+$/.test(id) ? id : '', tab, query: Object.fromEntries(new URLSearchParams(search))};
}

/** Spells a query, without its empty values. @param {Query} query */
export function encode(query) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value) search.set(name, String(value));
  }
  return search.size ? `?${search}` : '';
}

/** @param {string} path @param {Query} query */
export function link(path, query = {}) {
  return `#/${path}${encode(query)}`;
}

/** Links to the same view with other filters, and to its first page unless told otherwise. @param {Route} route @param {Query} changes */
export function vary(route, changes) {
  return link(route.path, {...route.query, page: '', before: '', ...changes});
}

/** The pages by which this one was reached. A list can be read only forwards, so Previous needs them. @param {Route} route */
export const pagesBefore = (route) => (route.query.page ? (route.query.before ?? '').split(',').slice(0, -1) : []);

/** Links to the last of some pages, as reached by the others. @param {Route} route @param {(string | number)[]} pages */
export function pageLink(route, pages) {
  return vary(route, {page: pages.at(-1), before: pages.slice(0, -1).map((page) => `${page},`).join('')});
}

/** @param {string} workflow @param {string} step a key @param {number} index */
export function jobLink(workflow, step, index) {
  return link(`workflows/${workflow}/job`, {step, index});
}
