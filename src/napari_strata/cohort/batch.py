"""Domains and a report for each of many sections, with one summary."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from napari_strata.cohort.runners import Work, on_cluster, on_this_machine
from napari_strata.cohort.section import Row, Task, analyse, tasks_for
from napari_strata.cohort.shared import gather_sums, tiles_of, with_shared_domains
from napari_strata.core.errors import StrataError
from napari_strata.core.progress import track
from napari_strata.io.files import PathLike, absolute
from napari_strata.io.sample_sheet import PATH, is_sample_sheet, read_sample_sheet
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
    shared: bool = False,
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
        The path of each, or a sample sheet.
    out
        The folder for the results.
    n_domains, seed
        As in `find_domains`.
    shared
        Find the same domains in all the sections, without ever holding more than one. They are fitted on tiles of
        every section, and each section then learns them from its own tiles. ``sums.h5ad`` gets each domain's counts
        in each section, with the sample sheet's columns: `read` it, and hand it to `compare_conditions`.
    scheduler
        The address of a Dask cluster. Its scheduler and workers need napari-strata, and the workers the same paths.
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
    out, sources, sheet = Path(out).expanduser().resolve(), dict.fromkeys(map(absolute, paths)), None
    if len(sources) == 1 and is_sample_sheet(path := next(iter(sources))):
        sheet = read_sample_sheet(path)
        sources = {absolute(source): name for name, source in sheet.pop(PATH).items()}
        if len(sources) < len(sheet):
            raise StrataError(f"{path} gives one path twice; batch needs a folder or file for each section.")
    sources.pop(out, None)
    tasks = runnable = tasks_for(sources, out, reading, {"n_domains": n_domains, "seed": seed})
    rows: dict[Path, Row | None] = dict.fromkeys(task.folder for task in tasks)

    def run(work: Work, these: list[Task], stage: str) -> Iterator[tuple[Task, Row]]:
        runner = on_cluster(work, these, scheduler) if scheduler and these else on_this_machine(work, these)
        with closing(runner) as results:
            yield from track(results, stage, len(these))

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

    if shared:
        sampled = dict(run(partial(tiles_of, n_sections=len(tasks)), tasks, "Sampling the sections"))
        rows |= {task.folder: row for task, row in sampled.items() if "error" in row}
        tiles = {task: sampled[task].pop("tiles") for task in tasks if rows[task.folder] is None}
        runnable = with_shared_domains(tiles) if tiles else []
        tiles.clear()
    rows |= {task.folder: task.earlier_row() for task in runnable}
    summary = summarise()
    for task, row in run(analyse, [task for task in runnable if rows[task.folder] is None], "Analysing the sections"):
        rows[task.folder] = row
        summary = summarise()
    if shared and (done := [task for task in runnable if _status(rows[task.folder]) == "done"]):
        gather_sums(done, sheet, out)
    return summary


def _status(row: Row | None) -> str:
    return "waiting" if row is None else "failed" if "error" in row else "done"
