"""A section's log as Python. Every value goes through ``repr``, so users' text stays text."""

from __future__ import annotations

import inspect
from contextlib import suppress
from itertools import count
from pathlib import Path
from pprint import pformat
from typing import TYPE_CHECKING, Any

import h5py

import napari_strata as strata
from napari_strata.core import log
from napari_strata.core.labelling import as_labels, is_correction, labelling_of
from napari_strata.core.log import Operation

if TYPE_CHECKING:
    from anndata import AnnData

LINE_WIDTH = 110  # leaves room for the call around a long list


def script(section: AnnData) -> str:
    """Write the Python that builds this section again, from the log that Strata's functions keep in it.

    It starts from the earliest file that explains the section. For an AnnData that Strata did not read, it starts
    with ``section = ...``, to be filled in. Labels that your own code added are written out; its other changes are
    not known.

    Parameters
    ----------
    section
        It is not changed.

    Returns
    -------
    The script, which leaves its result in ``section``.

    Examples
    --------
    >>> section = strata.simulate_section(n_spots=100)
    >>> strata.recolour(section, "domain", "Tumour", "red")
    >>> print(strata.script(section).splitlines()[-1])
    strata.recolour(section, 'domain', 'Tumour', 'red')
    """
    lines = _building("section", log.entries_of(section), section)
    needs_pandas = any(line.startswith("section.obs[") for line in lines)
    return "\n".join([*["import pandas as pd"] * needs_pandas, "import napari_strata as strata", "", *lines, ""])


def call_text(function: str, *leading: str, **arguments: Any) -> str:
    """``leading`` are variables. The parameters that have no default go by position, and the others by name."""
    parameters = inspect.signature(getattr(strata, function)).parameters.values()
    required = [each.name for each in parameters if each.default is each.empty and each.name in arguments]
    given = [*leading, *(_literal(arguments.pop(name)) for name in required)]
    given += [f"{name}={_literal(value)}" for name, value in arguments.items()]
    return f"strata.{function}({', '.join(given)})"


class _Variable(str):
    def __repr__(self) -> str:
        return str(self)


def _building(name: str, entries: list[str], table: AnnData | None = None) -> list[str]:
    """The lines that leave a table in this variable. Only the section itself is at hand, not those it drew on."""
    start, operations = _starting_point(entries, table)
    if start is None:
        lines, known = [f"{name} = ...  # your AnnData"], None
    else:
        lines, known, parts = [], set(start.adds), count(1)

        def variable_for(logged: list[str]) -> _Variable:
            lines.extend(_building(variable := f"{name}_part_{next(parts)}", logged))
            return _Variable(variable)

        arguments = log.with_tables(start, variable_for)
        lines.append(f"{name} = {call_text(start.call, **arguments)}")
    for operation in operations:
        if known is not None and table is not None:
            lines += _own_columns(operation, table, known)
            known.update(operation.adds)
        lines += _lines_of(operation, name, table)
    return lines


def _starting_point(entries: list[str], table: AnnData | None) -> tuple[Operation | None, list[Operation]]:
    """The earliest opening from which the rest follows, and the operations that are left to do after it."""
    operations = log.operations_in(entries)
    starts = [at for at, operation in enumerate(operations) if operation.call in log.STARTS]
    for at in starts:
        start = operations[at]
        is_of_these_spots = table is None or start.spots == log.fingerprint(table)
        if is_of_these_spots and (at == starts[-1] or _explains(start, operations[at + 1 :])):
            saved = _log_in_file(start)  # if the section was saved over its own input, that holds later steps too
            done = len(saved) if log.shared_length(saved, entries) == len(saved) else 0
            later = operations[max(at + 1, done) :]
            known = [key for operation in operations[at : max(at + 1, done)] for key in operation.adds]
            return Operation(start.call, start.arguments, known), [
                each for each in later if each.call not in log.STARTS
            ]
    return None, operations[starts[-1] + 1 if starts else 0 :]


def _explains(start: Operation, later: list[Operation]) -> bool:
    """Whether its file is still there, and no other program added to the section before it was opened again."""
    known = set(start.adds)
    for operation in later:
        if operation.call in log.STARTS and (operation.spots != start.spots or not known.issuperset(operation.adds)):
            return False
        known.update(operation.adds)
    return Path(str(start.arguments.get("path", "."))).exists()


def _log_in_file(start: Operation) -> list[str]:
    with suppress(OSError, KeyError, TypeError), h5py.File(start.arguments["path"]) as file:
        return list(file["uns/strata/log"].asstr()[()])
    return []


def _own_columns(operation: Operation, table: AnnData, known: set[str]) -> list[str]:
    """Labels and embeddings that an operation needs, but that no logged step made."""
    lines = []
    for key in (operation.arguments.get(name) for name in ("key", "annotation")):
        column = labelling_of(table, key).key if isinstance(key, str) else ""
        if column in table.obs and column not in known and not is_correction(column):
            labels = as_labels(table.obs[column])
            given = f"{_literal(labels.codes.tolist())}, {_literal(list(labels.categories))}"
            lines.append(f"section.obs[{column!r}] = pd.Categorical.from_codes({given})")
            known.add(column)
    keys = operation.arguments.get("keys") or []
    if missing := [key for key in ([keys] if isinstance(keys, str) else keys) if key not in known]:
        lines.append(f"# Your own code added these to obsm: {missing!r}")
    return lines


def _lines_of(operation: Operation, name: str, table: AnnData | None) -> list[str]:
    lines, arguments = [], dict(operation.arguments)
    if "spots" in arguments:
        if table is None:
            arguments["spots"] = _mask_text(arguments["spots"], name)
        elif operation.spots == log.fingerprint(table):
            arguments["spots"] = list(table.obs_names[log.mask_in(arguments["spots"], table.n_obs)])
        else:
            return [f"# Left out, because the spots have changed since: strata.{operation.call}"]
    if others := arguments.get("learn_from"):
        others = others if isinstance(others, list) else [others]
        arguments["learn_from"] = [_Variable(f"{name}_teacher_{number}") for number, _ in enumerate(others, 1)]
        for variable, other in zip(arguments["learn_from"], others, strict=True):
            lines += _building(variable, other["log"])
    if operation.call != "map_cells":
        return [*lines, call_text(operation.call, name, **arguments)]
    cells = arguments.pop("cells")
    writing = ", ".join(f"{key}={_literal(arguments.pop(key))}" for key in ("labels", "genes"))
    return [
        *_building("cells", cells["log"]),
        f"mapping = {call_text('map_cells', 'cells', name, **arguments)}",
        f"mapping.write_into(cells, {name}, {writing})",
    ]


def _mask_text(packed: dict[str, str], name: str) -> _Variable:
    """By row, for a table whose barcodes are not at hand."""
    rows = log.mask_in(packed, None).nonzero()[0].tolist()
    return _Variable(f"{name}.obs_names[{_literal(rows)}]")


def _literal(value: Any) -> str:
    """Long lists are wrapped. Paths are not, so that they can be found and changed."""
    return (
        pformat(value, width=LINE_WIDTH, compact=True) if isinstance(value, list) and len(value) > 20 else repr(value)
    )
