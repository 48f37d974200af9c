"""Does logged operations again."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import napari_strata as strata
from napari_strata.core import log
from napari_strata.core.errors import StrataError
from napari_strata.core.log import Operation
from napari_strata.gui.workspace.changes import copy_for_worker

if TYPE_CHECKING:
    from anndata import AnnData


def repeat(operation: Operation, section: AnnData) -> None:
    """A correction that names domains is repeated by name only if those are still the same spots."""
    if operation.call == "map_cells":
        options = dict(operation.arguments)
        cells, writing = _table(options.pop("cells")), {name: options.pop(name) for name in ("labels", "genes")}
        strata.map_cells(cells, section, **options).write_into(section=section, **writing)
    elif operation.parts and not _has_the_same_effect(operation, section):
        repeat_by_spot(operation, section)
    else:
        _call(operation, section)


def repeat_by_spot(operation: Operation, section: AnnData) -> None:
    for part in operation.parts or [operation]:
        _call(part, section)


def _has_the_same_effect(operation: Operation, section: AnnData) -> bool:
    try:
        _call(operation, trial := copy_for_worker(section))
    except StrataError:
        return False
    (tried,) = log.operations_in(log.entries_of(trial)[-1:])
    return [part.arguments for part in tried.parts] == [part.arguments for part in operation.parts]


def _call(operation: Operation, section: AnnData) -> None:
    if operation.spots != log.fingerprint(section):
        raise StrataError(f"{operation.call} was done to other spots than this section has.")
    arguments = dict(operation.arguments)
    if "spots" in arguments:
        arguments["spots"] = log.mask_in(arguments["spots"], section.n_obs)
    if others := arguments.get("learn_from"):
        arguments["learn_from"] = list(map(_table, others if isinstance(others, list) else [others]))
    getattr(strata, operation.call)(section, **arguments)


def _table(logged: dict[str, Any]) -> AnnData:
    """A reference or another section, from its last opening on."""
    operations = log.operations_in(logged["log"])
    if not (starts := [at for at, operation in enumerate(operations) if operation.call in log.STARTS]):
        raise StrataError("It used a table that came from no file.")
    start, *later = operations[starts[-1] :]
    table: AnnData = getattr(strata, start.call)(**log.with_tables(start, lambda entries: _table({"log": entries})))
    for operation in later:
        repeat(operation, table)
    return table
