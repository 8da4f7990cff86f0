"""The futures of single calls, and of commands and workflow files."""

from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Future
from typing import Any, TypeVar

from muster._bridge import Bridge, Event, error_of
from muster._options import Settings
from muster._rows import Row, read_rows
from muster._work import Calls, JobError, Outcome, Work, unpack

T = TypeVar("T")

# It runs a task on the thread that completes futures. Their callbacks may call the bridge, so that cannot be its reader.
Defer = Callable[[Callable[[], None]], None]

_CANCELLED = "its future was cancelled"


def _mark_cancelled(future: Future[Any]) -> None:
    """Must be called once for a future. Only the second step wakes wait and as_completed."""
    Future.cancel(future)
    future.set_running_or_notify_cancel()


class Batch(Calls):
    """The calls of submit that were made while the last batch was on its way, and that can share a workflow."""

    def __init__(
        self, bridge: Bridge, on_end: Callable[[Work], None], defer: Defer, settings: Settings, modules: frozenset[str], name: str
    ) -> None:
        super().__init__(bridge, on_end)
        self.defer = defer
        self.settings = settings
        self.modules = modules
        self.name = name
        self.fingerprint = ""
        # Calls of the same kind can share it.
        self.kind: tuple[object, ...] = ()
        self.items: list[bytes] = []
        self.files: dict[str, bytes] = {}
        self.size = 0
        # Whoever takes a future out of this completes it.
        self.futures: dict[int, Future[Any]] = {}

    def add(self, item: bytes) -> Future[Any]:
        future = self.futures[len(self.items)] = _CallFuture(self, len(self.items))
        self.items.append(item)
        self.size += len(item)
        return future

    def submit(self) -> None:
        """Returns once the cluster has accepted the calls, or they have failed."""
        try:
            if self.stopping:
                raise CancelledError
            self.start(self.items, self.files, set(self.modules), self.settings, self.name, self.fingerprint)
        except Exception as error:
            self.accepted.set_exception(error)
            self.receive_rest(lambda error=error: error)  # type: ignore[misc]
        self.items = []
        self.files = {}
        self.program = None
        self.accepted.exception()

    def receive_outcomes(self, first: int, outcomes: Sequence[Outcome]) -> None:
        def complete() -> None:
            for place, outcome in enumerate(outcomes, first):
                self._complete(place, outcome)

        self.defer(complete)

    def receive_rest(self, outcome: Outcome) -> None:
        def complete() -> None:
            for place in list(self.futures):
                self._complete(place, outcome)
            self.on_end(self)

        self.defer(complete)

    def _complete(self, place: int, outcome: Outcome) -> None:
        future = self.futures.pop(place, None)
        if future is None:
            return
        try:
            result = unpack(outcome)
        except BaseException as error:
            # One with a cause is the function's own.
            if future.cancelled() or (isinstance(error, CancelledError) and error.__cause__ is None):
                _mark_cancelled(future)
            else:
                future.set_exception(error.with_traceback(None))
        else:
            if future.set_running_or_notify_cancel():
                future.set_result(result)

    def ask(self, op: str, place: int, **fields: object) -> str | None:
        """Returns the state of a call's job, or None if the workflow is over."""
        self.bridge.check_process()
        if self.accepted.exception():
            return None
        try:
            return self.bridge.call(op, work=self.request, place=place, **fields).get("state")
        except BrokenExecutor:
            return None


class _CallFuture(Future[T]):
    """Only outcomes are pushed, so it asks the cluster whether its job has started."""

    def __init__(self, batch: Batch, place: int) -> None:
        super().__init__()
        self._batch = batch
        self._place = place

    def running(self) -> bool:
        if self.done() or not self._batch.accepted.done():
            return False
        return self._batch.ask("state", self._place) not in ("waiting", "cancelled", "skipped") and not self.done()

    def cancel(self) -> bool:
        """Cancels the call unless a worker has it or it has ended. True means that it will not start."""
        if self.done() or self._batch.ask("cancel", self._place, only_waiting=True, reason=_CANCELLED) != "cancelled":
            return self.cancelled()
        if self._batch.futures.pop(self._place, None):
            _mark_cancelled(self)
        return super().cancel()


class Workflow(Future[list[Row]]):
    """A command or a workflow file that was submitted. Its result is its rows, or a JobError if a job has failed."""

    def __init__(self, work: Work) -> None:
        super().__init__()
        self._work = work

    @property
    def id(self) -> int:
        """The workflow's id, as the command line knows it."""
        return self._work.accepted.result()

    def rows(self) -> list[Row]:
        """Returns a row for each job as it is now, also after a failure. The executor must still be open."""
        return read_rows(self._work.bridge, workflow=str(self.id))

    def running(self) -> bool:
        return not self.done()

    def cancel(self) -> bool:
        """Cancels the workflow unless it has ended. Unlike a call, it is stopped even if it has begun."""
        if self.done():
            return self.cancelled()
        reply = self._work.bridge.call("cancel", work=self._work.request, reason=_CANCELLED)
        return super().cancel() if reply.get("state") == "cancelled" else self.cancelled()


class Commands(Work):
    """The work behind a Workflow."""

    def __init__(self, bridge: Bridge, on_end: Callable[[Work], None], defer: Defer) -> None:
        super().__init__(bridge, on_end)
        self.defer = defer
        self.future = Workflow(self)

    def receive_end(self, event: Event) -> None:
        def complete() -> None:
            try:
                self._complete(event)
            finally:
                self.on_end(self)

        self.defer(complete)

    def _complete(self, event: Event) -> None:
        if event.get("state") == "cancelled" or self.future.cancelled():
            _mark_cancelled(self.future)
            return
        try:
            if event["event"] != "end":
                raise error_of(event)
            if event.get("state") != "succeeded":
                raise JobError(f"workflow {self.future.id}: {event.get('message')}")
            rows = self.future.rows()
        except Exception as error:
            self.future.set_exception(error)
        else:
            self.future.set_result(rows)
