import os
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import muster


@pytest.fixture(autouse=True, scope="session")
def _scripts_can_be_interrupted() -> None:
    """A shell starts its background commands with SIGINT ignored, which the scripts would inherit. A handler is not inherited."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _scripts_import_this_package(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PYTHONPATH", str(Path(muster.__file__).parent.parent))


@pytest.fixture
def project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Callable[[str, str], Path]]:
    """Gives a function that writes a file of a project on sys.path."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)

    def write(path: str, text: str) -> Path:
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        sys.path_importer_cache.pop(os.fspath(folder), None)
        return file

    yield write
    for name, module in list(sys.modules.items()):
        if str(folder) in repr(module):
            del sys.modules[name]
