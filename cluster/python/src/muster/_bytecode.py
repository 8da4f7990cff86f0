"""Reads what compiled code does and what it refers to."""

import bisect
import dis
import functools
import inspect
from collections.abc import Iterator
from types import CodeType

# These depend on the layout of the source, or on whether a module was imported in the same cell as the code that calls it.
_INCIDENTAL = frozenset({"NOP", "EXTENDED_ARG", "PUSH_NULL", "NOT_TAKEN"})
_NAMING = frozenset(dis.hasname + dis.haslocal + dis.hasfree)
_JUMPING = frozenset(dis.hasjrel + dis.hasjabs)
_CALLING_FLAGS = (
    inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
)


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


@functools.lru_cache(maxsize=4096)
def imported_names(code: CodeType) -> frozenset[str]:
    """Returns the top-level modules in the code's import statements, with "." for those that are relative."""
    names = set()
    for nested in _with_nested(code):
        instructions = [each for each in dis.get_instructions(nested) if each.opname not in _INCIDENTAL]
        for position, instruction in enumerate(instructions):
            if instruction.opname == "IMPORT_NAME":
                level = instructions[position - 2].argval
                names.add("." if level else instruction.argval.partition(".")[0])
    return frozenset(names)


def global_names(code: CodeType) -> list[str]:
    """Returns the names that the code may look up among its globals, in order."""
    lookups = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
    return sorted(
        {each.argval for nested in _with_nested(code) for each in dis.get_instructions(nested) if each.opname in lookups}
    )


def behaviour(code: CodeType) -> tuple[object, ...]:
    """Returns the code's signature, instructions and constants, without its name, file, lines or docstring."""
    bytecode = dis.Bytecode(code)
    instructions = [each for each in bytecode if each.opname not in _INCIDENTAL]
    position = functools.partial(bisect.bisect_left, [each.offset for each in instructions])
    steps: list[tuple[str, object]] = []
    for each in instructions:
        operand: object = each.arg
        if each.opcode in dis.hasconst:
            operand = code.co_consts[each.arg or 0]
        elif each.opcode in _NAMING:
            operand = each.argval
        elif each.opcode in _JUMPING:
            operand = position(each.argval)
        if each.opname == "STORE_NAME" and operand == "__firstlineno__":
            steps.pop()
        steps.append(("LOAD_ATTR" if each.opname == "LOAD_METHOD" else each.opname, operand))
    handlers = [
        (position(entry.start), position(entry.end), position(entry.target), entry.depth)
        for entry in getattr(bytecode, "exception_entries", ())
    ]
    counts = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount)
    return counts, code.co_flags & _CALLING_FLAGS, code.co_varnames, steps, handlers
