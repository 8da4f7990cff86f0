"""Packs calls, and speaks the resident protocol to a real runner."""

import dataclasses
import functools
import importlib.util
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import cloudpickle
import pytest

import muster
from muster import _modules, _runner
from muster._calls import pack_call, pack_function, spill
from muster._outcomes import unpack_error, unpack_result
from muster._program import Program, Runtime, build_program

# The functions and classes of this file travel by value, as those of a script do.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

Write = Callable[[str, str], Path]

CALLS: list[None] = []


class Runner:
    def __init__(self, parent: Path, program: Program) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.stage(program.files)
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >log 2>&1', "sh", *program.command],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "MUSTER_WORKER": "lab7"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def stage(self, files: Mapping[str, bytes]) -> None:
        for path, content in files.items():
            (self.folder / path).write_bytes(content)

    def send(self, item: bytes) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(b"any-word %d 0 later words\n%b\n" % (len(item), item))
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        assert line, self.log()
        job, status, size = line.split()
        assert job == b"any-word"
        answer = self.process.stdout.read(int(size))
        if int(status):
            raise unpack_error(answer)
        return unpack_result(answer)

    def call(self, function: Callable[..., object], *args: object, **kwargs: object) -> Any:
        packed = pack_function(function, single_call=True)
        self.stage(packed.files)
        return self.send(pack_call(packed, args, kwargs, set()))

    def log(self) -> str:
        return (self.folder / "log").read_text()


Start = Callable[[Program], Runner]


@pytest.fixture
def start(tmp_path: Path) -> Iterator[Start]:
    runners = []

    def start(program: Program) -> Runner:
        runners.append(Runner(tmp_path, program))
        return runners[-1]

    yield start
    for runner in runners:
        runner.process.communicate(timeout=60)


@pytest.fixture(scope="module")
def runner(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Runner]:
    runner = Runner(tmp_path_factory.mktemp("runner"), build_program([], Runtime()))
    yield runner
    runner.process.communicate(timeout=60)
    assert runner.process.returncode == 0


def throw(make: Callable[[], BaseException]) -> None:
    raise make()


def test_a_closure_travels_as_it_is_at_each_call(runner: Runner) -> None:
    factors = [2]

    def scale(n: int, *, plus: int = 0) -> int:
        return n * factors[0] + plus

    assert runner.call(scale, 5) == 10
    factors[0] = 3
    assert runner.call(scale, 5, plus=1) == 16


def test_large_functions_and_items_come_from_files(runner: Runner) -> None:
    table = os.urandom(100_000)
    function = pack_function(lambda more: table + more, single_call=True)
    item = pack_call(function, (table,), {}, set())
    path, stand_in = spill(item)
    runner.stage({**function.files, path: item})
    assert len(function.prefix) < 20
    assert runner.send(stand_in) == table * 2


def test_a_function_is_loaded_once_until_others_crowd_it_out(runner: Runner) -> None:
    def count() -> int:
        CALLS.append(None)
        return len(CALLS)

    assert [runner.call(count), runner.call(count)] == [1, 2]
    for n in range(_runner.MAX_FUNCTIONS):
        runner.call(lambda n=n: n)
    assert runner.call(count) == 1


@dataclasses.dataclass
class Tally:
    seen: list[int]

    def add(self, n: int) -> int:
        self.seen.append(n)
        return len(self.seen)


def counter(size: int) -> Callable[[int], int]:
    tally = Tally([0] * size)
    calls = 0

    def add(n: int) -> int:
        nonlocal calls
        calls += 1
        return tally.add(n) + calls - 1

    return add


@pytest.mark.parametrize("size", [0, 50_000])
@pytest.mark.parametrize(
    "make", [counter, lambda size: Tally([0] * size).add, lambda size: functools.partial(Tally.add, Tally([0] * size))]
)
def test_each_call_has_its_own_copy_of_the_functions_data(runner: Runner, make: Callable[[int], Any], size: int) -> None:
    function = make(size)
    assert [runner.call(function, 1), runner.call(function, 1)] == [size + 1, size + 1]
    mapped = pack_function(function)
    runner.stage(mapped.files)
    first, second = (runner.send(pack_call(mapped, (1,), {}, set())) for _ in range(2))
    assert (first == second) == (size == 0), "only the large function of a map is shared"
    assert runner.call(function, 1) == size + 1


