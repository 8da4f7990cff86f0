"""The Executor.

Calls of submit share workflows. Those made while one batch is being committed form the next, so a loop costs a commit for many
calls and a lone call waits for no timer. Only outcomes are pushed, so Future.cancel asks the leader to cancel the job only if
it still waits. Asking first and cancelling afterwards could kill a call whose future then says that it never ran.
"""

from __future__ import annotations

import collections
import concurrent.futures
import copy
import csv
import itertools
import os
import tempfile
import time
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from types import TracebackType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from muster._bridge import log
from muster._calls import pack_call, pack_calls, pack_function
from muster._fingerprint import fingerprint, is_reordered, what_differs
from muster._futures import Commands, Workflow
from muster._options import Options, Settings
from muster._progress import open_bar
from muster._rows import Row, read_rows
from muster._session import Session
from muster._work import MAX_ITEMS, Map, name_of

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

P = ParamSpec("P")
T = TypeVar("T")
StrPath = str | os.PathLike[str]


class Executor(concurrent.futures.Executor):
    """Runs functions as jobs, on a cluster or on a private node. Any thread may use it.

    With dir, it uses the cluster whose node is running there, or else opens a private node that keeps its state there. token is
    the path or the text of a cluster's client token. With neither, it uses the cluster that the command line would find, or else
    a temporary private node. max_workers bounds the calls that run at once, and the options are those of Executor.options.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        dir: StrPath | None = None,
        token: StrPath | None = None,
        **options: Unpack[Options],
    ) -> None:
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        if dir is not None and token is not None:
            raise ValueError("dir and token each say where the jobs run: give only one")
        if dir == "" or token == "":
            raise ValueError("dir or token is empty: leave it out to use the cluster that the command line would find")
        self._settings = Settings({}).changed(options)
        directory = None if dir is None else os.path.expanduser(dir)
        self._session = Session(directory, None if token is None else os.path.expanduser(token), max_workers)
        # Copies with other options hold this, which keeps the session open.
        self._origin: Executor | None = None
        weakref.finalize(self, self._session.shutdown, wait=False).atexit = False
        self._max_workers = max_workers
        self._limit_key = f"python-{uuid.uuid4().hex[:12]}"
        self._checked: set[tuple[str, ...]] = {()}
        try:
            self._settings = self._settings_with({})
        except BaseException:
            self._session.abort()
            raise
        _executors[next(_serials)] = self

    def options(self, **options: Unpack[Options]) -> Self:
        """Returns the same executor with other settings for its jobs. Shutting down either shuts down both."""
        other = copy.copy(self)
        other._origin = self._origin or self
        other._settings = self._settings_with(options)
        return other

    def _settings_with(self, options: Mapping[str, Any]) -> Settings:
        settings = self._settings.changed(options)
        if self._max_workers and not self._session.bridge.is_private:
            settings = settings.changed({"limits": {**settings.given.get("limits", {}), self._limit_key: self._max_workers}})
        if settings.flags not in self._checked:
            self._session.check_open()
            self._session.bridge.call("check", flags=settings.flags)
            if len(self._checked) > 1000:
                self._checked.clear()
            self._checked.add(settings.flags)
        return settings

    @property
    def cores(self) -> int:
        """How many cores the workers have now, up to max_workers."""
        cores: int = self._session.bridge.call("cores").get("cores", 0)
        return min(cores, self._max_workers or cores)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Runs fn(*args, **kwargs) as a job. They are pickled before this returns, and sent just after."""
        function = pack_function(fn, single_call=True)
        modules = set(function.modules)
        item = pack_call(function, args, kwargs, modules)
        stamp = self._fingerprint(fn, [(args, kwargs)], self._settings) if self._settings.key else ""
        return self._session.submit(fn, item, function.files, frozenset(modules), self._settings, stamp)

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
        key: str | None = None,
        progress: bool = False,
    ) -> Iterator[T]:
        """Runs fn on each item as a job of one workflow, and returns the results in order once that is safely stored.

        A call's exception is raised in its place. That, the timeout, or closing the iterator cancels the calls that still wait.
        Under a key that was used before, the calls that succeeded then do not run again. With buffersize, items are read only
        that far ahead of the results, so they may be endless. progress shows a bar, and chunksize has no effect.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        self._session.check_open()
        settings = self._settings if key is None else self._settings_with({"key": key})
        calls = zip(*iterables, strict=False)
        if buffersize is not None:
            if buffersize < 1 or settings.key or progress:
                raise ValueError("buffersize must be at least 1, and cannot go with key or progress, which need all of the items")
            futures = (self.submit(fn, *args) for args in calls)
            return _results(collections.deque(itertools.islice(futures, buffersize)), futures, deadline)

        function = pack_function(fn)
        modules = set(function.modules)
        bounded = itertools.islice(calls, MAX_ITEMS + 1)
        stamp = ""
        if settings.key:
            items: list[bytes] = []

            def packing() -> Iterator[tuple[object, ...]]:
                """Packs each call before the next is made, which may change the same objects."""
                for args in bounded:
                    items.append(pack_call(function, args, {}, modules))
                    yield args

            stamp = self._fingerprint(fn, packing(), settings)
        else:
            items = pack_calls(function, bounded, modules)
        if len(items) > MAX_ITEMS:
            raise ValueError(f"a map is over the limit of {MAX_ITEMS:,} items: split it, or pass buffersize")
        bar = open_bar(len(items), settings.key or getattr(fn, "__name__", "map")) if progress and items else None
        work = Map(self._session.bridge, self._session.end, len(items), bar)
        try:
            if items:
                self._session.run(work, lambda: work.start(items, function.files, modules, settings, name_of(fn), stamp))
        except BaseException:
            work.show_progress(0, is_last=True)
            raise
        return work.results(deadline)

    def _fingerprint(self, fn: Callable[..., object], calls: Iterable[tuple[object, ...]], settings: Settings) -> str:
        """Returns the fingerprint to submit under a key, and refuses a key that stands for other work."""
        stamp = fingerprint(fn, calls, settings.runtime, settings.given.get("env", {}))
        earlier = self._session.bridge.call("find", key=settings.key)
        if "workflow" not in earlier:
            return stamp
        if difference := what_differs(earlier.get("fingerprint", ""), stamp):
            raise ValueError(
                f"the key {settings.key!r} holds the results of workflow {earlier['workflow']}, and this has changed since: "
                f"{difference}. To start afresh, use another key. To get those results, undo the change."
            )
        if is_reordered(earlier["fingerprint"], stamp):
            log.warning(
                "muster: the key %r holds results that were made with a dict in another order; if that matters, use another key",
                settings.key,
            )
        return str(earlier["fingerprint"])

    def submit_command(
        self,
        command: str | Sequence[StrPath],
        items: Iterable[object] | None = None,
        *,
        inputs: Iterable[StrPath] = (),
        outputs: Iterable[StrPath] = (),
        stage: bool = False,
    ) -> Workflow:
        """Submits a command as `muster submit` does, in the current directory: a list of words, or a text for bash.

        It runs once for each item. An item that is a dict gives a placeholder such as {seed} for each of its keys.
        """
        flags = [f"--input={os.fspath(path)}" for path in inputs] + [f"--output={os.fspath(path)}" for path in outputs]
        flags += ["--bash"] if isinstance(command, str) else []
        words = [command] if isinstance(command, str) else [os.fspath(word) for word in command]
        if items is None:
            return self._submit_words([*flags, "--", *words], stage)
        if isinstance(items, str | bytes):
            raise TypeError("items is one text: put it in a list")
        self._session.check_open()
        with tempfile.NamedTemporaryFile("w", dir=self._session.bridge.scratch, errors="surrogateescape", newline="") as file:
            rows = list(items)
            tables = [row for row in rows if isinstance(row, Mapping)]
            if tables:
                if len(tables) < len(rows) or any(row.keys() != tables[0].keys() for row in tables):
                    raise ValueError("if one item is a dict, all must be, and have the same keys")
                writer = csv.DictWriter(file, list(tables[0]), quoting=csv.QUOTE_ALL)
                writer.writeheader()
                writer.writerows(tables)
                words = [f"--csv={file.name}", "--", *words]
            else:
                texts = [os.fsdecode(row) if isinstance(row, bytes | os.PathLike) else str(row) for row in rows]
                if any("\0" in text or not text for text in texts):
                    raise ValueError("an item of a command cannot be empty or hold a NUL")
                file.writelines(text + "\0" for text in texts)
                words = ["--null", "--", *words, "::::", file.name]
            file.flush()
            return self._submit_words([*flags, *words], stage)

    def submit_file(self, path: StrPath, *, stage: bool = False) -> Workflow:
        """Submits a workflow file as `muster submit -f` does. Its steps have their own needs, retries and timeouts."""
        return self._submit_words([f"--file={os.fspath(path)}"], stage, of_file=True)

    def _submit_words(self, words: list[str], stage: bool, *, of_file: bool = False) -> Workflow:
        flags = [flag for flag in self._settings.flags if not (of_file and self._limit_key in flag)]
        line = [os.fsencode(word) for word in (*flags, f"--stage={stage}", *words)]
        work = Commands(self._session.bridge, self._session.end, self._session.defer)
        self._session.run(work, lambda: work.send("submit", line, cwd=os.getcwd()))
        return work.future

    def rows(self, workflow: int | str = "last", *, key: str | None = None) -> list[Row]:
        """Returns a dict for each job of the workflow with an id, a name or a key, ready for pandas.DataFrame."""
        return read_rows(self._session.bridge, workflow=str(workflow), key=key or "")

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more work, and ends a private node once the rest is done. An interrupt while it waits stops all jobs."""
        self._session.shutdown(wait=wait, cancel_futures=cancel_futures)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt):
            self._session.abort()
        else:
            self.shutdown()


_executors: weakref.WeakValueDictionary[int, Executor] = weakref.WeakValueDictionary()
_serials = itertools.count()


def latest_open() -> Executor | None:
    """Returns the newest executor that takes work."""
    return next((pool for pool in reversed(list(_executors.values())) if pool._session.is_open()), None)


def _results(ahead: collections.deque[Future[T]], later: Iterator[Future[T]], deadline: float | None) -> Iterator[T]:
    try:
        while ahead:
            result = ahead[0].result(None if deadline is None else deadline - time.monotonic())
            ahead.popleft()
            ahead.extend(itertools.islice(later, 1))
            yield result
    finally:
        for future in reversed(ahead):
            future.cancel()
