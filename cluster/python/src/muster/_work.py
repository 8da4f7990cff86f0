"""Submits one workflow, and takes in what the bridge tells of it."""

import contextlib
import hashlib
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, TimeoutError
from typing import Any

from muster._bridge import Bridge, Event, error_of
from muster._calls import spill
from muster._options import Settings
from muster._outcomes import unpack_error, unpack_result
from muster._program import Program, build_program
from muster._progress import Bar

# These are the cluster's limits for one workflow.
MAX_ITEMS = 10_000_000
MAX_ITEM_BYTES = 1 << 30
# A larger item goes through the file store, which keeps it out of the cluster's state and stores equal ones once.
MAX_INLINE_ITEM = 256 << 10
# The cluster keeps a file for ten minutes after it was sent, even if no workflow needs it.
_RESEND_SECONDS = 300


class JobError(Exception):
    """A job ended with no result and no exception: its process died, it timed out, or no worker could run it."""


# A pickled result, or what makes the exception. Both are unpacked where they are used, since that may run any code.
Outcome = bytes | Callable[[], BaseException]


def unpack(outcome: Outcome) -> Any:
    if isinstance(outcome, bytes):
        return unpack_result(outcome)
    raise outcome()


def _failure(event: Event, values: Sequence[bytes] = ()) -> BaseException:
    if event["event"] in ("error", "broken"):
        return error_of(event)
    message = event.get("message", "")
    if event.get("state") == "cancelled":
        return CancelledError(message)
    if values:
        return unpack_error(values[0])
    if event.get("worker"):
        message = f"the job failed on worker {event['worker']}: {message}"
    elif event["event"] == "end" and event.get("state"):
        message = f"the job did not run: {message}"
    return JobError(f"{message}\n{event.get('stderr', '')}".strip())


class Work:
    """One workflow. The methods that receive are called on the bridge's reader."""

    def __init__(self, bridge: Bridge, on_end: Callable[["Work"], None]) -> None:
        self.bridge = bridge
        self.on_end = on_end
        self.request = 0
        # This gets the workflow's id once that is committed.
        self.accepted: Future[int] = Future()
        self.stopping: Event | None = None

    def send(self, op: str, values: Sequence[bytes], **fields: object) -> None:
        self.request = self.bridge.send(op, self._listen, values, **fields)
        if self.stopping:
            self.bridge.send("cancel", None, (), work=self.request, **self.stopping)

    def stop(self, reason: str, *, only_waiting: bool) -> None:
        """Cancels the jobs without waiting for that. It takes no lock, so a finalizer may call it."""
        self.stopping = {"reason": reason, "only_waiting": only_waiting}
        if self.request:
            self.bridge.send("cancel", None, (), work=self.request, **self.stopping)

    def _listen(self, event: Event, values: list[bytes]) -> None:
        kind = event["event"]
        if kind == "reply":
            self.accepted.set_result(event["workflow"])
        elif kind in ("end", "error", "broken"):
            self.bridge.forget(event["id"])
            if kind != "end":
                # The cluster may have been restored from a backup that lacks them.
                self.bridge.sent.clear()
            if not self.accepted.done():
                self.accepted.set_exception(error_of(event))
            self.receive_end(event)
        else:
            self.receive(event, values)

    def receive(self, event: Event, values: list[bytes]) -> None:
        pass

    def receive_end(self, event: Event) -> None:
        raise NotImplementedError


