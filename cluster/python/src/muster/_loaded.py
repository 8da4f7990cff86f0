"""Keeps one job from changing what the function of a later job sees, although they share a process."""

import contextlib
import io
import os
import pickle
import types
import weakref
from collections.abc import Callable, Container
from typing import Any

from cloudpickle.cloudpickle import _DYNAMIC_CLASS_TRACKER_BY_ID, _should_pickle_by_reference

from muster._calls import ATOMS, CACHED_FUNCTION, PROTOCOL, Pickler

_CODE = (types.FunctionType, type, types.ModuleType, CACHED_FUNCTION)

Copier = Callable[[], Any]


class _DataPickler(Pickler):
    """Leaves out functions, classes, modules and the objects with these ids, so that all copies share them."""

    def __init__(self, file: io.BytesIO, shared: Container[int]) -> None:
        super().__init__(file, PROTOCOL)
        self.shared = shared
        self.left_out: dict[int, object] = {}

    def persistent_id(self, value: object) -> int | None:
        if not isinstance(value, _CODE) and id(value) not in self.shared:
            return None
        self.left_out[id(value)] = value
        return id(value)


class _DataUnpickler(pickle.Unpickler):
    left_out: dict[int, object]

    def persistent_load(self, name: int) -> object:
        return self.left_out[name]


def _split(data: object, shared: Container[int]) -> tuple[bytes, dict[int, object]]:
    file = io.BytesIO()
    pickler = _DataPickler(file, shared)
    pickler.dump(data)
    return file.getvalue(), pickler.left_out


def _reachable(roots: object) -> dict[int, object]:
    """Returns all that a pickle of the roots would hold, by id."""
    with open(os.devnull, "wb") as nowhere:
        pickler = Pickler(nowhere, PROTOCOL)
        pickler.dump(roots)
    return dict(pickler.memo.copy())


def _data_copier(data: object, others: object) -> tuple[Copier, Container[int]]:
    """Also returns what is not copied. That is all to which code or the others refer, since both must see the same object."""
    shared = _reachable((others, _split(data, ())[1]))
    pickled, left_out = _split(data, shared)

    def copy() -> Any:
        unpickler = _DataUnpickler(io.BytesIO(pickled))
        unpickler.left_out = left_out
        return unpickler.load()

    return copy, shared


def _closure_copier(function: types.FunctionType) -> Copier:
    cells = function.__closure__ or ()
    values = {}
    for place, cell in enumerate(cells):
        with contextlib.suppress(ValueError):
            values[place] = cell.cell_contents
    others = (function.__globals__.copy(), function.__defaults__, function.__kwdefaults__, vars(function))
    del others[0]["__builtins__"]
    copy_values, shared = _data_copier(values, others)
    if id(function) in shared:
        # It calls itself, and the inner call would not see the copy.
        return lambda: function
    if all(type(value) in ATOMS for value in values.values()):
        copy_values = values.copy

    def copy() -> Any:
        closure = tuple(types.CellType() for _ in cells)
        twin = types.FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__, closure)
        twin.__kwdefaults__ = function.__kwdefaults__
        twin.__dict__ = function.__dict__
        for place, value in copy_values().items():
            closure[place].cell_contents = value
        return twin

    return copy


def _choose_copier(function: Callable[..., object]) -> Copier:
    # What has been unpickled cannot always be pickled again, such as a connection that was made from its address.
    with contextlib.suppress(Exception):
        if not isinstance(function, _CODE):
            return _data_copier(function, None)[0]
        # One that is imported by name belongs to its module, as the state of its decorators does.
        if isinstance(function, types.FunctionType) and function.__closure__ and not _should_pickle_by_reference(function):
            return _closure_copier(function)
    return lambda: function


class Loaded:
    """A function that has been unpickled, with classes of its own.

    cloudpickle has one class for all the pickles of it, and each overwrites its attributes and the globals of its methods.
    """

    # This is the one whose classes cloudpickle has now.
    current: "Loaded | None" = None

    def __init__(self, data: bytes) -> None:
        self.size = len(data)
        self.classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
        self.enter()
        self.function: Callable[..., object] = pickle.loads(data)
        self.copier: Copier | None = None

    def enter(self) -> None:
        """Makes the arguments that are unpickled from now on have this function's classes."""
        if Loaded.current is self:
            return
        if Loaded.current is not None:
            Loaded.current.classes.update(_DYNAMIC_CLASS_TRACKER_BY_ID)
        _DYNAMIC_CLASS_TRACKER_BY_ID.clear()
        _DYNAMIC_CLASS_TRACKER_BY_ID.update(self.classes)
        Loaded.current = self

    def copy(self) -> Any:
        """Returns the function with a new copy of its closure, of the arguments of a partial, or of a method's object."""
        if self.copier is None:
            self.copier = _choose_copier(self.function)
        return self.copier()