def test_what_other_code_also_refers_to_is_not_copied_away_from_it(runner: Runner) -> None:
    notes: list[int] = []
    depth = 0

    def note(n: int) -> None:
        notes.append(n)

    def note_and_read(n: int) -> int:
        note(n)
        return notes[-1]

    def descend(n: int) -> int:
        nonlocal depth
        depth = n
        if n:
            descend(n - 1)
        return depth

    assert runner.call(note_and_read, 7) == 7
    assert runner.call(descend, 3) == 0
    assert runner.call(functools.partial(lambda given: given is CALLS, CALLS))


def test_a_function_keeps_its_classes_as_they_were_when_it_was_sent(runner: Runner) -> None:
    class Settings:
        rate = 0

    def read(settings: object) -> tuple[int, bool]:
        return Settings.rate, settings is None or isinstance(settings, Settings)

    for Settings.rate in (1, 2, 1, 2):
        assert runner.call(read, None) == runner.call(read, Settings()) == (Settings.rate, True)


def test_what_is_printed_is_in_the_log_before_the_answer(runner: Runner) -> None:
    runner.call(lambda: sys.stdout.close())
    runner.call(print, "half a line", end="")
    assert runner.log().endswith("half a line")
    runner.call(lambda: importlib.import_module("ctypes").CDLL(None).printf(b"from C"))
    assert runner.log().endswith("from C")


def test_a_job_does_not_move_the_next_to_another_directory(runner: Runner) -> None:
    before = runner.call(os.getcwd)
    runner.call(os.chdir, "/")
    assert runner.call(os.getcwd) == before


def test_children_do_not_get_the_protocol(runner: Runner) -> None:
    def fork() -> int:
        child = os.fork()
        if child == 0:
            os.write(4, b"0\n")
            sys.exit(7)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    assert runner.call(os.system, "echo 0 >&4") != 0
    assert runner.call(fork) == 7


def test_jobs_run_in_the_clients_directory_if_the_worker_has_it(
    start: Start, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.chdir(home)
    program = build_program([], Runtime())
    assert start(program).call(os.getcwd) == str(home)
    monkeypatch.chdir(tmp_path)
    home.rename(tmp_path / "elsewhere")
    remote = start(program)
    assert remote.call(os.getcwd) == str(remote.folder)


def test_a_result_has_the_clients_own_class_and_leaves_it_alone(runner: Runner) -> None:
    @dataclasses.dataclass
    class Point:
        x: int

    method = Point.__eq__
    assert runner.call(lambda point: Point(point.x + 1), Point(1)) == Point(2)
    assert Point.__eq__ is method


def test_a_result_from_an_earlier_run_has_the_class_of_this_one() -> None:
    script = "import sys\nfrom muster._outcomes import *\nclass Point: pass\n"
    result = subprocess.check_output([sys.executable, "-c", script + "sys.stdout.buffer.write(pack_result(Point()))"])
    check = "assert type(unpack_result(sys.stdin.buffer.read())) is Point"
    subprocess.run([sys.executable, "-c", script + check], input=result, check=True)


def test_the_caches_of_functools_travel(runner: Runner) -> None:
    @functools.cache
    def fibonacci(n: int) -> int:
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    class Series:
        @functools.cached_property
        def last(self) -> int:
            return fibonacci(80)

    assert runner.call(lambda: (Series().last, Series()))[0] == runner.call(fibonacci, 80) == fibonacci(80)


class TwoArguments(Exception):
    def __init__(self, city: str, code: int) -> None:
        super().__init__(f"{city} gave {code}")
        self.code = code


class Prefixed(Exception):
    def __init__(self, city: str) -> None:
        super().__init__(f"no city {city}")


class Locked(Exception):
    def __init__(self) -> None:
        super().__init__("held")
        self.lock = threading.Lock()


@pytest.mark.parametrize(
    "make",
    [
        lambda: KeyError("a\0b"),
        lambda: FileNotFoundError(2, "No such file", "data.csv"),
        lambda: subprocess.CalledProcessError(3, ["false"]),
        lambda: UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"),
        lambda: TwoArguments("Oslo", 404),
        lambda: Prefixed("Oslo"),
        lambda: Locked(),
    ],
)
def test_an_exception_keeps_its_type_message_and_traceback(runner: Runner, make: Callable[[], Exception]) -> None:
    with pytest.raises(type(make())) as caught:
        runner.call(throw, make)
    assert str(caught.value) == str(make())
    assert getattr(caught.value, "code", None) == getattr(make(), "code", None)
    assert "on worker lab7" in str(caught.value.__cause__)
    assert "in throw" in str(caught.value.__cause__)


def test_an_exit_or_an_interrupt_ends_neither_the_runner_nor_the_client(runner: Runner) -> None:
    with pytest.raises(muster.RemoteError, match="SystemExit: 0"):
        runner.call(sys.exit, 0)
    with pytest.raises(muster.RemoteError, match="KeyboardInterrupt"):
        runner.call(throw, KeyboardInterrupt)


def test_an_exception_of_a_type_that_only_the_worker_has(runner: Runner) -> None:
    def fail() -> None:
        module = sys.modules["only_there"] = type(sys)("only_there")
        exec("class Odd(Exception): pass\nraise Odd('very')", vars(module))

    with pytest.raises(muster.RemoteError, match="Odd: very") as caught:
        runner.call(fail)
    assert "in fail" in str(caught.value.__cause__)


def test_a_result_that_cannot_be_pickled_fails_its_job(runner: Runner) -> None:
    with pytest.raises(pickle.PicklingError, match="result, of type generator"):
        runner.call(lambda: (n for n in [1]))


def test_a_missing_package_names_the_worker(runner: Runner) -> None:
    with pytest.raises(ModuleNotFoundError, match="'absent' on worker lab7, in .*python"):
        runner.call(importlib.import_module, "absent")


def test_another_version_of_python_is_refused_before_any_job(start: Start, monkeypatch: pytest.MonkeyPatch) -> None:
    here = "{}.{}".format(*sys.version_info)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, 99, 0))
        program = build_program([], Runtime())
    runner = start(program)
    assert runner.process.wait() == 1
    assert f"worker lab7 has Python {here} ({sys.executable}), and the client has Python 3.99" in runner.log()


