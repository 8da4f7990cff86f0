"""Says whether a function and its items are those of an earlier run.

Pickles cannot say that. They hold file names, line numbers, the order of sets and which equal objects happen to be one, and they
name an importable function without its body.
"""

import functools
import hashlib
import json
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import cloudpickle
from cloudpickle.cloudpickle import _should_pickle_by_reference

from muster._bytecode import behaviour, global_names
from muster._calls import CACHED_FUNCTION, home_of, imports_of
from muster._program import Runtime

# A fingerprint is stored with its workflow. It names as many parts as fit in this, and its digest covers all.
MAX_NAMED_BYTES = 1500

# These attributes of a class are caches, or tell where and how it was written.
_INCIDENTAL = frozenset(
    {"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "__static_attributes__", "_abc_impl"}
)
_CODE = (types.CodeType, types.FunctionType, type)
_PLAIN = frozenset({float, bool, complex, type(None), type(...), type(NotImplemented)})


def _hash(kind: str, parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256(kind.encode())
    for part in parts:
        digest.update(b"\0%d:" % len(part))
        digest.update(part)
    return b"#" + digest.digest()


def _by_name(attributes: object) -> object:
    """Sorts attributes, whose order means nothing."""
    if type(attributes) is dict and all(type(name) is str for name in attributes):
        return dict(sorted(attributes.items()))
    return attributes


class _Digester:
    """Gives equal values the same few bytes in any process, and notes the top-level modules that they need."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        # Each object is kept with its digest, so that no other can get its id. The digest is None while it is being made.
        self.seen: dict[int, tuple[object, bytes | None]] = {}
        # Code is slow to digest and does not change from one item to the next, so it is remembered for longer.
        self.seen_code: dict[int, tuple[object, bytes | None]] = {}
        self.cycles: dict[int, int] = {}
        # This sums up the order of all dicts. It is kept apart, since one that is made from a set has another in each process.
        self.order = 0

    def digest_call(self, call: tuple[object, ...]) -> bytes:
        """Looks at each object afresh, since a generator may yield the same one again with other contents."""
        self.seen.clear()
        self.cycles.clear()
        return self.digest(call)

    def digest(self, value: Any) -> bytes:
        kind = type(value)
        if kind is int:
            return b"i%x" % value
        if kind in _PLAIN:
            return f"={value!r}".encode()
        if kind is str:
            return _hash("str", [value.encode(errors="surrogatepass")])
        if kind is bytes or kind is bytearray:
            return _hash(kind.__name__, [value])
        if kind is tuple:
            return _hash("tuple", map(self.digest, value))
        seen = self.seen_code if isinstance(value, _CODE) else self.seen
        if id(value) in seen:
            return seen[id(value)][1] or b"^%d" % self.cycles.setdefault(id(value), len(self.cycles))
        seen[id(value)] = (value, None)
        digest = self._compound(value)
        seen[id(value)] = (value, digest)
        return digest

    def _compound(self, value: Any) -> bytes:
        kind = type(value)
        if kind is list:
            return _hash("list", map(self.digest, value))
        if kind is dict:
            pairs = list(map(self.digest, value.items()))
            self.order += int.from_bytes(_hash("order", pairs)[1:9], "big")
            return _hash("dict", sorted(pairs))
        if isinstance(value, set | frozenset):
            members = sorted(map(self.digest, value))
            return _hash("set", [self.digest((kind, getattr(value, "__dict__", None))), *members])
        if kind is types.CodeType:
            return _hash("code", [self.digest(behaviour(value))])
        if kind is types.FunctionType:
            return _hash("function", map(self.digest, self.function_parts(value)))
        if isinstance(value, type) and not _should_pickle_by_reference(value) and value.__module__ != "builtins":
            attributes = {name: member for name, member in vars(value).items() if name not in _INCIDENTAL}
            return _hash("class", map(self.digest, (value.__qualname__, kind, value.__bases__, _by_name(attributes))))
        self.modules.add(home_of(value))
        if isinstance(value, type):
            return _hash("class", [f"{value.__module__}:{value.__qualname__}".encode()])
        if isinstance(value, types.ModuleType) and _should_pickle_by_reference(value):
            return _hash("module", [value.__name__.encode()])
        return self._reduced(value)

    def _reduced(self, value: Any) -> bytes:
        """Digests what a pickle would hold of an object."""
        if type(value) is CACHED_FUNCTION:
            return _hash("cached", [self.digest(value.__wrapped__)])
        if type(value) is functools.cached_property:
            return _hash("cached", [self.digest(value.func)])
        if type(value) is TypeVar:
            # cloudpickle would add an id that it draws at random.
            return _hash("variable", [self.digest((value.__name__, value.__bound__, value.__constraints__))])
        reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return _hash("global", [f"{getattr(value, '__module__', '')}:{reduced}".encode()])
        maker, args, state, members, pairs = (*reduced, None, None, None)[:5]
        return _hash("object", map(self.digest, (maker, args, _by_name(state), tuple(members or ()), tuple(pairs or ()))))

    def function_parts(self, function: types.FunctionType) -> Iterator[tuple[str, object]]:
        """Yields what decides a function's results, each with its name in a message."""
        code = function.__code__
        yield "its code", code
        if _should_pickle_by_reference(function):
            self.modules.add(home_of(function))
            yield "its name", f"{function.__module__}:{function.__qualname__}"
            return
        self.modules.update(imports_of(function))
        yield "its default arguments", (function.__defaults__, function.__kwdefaults__)
        yield "its attributes", vars(function)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            try:
                yield f"the variable {name}", cell.cell_contents
            except ValueError:
                continue
        for name in global_names(code):
            if name in function.__globals__:
                yield f"the global {name}", function.__globals__[name]

    def parts(self, function: object) -> Iterator[tuple[str, object]]:
        if type(function) is functools.partial:
            yield "the arguments of partial", (function.args, function.keywords)
            yield from self.parts(function.func)
        elif type(function) is types.FunctionType:
            yield from self.function_parts(function)
        else:
            yield "its object", function


def fingerprint(
    function: Callable[..., object], calls: Iterable[tuple[object, ...]], runtime: Runtime, env: Mapping[str, str]
) -> str:
    """Returns a text of under 2 KiB to store with a map, for what_differs. It reads all of calls."""
    digester = _Digester()
    parts = {"the version of Python": digester.digest(sys.version_info[:2])}
    # The function comes first, as it does when they are packed. Making the items may change what it refers to.
    own_parts = [(name, digester.digest(value)) for name, value in digester.parts(function)]
    parts["the items"] = _hash("items", map(digester.digest_call, calls))
    if runtime.python:
        parts["the option python"] = digester.digest(runtime.python)
    for name in sorted(env):
        parts[f"{name} in the option env"] = digester.digest(str(env[name]))
    for name, digest in own_parts:
        parts[name] = parts.get(name, b"") + digest
    for name, module in runtime.collect(digester.modules).items():
        parts[f"the module {name}"] = digester.digest({path: file.digest for path, file in module.items()})

    named = {}
    size = 0
    for name, digest in parts.items():
        size += len(json.dumps(name)) + 12
        if size <= MAX_NAMED_BYTES:
            named[name] = hashlib.sha256(digest).hexdigest()[:8]
    order = f"{digester.order:x}"
    stored = {"digest": digester.digest(parts)[1:].hex(), "order": order, "parts": named, "whole": size <= MAX_NAMED_BYTES}
    return json.dumps(stored, separators=(",", ":"))


def is_reordered(earlier: str, now: str) -> bool:
    """Says whether two fingerprints of the same work differ in the order of a dict."""
    return bool(json.loads(earlier).get("order") != json.loads(now)["order"])


def what_differs(earlier: str, now: str) -> str | None:
    """Returns what has changed between two fingerprints, such as "its code, the global RATE", or None if nothing has."""
    new = json.loads(now)
    try:
        old = json.loads(earlier)
        if old["digest"] == new["digest"]:
            return None
        old_parts = dict(old["parts"])
        whole = old["whole"] and new["whole"]
    except (ValueError, KeyError, TypeError):
        return "the kind of work"
    names = [name for name in {**new["parts"], **old_parts} if whole or (name in old_parts and name in new["parts"])]
    return (
        ", ".join(name for name in names if old_parts.get(name) != new["parts"].get(name)) or "a value or a module that it uses"
    )
