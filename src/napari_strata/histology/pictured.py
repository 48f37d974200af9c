"""One section with its picture, in its own coordinates, even where it is one of a study's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from napari_strata.core import slots
from napari_strata.core.errors import StrataError, choose
from napari_strata.io.histology import Histology
from napari_strata.io.scale import grid_of
from napari_strata.io.scene import Scene, scene_from
from napari_strata.spatial.sections import sections_of
from napari_strata.spatial.spot_graph import SpotGraph

if TYPE_CHECKING:
    from anndata import AnnData


@dataclass(frozen=True)
class Pictured:
    library: str
    scene: Scene  # the spots of other sections have no position in it
    graph: SpotGraph

    @classmethod
    def of(cls, section: AnnData, library: str | None = None, *, with_excluded: bool = False) -> Self:
        if not (names := pictures_of(section)):
            raise StrataError("The section has no picture; add one first.")
        library, sections = choose("The section", "pictures", "library", library, names), sections_of(section)
        xy = slots.coordinates(section)
        if sections is not None and library in sections.categories:
            xy[sections != library] = np.nan
        left_out = slots.on_glass(section) if with_excluded else slots.left_out(section)
        graph = SpotGraph(np.where(left_out[:, None], np.nan, xy))
        return cls(library, scene_from(xy, slots.libraries(section)[library], grid_of(section), library), graph)

    @property
    def histology(self) -> Histology:
        return self.scene.histologies[0]


def pictures_of(section: AnnData) -> list[str]:
    """The libraries that have a picture under some of the spots."""
    libraries, sections = slots.libraries(section), sections_of(section)
    names = [name for name in (sections.categories if sections is not None else ()) if name in libraries]
    names = names or [name for name in [slots.library_name(section)] if name is not None]
    return [name for name in names if any(np.ndim(each) > 1 for each in libraries[name].get("images", {}).values())]
