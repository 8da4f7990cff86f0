"""Measures how many calls that add 1 run in a second, on this machine's cores.

    python cluster/python/benchmark.py                    # Muster alone
    python cluster/python/benchmark.py muster dask ray    # after pip install "dask[distributed]" ray

Each call is a task with its own outcome. Dask is tuned for such tasks, and the others have their default options. Each system
runs in a process of its own, and is warmed up first. Ray listens on every interface, so give it a network of loopback alone.
A time runs from before the first call is handed over until the last result is here. Muster commits each result to a directory
under the current one, since /tmp may be in memory.
"""

import argparse
import contextlib
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import muster

Function = Callable[[int], int]
Way = Callable[[Function, range], list[int]]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@contextlib.contextmanager
def on_muster() -> Iterator[dict[str, Way]]:
    with tempfile.TemporaryDirectory(prefix="muster-benchmark-", dir=".") as state, muster.Executor(dir=state) as pool:
        yield {
            "map": lambda f, numbers: list(pool.map(f, numbers)),
            "submit": lambda f, numbers: [future.result() for future in [pool.submit(f, n) for n in numbers]],
        }


@contextlib.contextmanager
def on_dask() -> Iterator[dict[str, Way]]:
    # Queuing, work stealing, the profiler and the watch on memory only slow tasks that are tiny and equal.
    os.environ["DASK_DISTRIBUTED__SCHEDULER__WORKER_SATURATION"] = "inf"
    os.environ["DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING"] = "False"
    os.environ["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"
    os.environ["DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL"] = "1s"
    dask = importlib.import_module("distributed")
    with dask.Client(n_workers=CORES, threads_per_worker=1, memory_limit=0, host="127.0.0.1", dashboard_address=None) as client:
        yield {
            "map": lambda f, numbers: client.gather(client.map(f, numbers, pure=False)),
            "submit": lambda f, numbers: client.gather([client.submit(f, n, pure=False) for n in numbers]),
        }


@contextlib.contextmanager
def on_ray() -> Iterator[dict[str, Way]]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = importlib.import_module("ray")

    def run(f: Function, numbers: range) -> list[int]:
        remote = ray.remote(f)
        return list(ray.get([remote.remote(n) for n in numbers]))

    with ray.init(num_cpus=CORES, include_dashboard=False, _node_ip_address="127.0.0.1"):
        yield {"map": run}


SYSTEMS = {"muster": on_muster, "dask": on_dask, "ray": on_ray}


def cpu_seconds() -> float:
    """Returns the CPU time of this process and of all below it, or zero without Linux's /proc."""
    children: dict[int, list[int]] = {}
    ticks: dict[int, int] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            children.setdefault(int(fields[1]), []).append(int(stat.parent.name))
            ticks[int(stat.parent.name)] = sum(map(int, fields[11:15]))
    family = [os.getpid()]
    for pid in family:
        family += children.get(pid, [])
    return sum(ticks.get(pid, 0) for pid in family) / os.sysconf("SC_CLK_TCK")


def measure(system: str, counts: dict[str, int]) -> dict[str, tuple[float, float]]:
    """Returns the calls a second, and the microseconds of CPU for a call, of each way to hand them over."""
    figures = {}
    with SYSTEMS[system]() as ways:
        for name, way in ways.items():
            way(lambda n: n - 1, range(200))
            count = counts[name]
            cpu = cpu_seconds()
            start = time.perf_counter()
            results = way(lambda n: n + 1, range(count))
            figures[name] = count / (time.perf_counter() - start), (cpu_seconds() - cpu) / count * 1e6
            if results != list(range(1, count + 1)):
                sys.exit(f"{system} gave wrong results for {name}")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("systems", nargs="*", default=["muster"], help="any of " + ", ".join(SYSTEMS))
    parser.add_argument("--map", type=int, default=100_000, help="how many items to map over")
    parser.add_argument("--submit", type=int, default=20_000, help="how many calls to submit one by one")
    parser.add_argument("--one", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.systems) - SYSTEMS.keys():
        parser.error(f"there is no system {unknown.pop()}")
    if options.one:
        print(json.dumps(measure(options.systems[0], vars(options))))
        return
    ours: dict[str, float] = {}
    for system in sorted(options.systems, key=list(SYSTEMS).index):
        command = [sys.executable, __file__, "--one", f"--map={options.map}", f"--submit={options.submit}", system]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        for way, (rate, cpu) in json.loads(printed.splitlines()[-1]).items():
            ratio = f"   Muster is {ours[way] / rate:.1f} times as fast" if way in ours else ""
            print(f"{system:7}{way:7}{rate:9,.0f} calls/s {cpu:7,.0f} µs of CPU each{ratio}", flush=True)
            if system == "muster":
                ours[way] = rate


if __name__ == "__main__":
    main()
