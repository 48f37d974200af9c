"""The variational autoencoders that steps 1 to 3 of the chain can be built from, one in each module."""

from napari_strata.core.errors import require_choice
from napari_strata.mapping import BACKBONE_NAMES
from napari_strata.mapping.backbones.dra import Dra
from napari_strata.mapping.backbones.scdha import Scdha
from napari_strata.mapping.backbones.scphere import Scphere
from napari_strata.mapping.backbones.scvi import Scvi
from napari_strata.mapping.backbones.vae import Vae
from napari_strata.mapping.backbones.vasc import Vasc

BACKBONES: dict[str, type[Vae]] = {"scvi": Scvi, "scphere": Scphere, "vasc": Vasc, "dra": Dra, "scdha": Scdha}


def backbone_named(name: str) -> type[Vae]:
    require_choice("backbone", name, BACKBONE_NAMES)
    return BACKBONES[name]
