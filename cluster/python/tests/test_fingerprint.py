import os
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pytest

from muster._fingerprint import fingerprint, what_differs
from muster._program import Runtime

Write = Callable[[str, str], Path]

NOTEBOOK = """
import abc, collections, dataclasses, enum, functools, logging, math, re, typing
import numpy
#cell
T = typing.TypeVar("T")
class Colour(enum.Enum):
    RED = 1
    BLUE = 2
class Shape(abc.ABC, typing.Generic[T]):
    @abc.abstractmethod
    def area(self): ...
@dataclasses.dataclass(frozen=True)
class Disc(Shape[int]):
    radius: int
    tags: frozenset = frozenset({"a", "b", "c"})
    def area(self):
        return math.pi * self.radius ** 2 if super() else 0
    @functools.cached_property
    def double(self):
        return 2 * self.radius
Pair = collections.namedtuple("Pair", "left right")
WORDS = {word: len(word) for word in {"one", "three", "seven", "eleven"}}
TABLE = numpy.arange(6).reshape(2, 3)
PATTERN = re.compile("a+")
log = logging.getLogger("work")
#cell
@functools.lru_cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
#cell
def work(item, colour=Colour.RED):
    class Local:
        pass
    try:
        if item in {"x", "y", "z"}:
            log.info(math.sqrt(fibonacci(3)))
    except ValueError:
        pass
    return Pair(Disc(1).area(), [WORDS, TABLE, PATTERN, Local])
items = [({"p", "q", "r"}, Disc(2)), (Pair(Colour.BLUE, {Disc(3), Disc(4)}),)]
"""

KERNEL = """
import sys
from muster._calls import pack_function
from muster._fingerprint import fingerprint
from muster._program import Runtime
source = sys.stdin.read()
if sys.argv[1] == "cells":
    for number, cell in enumerate(source.split("#cell")):
        exec(compile("\\n" * 300 + cell.replace("\\n", "\\n\\n"), f"<cell {number}>", "exec"))
    work("x"), pack_function(work), pack_function(lambda: items)
else:
    exec(source)
print(fingerprint(work, items, Runtime(), {}))
"""


def test_it_is_the_same_in_another_kernel_with_other_cells_lines_and_hashes() -> None:
    def run(layout: str, seed: str) -> str:
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        return subprocess.check_output([sys.executable, "-c", KERNEL, layout], input=NOTEBOOK, text=True, env=environment)

    assert what_differs(run("script", "1"), run("cells", "2")) is None


def of(source: str, items: Iterable[object] = ()) -> str:
    namespace: dict[str, Any] = {"__name__": "__main__"}
    exec(source, namespace)
    return fingerprint(namespace["f"], [(item,) for item in items], Runtime(), {})


@pytest.mark.parametrize(
    ("source", "before", "after", "difference"),
    [
        ("f = lambda n: n + @", "1", "1.0", "its code"),
        ("f = lambda n: n @ 2", "+", "*", "its code"),
        ("f = lambda n: [n.@ for _ in n]", "real", "imag", "its code"),
        ("def f(n):\n if n:\n  n += 1\n@n += 2\n return n", " ", "  ", "its code"),
        ("def f(n):\n 'It is @.'\n return n", "old", "new", None),
        ("def f(n, *, k=@): pass", "1", "True", "its default arguments"),
        ("f = (lambda k: lambda n: n * k)(@)", "1", "2", "the variable k"),
        ("K = @\nf = lambda n: [K for _ in n]", "1", "2", "the global K"),
        ("K = @\nf = lambda n: n.K", "1", "2", None),
        ("def g(): return f() + @\ndef f(): return g()", "1", "2", "the global g"),
        ("class C:\n def m(self): return @\nf = lambda: C()", "1", "2", "the global C"),
        ("class C:\n def m(self): return self.k\nc = C()\nc.k = @\nf = c.m", "1", "2", "its object"),
        ("import functools\nf = functools.partial(pow, @)", "1", "2", "the arguments of partial"),
        ("import math\nf = math.@", "sin", "cos", "its object"),
        ("import @ as m\nf = lambda: m.sqrt", "math", "cmath", "the global m"),
    ],
)
def test_it_names_what_has_changed(source: str, before: str, after: str, difference: str | None) -> None:
    assert what_differs(of(source.replace("@", before)), of(source.replace("@", after))) == difference


@pytest.mark.parametrize("source", ["from outer import f", "import outer\nf = lambda: outer.f()", "def f():\n import outer"])
def test_it_covers_the_modules_that_are_sent(project: Write, source: str) -> None:
    project("outer.py", "def f():\n    import inner")
    project("inner.py", "K = 1")
    before = of(source)
    project("unrelated.py", "")
    assert what_differs(before, of(source)) is None
    project("inner.py", "K = 2")
    assert what_differs(before, of(source)) == "the module inner"


def test_equal_items_are_the_same_however_they_were_made() -> None:
    shared = ["a"]
    assert of("f = abs", [[shared, shared], {"a": 1}]) == of("f = abs", [[["a"], ["a"]], {"a": 1}])


def test_other_items_differ() -> None:
    loop: list[object] = []
    loop.append(loop)
    lists: list[list[object]] = [[], [1], [1, 2], [2, 1], [12], [1.0], [True], ["1"], [b"1"], [[1]], [(1,)], [{1}], [{1: 1}]]
    lists += [[frozenset({1})], [loop], [[[]]], [range(1)], [range(2)], [10**5000], ["a", "b"], ["ab", ""]]
    assert len({of("f = abs", items) for items in lists}) == len(lists)
    assert what_differs(of("f = abs", [1]), of("f = abs", [2])) == "the items"


def test_it_stays_small_and_still_covers_everything() -> None:
    names = [f"name_{n:03}" for n in range(500)]
    source = " = ".join(names) + " = 0\nf = lambda: [" + ", ".join(names) + "]\nname_499 = "
    assert len(of(source + "1")) < 2048
    assert what_differs(of(source + "1"), of(source + "2")) == "a value or a module that it uses"
    assert what_differs("", of(source + "1")) == "the kind of work"
