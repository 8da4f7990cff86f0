// @ts-check
// The end of an attempt's log, added to as it grows.

import {ask} from '../api.js';
import {h, the} from '../dom.js';
import {bytes} from '../format.js';

/** The page holds no more than this of a log, so that a talkative job cannot slow it down. */
const most = {characters: 400_000, pieces: 4000};

/** What has been read of one attempt's log. */
class Reader {
  offset = 0;
  characters = 0;
  shortened = false;
  /** One for each stream, as a character may be split between its pieces. */
  decoders = [new TextDecoder(), new TextDecoder()];
  /** Whether each stream has been skipped into, so that it may go on with the rest of a character. */
  cut = [false, false];
  text = h('div');

  /** @param {string} attempt its id */
  constructor(attempt) {
    this.attempt = attempt;
  }

  /** @param {import('../types.js').LogTail} tail */
  add(tail) {
    if (tail.from > this.offset) {
      this.text.replaceChildren();
      [this.characters, this.shortened] = [0, true];
      this.decoders = [new TextDecoder(), new TextDecoder()];
      this.cut = [true, true];
    }
    this.offset = tail.next;
    for (const {stderr, data} of tail.pieces) {
      const raw = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
      const text = printable(this.decoders[Number(stderr)].decode(this.fromWholeCharacter(Number(stderr), raw), {stream: true}));
      this.text.append(h('span', {class: stderr && 'stderr'}, text));
      this.characters += text.length;
    }
    for (let pieces = this.text.childNodes.length; pieces > 1 && (this.characters > most.characters || pieces > most.pieces); pieces--) {
      this.characters -= this.text.firstChild?.textContent?.length ?? 0;
      this.text.firstChild?.remove();
      this.shortened = true;
    }
  }

  /** Drops the rest of a character whose start was skipped. @param {number} stream @param {Uint8Array} raw */
  fromWholeCharacter(stream, raw) {
    if (!this.cut[stream]) return raw;
    const start = raw.findIndex((byte, i) => i === 3 || (byte & 0xc0) !== 0x80);
    this.cut[stream] = start < 0;
    return raw.subarray(start < 0 ? raw.length : start);
  }
}

/** Spells out control characters, and those that would turn the text around. @param {string} text */
function printable(text) {
  return text.replace(/\r\n?/g, '\n').replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, '0')}` : `\\u${code.padStart(4, '0')}`;
  });
}

let latest = new Reader('');

/**
 * Fetches what is new. `shown` adds it, and scrolls along unless the user has scrolled away from the end.
 * @param {string} path the workflow's @param {import('../types.js').Attempt} attempt
 */
export async function followLog(path, attempt) {
  if (latest.attempt !== attempt.id) latest = new Reader(attempt.id);
  const reader = latest;
  /** @type {import('../types.js').LogTail} */
  const tail = await ask(`${path}/log`, {attempt: attempt.id, offset: reader.offset, size: attempt.logBytes});
  // What is missing for now lies behind this reader, so the next refresh starts with a new one.
  if (tail.again) latest = new Reader('');
  const shortened = reader.shortened || tail.from > reader.offset;
  const notes = [
    tail.trouble,
    shortened && `This is the end of ${bytes(tail.next)} of output. Download has all of it.`,
    tail.next === 0 && !tail.trouble && (attempt.outcome === 'running' ? 'No output yet.' : 'This attempt wrote nothing.'),
  ].filter(Boolean);
  return {
    content: [
      h('p', {class: 'note', hidden: notes.length === 0}, notes.join(' ')),
      h('pre', {id: 'log', tabindex: 0, 'aria-label': 'Log', hidden: tail.next === 0, 'data-own': true, 'data-key': attempt.id}),
    ],
    shown() {
      const pane = the('#log');
      const atEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 24;
      if (reader.text.parentNode !== pane) pane.replaceChildren(reader.text);
      reader.add(tail);
      if (atEnd) pane.scrollTop = pane.scrollHeight;
    },
  };
}
