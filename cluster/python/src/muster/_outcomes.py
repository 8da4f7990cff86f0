"""Packs a call's result or exception on a worker, and unpacks it on the client.

A failure's answer is a line for people, such as "ValueError: no such city", then a NUL, then the exception for the client.
"""

import contextlib
import functools
import io
import os
import pickle
import sys
import traceback
import zlib
from typing import Any

# These map each class that has travelled by value to an id that is the same in every process, and back.
from cloudpickle.cloudpickle import _DYNAMIC_CLASS_TRACKER_BY_CLASS, _DYNAMIC_CLASS_TRACKER_BY_ID

from muster._calls import ATOMS, PROTOCOL, Pickler

MAX_SUMMARY = 1000
MAX_TRACEBACK = 64 << 10
# An exception that is larger than this comes back with only its type and its message.
MAX_EXCEPTION = 1 << 20


class RemoteError(Exception):
    """A function raised what cannot be raised here: an exception of an unknown type, SystemExit or KeyboardInterrupt."""


class RemoteTraceback(Exception):
    """The __cause__ of an exception from a worker. Its text is the traceback there."""


class _ReturningPickler(Pickler):
    """Sends a class that travels by value so that the client uses its own, if it has one.

    Left to itself, cloudpickle would overwrite the methods of the client's class with copies that no longer see its globals, and
    would give a second run of a script results whose class is not the script's.
    """

    def reducer_override(self, value: object) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and value in _DYNAMIC_CLASS_TRACKER_BY_CLASS:
            return _find_class, (_DYNAMIC_CLASS_TRACKER_BY_CLASS[value], value.__module__, value.__qualname__, _definition(value))
        return reduced


@functools.lru_cache(maxsize=256)
def _definition(kind: type) -> bytes:
    return _dumps(kind, Pickler)


def _find_class(tracking_id: str, module: str, name: str, definition: bytes) -> Any:
    kind = _DYNAMIC_CLASS_TRACKER_BY_ID.get(tracking_id)
    if kind is None and module == "__main__":
        with contextlib.suppress(AttributeError):
            kind = functools.reduce(getattr, name.split("."), sys.modules[module])
    return kind if isinstance(kind, type) else pickle.loads(definition)


def _dumps(value: object, pickler: type[Pickler] = _ReturningPickler) -> bytes:
    file = io.BytesIO()
    pickler(file, PROTOCOL).dump(value)
    return file.getvalue()


def pack_result(result: object) -> bytes:
    if type(result) in ATOMS:
        return pickle.dumps(result, PROTOCOL)
    try:
        return _dumps(result)
    except Exception as error:
        raise pickle.PicklingError(
            f"the function's result, of type {type(result).__name__}, cannot be pickled: {error}"
        ) from error


def unpack_result(answer: bytes) -> Any:
    """Returns the result of a job that succeeded. It raises what unpickling does."""
    return pickle.loads(answer)


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"


def _try_dumps(value: object) -> bytes:
    try:
        data = _dumps(value)
    except Exception:
        return b""
    return data if len(data) <= MAX_EXCEPTION else b""


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its __str__ failed)"


def pack_error(error: BaseException) -> bytes:
    worker = os.environ.get("MUSTER_WORKER") or os.uname().nodename
    if isinstance(error, ModuleNotFoundError) and error.name:
        error.msg = (
            f"{error.msg} on worker {worker}, in {sys.executable}: install it there, "
            f"or if it is your own, pass modules=[{error.name.partition('.')[0]!r}]"
        )
        error.args = (error.msg,)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__") == "muster._runner":
        frames = frames.tb_next
    trace = _shorten("".join(traceback.format_exception(type(error), error, frames)), MAX_TRACEBACK)
    message = _shorten(_message(error), MAX_TRACEBACK)
    summary = _shorten(f"{type(error).__name__}: {message}".removesuffix(": "), MAX_SUMMARY).replace("\0", " ")

    # Each piece is pickled alone, so that the client can use those that it is able to load.
    attributes = {name: _try_dumps(value) for name, value in vars(error).items()}
    if sum(map(len, attributes.values())) > MAX_EXCEPTION:
        attributes = {}
    pieces = (_try_dumps(error), _try_dumps(type(error)), _try_dumps(error.args), attributes)
    details = pickle.dumps((f"on worker {worker}\n{trace.rstrip()}", message, *pieces), PROTOCOL)
    return summary.encode(errors="backslashreplace") + b"\0" + zlib.compress(details)


def _try_loads(data: bytes, default: object = None) -> Any:
    try:
        return pickle.loads(data)
    except Exception:
        return default


def _rebuild(message: str, whole: bytes, kind_data: bytes, args: bytes, attributes: dict[str, bytes]) -> Exception | None:
    kind = _try_loads(kind_data)
    if not isinstance(kind, type) or not issubclass(kind, Exception):
        return None
    error = _try_loads(whole)
    if isinstance(error, kind) and _message(error) == message:
        return error
    # Unpickling calls __init__ with the arguments that it passed on, which fails or garbles the message if it takes others.
    try:
        bare = kind.__new__(kind)
        bare.args = _try_loads(args, (message,))
        vars(bare).update({name: _try_loads(data) for name, data in attributes.items()})
    except Exception:
        return error if isinstance(error, kind) else None
    return error if isinstance(error, kind) and _message(bare) != message else bare


def unpack_error(answer: bytes) -> Exception:
    """Returns the exception for a job that the runner answered with a failure. It never raises."""
    summary, _, details = answer.partition(b"\0")
    fallback = RemoteError(summary.decode(errors="replace"))
    try:
        trace, *pieces = pickle.loads(zlib.decompress(details))
    except Exception:
        return fallback
    error = _rebuild(*pieces)
    if error is None:
        error = fallback
    # This also works for a frozen dataclass.
    BaseException.__setattr__(error, "__cause__", RemoteTraceback(trace))
    return error
