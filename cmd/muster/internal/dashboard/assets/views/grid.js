// @ts-check
// A pipeline as a grid, with a row for each item and a column for each step.

import {ask} from '../api.js';
import {h, s} from '../dom.js';
import {count, duration, finished, number, total} from '../format.js';
import {shortened, shortener} from '../names.js';
import {jobLink} from '../route.js';
import {card, choice, empty, glyph, pager, progress, search, stateChoice, words} from '../widgets.js';

/** @typedef {import('../types.js').GridColumn} Column */

/** @param {import('../route.js').Route} route */
export async function gridTab(route) {
  /** @type {import('../types.js').Grid} */
  const grid = await ask(`workflows/${route.id}/grid`, route.query);
  if (grid.columns.length === 0) {
    return h('section', {class: 'card'}, empty('This workflow has no pipeline', 'The grid is for steps that follow each other item by item.'));
  }
  const filters = [
    grid.pipelines.length > 1 && choice(route, 'step', grid.pipelines.map(({key, name}, i) => [i === 0 ? '' : key, name])),
    stateChoice(route, ['failed', 'slow', 'running']),
    search(route, 'find', 'Find an item'),
  ];
  const notes = [
    'A job is slow if it takes over three times its step’s median, and at least a second more.',
    route.query.state === 'slow' && 'The slowest items come first, up to 50.',
    grid.allColumns > grid.columns.length && `These are the first ${grid.columns.length} of ${number(grid.allColumns)} steps.`,
  ];
  return card(['Grid ', h('small', {}, count(grid.items, 'item'))], filters,
    grid.rows.length ? cells(route.id, grid) : empty(grid.items ? 'No item matches' : 'No items yet', grid.items ? 'Try another filter.' : 'They come from an earlier step.'),
    h('p', {class: 'note'}, notes.filter(Boolean).join(' ')),
    pager(route, grid.next));
}

/** @param {string} id @param {import('../types.js').Grid} grid */
function cells(id, {columns, rows}) {
  const item = shortener(rows.map((row) => row.item));
  return h('div', {class: 'scroll'}, h('table', {class: 'grid'},
    h('thead', {}, h('tr', {}, h('th', {scope: 'col'}, 'Item'), columns.map(heading))),
    h('tbody', {}, rows.map((row) => h('tr', {'data-key': row.index},
      h('th', {scope: 'row'}, row.item ? item(row.item) : `#${row.index}`),
      columns.map((column, i) => h('td', {}, cell(id, column, row, row.cells[i]))))))));
}

/** @param {Column} column */
function heading({name, counts, reused}) {
  return h('th', {scope: 'col'}, h('b', {}, shortened(name)), progress(counts),
    h('small', {class: counts.failed > 0 && 'bad', title: reused > 0 && `${number(reused)} reused`},
      counts.failed > 0 ? `${number(counts.failed)} failed` : `${number(finished(counts))} of ${number(total(counts))}`));
}

/** @param {string} id @param {Column} column @param {import('../types.js').GridRow} row @param {import('../types.js').GridCell | null} job */
function cell(id, column, row, job) {
  if (!job) return null;
  const {standing, seconds, slow, error} = job;
  const timed = seconds > 0 && (standing === 'succeeded' || standing === 'running');
  const label = [`${column.name} #${row.index}: ${words(standing)}`, slow && 'slow', seconds > 0 && duration(seconds), error].filter(Boolean).join(', ');
  return h('a', {class: `cell tone-${standing}${slow && timed ? ' slow' : ''}`, href: jobLink(id, column.key, row.index), title: label, 'aria-label': label},
    s('svg', {width: 14, height: 14, 'aria-hidden': 'true'}, glyph(slow && standing === 'succeeded' ? 'delayed' : standing)),
    h('span', {}, timed ? duration(seconds) : words(standing)));
}
