// @ts-check
// Draws the grid of steps that the Go side has laid out.

import {s} from '../dom.js';
import {finished, number, total} from '../format.js';
import {link} from '../route.js';
import {glyph, progress} from '../widgets.js';

/** @typedef {import('../types.js').GraphNode} GraphNode */

const box = {width: 176, height: 66};
const gap = {x: 46, y: 16};
const longestName = 18;

/** @param {GraphNode} node */
const corner = (node) => ({x: gap.y + node.column * (box.width + gap.x), y: gap.y + node.row * (box.height + gap.y)});

/** @param {string} id the workflow's @param {import('../types.js').Overview} overview */
export function drawGraph(id, {nodes, edges}) {
  return s('svg', {
    class: 'graph', role: 'group', 'aria-label': 'Steps, each to the right of those that it waits for',
    width: Math.max(...nodes.map((node) => corner(node).x)) + box.width + gap.y,
    height: Math.max(...nodes.map((node) => corner(node).y)) + box.height + gap.y,
  },
  s('path', {class: 'edge', d: edges.map(([from, to]) => edge(nodes[from], nodes[to])).join('')}),
  nodes.map((node) => drawNode(id, node)));
}

/** An edge that skips columns runs between two rows, so that it never seems to end at a box on its way. @param {GraphNode} from @param {GraphNode} to */
function edge(from, to) {
  const [x1, y1] = [corner(from).x + box.width, corner(from).y + box.height / 2];
  const [x2, y2] = [corner(to).x - 2, corner(to).y + box.height / 2];
  /** @param {number} x @param {number} y @param {number} toY */
  const bend = (x, y, toY) => `C${x + gap.x / 2} ${y} ${x + gap.x / 2 - 6} ${toY} ${x + gap.x - 6} ${toY}`;
  const lane = y1 + (y2 < y1 ? -1 : 1) * (box.height + gap.y) / 2;
  const way = to.column === from.column + 1 ? bend(x1, y1, y2) : `${bend(x1, y1, lane)}H${x2 - gap.x}${bend(x2 - gap.x, lane, y2)}`;
  return `M${x1} ${y1}${way}H${x2}m-4 -4l4 4l-4 4`;
}

/** @param {number} members @param {number} generation */
const gangTally = (members, generation) => (generation > 1 ? `generation ${generation}` : `gang of ${number(members)}`);

/** @param {string} id @param {GraphNode} node */
function drawNode(id, node) {
  const {x, y} = corner(node);
  const letters = [...node.name];
  const jobs = total(node.counts);
  const note = node.counts.failed ? `${number(node.counts.failed)} failed` : node.state;
  const tally = jobs > 9999 ? `${Math.floor(100 * finished(node.counts) / jobs)}%` : `${number(finished(node.counts))} of ${number(jobs)}`;
  return s(node.key ? 'a' : 'g', {
    class: `node tone-${node.state}${node.key ? '' : ' folded'}`, transform: `translate(${x} ${y})`,
    href: Boolean(node.key) && link(`workflows/${id}/jobs`, {step: node.key}),
  },
  s('title', {}, `${node.name}: ${node.state}`, node.gang && ` (a gang of ${node.gang.standing})`),
  s('rect', {class: 'box', ...box, rx: 9}),
  s('g', {transform: 'translate(10 11)'}, glyph(node.state)),
  s('text', {class: 'name', x: 29, y: 22.5}, letters.length > longestName ? `${letters.slice(0, longestName - 1).join('')}…` : node.name),
  s('text', {x: 12, y: 42}, node.gang ? gangTally(jobs, node.gang.generation) : jobs ? tally : 'no jobs yet'),
  s('text', {x: box.width - 12, y: 42, 'text-anchor': 'end', class: node.counts.failed > 0 && 'bad'}, note),
  progress(node.counts, {class: 'inset', x: 12, y: 50, width: box.width - 24, height: 4}));
}
