"""Packs functions and their arguments into the items that the runner reads.

An item begins with a byte that gives its kind:

    FILED    the function's id, then the arguments. The function is in a staged file.
    SHARED   the same, but the jobs of a process do not each get a copy of the function's data.
    INLINE   the function's id, its size in four bytes, the function, then the arguments.
    SPILLED  the rest of a path. The whole item names a staged file that holds one of the others.
"""

import functools
import hashlib
import io
import pickle
import sys
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import cloudpickle
from cloudpickle.cloudpickle import _lookup_module_and_qualname

from muster._bytecode import imported_names

FILED = b"f"
SHARED = b"h"
INLINE = b"i"
SPILLED = b"s"
ID_SIZE = 12
PROTOCOL = 5

# A function of a single call travels in its item up to this size, so that a loop over closures does not stage a file for each.
MAX_INLINE_FUNCTION = 8 << 10
# Over this size, a map's function is taken to hold data for all of its items, which would be slow to copy for each.
MAX_COPIED_FUNCTION = 64 << 10

# Values of these types refer to no code, so the plain pickler, which is several times as quick to start, will do.
ATOMS = frozenset({int, float, str, bytes, bool, complex, type(None)})
CACHED_FUNCTION: type[Any] = type(functools.cache(abs))


class Function(NamedTuple):
    """A function as it was when it was packed."""

    prefix: bytes  # Each of its items begins with this.
    files: Mapping[str, bytes]  # Inputs of the step, by their paths.
    modules: frozenset[str]  # The top-level modules that it needs.


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Adds the caches of functools to what cloudpickle can send of a notebook. They arrive empty."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is functools.cached_property:
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if type(value) is CACHED_FUNCTION and _lookup_module_and_qualname(value) is None:
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(function)


class _NotingPickler(Pickler):
    """Notes the top-level modules that a worker will import to load and run what is pickled."""

    def __init__(self, file: io.BytesIO, modules: set[str]) -> None:
        super().__init__(file, PROTOCOL)
        self.modules = modules

    def reducer_override(self, value: object) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, types.FunctionType) and reduced is not NotImplemented:
            self.modules.update(imports_of(value))
        elif reduced is NotImplemented:
            self.modules.add(home_of(value))
        return reduced


def imports_of(function: types.FunctionType) -> frozenset[str]:
    """Returns the top-level modules that a function imports when it runs."""
    names = imported_names(function.__code__)
    if "." in names:
        return names - {"."} | {(function.__globals__.get("__package__") or "").partition(".")[0]}
    return names


def home_of(value: object) -> str:
    """Returns the top-level module that a pickle would name for a value, or nothing."""
    if isinstance(value, types.ModuleType):
        name: object = value.__name__
    elif callable(value):
        name = getattr(value, "__module__", None)
    else:
        name = type(value).__module__
    return name.partition(".")[0] if isinstance(name, str) and name in sys.modules else ""


def _dumps(value: object, modules: set[str]) -> bytes:
    file = io.BytesIO()
    _NotingPickler(file, modules).dump(value)
    return file.getvalue()


def function_path(function_id: bytes) -> str:
    return f"muster-function-{function_id.hex()}"


def pack_function(function: Callable[..., object], *, single_call: bool = False) -> Function:
    """Packs a function with the present values of its closure and its globals."""
    if not callable(function):
        raise TypeError(f"{type(function).__name__!r} object is not callable: pass the function itself, then its arguments")
    modules: set[str] = set()
    data = _dumps(function, modules)
    function_id = hashlib.sha256(data).digest()[:ID_SIZE]
    if single_call and len(data) <= MAX_INLINE_FUNCTION:
        return Function(INLINE + function_id + len(data).to_bytes(4, "big") + data, {}, frozenset(modules))
    if single_call or len(data) <= MAX_COPIED_FUNCTION:
        return Function(FILED + function_id, {function_path(function_id): data}, frozenset(modules))
    return Function(SHARED + function_id, {function_path(function_id): data}, frozenset(modules))


def pack_call(function: Function, args: tuple[object, ...], kwargs: Mapping[str, object], modules: set[str]) -> bytes:
    """Returns the item for one call, and adds to modules those that its arguments need."""
    if kwargs:
        return function.prefix + _dumps([args, dict(kwargs)], modules)
    for argument in args:
        if type(argument) not in ATOMS:
            return function.prefix + _dumps(args, modules)
    return function.prefix + pickle.dumps(args, PROTOCOL)


def pack_calls(function: Function, calls: Iterable[tuple[object, ...]], modules: set[str]) -> list[bytes]:
    """Returns the items of a map, and adds to modules those that their arguments need."""
    no_keywords: dict[str, object] = {}
    return [pack_call(function, args, no_keywords, modules) for args in calls]


def spill(item: bytes) -> tuple[str, bytes]:
    """Returns the path at which to stage a large item as an input of its job, and the item to send in its place."""
    path = f"spilled-call-{hashlib.sha256(item).hexdigest()[: 2 * ID_SIZE]}"
    return path, path.encode()