def test_a_missing_interpreter_is_named(start: Start) -> None:
    runner = start(build_program([], Runtime(python="/no such/python")))
    assert runner.process.wait() == 127
    assert "worker lab7 has no Python: it looked for /no such/python" in runner.log()


def needs(function: Callable[..., object], *args: object) -> Iterable[str]:
    packed = pack_function(function)
    modules = set(packed.modules)
    pack_call(packed, args, {}, modules)
    return modules


def test_a_project_reaches_a_worker_without_its_disk(start: Start, project: Write) -> None:
    root = project("unused.py", "").parent
    project("shapes.py", "import muster\nclass Box:\n    size = 2")
    project("lab/__init__.py", "")
    project("lab/data/word.txt", "ox")
    project("lab/words.py", "import pathlib, space.marks\nWORD = (pathlib.Path(__file__).parent / 'data/word.txt').read_text()")
    project("space/marks.py", "")
    project("space/big.csv", "")

    def work(box: Any) -> Any:
        from lab.words import WORD  # type: ignore[import-not-found]

        return WORD * box.size

    box = importlib.import_module("shapes").Box()
    modules = needs(work, box)
    sent = {name: list(files) for name, files in _modules.collect(modules).items()}
    assert sent["space"] == ["space/marks.py"]
    assert "unused" not in sent
    program = build_program(modules, Runtime())
    shutil.rmtree(root)
    assert start(program).call(work, box) == "oxox"


def test_an_editable_install_is_sent_from_where_its_finder_says(
    start: Start, project: Write, monkeypatch: pytest.MonkeyPatch
) -> None:
    file = project("checkout/lib/__init__.py", "NAME = 'edited'")

    class Finder:
        def find_spec(self, name: str, *_: object) -> object:
            return importlib.util.spec_from_file_location(name, file) if name == "tool" else None

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, Finder()])
    runner = start(build_program(["tool", "pytest", "json"], Runtime()))
    assert list(_modules.collect(["tool", "pytest", "json"])) == ["tool"]
    assert runner.call(lambda: importlib.import_module("tool").NAME) == "edited"


def test_an_edit_makes_a_new_group_and_leaves_earlier_work_alone(start: Start, project: Write) -> None:
    def read() -> Any:
        module = importlib.import_module("rate")
        return module.RATE, module.__file__

    runtime = Runtime(modules=("rate",))
    file = project("rate.py", "RATE = 1")
    before = build_program([], runtime)
    assert build_program([], runtime).group == before.group
    project("rate.py", "RATE = 2")
    after = build_program([], runtime)
    assert after.group != before.group
    assert start(before).call(read)[0] == 1
    assert start(after).call(read) == (2, str(file))


def test_a_package_over_the_limit_can_be_left_to_the_workers(start: Start, project: Write) -> None:
    project("heavy/__init__.py", "NAME = 'heavy'")
    os.truncate(project("heavy/weights", ""), _modules.MAX_BYTES + 1)
    with pytest.raises(ValueError, match=r"64 MiB.*weights.*installed=\['heavy'\]"):
        build_program(["heavy"], Runtime())
    runner = start(build_program(["heavy"], Runtime(installed=("heavy",))))
    assert runner.call(lambda: importlib.import_module("heavy").NAME) == "heavy"
