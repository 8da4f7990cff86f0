"""Turns keyword arguments into the flags of `muster submit`, which the binary checks."""

import copy
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, TypedDict

from muster._program import Runtime

# A number is seconds, and a text is as on the command line, such as "1h30m".
Duration = float | timedelta | str
# A number is bytes, and a text is as on the command line, such as "4G".
Size = int | str


class Options(TypedDict, total=False):
    """The settings of jobs. Those down to keep are named as in a workflow file, and None takes one back."""

    cpus: float | None
    memory: Size | Sequence[Size] | None  # Several sizes are a ladder.
    enforce_memory: bool | None
    gpus: float | None
    where: Mapping[str, str] | None
    env: Mapping[str, str] | None
    retries: int | None
    retry_delay: Duration | Sequence[Duration] | None  # Two durations are the first and the longest.
    timeout: Duration | None
    kill_after: Duration | None
    estimate: Duration | None
    max_fails: int | str | None
    max_parallel: int | None
    limits: Mapping[str, int] | None
    rates: Mapping[str, str] | None
    weight: float | None
    deadline: Duration | None
    name: str | None
    key: str | None
    keep: Duration | None
    python: str | os.PathLike[str] | None  # The interpreter on the workers.
    modules: Sequence[str] | None  # Modules to send although no import statement names them.
    installed: Sequence[str] | None  # Modules not to send, since the workers have them.


_DURATIONS = frozenset({"retry_delay", "timeout", "kill_after", "estimate", "deadline", "keep"})
_MAPPINGS = frozenset({"where", "env", "limits", "rates"})
_SEQUENCES = frozenset({"memory", "retry_delay"})
_RUNTIME = frozenset({"python", "modules", "installed"})
# The other options have the names of their flags.
_FLAGS = {"max_parallel": "--jobs", "limits": "--limit", "rates": "--rate"}


def _spell(name: str, value: Any) -> str:
    if name in _DURATIONS and not isinstance(value, str):
        return f"{value.total_seconds() if isinstance(value, timedelta) else value:.9f}s"
    if name == "memory" and not isinstance(value, str):
        return f"{int(value)}B"
    return str(value)


def _flags(name: str, value: Any) -> Iterator[str]:
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if name in _MAPPINGS:
        if not isinstance(value, Mapping):
            raise TypeError(f"{name} takes a dict, such as {name}={{'name': 'value'}}")
        yield from (f"{flag}={key}={each}" for key, each in value.items())
    elif name in _SEQUENCES and isinstance(value, Sequence) and not isinstance(value, str):
        yield f"{flag}={','.join(_spell(name, each) for each in value)}"
    else:
        yield f"{flag}={_spell(name, value)}"


def _names(value: Sequence[str]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value)


@dataclass(frozen=True, eq=False)
class Settings:
    """Options as they were when they were given."""

    given: Mapping[str, Any]
    flags: tuple[str, ...] = ()
    runtime: Runtime = Runtime()

    def changed(self, options: Mapping[str, Any]) -> "Settings":
        for name in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"there is no option {name!r}: the options are {', '.join(Options.__annotations__)}")
        given = {name: value for name, value in {**self.given, **options}.items() if value is not None}
        flags = tuple(flag for name, value in given.items() if name not in _RUNTIME for flag in _flags(name, value))
        python = os.fspath(given["python"]) if "python" in given else None
        runtime = Runtime(python, _names(given.get("modules", ())), _names(given.get("installed", ())))
        given = {name: dict(value) if name in _MAPPINGS else copy.copy(value) for name, value in given.items()}
        return replace(self, given=given, flags=flags, runtime=runtime)

    @property
    def key(self) -> str | None:
        return self.given.get("key")
