// @ts-check
// What a job runs, and the files that it reads and makes.

import {h} from '../dom.js';
import {bytes} from '../format.js';
import {encode} from '../route.js';
import {card} from '../widgets.js';

/** @typedef {import('../types.js').JobDetail} Job */

/** @param {Job} job */
export function commandCard({invocation}) {
  if (!invocation) return card('Command', null, h('p', {class: 'note'}, 'The cluster’s release does not give a job’s command. The overview has its step’s.'));
  if (invocation.function) return card('Function', null, h('pre', {class: 'command'}, invocation.function));
  return card('Command', !['', '.'].includes(invocation.cwd) && h('small', {class: 'folder'}, 'in ', h('span', {class: 'mono'}, invocation.cwd)),
    h('pre', {class: 'command', tabindex: 0, 'aria-label': 'Command'}, invocation.command),
    invocation.note && h('p', {class: 'note'}, invocation.note));
}

/** @param {string} path the workflow's @param {Job} job */
export function fileCards(path, {inputs, outputs}) {
  return h('div', {class: 'columns'}, fileCard(path, 'Inputs', inputs), fileCard(path, 'Outputs', outputs));
}

/** @param {string} path @param {string} title @param {import('../types.js').FileList} list */
function fileCard(path, title, {files, more}) {
  return files.length > 0 && card(title, more && h('small', {}, `the first ${files.length}`),
    h('ul', {class: 'findings files'}, files.map((file) => h('li', {},
      h('span', {class: 'mono'}, file.path, file.link && ` → ${file.link}`),
      file.hash && h('span', {class: 'stored'}, h('small', {}, bytes(file.size)),
        h('a', {download: true, href: `api/${path}/file${encode({hash: file.hash, name: file.path})}`, 'aria-label': `Save ${file.path}`}, 'Save'))))));
}
