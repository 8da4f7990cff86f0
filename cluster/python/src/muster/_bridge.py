"""Starts `muster bridge`, and exchanges frames with it. cmd/muster/internal/bridge defines them."""

import collections
import contextlib
import io
import itertools
import json
import logging
import os
import queue
import shutil
import struct
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from typing import IO, Any

PROTOCOL = 1
# Values go on in another frame from these bounds.
_FRAME_VALUES = 1 << 16
_FRAME_BYTES = 1 << 20
_COUNTS = struct.Struct("<3I")
_INSTALL = "unpack a release into a folder on PATH, or run `go install ./cmd/muster` in Muster's source"

log = logging.getLogger("muster")

Event = dict[str, Any]
# A listener is called on the reader's thread, so it must not wait. It gets the event "broken" if the process ends.
Listener = Callable[[Event, list[bytes]], None]


class ClusterError(Exception):
    """The cluster cannot be reached, or has refused a request."""


def error_of(event: Event) -> Exception:
    if event["event"] == "broken":
        return BrokenExecutor(event["message"])
    return (ValueError if event.get("invalid") else ClusterError)(event["message"])


def _frames(header: bytes, values: Sequence[bytes]) -> Iterator[bytes]:
    start = 0
    while True:
        sizes = list(map(len, values[start : start + _FRAME_VALUES]))
        if sum(sizes) > _FRAME_BYTES:
            del sizes[next(i for i, total in enumerate(itertools.accumulate(sizes), 1) if total > _FRAME_BYTES) :]
        end = start + len(sizes)
        text = header if end == len(values) else b'{"op":"values"}'
        counts = _COUNTS.pack(len(text), len(sizes), sum(sizes))
        yield b"".join([counts, text, struct.pack(f"<{len(sizes)}I", *sizes), *values[start:end]])
        if end == len(values):
            return
        start = end


def _read_frames(stream: IO[bytes]) -> Iterator[tuple[Event, list[bytes]]]:
    while len(counts := stream.read(_COUNTS.size)) == _COUNTS.size:
        header_size, count, content_size = _COUNTS.unpack(counts)
        start = header_size + 4 * count
        frame = stream.read(start + content_size)
        if len(frame) < start + content_size:
            return
        edges = itertools.accumulate(struct.unpack_from(f"<{count}I", frame, header_size), initial=start)
        yield json.loads(frame[:header_size]), [frame[first:last] for first, last in itertools.pairwise(edges)]


