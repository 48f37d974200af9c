"""The one error that bad input raises."""


class StrataError(ValueError):
    """Bad input. The message names the file or key, the cause and the remedy."""


def require_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        allowed = ", ".join(map(repr, choices))
        raise StrataError(f"{option}={value!r} is not known; choose one of {allowed}.")


def require_at_least(option: str, value: float, least: float) -> None:
    if not value >= least:
        raise StrataError(f"{option}={value!r} is too small; use {least} or more.")
