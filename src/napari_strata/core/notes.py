"""What a user should know about a call that worked, such as a file that was left out."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

MOST_LISTED = 4  # names in one message

_listener: ContextVar[Callable[[str], object] | None] = ContextVar("strata_notes", default=None)


class StrataWarning(UserWarning):
    """The call worked, but left something out or made a choice. The message says which, and how to change it."""


def note(text: str) -> None:
    """Tell whoever is listening, as the commands and the docks do; otherwise warn."""
    if (listener := _listener.get()) is None:
        warnings.warn_explicit(text, StrataWarning, "napari-strata", 0)  # it is about the data, not a line of code
    else:
        listener(text)


@contextmanager
def hearing_notes(listener: Callable[[str], object]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def listed(names: Sequence[object]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - MOST_LISTED:,} more" if len(names) > MOST_LISTED else ""
    return ", ".join(map(str, names[:MOST_LISTED])) + more
