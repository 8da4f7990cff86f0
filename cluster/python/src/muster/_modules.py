"""Finds the files of the user's own modules: those that are neither installed in site-packages nor part of Python."""

import ast
import functools
import hashlib
import importlib.util
import os
import sysconfig
import time
import warnings
from collections.abc import Collection, Iterable, Iterator
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import NamedTuple

MAX_BYTES = 64 << 20
MAX_FILES = 10_000

# A file's times move in ticks, so one that was written this recently could change again and look the same.
_SETTLING_SECONDS = 2
# The first two are shipped with the runner, and the functions of the last travel by value.
_NEVER_SHIPPED = frozenset({"muster", "cloudpickle", "", "__main__"})


class File(NamedTuple):
    source: str  # Where it is on this machine.
    digest: str
    imports: frozenset[str]
    content: bytes


# A module's files, by their paths below a folder on sys.path.
Module = dict[str, File]


def locations(name: str) -> list[Path]:
    """Returns the file or the folders of a top-level module, if it is the user's own. It imports nothing."""
    if name in _NEVER_SHIPPED:
        return []
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    paths = spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else [])
    return [Path(os.path.abspath(path)) for path in paths if not _is_installed(path) and os.path.exists(path)]


@functools.lru_cache(maxsize=4096)
def _is_installed(path: str) -> bool:
    real = Path(path).resolve()
    if {"site-packages", "dist-packages"} & {*real.parts, *Path(path).parts}:
        return True
    return any(real.is_relative_to(Path(sysconfig.get_path(name)).resolve()) for name in ("stdlib", "platstdlib"))


def _walk(folder: Path, below: str, in_package: bool, ancestors: frozenset[Path]) -> Iterator[tuple[str, str]]:
    """Yields a package's files. Any folder can be imported, so its data counts only below an __init__.py."""
    real = folder.resolve()
    if real in ancestors or (folder / "pyvenv.cfg").exists():
        return
    in_package = in_package or (folder / "__init__.py").exists()
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name == "__pycache__":
            continue
        if entry.is_dir():
            if in_package or entry.name.isidentifier():
                yield from _walk(Path(entry.path), f"{below}/{entry.name}", in_package, ancestors | {real})
        elif entry.is_file() and (in_package or entry.name.endswith(tuple(all_suffixes()))):
            yield f"{below}/{entry.name}", entry.path


def list_files(name: str, places: Iterable[Path]) -> Iterator[tuple[str, str]]:
    """Yields the path of each of a module's files on a worker, and its path here."""
    for place in places:
        if place.is_dir():
            yield from _walk(place, name, False, frozenset())
        else:
            yield name + next((suffix for suffix in all_suffixes() if place.name.endswith(suffix)), ".py"), str(place)


def _imports(source: bytes) -> frozenset[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
    except (SyntaxError, ValueError):
        # Such a file is an error only if a job imports it.
        return frozenset()
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    return frozenset(name.partition(".")[0] for name in names)


# The latest reading of each file, with what stat said of it then.
_readings: dict[str, tuple[tuple[int, ...], File]] = {}


def _read(source: str, status: os.stat_result) -> File:
    version = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    known_version, file = _readings.get(source, ((), None))
    if file and known_version == version:
        return file
    settled = time.time() - status.st_ctime > _SETTLING_SECONDS
    content = Path(source).read_bytes()
    if not file or file.content != content:
        imports = _imports(content) if source.endswith(".py") else frozenset()
        file = File(source, hashlib.sha256(content).hexdigest(), imports, content)
    _readings[source] = (version if settled else (), file)
    return file


def is_unchanged(source: str, digest: str) -> bool:
    try:
        return _read(source, os.stat(source)).digest == digest
    except OSError:
        return False


def collect(names: Iterable[str], installed: Collection[str] = ()) -> dict[str, Module]:
    """Reads the user's own among these top-level modules and all that they import, except for those that workers have."""
    modules: dict[str, Module] = {}
    waiting = set(names)
    seen = set(installed)
    size = 0
    count = 0
    while waiting := waiting - seen:
        name = min(waiting)
        seen.add(name)
        for path, source in list_files(name, locations(name)):
            status = os.stat(source)
            size += status.st_size
            count += 1
            if size > MAX_BYTES or count > MAX_FILES:
                raise ValueError(
                    f"your modules are over the limit of {MAX_BYTES >> 20} MiB and {MAX_FILES:,} files for workers, at "
                    f"{source}: move the data out of the package, or install it on the workers and pass installed=[{name!r}]"
                )
            file = modules.setdefault(name, {}).setdefault(path, _read(source, status))
            waiting |= file.imports
    return modules
