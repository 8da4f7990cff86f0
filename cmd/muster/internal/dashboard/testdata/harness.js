// @ts-check
// Runs before the page's own scripts in each test; see tab_test.go. It gives the page a clock that moves only when the
// test moves it, and finds elements as a reader would, by their text.

/** @typedef {{at: number, run: () => void}} Timer */

{
  let now = 0;
  let lastTimer = 0;
  /** @type {Map<number, Timer>} */
  const timers = new Map();
  let requests = 0;
  let unanswered = 0;
  let hidden = false;
  /** Whether an answer has come since the last tick. */
  let changed = false;

  /** @template T @param {Promise<T>} promise */
  const counted = (promise) => {
    unanswered++;
    return promise.finally(() => {
      unanswered--;
      changed = true;
    });
  };

  const [realFetch, realTimeout, realJSON] = [fetch, setTimeout, Response.prototype.json];
  Response.prototype.json = function () {
    return counted(realJSON.call(this));
  };
  performance.now = () => now;
  Object.defineProperty(document, 'hidden', {get: () => hidden});

  /** @param {string} selector */
  const visible = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.checkVisibility());

  const harness = {
    /** Moves the clock, and runs the timers that fall due. @param {number} milliseconds */
    age(milliseconds) {
      const until = now + milliseconds;
      for (;;) {
        const [first] = [...timers].sort(([, a], [, b]) => a.at - b.at);
        if (!first || first[1].at > until) break;
        const [id, {at, run}] = first;
        timers.delete(id);
        now = at;
        run();
      }
      now = until;
    },

    /**
     * Moves the clock to the next timer. It stands while the page waits for an answer, so that a slow machine never looks like
     * a hang, and for one tick afterwards, so that the test sees what the answer did.
     */
    async tick() {
      if (unanswered === 0 && !changed && timers.size > 0) harness.age(Math.min(...[...timers.values()].map(({at}) => at)) - now);
      // Waiting here spares the test many looks at a page that has not changed.
      for (let naps = 0; naps < 40 && unanswered > 0; naps++) await new Promise((wake) => realTimeout(wake, 5));
      changed = false;
    },

    /** How many requests the page has made, or -1 while one is unanswered. */
    answered: () => (unanswered === 0 ? requests : -1),

    /** @param {boolean} hide */
    hide(hide) {
      hidden = hide;
      document.dispatchEvent(new Event('visibilitychange'));
    },

    /** @param {string} selector */
    text: (selector) => visible(selector).map((element) => element.textContent).join('|'),

    /** The first match that holds the text, if it can be used now. @param {string} selector @param {string} text */
    find(selector, text) {
      const element = visible(selector).find((match) => `${match.textContent}|${match.ariaLabel ?? ''}`.includes(text));
      return element?.matches(':disabled, [data-acting] [data-post]') ? undefined : element;
    },

    /** Scrolls to an element and gives its middle, or nothing if another covers it. @param {string} selector @param {string} text */
    aim(selector, text) {
      const element = harness.find(selector, text);
      if (!element) return [];
      element.scrollIntoView({block: 'nearest', inline: 'nearest'});
      const {x, y, width, height} = element.getClientRects()[0];
      const middle = /** @type {const} */ ([x + width / 2, y + height / 2]);
      return element.contains(document.elementFromPoint(...middle)) ? middle : [];
    },

    /** @param {string} selector @param {string} text */
    focus(selector, text) {
      const element = harness.find(selector, text);
      if (element instanceof HTMLElement || element instanceof SVGElement) element.focus();
      return element === document.activeElement;
    },
  };

  Object.assign(globalThis, {
    harness,
    /** @param {Parameters<typeof fetch>} request */
    fetch(...request) {
      requests++;
      return counted(realFetch(...request));
    },
    /** @param {() => void} run */
    setTimeout(run, delay = 0) {
      timers.set(++lastTimer, {at: now + delay, run});
      return lastTimer;
    },
    /** @param {number} id */
    clearTimeout: (id) => timers.delete(id),
  });
}
