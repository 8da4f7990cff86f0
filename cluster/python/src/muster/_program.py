"""Builds the resident program that runs Python jobs, from files that need only an interpreter on the worker."""

import functools
import hashlib
import io
import json
import os
import shlex
import sys
import time
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import resources
from typing import NamedTuple

from muster import _modules

_SCRIPT = "muster-python.sh"
_ARCHIVE = "muster-python.zip"

# A call of submit looks for an edit in up to this many files. More would slow a loop of calls too much.
MAX_CHECKED_FILES = 100
# A loop of calls searches the folders for new files only this often, and those of a larger project still less often.
_SEARCH_SECONDS = 0.1
_LARGE_SEARCH_SECONDS = 10
_MAX_RECENT = 8


@dataclass(frozen=True)
class Runtime:
    """What the user has said about Python on the workers."""

    python: str | None = None  # The interpreter's path, or its name on PATH.
    modules: tuple[str, ...] = ()  # Modules to send although no import statement names them.
    installed: tuple[str, ...] = ()  # Modules not to send, since the workers have them.

    def collect(self, needed: Iterable[str]) -> dict[str, _modules.Module]:
        """Reads the modules to send with work that needs these."""
        named = {name.partition(".")[0] for name in self.modules}
        return _modules.collect({*needed, *named}, self.installed)


class Program(NamedTuple):
    """The settings of a resident, staged step."""

    command: tuple[str, ...]
    group: str  # It covers all of the files, so a process never serves a module that has since been edited.
    files: Mapping[str, bytes]  # Inputs of the step, by their paths.
    sources: Mapping[str, str]  # The digests of the user's files, by their paths here.


# The latest archive, by its group. Successive batches of calls nearly always need the same one.
_latest: dict[str, Program] = {}


def build_program(modules: Iterable[str], runtime: Runtime, directory: str | None = None) -> Program:
    """Returns the program for calls that need these top-level modules, as they are on the disk now."""
    files = {path: file for module in runtime.collect(modules).values() for path, file in module.items()}
    settings = json.dumps(
        {
            "python": [sys.implementation.name, *sys.version_info[:2]],
            "directory": directory or os.getcwd(),
            "path": [str(place.parent) for name in runtime.installed for place in _modules.locations(name)],
            "sources": {path: [file.source, file.digest] for path, file in files.items()},
        }
    )
    script = _script(runtime.python)
    runner, runner_digest = _runner()
    group = "python-" + hashlib.sha256(script + runner_digest + settings.encode()).hexdigest()[:32]
    program = _latest.get(group)
    if program is None:
        project = {f"project/{path}": file.content for path, file in files.items()}
        archive = _zip({**runner, "settings.json": settings.encode(), **project})
        sources = {file.source: file.digest for file in files.values()}
        program = Program(("sh", _SCRIPT), group, {_SCRIPT: script, _ARCHIVE: archive}, sources)
        _latest.clear()
        _latest[group] = program
    return program


# The programs of the latest calls, each with the time until which it may be used again.
_recent: dict[tuple[object, ...], tuple[Program | None, float]] = {}


def program_of_call(modules: frozenset[str], runtime: Runtime, directory: str) -> Program | None:
    """Is build_program for a loop. It returns None for a project so large that it is best read once for a batch of calls."""
    name = (modules, runtime, directory)
    program, until = _recent.get(name, (None, 0))
    if time.monotonic() < until and (program is None or all(_modules.is_unchanged(*each) for each in program.sources.items())):
        return program
    program = build_program(modules, runtime, directory)
    if len(program.sources) > MAX_CHECKED_FILES:
        program = None
    if len(_recent) >= _MAX_RECENT:
        _recent.clear()
    _recent[name] = (program, time.monotonic() + (_SEARCH_SECONDS if program else _LARGE_SEARCH_SECONDS))
    return program


def _script(python: str | None) -> bytes:
    """Returns a script that starts the first interpreter that the worker has. With -u, C's stdio is unbuffered too."""
    candidates = [python] if python else [sys.executable, "python{}.{}".format(*sys.version_info), "python3"]
    words = shlex.join(candidates)
    return os.fsencode(
        f"for python in {words}; do\n"
        f'  command -v "$python" >/dev/null && exec "$python" -u {_ARCHIVE}\n'
        "done\n"
        f'echo "worker ${{MUSTER_WORKER:-$(uname -n)}} has no Python: it looked for" {words} >&2\n'
        "echo 'Install it there, or name it with python=\"/path/to/python\".' >&2\n"
        "exit 127\n"
    )


@functools.cache
def _runner() -> tuple[dict[str, bytes], bytes]:
    """Returns the files of this package and of cloudpickle, and their digest. The user's modules may import either."""
    files = {
        f"{package}/{entry.name}": entry.read_bytes()
        for package in ("muster", "cloudpickle")
        for entry in resources.files(package).iterdir()
        if entry.name.endswith(".py")
    }
    files["__main__.py"] = files.pop("muster/_start.py")
    return files, hashlib.sha256(_zip(files)).digest()


def _zip(files: Mapping[str, bytes]) -> bytes:
    """Returns the same bytes for the same files, so that the cluster stores them once."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for path in sorted(files):
            archive.writestr(zipfile.ZipInfo(path), files[path])
    return output.getvalue()
