// @ts-check
// Draws the grid of steps that the Go side has laid out.

import {s} from '../dom.js';
import {finished, number, total} from '../format.js';
import {link} from '../route.js';
import {glyph, progress} from '../widgets.js';

/** @typedef {import('../types.js').GraphNode} GraphNode */

const box = {width: 176, height: 66};
const gap = {x: 46, y: 16};
/** A name's room in its box, in pixels, and what measures it in the font that views.css gives it. */
const nameWidth = box.width - 29 - 10;
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement('canvas').getContext('2d'));
ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;

/** Cuts a name in its middle until it fits its box. @param {string} name */
function fit(name) {
  const letters = Array.from(new Intl.Segmenter().segment(name), ({segment}) => segment);
  let shown = name;
  for (let kept = Math.min(letters.length - 1, 48); kept > 1 && ruler.measureText(shown).width > nameWidth; kept--) {
    shown = `${letters.slice(0, Math.ceil(kept / 2)).join('')}…${letters.slice(-Math.floor(kept / 2)).join('')}`;
  }
  return shown;
}

/** Whether each graph has been scrolled to a failure, or only to what runs. @type {WeakMap<Element, boolean>} */
const revealed = new WeakMap();

/** Scrolls a graph to what has failed, or else to what runs. It does each once, so that the user can scroll away. */
export function revealTrouble() {
  const canvas = document.querySelector('.canvas');
  if (!canvas) return;
  const failed = canvas.querySelector('.node:is(.tone-failed, :has(.bad))');
  const node = failed ?? canvas.querySelector('.node.tone-running');
  if (!node || revealed.get(canvas) || (revealed.has(canvas) && !failed)) return;
  revealed.set(canvas, Boolean(failed));
  const [place, frame] = [node.getBoundingClientRect(), canvas.getBoundingClientRect()];
  if (place.left < frame.left || place.right > frame.right) canvas.scrollLeft += place.left - frame.left - (frame.width - place.width) / 2;
}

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
  s('text', {class: 'name', x: 29, y: 22.5}, fit(node.name)),
  s('text', {x: 12, y: 42}, node.gang ? gangTally(jobs, node.gang.generation) : jobs ? tally : 'no jobs yet'),
  s('text', {x: box.width - 12, y: 42, 'text-anchor': 'end', class: node.counts.failed > 0 && 'bad'}, note),
  progress(node.counts, {class: 'inset', x: 12, y: 50, width: box.width - 24, height: 4}));
}