class Calls(Work):
    """A workflow with one job for each call of a function."""

    # What the latest job to fail said, which may be why others are skipped.
    last_stderr = ""

    def __init__(self, bridge: Bridge, on_end: Callable[[Work], None]) -> None:
        super().__init__(bridge, on_end)
        # These are noted at the call, since the script may have moved on, or edited a module, by the time that a batch is sent.
        self.directory = os.getcwd()
        self.program: Program | None = None

    def start(
        self,
        items: list[bytes],
        files: Mapping[str, bytes],
        modules: set[str],
        settings: Settings,
        name: str,
        fingerprint: str = "",
    ) -> None:
        """Takes over the items, and submits them."""
        program = self.program or build_program(modules, settings.runtime, self.directory)
        staged = {**program.files, **files}
        spilled = [place for place, item in enumerate(items) if len(item) > MAX_INLINE_ITEM]
        for place in spilled:
            item = items[place]
            path, items[place] = spill(item)
            staged[path] = item
        if sum(map(len, items)) > MAX_ITEM_BYTES:
            raise ValueError(f"the arguments of one map are over the limit of {MAX_ITEM_BYTES >> 20} MiB: split it")
        now = time.monotonic()
        described = [self._describe(path, content, now) for path, content in staged.items()]

        def note_sent(accepted: Future[int]) -> None:
            if not accepted.exception():
                recent = {digest: when for digest, when in self.bridge.sent.items() if now - when < _RESEND_SECONDS}
                self.bridge.sent = recent | {file["hash"]: now for file in described if "local" in file}

        self.accepted.add_done_callback(note_sent)
        flags = [f"--name={name}", *settings.flags]
        command = {"command": program.command, "group": f"{program.group}-{self.bridge.group}", "files": described}
        self.send("map", items, flags=flags, spilled=spilled, fingerprint=fingerprint, **command)

    def _describe(self, path: str, content: bytes, now: float) -> dict[str, Any]:
        digest = hashlib.sha256(content).hexdigest()
        file = {"path": path, "hash": digest, "size": len(content)}
        if now - self.bridge.sent.get(digest, now - _RESEND_SECONDS - 1) > _RESEND_SECONDS:
            with tempfile.NamedTemporaryFile(dir=self.bridge.scratch, delete=False) as local:
                local.write(content)
            file["local"] = os.path.basename(local.name)
        return file

    def receive(self, event: Event, values: list[bytes]) -> None:
        if event["event"] == "results":
            runs = iter(event["runs"])
            taken = 0
            for first, count in zip(runs, runs, strict=True):
                self.receive_outcomes(first, values[taken : taken + count])
                taken += count
        elif event["event"] == "stored":
            path = os.path.join(self.bridge.scratch, event["local"])
            with open(path, "rb") as file:
                os.remove(path)
                self.receive_outcomes(event["place"], [file.read()])
        elif event["event"] == "failure":
            self.last_stderr = event.get("stderr") or self.last_stderr
            self.receive_outcomes(event["place"], [lambda: _failure(event, values)])

    def receive_end(self, event: Event) -> None:
        event["stderr"] = self.last_stderr if event.get("state") else ""
        self.receive_rest(lambda: _failure(event))

    def receive_outcomes(self, first: int, outcomes: Sequence[Outcome]) -> None:
        raise NotImplementedError

    def receive_rest(self, outcome: Outcome) -> None:
        """Takes the outcome of all the calls that have had none. Nothing comes after it."""
        raise NotImplementedError


def name_of(function: object) -> str:
    """Returns a name by which the command line can find the workflow."""
    name = re.sub(r"\W", "", str(getattr(function, "__name__", "")), flags=re.ASCII)
    return f"python-{name[:100]}".removesuffix("-")


class Map(Calls):
    """The calls of one map. Their outcomes wait in a list, with no Future for each."""

    def __init__(self, bridge: Bridge, on_end: Callable[[Work], None], size: int, bar: Bar | None) -> None:
        super().__init__(bridge, on_end)
        self.outcomes: list[Outcome | None] = [None] * size
        self.unfinished = size
        self.bar = bar
        self.rest: Outcome | None = None
        self.changed = threading.Condition()

    def receive_outcomes(self, first: int, outcomes: Sequence[Outcome]) -> None:
        self.unfinished -= len(outcomes)
        self.show_progress(len(outcomes), is_last=not self.unfinished)
        with self.changed:
            self.outcomes[first : first + len(outcomes)] = outcomes
            self.changed.notify_all()

    def receive_rest(self, outcome: Outcome) -> None:
        self.show_progress(0, is_last=True)
        with self.changed:
            self.rest = outcome
            self.changed.notify_all()
        self.on_end(self)

    def show_progress(self, count: int, *, is_last: bool) -> None:
        # A bar that cannot be drawn must not cost the results.
        with contextlib.suppress(Exception):
            if self.bar is not None:
                self.bar.update(count)
                if is_last:
                    self.bar.close()

    def results(self, deadline: float | None) -> Iterator[Any]:
        outcomes = self.outcomes
        try:
            for place in range(len(outcomes)):
                outcome = outcomes[place]
                if outcome is None:
                    outcome = self._await(place, deadline)
                outcomes[place] = None
                yield unpack(outcome)
        except BaseException as error:
            if self.unfinished and isinstance(error, KeyboardInterrupt):
                self.stop("interrupted", only_waiting=False)
            elif self.unfinished:
                self.stop("its results are no longer read", only_waiting=True)
            raise

    def _await(self, place: int, deadline: float | None) -> Outcome:
        if self.rest is None:
            self.bridge.check_process()
        timeout = None if deadline is None else deadline - time.monotonic()
        with self.changed:
            self.changed.wait_for(lambda: self.outcomes[place] is not None or self.rest is not None, timeout)
            outcome = self.outcomes[place]
            if outcome is not None:
                return outcome
            if self.rest is None:
                raise TimeoutError
            return self.rest
