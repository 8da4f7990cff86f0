import asyncio
import concurrent.futures as cf
import itertools
import os
import threading
import time
from collections.abc import Callable, Generator, Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pytest
from pools import PATIENCE, Gate, eventually

import muster
from muster._program import MAX_CHECKED_FILES


@pytest.fixture(scope="module")
def pool(tmp_path_factory: pytest.TempPathFactory) -> Iterator[muster.Executor]:
    with muster.Executor(2, dir=tmp_path_factory.mktemp("state")) as executor:
        yield executor


@pytest.fixture
def gate(tmp_path: Path) -> Iterator[Gate]:
    gate = Gate(tmp_path)
    yield gate
    gate.open()


def test_map_gives_results_in_order_and_stops_at_the_shortest_iterable(pool: muster.Executor) -> None:
    assert list(pool.map(lambda a, b: a * b, range(3000), itertools.count())) == [n * n for n in range(3000)]
    assert list(pool.map(abs, [])) == []


def test_map_raises_an_exception_in_its_place(pool: muster.Executor) -> None:
    results = pool.map(lambda n: 6 // n, [2, 3, 0, 1])
    assert [next(results), next(results)] == [3, 2]
    with pytest.raises(ZeroDivisionError) as raised:
        next(results)
    assert "6 // n" in str(raised.value.__cause__) or "<lambda>" in str(raised.value.__cause__)


def test_results_come_before_the_map_has_ended_and_closing_it_cancels_what_waits(pool: muster.Executor, gate: Gate) -> None:
    held = gate.function
    results = pool.options(name="closed", estimate=60).map(lambda n: n and held(n), range(2000))
    assert next(results) == 0
    assert isinstance(results, Generator)
    results.close()
    eventually(lambda: pool.rows("closed")[-1]["state"] == "cancelled")
    gate.open()
    eventually(lambda: {row["state"] for row in pool.rows("closed")} == {"succeeded", "cancelled"})


def test_map_times_out(pool: muster.Executor, gate: Gate) -> None:
    with pytest.raises(cf.TimeoutError):
        next(pool.map(gate.function, [1], timeout=0.05))


def test_a_buffered_map_takes_endless_items(pool: muster.Executor) -> None:
    assert list(itertools.islice(pool.map(lambda n: -n, itertools.count(), buffersize=4), 9)) == [-n for n in range(9)]


def test_futures_work_with_wait_as_completed_callbacks_and_asyncio(pool: muster.Executor) -> None:
    futures = [pool.submit(lambda a, b, n=n: n + a + b, 1, b=2) for n in range(300)]
    assert sorted(future.result() for future in cf.as_completed(futures, PATIENCE)) == list(range(3, 303))
    assert not cf.wait(futures).not_done

    chained: cf.Future[list[int]] = cf.Future()
    pool.submit(abs, -4).add_done_callback(lambda done: chained.set_result(list(pool.map(abs, [done.result()]))))
    assert chained.result(PATIENCE) == [4]

    async def main() -> int:
        return await asyncio.wrap_future(pool.submit(abs, -32)) + await asyncio.get_running_loop().run_in_executor(pool, abs, -1)

    assert asyncio.run(main()) == 33


def test_only_a_call_that_waits_can_be_cancelled(pool: muster.Executor, gate: Gate) -> None:
    whole = pool.options(cpus=2)
    first = whole.submit(gate.function, 1)
    eventually(gate.called)
    second, third = whole.submit(gate.function, 2), whole.submit(gate.function, 3)
    assert first.running() and not first.cancel()
    assert second.cancel() and second.cancelled() and second.cancel()
    assert not third.running()
    assert cf.wait([second], PATIENCE).done
    gate.open()
    assert (first.result(), third.result()) == (1, 3)
    assert not first.cancel()
    assert gate.called() == [1, 3]


def test_a_cancelled_call_never_runs_however_the_race_goes(pool: muster.Executor, gate: Gate) -> None:
    gate.open()
    futures = [pool.submit(gate.function, n) for n in range(200)]
    cancelled = {n for n in reversed(range(200)) if futures[n].cancel()}
    assert not cf.wait(futures, PATIENCE).not_done
    assert gate.called() == [future.result() for n, future in enumerate(futures) if n not in cancelled]


def test_threads_share_an_executor(pool: muster.Executor) -> None:
    def use(k: int) -> int:
        return sum(pool.map(lambda n: n * k, range(50))) + sum(f.result() for f in [pool.submit(abs, k) for _ in range(50)])

    with cf.ThreadPoolExecutor(6) as threads:
        assert list(threads.map(use, range(6))) == [k * 1275 for k in range(6)]


def test_large_arguments_and_results_keep_their_places(pool: muster.Executor) -> None:
    items = [b"a", os.urandom(5 << 20), b"b", os.urandom(300 << 10), b""]
    assert list(pool.map(lambda data: data[::-1], [*items, items[1]])) == [data[::-1] for data in [*items, items[1]]]
    assert pool.submit(len, bytes(70 << 20)).result() == 70 << 20
    assert pool.submit(bytes, 70 << 20).result() == bytes(70 << 20)


def test_options_reach_the_jobs(pool: muster.Executor, tmp_path: Path) -> None:
    other = pool.options(env={"COLOUR": "a=b"}, memory=1 << 20, timeout=timedelta(minutes=1)).options(retries=1)
    assert other.submit(os.getenv, "COLOUR").result() == "a=b"
    assert other.options(env=None).submit(os.getenv, "COLOUR").result() is None

    def fail_once() -> str:
        if not (tmp_path / "tried").exists():
            (tmp_path / "tried").touch()
            raise OSError
        return "second"

    assert other.submit(fail_once).result() == "second"


def test_numerical_libraries_are_kept_to_the_jobs_cores(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with muster.Executor(2, dir=tmp_path) as pool:
        pools = [pool, pool.options(cpus=2), pool.options(env={"OMP_NUM_THREADS": "7"})]
        assert [each.submit(os.getenv, "OMP_NUM_THREADS").result() for each in pools] == ["1", "2", "7"]


def test_a_call_runs_in_the_directory_in_which_it_was_submitted(
    pool: muster.Executor, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    futures = {}
    for name in "abc":
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        futures[os.getcwd()] = pool.submit(os.getcwd)
    assert [future.result() for future in futures.values()] == list(futures)


@pytest.mark.parametrize("other_files", [0, MAX_CHECKED_FILES])
def test_a_call_has_a_module_as_it_was_when_it_was_submitted(
    pool: muster.Executor, project: Callable[[str, str], Path], other_files: int
) -> None:
    for n in range(other_files):
        project(f"edited/other_{n}.py", "")
    futures = []
    for n in range(3):
        project("edited/__init__.py", f"N = {n}")
        futures.append(pool.options(modules=["edited"]).submit(eval, "__import__('edited').N"))
        # A large project is read only when its calls are sent.
        cf.wait(futures if other_files else [])
    assert [future.result() for future in futures] == [0, 1, 2]


def test_bad_options_are_refused_at_once(pool: muster.Executor) -> None:
    with pytest.raises(TypeError, match="no option 'cpu'"):
        pool.options(cpu=1)  # type: ignore[call-arg]
    with pytest.raises(ValueError, match="memory"):
        pool.options(memory="much")
    with pytest.raises(TypeError, match="pickle"):
        pool.submit(id, threading.Lock())


def test_a_crash_and_a_timeout_cost_only_their_calls(pool: muster.Executor) -> None:
    with pytest.raises(muster.JobError, match="7"):
        pool.submit(os._exit, 7).result()
    with pytest.raises(muster.JobError, match="timed out"):
        pool.options(timeout=0.2).submit(time.sleep, PATIENCE).result()
    assert pool.submit(abs, -1).result() == 1


def test_what_this_machine_could_never_run_says_why(pool: muster.Executor) -> None:
    with pytest.raises(muster.JobError, match="cannot run it.*site=moon"):
        pool.options(where={"site": "moon"}).submit(abs, 1).result()
    with pytest.raises(muster.JobError, match="cannot run it"):
        list(pool.options(gpus=99).map(abs, [1]))


def test_a_program_that_cannot_start_fails_all_its_calls(pool: muster.Executor) -> None:
    futures = [pool.options(python="/no/such/python").submit(abs, n) for n in range(20)]
    for future in futures:
        with pytest.raises(muster.JobError, match="has no Python"):
            future.result(PATIENCE)


def test_commands_give_rows(pool: muster.Executor) -> None:
    sweep = pool.submit_command("""echo '{"loss": '{rate}', "kind": "x"}'""", [{"rate": 0.5}, {"rate": -2}])
    rows = sweep.result()
    assert [(row["index"], row["rate"], row["loss"], row["kind"]) for row in rows] == [(1, "0.5", 0.5, "x"), (2, "-2", -2, "x")]
    assert isinstance(rows[0]["started_at"], datetime) and rows[0]["exit_code"] == 0
    assert pool.rows(sweep.id) == rows

    awkward = ["=a b", ":::", "two\nlines"]
    assert [row["stdout"] for row in pool.submit_command(["echo", "{}"], awkward).result()] == awkward


def test_a_workflow_file_fails_with_its_reason(pool: muster.Executor, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    Path("flow.yaml").write_text("steps:\n- {name: a, run: [touch, made]}\n- {name: b, after: [a], shell: exit 3}\n")
    workflow = pool.submit_file("flow.yaml")
    with pytest.raises(muster.JobError, match="exit status 3"):
        workflow.result()
    assert [row["state"] for row in workflow.rows()] == ["succeeded", "failed"]
    assert Path("made").exists()
    with pytest.raises(ValueError, match="missing.yaml"):
        pool.submit_file("missing.yaml")


def test_a_staged_command_brings_its_outputs(pool: muster.Executor, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("text")
    pool.submit_command(["cp", "{}", "{.}.out"], ["a.txt"], outputs=["{.}.out"], stage=True).result()
    assert Path("a.out").read_text() == "text"


def test_a_workflow_is_cancelled_while_it_runs(pool: muster.Executor) -> None:
    workflow = pool.submit_command(["sleep", "600"])
    assert workflow.cancel() and workflow.cancelled()
    assert cf.wait([workflow], PATIENCE).done


def test_shutdown_can_cancel_what_waits_and_lets_the_rest_finish(tmp_path: Path, gate: Gate) -> None:
    pool = muster.Executor(1, dir=tmp_path / "state")
    futures: list[cf.Future[Any]] = [pool.submit(gate.function, 0)]
    eventually(gate.called)
    futures += [pool.submit(gate.function, n) for n in range(1, 20)]
    pool.shutdown(wait=False, cancel_futures=True)
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(abs, 1)
    assert not cf.wait(futures[1:], PATIENCE).not_done
    gate.open()
    pool.shutdown()
    assert futures[0].result(0) == 0
    assert all(future.cancelled() for future in futures[1:])


def test_a_second_executor_of_a_process_shares_the_directory(tmp_path: Path) -> None:
    first = muster.Executor(dir=tmp_path)
    with muster.Executor(dir=tmp_path) as second:
        first.shutdown()
        assert second.submit(abs, -1).result() == 1


def test_the_death_of_the_binary_fails_what_waits(tmp_path: Path, gate: Gate, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with muster.Executor(2, dir=tmp_path / "state") as pool:
        future, results = pool.submit(gate.function, 1), pool.map(gate.function, [2])
        eventually(lambda: len(gate.called()) == 2)
        pool._session.bridge._process.kill()
        assert isinstance(future.exception(PATIENCE), cf.BrokenExecutor)
        with pytest.raises(cf.BrokenExecutor):
            next(results)
        with pytest.raises(cf.BrokenExecutor):
            pool.submit(abs, 1)
    assert not os.path.exists(pool._session.bridge.scratch)
    with muster.Executor(dir=tmp_path / "state") as pool:
        eventually(lambda: [row["state"] for n in (1, 2) for row in pool.rows(n)] == ["cancelled"] * 2)


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (None, "not on PATH: .*go install"),
        ("""echo 'muster: unknown command "bridge" for "muster"' >&2; exit 2""", "too old"),
        ("echo muster bridge 7 8", "too far apart"),
    ],
)
def test_a_missing_or_unsuitable_binary(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, program: str | None, message: str
) -> None:
    if program:
        (tmp_path / "muster").write_text(f"#!/bin/sh\n{program}\n")
        (tmp_path / "muster").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises((FileNotFoundError, muster.ClusterError), match=message):
        muster.Executor()
