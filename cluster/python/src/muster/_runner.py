"""The resident program: it reads calls from descriptor 3 and writes their outcomes to descriptor 4.

It travels with the work. The package, cloudpickle and the user's modules are one staged archive, so a worker needs only an
interpreter, and both ends always have the same code. The archive's digest is the resident group, which gives an edited module
new processes.
"""

import contextlib
import hashlib
import io
import os
import pickle
import sys
from collections import OrderedDict
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from muster._calls import FILED, ID_SIZE, INLINE, SHARED, SPILLED, function_path
from muster._loaded import Loaded
from muster._outcomes import pack_error, pack_result

# The functions that were used longest ago are dropped beyond these bounds. The one in use is kept whatever its size.
MAX_FUNCTIONS = 64
MAX_FUNCTION_BYTES = 256 << 20

_JOBS = 3
_ANSWERS = 4
_HEADER_SIZE = 1 + ID_SIZE


class _Caller:
    """Makes the calls that items describe, and loads each function once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.directory = os.getcwd()
        self.functions: OrderedDict[bytes, Loaded] = OrderedDict()

    def call(self, item: bytes) -> object:
        kind = item[:1]
        start = _HEADER_SIZE
        if kind == SPILLED:
            return self.call((self.folder / item.decode()).read_bytes())
        if kind == INLINE:
            start += 4 + int.from_bytes(item[start : start + 4], "big")
        elif kind not in (FILED, SHARED):
            raise ValueError("the job's item was not packed by the package muster")
        self.return_to_directory()
        # The kind is part of the name, so that copies are never taken from a function that jobs have shared.
        name = item[:_HEADER_SIZE]
        if name not in self.functions:
            data = item[_HEADER_SIZE + 4 : start] if kind == INLINE else (self.folder / function_path(name[1:])).read_bytes()
            self.load(name, data)
        self.functions.move_to_end(name)
        loaded = self.functions[name]
        loaded.enter()
        function = loaded.function if kind == SHARED else loaded.copy()
        arguments = pickle.loads(memoryview(item)[start:])
        if type(arguments) is tuple:
            return function(*arguments)
        return function(*arguments[0], **arguments[1])

    def return_to_directory(self) -> None:
        """Undoes an earlier job's chdir, after which relative paths would name other files."""
        with contextlib.suppress(OSError):
            os.chdir(self.directory)

    def load(self, name: bytes, data: bytes) -> None:
        total = len(data) + sum(loaded.size for loaded in self.functions.values())
        while self.functions and (len(self.functions) >= MAX_FUNCTIONS or total > MAX_FUNCTION_BYTES):
            total -= self.functions.popitem(last=False)[1].size
        self.functions[name] = Loaded(data)


class _ProjectFinder:
    """Gives a shipped module the client's __file__ if the worker has the same file there, so that it finds what lies beside it.

    The code is still loaded from the shipped copy, which no later edit can change.
    """

    def __init__(self, folder: str, sources: dict[str, list[str]]) -> None:
        self.sources = {os.path.join(folder, path): source for path, source in sources.items()}
        self.names = {path.partition("/")[0].partition(".")[0] for path in sources}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self.names:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin in self.sources and spec.origin.endswith(".py"):
            source, digest = self.sources[spec.origin]
            with contextlib.suppress(OSError):
                if hashlib.sha256(Path(source).read_bytes()).hexdigest() == digest:
                    spec.origin = source
        return spec


def _install_project(archive: str, sources: dict[str, list[str]]) -> None:
    """Unpacks the user's modules, since their data and their extensions have to be real files."""
    import tempfile
    import zipfile

    folder = tempfile.mkdtemp(prefix="muster-modules-", dir=os.path.dirname(archive))
    with zipfile.ZipFile(archive) as files:
        files.extractall(folder, [f"project/{path}" for path in sources])
    project = os.path.join(folder, "project")
    sys.path.insert(1, project)
    sys.meta_path.insert(0, _ProjectFinder(project, sources))


def _leave_protocol() -> None:
    """Keeps a forked child from taking jobs, and from holding the pipes open after the runner has died."""
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, _JOBS, inheritable=False)
    os.dup2(nothing, _ANSWERS, inheritable=False)
    os.close(nothing)


def _serve(caller: _Caller) -> None:
    runner = os.getpid()
    with open(_JOBS, "rb") as jobs, open(_ANSWERS, "wb") as answers:
        for line in jobs:
            job, size = line.split()[:2]
            item = jobs.read(int(size))
            if not jobs.read(1):
                return
            try:
                answer = pack_result(caller.call(item))
                status = 0
            except BaseException as error:
                if os.getpid() != runner:
                    raise
                answer = pack_error(error)
                status = 1
            try:
                sys.stdout.flush()
                sys.stderr.flush()
            except Exception:
                # The function has closed or replaced a stream, which must not cost it its result.
                sys.stdout, sys.stderr = _open_log(1), _open_log(2)
            answers.write(b"%b %d %d\n" % (job, status, len(answer)))
            answers.write(answer)
            answers.flush()
            del item, answer


def _open_log(descriptor: int) -> io.TextIOWrapper:
    """Opens a stream that writes each line at once, so that the log is whole after a crash or a timeout."""
    return open(descriptor, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)


def _limit_threads() -> None:
    """Keeps numerical libraries to the job's cores. They would start a thread for each of the machine's, in every process."""
    if cores := os.environ.get("MUSTER_CPUS"):
        # OpenBLAS, MKL, BLIS, numexpr and PyTorch heed this unless their own is set. Apple's Accelerate does not.
        threads = os.environ.setdefault("OMP_NUM_THREADS", cores)
        os.environ.setdefault("VECLIB_MAXIMUM_THREADS", threads)


def main(archive: str, settings: dict[str, Any]) -> None:
    os.set_inheritable(_JOBS, False)
    os.set_inheritable(_ANSWERS, False)
    os.register_at_fork(after_in_child=_leave_protocol)
    sys.stdout, sys.stderr = _open_log(1), _open_log(2)
    _limit_threads()
    if settings["sources"]:
        _install_project(archive, settings["sources"])
    sys.path += settings["path"]
    with contextlib.suppress(OSError):
        os.chdir(settings["directory"])
        os.environ["PWD"] = settings["directory"]
    _serve(_Caller(Path(archive).parent))
