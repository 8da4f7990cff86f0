// @ts-check
// Hears how the run ended that this dashboard belongs to, even while the page is hidden and does not poll.

/** @param {(outcome: import('./types.js').Workflow) => Promise<void>} lastLook the Go side stays for this, briefly */
export function awaitEnding(lastLook) {
  // A browser opens only six connections to a host, so one tab holds the stream and tells the others.
  const tabs = new BroadcastChannel(location.pathname);
  tabs.addEventListener('message', ({data}) => lastLook(data));
  navigator.locks.request(location.pathname, async () => {
    const stream = new EventSource('api/ending');
    /** @type {MessageEvent<string>} */
    const event = await new Promise((resolve) => stream.addEventListener('message', resolve));
    const outcome = JSON.parse(event.data);
    tabs.postMessage(outcome);
    await lastLook(outcome);
    stream.close();
    // The lock is kept, since there is nothing left for another tab to hear.
    await new Promise(() => {});
  });
}
