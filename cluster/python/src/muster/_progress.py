"""The progress bar of a map."""

from typing import Protocol, cast


class Bar(Protocol):
    def update(self, n: int, /) -> object:
        """Counts n more jobs as ended."""

    def close(self) -> None:
        """Leaves the bar as it stands. It may be called twice."""


def open_bar(total: int, name: str) -> Bar:
    """Shows a bar: a widget in a notebook, and otherwise a line on stderr."""
    try:
        from tqdm.auto import tqdm
    except ImportError:
        raise ImportError("progress=True needs tqdm: pip install tqdm", name="tqdm") from None
    return cast(Bar, tqdm(total=total, desc=name, unit="job", dynamic_ncols=True, miniters=1))
