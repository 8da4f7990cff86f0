"""Gives a workflow's jobs as rows for a data frame."""

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any

from muster._bridge import Bridge

Row = dict[str, Any]


def _time(cell: str) -> datetime:
    return datetime.fromisoformat(cell.replace("Z", "+00:00"))


def _field(cell: str) -> Any:
    """A cell holds a field's JSON, except that a string has lost its quotes."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return cell


_TYPES: dict[str, Callable[[str], Any]] = {
    "attempts": int,
    "started_at": _time,
    "ended_at": _time,
    "seconds": float,
    "cpu_seconds": float,
    "peak_memory_bytes": int,
    "exit_code": int,
    "reused": json.loads,
}


def read_rows(bridge: Bridge, *, workflow: str = "", key: str = "") -> list[Row]:
    reply = bridge.call("rows", workflow=workflow, key=key)
    cells = [cell.decode(errors="surrogateescape") for cell in reply["values"]]
    width, before, after = reply["columns"], reply["before"], reply["after"]
    titles = cells[:width]
    # Parameters and output stay text, even if it is empty. An empty cell of any other column is None.
    types: list[Callable[[str], Any] | None] = [str, int, *[None] * (before - 2)]
    types += [None if title in ("stdout", "stdout_note") else _field for title in titles[before : width - after]]
    types += [_TYPES.get(title, str) for title in titles[width - after :]]
    return [
        {
            title: cell if kind is None else kind(cell) if cell else None
            for title, kind, cell in zip(titles, types, cells[start : start + width], strict=True)
        }
        for start in range(width, len(cells), width)
    ]
