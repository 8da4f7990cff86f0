"""What programs rely on. Add to this file; never change or remove a name."""

import inspect
from datetime import timedelta
from typing import Any

import muster
from muster._options import Settings

SIGNATURES = {
    "__init__": "(self, max_workers=None, *, dir=None, token=None, **options)",
    "map": "(self, fn, *iterables, timeout=None, chunksize=1, buffersize=None, key=None, progress=False)",
    "options": "(self, **options)",
    "rows": "(self, workflow='last', *, key=None)",
    "shutdown": "(self, wait=True, *, cancel_futures=False)",
    "submit": "(self, fn, /, *args, **kwargs)",
    "submit_command": "(self, command, items=None, *, inputs=(), outputs=(), stage=False)",
    "submit_file": "(self, path, *, stage=False)",
}

# Each option has a value, and the flag of `muster submit` that it becomes.
OPTIONS: dict[str, tuple[Any, str]] = {
    "cpus": (0.5, "--cpus=0.5"),
    "deadline": ("1h", "--deadline=1h"),
    "enforce_memory": (True, "--enforce-memory=True"),
    "env": ({"A": "b"}, "--env=A=b"),
    "estimate": (timedelta(minutes=1), "--estimate=60.000000000s"),
    "gpus": (1, "--gpus=1"),
    "keep": ("forever", "--keep=forever"),
    "key": ("k", "--key=k"),
    "kill_after": (1, "--kill-after=1.000000000s"),
    "limits": ({"db": 2}, "--limit=db=2"),
    "max_fails": ("10%", "--max-fails=10%"),
    "max_parallel": (3, "--jobs=3"),
    "memory": ([1 << 20, "4G"], "--memory=1048576B,4G"),
    "name": ("n", "--name=n"),
    "rates": ({"api": "10/s"}, "--rate=api=10/s"),
    "retries": (2, "--retries=2"),
    "retry_delay": ((1, "1m"), "--retry-delay=1.000000000s,1m"),
    "timeout": ("2h", "--timeout=2h"),
    "weight": (2, "--weight=2"),
    "where": ({"gpu": "a100"}, "--where=gpu=a100"),
}


def public(kind: type) -> set[str]:
    return {name for name in vars(kind) if not name.startswith("_")}


def test_the_public_names() -> None:
    assert muster.__all__ == ["ClusterError", "Executor", "JobError", "Options", "RemoteError", "Workflow"]
    assert public(muster.Executor) | {"__init__"} == {*SIGNATURES, "cores"}
    assert public(muster.Workflow) == {"cancel", "id", "rows", "running"}
    assert set(muster.Options.__annotations__) == {*OPTIONS, "installed", "modules", "python"}


def test_the_parameters_of_the_executor() -> None:
    for name, promised in SIGNATURES.items():
        parameters = inspect.signature(getattr(muster.Executor, name)).parameters.values()
        assert str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters])) == promised


def test_each_option_becomes_a_flag_that_the_binary_takes() -> None:
    values = {name: value for name, (value, _) in OPTIONS.items()}
    assert Settings({}).changed(values).flags == tuple(flag for _, flag in OPTIONS.values())
    muster.Executor(**values).shutdown()