class Bridge:
    """One running `muster bridge`. Threads of its own read and write, so an interrupt never leaves half a frame."""

    def __init__(self, **opening: object) -> None:
        binary = shutil.which("muster")
        if binary is None:
            raise FileNotFoundError(f"the package muster needs the program muster, which is not on PATH: {_INSTALL}")
        # In a session of its own it gets no Ctrl-C from the terminal. It ends when its input does.
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([binary, "bridge"], 0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input = self._process.stdin
        self._output = io.BufferedReader(self._process.stdout, 1 << 16)  # type: ignore[type-var]
        self._errors = io.BufferedReader(self._process.stderr)  # type: ignore[type-var]
        self._pid = os.getpid()
        self._ids = itertools.count(1)
        self._outbox: queue.SimpleQueue[tuple[bytes, Sequence[bytes]] | None] = queue.SimpleQueue()
        self._listeners: dict[int, Listener] = {}
        self._last_errors: collections.deque[str] = collections.deque(maxlen=20)
        self._ended = threading.Event()
        self.broken: str | None = None
        self.scratch = ""
        # Interpreters serve only this bridge. Those of an earlier script would hold the libraries and the files that it loaded.
        self.group = os.urandom(6).hex()
        # When each file was last sent, by its hash.
        self.sent: dict[str, float] = {}
        _running.add(self)
        try:
            self._check_greeting(binary)
        except BaseException:
            self._process.kill()
            self._reap()
            raise
        self._logger = _start(self._log_errors)
        _start(self._write)
        _start(self._read)
        try:
            opened = self.call("open", protocol=PROTOCOL, **opening)
        except BaseException:
            self._outbox.put(None)
            raise
        self.scratch = opened["scratch"]
        self.is_private: bool = opened.get("private", False)

    def _check_greeting(self, binary: str) -> None:
        words = self._output.readline(200).split()
        if words[:2] != [b"muster", b"bridge"]:
            said = "" if words else self._errors.readline(500).decode(errors="replace").strip()
            if said and "unknown command" not in said:
                raise ClusterError(f"{binary} cannot start: {said}")
            raise ClusterError(f"{binary} is too old for the package muster, or is another program: {_INSTALL}")
        if b"%d" % PROTOCOL not in words[2:]:
            raise ClusterError(f"{binary} and the package muster are of releases too far apart: install both from one")

    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    def check_process(self) -> None:
        if self.is_inherited():
            raise BrokenExecutor("this executor belongs to the process that made it: make another after the fork")

    def check_usable(self) -> None:
        self.check_process()
        if self.broken:
            raise BrokenExecutor(self.broken)

    def send(self, op: str, listener: Listener | None = None, values: Sequence[bytes] = (), **fields: object) -> int:
        """Queues a request and returns its id. It takes no lock, so a finalizer may call it."""
        request = next(self._ids)
        header = json.dumps({"id": request, "op": op, **fields}, ensure_ascii=False).encode()
        if listener:
            self._listeners[request] = listener
        self._outbox.put((header, values))
        if self.broken:
            self._fail_listeners()
        return request

    def forget(self, request: int) -> None:
        self._listeners.pop(request, None)

    def call(self, op: str, **fields: object) -> Event:
        """Returns the reply to a request. The values of the events before that are in its "values"."""
        self.check_usable()
        reply: Future[Event] = Future()
        gathered: list[bytes] = []

        def listen(event: Event, values: list[bytes]) -> None:
            gathered.extend(values)
            if event["event"] == "reply":
                reply.set_result({**event, "values": gathered})
            elif event["event"] in ("error", "broken") and not reply.done():
                reply.set_exception(error_of(event))

        request = self.send(op, listen, (), **fields)
        try:
            return reply.result()
        finally:
            self.forget(request)

    def close(self) -> None:
        """Returns once the process has ended, and with it a private node."""
        self._outbox.put(None)
        self._ended.wait()

    def _write(self) -> None:
        # The reader finds out why a write has failed.
        with contextlib.suppress(OSError, ValueError), self._input:
            while request := self._outbox.get():
                for frame in _frames(*request):
                    rest = memoryview(frame)
                    while rest:
                        rest = rest[self._input.write(rest) :]
                del request

    def _read(self) -> None:
        try:
            for event, values in _read_frames(self._output):
                if event["event"] == "notice":
                    log.warning("muster: %s", event["message"])
                elif listener := self._listeners.get(event["id"]):
                    listener(event, values)
        except Exception as error:
            self._last_errors.append(f"its answer cannot be taken: {error!r}")
            self._output.close()
        self._outbox.put(None)
        status = self._process.wait()
        self._logger.join(1)
        self.broken = "\n".join([f"the executor's muster process has ended, with status {status}", *self._last_errors])
        self._fail_listeners()
        self._reap()

    def _log_errors(self) -> None:
        with self._errors:
            for raw in self._errors:
                line = raw.decode(errors="replace").rstrip()
                self._last_errors.append(line)
                log.warning("%s", line)

    def _fail_listeners(self) -> None:
        for request in list(self._listeners):
            if listener := self._listeners.pop(request, None):
                listener({"id": request, "event": "broken", "message": self.broken}, [])

    def _reap(self) -> None:
        self._process.wait()
        _running.discard(self)
        self._input.close()
        self._output.close()
        if self.scratch:
            # The process removes this itself, unless it is killed. It may hold all the state of a temporary node.
            shutil.rmtree(self.scratch, ignore_errors=True)
        self._ended.set()


def _start(target: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=target, name="muster" + target.__name__, daemon=True)
    thread.start()
    return thread


_running: set[Bridge] = set()


def _let_go_of_inputs() -> None:
    """A forked child that held a bridge's input would keep that alive after the script had been killed."""
    for bridge in _running:
        bridge._input.close()


os.register_at_fork(after_in_child=_let_go_of_inputs)
