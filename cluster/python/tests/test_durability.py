"""Keys, scripts that are killed or interrupted, and servers that fail."""

import os
import signal
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest
from pools import PATIENCE, Gate, Servers, ask, eventually, is_alive, script

import muster

# From the item 100 on, a call tells which process it is in, and waits for the file "open".
HALTING = """
    def square(n):
        with open("calls", "a") as calls:
            print(n, file=calls)
        if n >= 100 and not os.path.exists("open"):
            open(f"{os.getpid()}.pid", "w").close()
            time.sleep(600)
        return n * n
"""


def halted(folder: Path) -> list[int]:
    return [int(path.stem) for path in folder.glob("*.pid")]


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Servers]:
    with Servers(tmp_path_factory.mktemp("cluster")) as servers:
        servers.start(1)
        yield servers


def test_a_killed_script_repeats_only_the_jobs_without_a_committed_result(tmp_path: Path) -> None:
    text = f"""{HALTING}
    with muster.Executor(2, dir="state") as pool:
        print(sum(pool.map(square, range(200), key="squares")))
    """
    with script(tmp_path, text) as first:
        eventually(lambda: len(halted(tmp_path)) == 2)
        jobs = ask("jobs", "1", "--dir", tmp_path / "state")
        committed = {job["index"] - 1 for job in jobs if job["state"] == "succeeded"}
        assert committed
        first.kill()
    (tmp_path / "open").touch()
    with script(tmp_path, text) as second:
        assert second.communicate(timeout=PATIENCE)[0] == f"{sum(n * n for n in range(200))}\n"
    calls = Counter(map(int, (tmp_path / "calls").read_text().split()))
    assert sorted(calls) == list(range(200))
    assert all(calls[n] == 1 for n in committed)
    assert not any(map(is_alive, halted(tmp_path)))


def test_nothing_outlives_a_killed_script_even_if_it_has_forked(tmp_path: Path) -> None:
    text = f"""{HALTING}
    pool = muster.Executor(dir="state")
    results = pool.map(square, [100, 101, 102])
    if os.fork() == 0:
        try:
            pool.submit(abs, 1)
        except RuntimeError as error:
            print(error)
        sys.stdin.read()
        sys.exit()
    next(results)
    """
    with script(tmp_path, text) as process:
        assert process.stdout and "after the fork" in process.stdout.readline()
        eventually(lambda: halted(tmp_path))
        process.kill()
        eventually(lambda: not any(map(is_alive, halted(tmp_path))))
        with muster.Executor(dir=tmp_path / "state") as pool:
            eventually(lambda: {row["state"] for row in pool.rows(1)} == {"cancelled"})


@pytest.mark.parametrize("waiting", ["list(pool.map(square, [100]))", "pool.submit(square, 100)"])
def test_ctrl_c_stops_the_jobs_and_the_script(tmp_path: Path, waiting: str) -> None:
    with script(tmp_path, f"{HALTING}\n    with muster.Executor(dir='state') as pool: {waiting}") as process:
        eventually(lambda: halted(tmp_path))
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[1].endswith("KeyboardInterrupt\n")
    assert not any(map(is_alive, halted(tmp_path)))


def test_an_interrupt_that_is_caught_leaves_the_executor_usable(tmp_path: Path) -> None:
    text = f"""{HALTING}
    pool = muster.Executor(1)
    try:
        list(pool.map(square, range(100, 200)))
    except KeyboardInterrupt:
        pool.submit(square, 3).add_done_callback(lambda future: print(future.result()))
    """
    with script(tmp_path, text) as process:
        eventually(lambda: halted(tmp_path))
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=PATIENCE) == ("9\n", "")


def test_failed_calls_run_again_with_the_new_options(tmp_path: Path) -> None:
    def fail_twice(n: int) -> int:
        with open(tmp_path / f"tries-{n}", "a") as tries:
            tries.write("x")
            if n == 1 and tries.tell() <= 2:
                raise KeyError
        return n

    with muster.Executor(1, dir=tmp_path / "state") as pool, pytest.raises(KeyError):
        list(pool.map(fail_twice, range(2), key="tries"))
    with muster.Executor(1, dir=tmp_path / "state", retries=1) as pool:
        assert list(pool.map(fail_twice, range(2), key="tries")) == [0, 1]
        assert [row["attempts"] for row in pool.rows(key="tries")] == [1, 3]


def test_a_key_is_refused_another_env(tmp_path: Path) -> None:
    with muster.Executor(1, dir=tmp_path, env={"WORD": "before", "OTHER": "x"}, key="words") as pool:
        assert list(pool.map(os.getenv, ["WORD"])) == ["before"]
        assert list(pool.options(env={"OTHER": "x", "WORD": "before"}).map(os.getenv, ["WORD"])) == ["before"]
        for env in ({"WORD": "after", "OTHER": "x"}, {"OTHER": "x"}):
            with pytest.raises(ValueError, match="has changed since: WORD in the option env"):
                pool.options(env=env).map(os.getenv, ["WORD"])


