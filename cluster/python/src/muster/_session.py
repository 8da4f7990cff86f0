"""The life of an executor: its bridge, the work that it still waits for, and its threads."""

import atexit
import collections
import os
import queue
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from muster._bridge import Bridge, log
from muster._futures import Batch
from muster._options import Settings
from muster._program import program_of_call
from muster._work import Work, name_of

# More calls than this, or more bytes of them, go on in another workflow.
MAX_BATCH_CALLS = 10_000
MAX_BATCH_BYTES = 32 << 20
# While a loop submits calls, the next batch waits this long for each workflow that has not ended, up to a bound. The workers have
# work meanwhile, and fewer workflows cost less.
_LOOP_CALLS = 16
_PAUSE_SECONDS = 0.02
_MAX_PAUSE_SECONDS = 0.2
# After an interrupt, this is how long to wait for the cluster to say that the jobs have stopped.
_ABORT_SECONDS = 3


class _Bridges:
    """Lets executors of one process share a private directory, as when a notebook's cell is run again."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_directory: dict[str, tuple[Bridge, int | None]] = {}
        self.users: collections.Counter[Bridge] = collections.Counter()

    def acquire(self, directory: str | None, token: str | None, max_workers: int | None) -> Bridge:
        path = os.path.realpath(directory) if directory else ""
        with self.lock:
            bridge, its_workers = self.by_directory.get(path, (None, None))
            if bridge and not bridge.broken:
                if max_workers != its_workers:
                    raise ValueError(f"an executor with max_workers={its_workers} has {directory} open: shut that down first")
                self.users[bridge] += 1
                return bridge
        bridge = Bridge(dir=directory, token=token, max_workers=max_workers)
        with self.lock:
            self.users[bridge] += 1
            if path and bridge.is_private:
                self.by_directory[path] = (bridge, max_workers)
        return bridge

    def release(self, bridge: Bridge) -> None:
        with self.lock:
            self.users[bridge] -= 1
            if self.users[bridge]:
                return
            del self.users[bridge]
            self.by_directory = {path: entry for path, entry in self.by_directory.items() if entry[0] is not bridge}
        bridge.close()


class Session:
    """It holds no reference to its Executor, so one that is dropped is shut down."""

    def __init__(self, directory: str | None, token: str | None, max_workers: int | None) -> None:
        self.bridge = _bridges.acquire(directory, token, max_workers)
        # Its lock is reentrant, since the garbage collector may close a session on a thread that holds it.
        self._changed = threading.Condition()
        self._works: set[Work] = set()
        self._unsent: collections.deque[Batch] = collections.deque()
        # Those of the unsent batches that take more calls.
        self._open: dict[tuple[object, ...], Batch] = {}
        self._closing = False
        self._aborted = False
        self._closed = threading.Event()
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.defer = self._tasks.put
        self._completer = threading.Thread(target=self._complete, name="muster_complete", daemon=True)
        self._completer.start()
        threading.Thread(target=self._submit_batches, name="muster_submit", daemon=True).start()
        _sessions.add(self)

    def is_open(self) -> bool:
        return not (self._closing or self.bridge.broken or self.bridge.is_inherited())

    def check_open(self) -> None:
        self.bridge.check_process()
        if self._closing:
            raise RuntimeError("cannot schedule new futures after shutdown")
        self.bridge.check_usable()

    def run(self, work: Work, start: Callable[[], None]) -> None:
        """Returns once the cluster has accepted the work."""
        try:
            with self._changed:
                self.check_open()
                self._works.add(work)
            start()
            work.accepted.result()
        except BaseException:
            work.stop("interrupted", only_waiting=False)
            self.end(work)
            raise

    def end(self, work: Work) -> None:
        with self._changed:
            self._works.discard(work)
            self._changed.notify_all()

    def submit(
        self,
        function: object,
        item: bytes,
        files: Mapping[str, bytes],
        modules: frozenset[str],
        settings: Settings,
        fingerprint: str,
    ) -> Future[Any]:
        directory = os.getcwd()
        program = program_of_call(modules, settings.runtime, directory)
        kind = (settings.flags, settings.runtime, modules, program.group if program else directory, *files)
        with self._changed:
            self.check_open()
            batch = self._open.get(kind)
            if batch and len(batch.items) < MAX_BATCH_CALLS and batch.size < MAX_BATCH_BYTES and not fingerprint:
                return batch.add(item)
            batch = Batch(self.bridge, self.end, self.defer, settings, modules, name_of(function))
            batch.files.update(files)
            batch.fingerprint = fingerprint
            batch.program = program
            batch.kind = kind
            future = batch.add(item)
            self._changed.notify_all()
            self._unsent.append(batch)
            self._works.add(batch)
            self._open[kind] = batch
            return future

    def shutdown(self, *, wait: bool, cancel_futures: bool = False) -> None:
        if self.bridge.is_inherited():
            return
        with self._changed:
            self._closing = True
            self._changed.notify_all()
            for work in list(self._works) if cancel_futures else ():
                work.stop("the executor was shut down", only_waiting=True)
        if wait and threading.current_thread() is self._completer:
            raise RuntimeError("a future's callback cannot wait for the shutdown: pass wait=False")
        try:
            if wait:
                self._closed.wait()
        except KeyboardInterrupt:
            self.abort()
            raise

    def abort(self) -> None:
        """Stops all the work, also what is running, and shuts down."""
        if self.bridge.is_inherited():
            return
        with self._changed:
            for work in list(self._works):
                work.stop("interrupted", only_waiting=False)
            self._closing = True
            self._aborted = True
            self._changed.notify_all()
        self._closed.wait(_ABORT_SECONDS + 1)

    def _submit_batches(self) -> None:
        """Sends each batch when the one before is accepted, so batches grow with the load and a lone call does not wait."""
        while batch := self._next_batch():
            is_of_loop = len(batch.items) >= _LOOP_CALLS
            batch.submit()
            if is_of_loop:
                self._pause(batch)
            del batch
        with self._changed:
            self._changed.wait_for(lambda: not self._works or self._aborted)
            self._changed.wait_for(lambda: not self._works, _ABORT_SECONDS)
        _bridges.release(self.bridge)
        with self._changed:
            self._changed.wait_for(lambda: not self._works)
        self.defer(None)

    def _pause(self, last: Batch) -> None:
        with self._changed:
            pause = min(len(self._works) * _PAUSE_SECONDS, _MAX_PAUSE_SECONDS)
            self._changed.wait_for(lambda: last not in self._works or len(self._unsent) > 1 or self._closing, pause)

    def _next_batch(self) -> Batch | None:
        with self._changed:
            self._changed.wait_for(lambda: self._unsent or self._closing)
            if not self._unsent:
                return None
            batch = self._unsent.popleft()
            if self._open.get(batch.kind) is batch:
                del self._open[batch.kind]
            return batch

    def _complete(self) -> None:
        while task := self._tasks.get():
            try:
                task()
            except BaseException:
                log.exception("muster: a future cannot be completed")
            del task
        _sessions.discard(self)
        self._closed.set()


_bridges = _Bridges()
_sessions: set[Session] = set()


@atexit.register
def _shut_down_all() -> None:
    """As with other executors, the interpreter waits for the work that is left, unless it was interrupted."""
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
    for session in list(_sessions):
        if interrupted or session._aborted:
            session.abort()
        else:
            session.shutdown(wait=True)


def _start_afresh() -> None:
    global _bridges
    _bridges = _Bridges()


os.register_at_fork(after_in_child=_start_afresh)
