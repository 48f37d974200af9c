"""The one error that bad input raises."""

from collections.abc import Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class StrataError(ValueError):
    """Bad input. The message names the file or key, the cause and the remedy."""


class Ambiguous(StrataError):  # noqa: N818
    """The files leave something open. A dock asks; elsewhere the message names the option to set."""

    def __init__(self, question: str, option: str, choices: Sequence[Any] = ()) -> None:
        self.question, self.option, self.choices = question, option, list(choices)
        among = f" to one of {', '.join(map(str, choices))}" if choices else ""
        super().__init__(f"{question}; set {option}= (--{option.replace('_', '-')} on the command line){among}.")


def choose(source: object, what: str, option: str, given: T | None, choices: Sequence[T]) -> T:
    """The given choice, or the only one."""
    if given is None and len(choices) == 1:
        return choices[0]
    if given is None or given not in choices:
        problem = f"holds {len(choices)} {what}" if given is None else f"has no {given!r} among its {what}"
        raise Ambiguous(f"{source} {problem}", option, choices)
    return given


def require_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        allowed = ", ".join(map(repr, choices))
        raise StrataError(f"{option}={value!r} is not known; choose one of {allowed}.")


def require_at_least(option: str, value: float, least: float) -> None:
    if not value >= least:
        raise StrataError(f"{option}={value!r} is too small; use {least} or more.")


def message_of(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "This job is past the limit of the computer's memory; use a part of the section, or larger bins."
    return str(error) if isinstance(error, StrataError) else f"{type(error).__name__}: {error}"
