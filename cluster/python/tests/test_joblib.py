import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import joblib
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import muster


@pytest.mark.parametrize("imports", ["import joblib, muster", "import muster; assert 'joblib' not in sys.modules; import joblib"])
def test_the_backend_is_registered_whichever_is_imported_first(imports: str) -> None:
    script = f"import sys; {imports}; joblib.parallel_config(backend='muster')"
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'the backend "muster" needs a pool' in ended.stderr


def test_loops_give_their_results_and_errors(tmp_path: Path) -> None:
    with muster.Executor(dir=tmp_path), joblib.parallel_config(backend="muster"):
        assert os.getpid() not in joblib.Parallel()(joblib.delayed(os.getpid)() for _ in range(3))
        with pytest.raises(ZeroDivisionError):
            joblib.Parallel()(joblib.delayed(lambda n: 1 / n)(n) for n in range(-20, 20))
        with pytest.raises(TypeError, match="cannot pickle"):
            joblib.Parallel(n_jobs=2)(joblib.delayed(id)(item) for item in [*range(20), threading.Lock()])
        squares = joblib.Parallel(return_as="generator")(joblib.delayed(pow)(n, 2) for n in range(200))
        assert list(squares) == [n * n for n in range(200)]


@contextlib.contextmanager
def running(*words: str | Path) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(["muster", *words], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


def test_a_grid_search_gives_the_same_result_while_a_worker_is_killed(tmp_path: Path) -> None:
    state = tmp_path / "state"
    worker: list[str | Path] = ["worker", "--join", state / "worker.token", "--cache-dir", tmp_path / "cache", "--cpus=1"]
    features, labels = load_iris(return_X_y=True)
    grid = {"C": [0.1, 1, 10], "gamma": [0.01, 1]}
    expected = GridSearchCV(SVC(), grid, n_jobs=1).fit(features, labels)

    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as processes:
        settings = ["--heartbeat-interval=200ms", "--heartbeat-timeout=2s", "--min-quality=0"]
        node = processes.enter_context(running("node", "--dir", state, "--listen=127.0.0.1:0", "--no-worker", *settings))
        assert node.stderr and any("worker.token" in line for line in node.stderr)
        doomed = processes.enter_context(running(*worker, "--name=doomed"))
        doomed_id = doomed.pid

        def score(model: Any, features: Any, labels: Any) -> Any:
            if model.C == 1 and os.environ.get("MUSTER_WORKER") == "doomed":
                os.kill(doomed_id, signal.SIGKILL)
                signal.pause()
            return model.score(features, labels)

        def replace_the_worker() -> None:
            if doomed.wait() == -signal.SIGKILL:
                processes.enter_context(running(*worker, "--name=spare"))

        threads.submit(replace_the_worker)
        with muster.Executor(token=state / "client.token"), joblib.parallel_config(backend="muster"):
            search = GridSearchCV(SVC(), grid, scoring=score, n_jobs=-1).fit(features, labels)
        assert doomed.returncode == -signal.SIGKILL

    assert search.best_params_ == expected.best_params_
    for column in (f"split{n}_test_score" for n in range(5)):
        assert list(search.cv_results_[column]) == list(expected.cv_results_[column])
