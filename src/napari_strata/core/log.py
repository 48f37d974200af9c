"""The log of everything that was done to a section. Undo, recovery and `script` all read it.

It is ``uns["strata"]["log"]``, a list of JSON texts, so it is saved with the section and never holds code.
"""

from __future__ import annotations

import inspect
import json
import os
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np

from napari_strata.core import slots

if TYPE_CHECKING:
    from anndata import AnnData

P = ParamSpec("P")
T = TypeVar("T")

STARTS = ("read", "join", "read_reference", "simulate_section", "simulate_reference")  # these return a new table
CORRECTIONS = ("assign", "merge_domains", "split_domain", "exclude", "recolour")
BY_HAND = (*CORRECTIONS, "add_annotations", "add_geojson", "place_image", "describe_sections")
ANALYSES = (
    "add_embeddings", "add_image", "sample_embeddings", "rank_embeddings", "keep_message_passed", "validate_ranking",
    "find_domains", "set_domain_count", "segment", "spatially_variable_genes", "map_cells", "compare_conditions",
    "find_artefacts",
)  # fmt: skip
PATH_PARAMETERS = ("path", "source", "expression", "image", "sections", "table")
SAMPLED_NAMES = 200  # enough to notice that spots were dropped, renamed or reordered
MOST_MASK_BYTES = 2_500_000  # a bit for each of the most spots that are read

_parts: ContextVar[list[Operation] | None] = ContextVar("strata_log_parts", default=None)


@dataclass(frozen=True)
class Operation:
    call: str  # a public function's name
    arguments: dict[str, Any]  # those that differ from its defaults, as JSON holds them
    adds: list[str] = field(default_factory=list)  # the columns and embeddings that were new after it
    spots: int = 0  # the `fingerprint` of the spots that it was done to
    parts: list[Operation] = field(default_factory=list)  # the corrections by spot that it came down to

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Operation:
        """A file may hold anything, so the names that would go into a script are checked."""
        operation = replace(cls(**fields), parts=list(map(cls.from_fields, fields.get("parts", ()))))
        if operation.call not in (*STARTS, *BY_HAND, *ANALYSES) or not all(map(str.isidentifier, operation.arguments)):
            raise ValueError(f"{operation.call!r} is no operation")
        return operation

    def as_text(self) -> str:
        return json.dumps(asdict(self))


def entries_of(section: AnnData) -> list[str]:
    return list(map(str, section.uns.get(slots.UNS, {}).get("log", ())))


def set_entries(section: AnnData, entries: list[str]) -> None:
    section.uns[slots.UNS] = {**section.uns.get(slots.UNS, {}), "log": entries}


def operations_in(entries: Iterable[str]) -> list[Operation]:
    """Without those that this version does not know."""
    operations = []
    for entry in entries:
        with suppress(ValueError, TypeError, AttributeError):
            operations.append(Operation.from_fields(json.loads(entry)))
    return operations


def with_tables(start: Operation, table_of: Callable[[list[str]], Any]) -> dict[str, Any]:
    """An opening's arguments. Each AnnData that was joined is replaced by what ``table_of`` makes of its log."""

    def restored(value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("log"), list):
            return table_of(value["log"])
        if isinstance(value, dict):
            return {key: restored(each) for key, each in value.items()}
        return list(map(restored, value)) if isinstance(value, list) else value

    return {name: restored(value) if name == "sections" else value for name, value in start.arguments.items()}


def shared_length(first: list[str], second: list[str]) -> int:
    """How many entries two logs begin with alike."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (ours, theirs) in pairs if ours != theirs), min(len(first), len(second)))


def logged(function: Callable[P, T]) -> Callable[P, T]:
    """Log each call that succeeds: in its ``section`` or ``study`` or, if it has none, in the table that it returns."""
    signature = inspect.signature(function)

    @wraps(function)
    def logging(*args: P.args, **kwargs: P.kwargs) -> T:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            bound.arguments[name] = list(value) if isinstance(value, Iterator) else value  # it is read twice
        section: Any = bound.arguments.get("section", bound.arguments.get("study"))
        parts: list[Operation] = []
        before = [] if section is None else keys_of(section)
        token = _parts.set(parts)
        try:
            result = function(*bound.args, **bound.kwargs)
        finally:
            _parts.reset(token)
        defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
        given = {name: value for name, value in bound.arguments.items() if not _is_default(value, defaults[name])}
        append(result if section is None else section, function.__name__, given, before, parts)
        return result

    return logging


def append(
    section: Any, call: str, arguments: dict[str, Any], before: Iterable[str] = (), parts: Iterable[Operation] = ()
) -> None:
    """Log a call. One that another logged call made becomes a part of that."""
    given = {
        name: _plain(name, value, section)
        for name, value in arguments.items()
        if name not in ("section", "study", "device")
    }
    adds = sorted(set(keys_of(section)).difference(before))
    by_spot = [each for part in parts if part.call in CORRECTIONS for each in part.parts or [part]]
    operation = Operation(call, given, adds, fingerprint(section), by_spot)
    if (outer := _parts.get()) is None:
        set_entries(section, [*entries_of(section), operation.as_text()])
    else:
        outer.append(operation)


def keys_of(section: AnnData) -> list[str]:
    return [*map(str, section.obs), *section.obsm]


def fingerprint(section: AnnData) -> int:
    names = section.obs_names[:: section.n_obs // SAMPLED_NAMES + 1]
    return zlib.crc32(repr((section.n_obs, list(map(str, names)))).encode())


def mask_in(packed: dict[str, str], n_obs: int | None) -> np.ndarray:
    bits = zlib.decompressobj().decompress(b64decode(packed["mask"]), MOST_MASK_BYTES)
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=n_obs).astype(bool)


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (isinstance(value, str | int | float) and value == default)


def _plain(name: str, value: Any, section: AnnData) -> Any:
    if name == "spots":  # a bit for each, since a lasso can hold a million barcodes
        return {"mask": b64encode(zlib.compress(np.packbits(slots.spot_mask(section, value)).tobytes(), 1)).decode()}
    if hasattr(value, "obs_names"):
        return {"log": entries_of(value)}
    if name in PATH_PARAMETERS and isinstance(value, str | os.PathLike):
        path = Path(value).expanduser()
        # The others may be named from the section's folder.
        is_here = name in ("path", "source", "sections", "table") or path.exists()
        return os.path.abspath(path) if is_here else str(value)  # noqa: PTH100 - a link counts where it lies
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "columns"):
        value = {
            column: values.astype(object).where(values.notna(), None).to_dict() for column, values in value.items()
        }
    if isinstance(value, Mapping):  # a table's cells are no paths
        return {str(key): _plain(name if name == "sections" else "", each, section) for key, each in value.items()}
    if isinstance(value, str | int | float | None):
        return value
    return [_plain(name, each, section) for each in value] if isinstance(value, Iterable) else str(value)
