"""What the tests of the Executor share: gates that hold jobs up, scripts, and real servers."""

import contextlib
import json
import socket
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

PATIENCE = 60


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


class Gate:
    """A function that tells when it has been called, and returns its argument once the gate is open."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "gate"
        self.folder.mkdir()

    @property
    def function(self) -> Callable[[int], int]:
        folder = self.folder

        def pass_gate(n: int) -> int:
            (folder / f"{n}.called").touch()
            while not (folder / "open").exists():
                time.sleep(0.01)
            return n

        return pass_gate

    def called(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.called"))

    def open(self) -> None:
        (self.folder / "open").touch()


@contextlib.contextmanager
def script(folder: Path, text: str, *arguments: str) -> Iterator["subprocess.Popen[str]"]:
    """Runs a script in a process group of its own, as a shell would."""
    path = folder / "script.py"
    path.write_text("import muster, os, sys, time\n" + textwrap.dedent(text))
    command = [sys.executable, "-u", str(path), *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def is_alive(pid: int) -> bool:
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state != "" and not state.startswith("Z")


def ask(*words: object) -> list[Any]:
    """Returns what a command prints with --json, or nothing if it fails."""
    printed = subprocess.run(["muster", *map(str, words), "--json"], capture_output=True).stdout
    return [json.loads(line) for line in printed.splitlines()]


class Servers(contextlib.ExitStack):
    """Servers on loopback, and one worker apart from them."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.token = folder / "server-0" / "client.token"
        self.by_address: dict[str, subprocess.Popen[bytes]] = {}

    def _spawn(self, *words: object) -> "subprocess.Popen[bytes]":
        process = self.enter_context(subprocess.Popen(["muster", *map(str, words)], stdin=subprocess.DEVNULL))
        self.callback(process.kill)
        return process

    def start(self, count: int) -> None:
        for number in range(count):
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
                address = f"127.0.0.1:{probe.getsockname()[1]}"
            flags = ["--join", self.token.with_name("server.token")] if number else ["--min-quality=0"]
            directory = self.folder / f"server-{number}"
            self.by_address[address] = self._spawn("node", "--dir", directory, "--listen", address, "--no-worker", *flags)
            eventually(lambda: sum(server["voter"] for server in ask("servers", "--token", self.token)) == len(self.by_address))
        self._spawn("worker", "--join", self.token.with_name("worker.token"), "--cpus", 2, "--cache-dir", self.folder / "cache")

    def kill_leader(self) -> None:
        (address,) = (server["address"] for server in ask("servers", "--token", self.token) if server["leader"])
        self.by_address[address].kill()