def test_a_map_that_was_given_up_goes_on_at_once_under_its_key(tmp_path: Path) -> None:
    with muster.Executor(dir=tmp_path) as pool:
        for attempt in range(5):
            next(pool.map(abs, range(3000), key=f"k{attempt}"))
            assert list(pool.map(abs, range(3000), key=f"k{attempt}")) == list(range(3000))


def test_a_key_stands_for_one_function_and_its_items(tmp_path: Path) -> None:
    with muster.Executor(dir=tmp_path) as pool:
        once = pool.options(key="once")
        assert once.submit(os.urandom, 8).result() == once.submit(os.urandom, 8).result()
        assert list(pool.map(lambda n: n + 1, [1], key="k")) == [2]
        with pytest.raises(ValueError, match="code.*use another key"):
            pool.map(lambda n: n * 2, [1], key="k")
        with pytest.raises(ValueError, match="the items"):
            pool.map(lambda n: n + 1, [2], key="k")
        pool.options(key="command").submit_command(["true"]).result()
        with pytest.raises(ValueError, match="kind of work"):
            pool.map(abs, [1], key="command")


def test_a_keyed_map_takes_each_item_as_it_is_when_it_is_made(tmp_path: Path) -> None:
    def growing(*numbers: int) -> Iterator[list[int]]:
        so_far = []
        for n in numbers:
            so_far.append(n)
            yield so_far

    with muster.Executor(dir=tmp_path) as pool:
        assert list(pool.map(sum, growing(1, 2, 3), key="k")) == [1, 3, 6]
        with pytest.raises(ValueError, match="the items"):
            pool.map(sum, growing(1, 2, 4), key="k")
        with pytest.raises(ValueError, match="the option python"):
            pool.options(python="/other/python").map(sum, growing(1, 2, 3), key="k")


def test_a_dict_in_another_order_keeps_its_key_with_a_warning(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    with muster.Executor(dir=tmp_path) as pool:
        for names, warns in [("ab", False), ("ab", False), ("ba", True)]:
            assert list(pool.map(len, [dict.fromkeys(names)], key="k")) == [2]
            assert ("another order" in caplog.text) == warns


def test_a_later_executor_gets_no_interpreter_of_an_earlier_one(server: Servers) -> None:
    def count() -> int:
        os.environ["CALLS"] = os.getenv("CALLS", "") + "x"
        return len(os.environ["CALLS"])

    for _ in range(2):
        with muster.Executor(token=server.token) as pool:
            assert [pool.submit(count).result(), pool.submit(count).result()] == [1, 2]


def test_on_a_cluster_only_keyed_work_outlives_its_script(tmp_path: Path, server: Servers) -> None:
    text = f"""{HALTING}
    pool = muster.Executor(token=sys.argv[1])
    list(zip(pool.options(name="keyed").map(square, [100], key="k"), pool.options(name="unkeyed").map(square, [101])))
    """
    with script(tmp_path, text, str(server.token)):
        eventually(lambda: len(halted(tmp_path)) == 2)
    with muster.Executor(token=server.token.read_text()) as pool:
        eventually(lambda: pool.rows("unkeyed")[0]["state"] == "cancelled")
        assert pool.rows("keyed")[0]["state"] == "running"
    eventually(lambda: sum(map(is_alive, halted(tmp_path))) == 1)
    os.kill(next(filter(is_alive, halted(tmp_path))), signal.SIGKILL)


def test_a_job_that_no_worker_of_a_cluster_can_run_says_why_and_waits(
    server: Servers, caplog: pytest.LogCaptureFixture, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("MUSTER_DIR", str(server.token.parent))
    with muster.Executor(where={"site": "moon"}) as pool:
        future = pool.submit(abs, 1)
        eventually(lambda: "site=moon" in caplog.text)
        assert future.cancel()


def test_work_rides_out_a_change_of_leader(tmp_path: Path) -> None:
    gate = Gate(tmp_path)
    held = gate.function
    with Servers(tmp_path) as servers:
        servers.start(3)
        with muster.Executor(token=servers.token) as pool:
            results = pool.map(lambda n: held(n) if n == 500 else n, range(5000), timeout=PATIENCE)
            eventually(gate.called)
            servers.kill_leader()
            futures = [pool.submit(abs, -n) for n in range(100)]
            gate.open()
            assert list(results) == list(range(5000))
            assert [future.result(PATIENCE) for future in futures] == list(range(100))
