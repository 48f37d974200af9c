"""A real public section, downloaded once through squidpy."""

from __future__ import annotations

from pathlib import Path

from platformdirs import user_cache_path

from napari_strata.core.errors import StrataError

MOUSE_BRAIN = "V1_Adult_Mouse_Brain"  # 10x Genomics, CC BY 4.0


def fetch_mouse_brain() -> Path:
    """The Space Ranger folder of a coronal Visium section of the adult mouse brain."""
    from scanpy import settings
    from squidpy import datasets

    cache = user_cache_path("napari-strata")
    usual, settings.datasetdir = settings.datasetdir, cache  # or squidpy would make ./data
    try:
        datasets.visium(MOUSE_BRAIN, base_dir=cache)
    except (OSError, ExceptionGroup) as error:
        raise StrataError(
            f"{MOUSE_BRAIN} could not be downloaded; check the internet connection, or open the simulated "
            "section, which needs none."
        ) from error
    finally:
        settings.datasetdir = usual
    return cache / MOUSE_BRAIN
