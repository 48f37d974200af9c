"""Domains and a report for each of many sections, with one summary."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from napari_strata.cohort.runners import on_cluster, on_this_machine
from napari_strata.cohort.section import Row, tasks_for
from napari_strata.core.errors import StrataError
from napari_strata.core.progress import track
from napari_strata.io.files import PathLike, absolute
from napari_strata.io.writing import write_table

SUMMARY = "summary.csv"
COLUMNS = {
    "status": object, "spots": "Int64", "genes": "Int64", "domains": "Int64", "structured": "boolean",
    "confidence": float, "best_embedding": object, "notes": object, "error": object, "source": object,
}  # fmt: skip


def batch(
    sections: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    n_domains: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Find each section's domains, and write ``result.h5ad`` and ``report.html`` into a folder for it under ``out``.

    A section whose files and settings have not changed since it was done is not run again. A result that someone
    has edited is never replaced: its section fails, with an error that says so.

    Parameters
    ----------
    sections
        A folder of sections, or the path of each.
    out
        The folder for the results.
    n_domains, seed
        As in `find_domains`.
    scheduler
        The address of a Dask cluster whose workers have napari-strata and see the same paths.
    reading
        Options of `read`, for every section.

    Returns
    -------
    A row for each section, also written as ``summary.csv``. Its ``status`` is "done", or "failed" with the
    ``error``.

    Examples
    --------
    >>> strata.write(strata.simulate_section(n_spots=200), "first.h5ad")
    >>> strata.batch(["first.h5ad"], "results", n_domains=6)["status"].tolist()
    ['done']
    """
    paths = [sections] if isinstance(sections, str | os.PathLike) else list(sections)
    if not paths:
        raise StrataError("No section was given; name their folders or files.")
    out, sources = Path(out).expanduser().resolve(), list(map(absolute, paths))
    tasks = tasks_for(
        [source for source in sources if source != out], out, reading, {"n_domains": n_domains, "seed": seed}
    )
    rows: dict[Path, Row | None] = {task.folder: task.earlier_row() for task in tasks}

    def summarise() -> pd.DataFrame:
        table = pd.DataFrame(
            [
                {"status": _status(rows[task.folder]), **(rows[task.folder] or {}), "source": str(task.source)}
                for task in tasks
            ],
            pd.Index([task.folder.name for task in tasks], name="section"),
            list(COLUMNS),
        ).astype(COLUMNS)
        write_table(table, out / SUMMARY)
        return table

    summary, left = summarise(), [task for task in tasks if rows[task.folder] is None]
    with closing(on_cluster(left, scheduler) if scheduler and left else on_this_machine(left)) as results:
        for task, row in track(results, "Analysing the sections", len(left)):
            rows[task.folder] = row
            summary = summarise()
    return summary


def _status(row: Row | None) -> str:
    return "waiting" if row is None else "failed" if "error" in row else "done"
