import sys
from pathlib import Path

import pytest

import muster


def test_a_map_shows_a_bar(tmp_path: Path, capsys: pytest.CaptureFixture[str], monkeypatch: pytest.MonkeyPatch) -> None:
    with muster.Executor(dir=tmp_path) as pool:
        assert list(pool.map(abs, range(50), progress=True)) == list(range(50))
        monkeypatch.setitem(sys.modules, "tqdm.auto", None)
        with pytest.raises(ImportError, match="pip install tqdm"):
            pool.map(abs, range(50), progress=True)
    assert "abs: 100%" in capsys.readouterr().err
