"""Plain names for the columns that Strata writes, wherever people read them."""

from napari_strata.core import slots
from napari_strata.core.labelling import DOMAINS, REGIONS, Labelling, is_own

_NAMES = {
    DOMAINS: "Domains",
    REGIONS: "Regions",
    slots.SEGMENT: "Learnt labels",
    slots.LABEL: "Cell types",
    slots.EXCLUDED: "Excluded spots",
    slots.ARTEFACT: "Artefacts",
    slots.UNEXPLAINED: "Unexplained by the reference",
}


def caption_of(column: str) -> str:
    """The user's own columns keep their names."""
    if not is_own(column):
        return column
    for key in (*_NAMES, column.split("_", 2)[-1]):  # another labelling's key is the end of its columns' names
        labelling, name = Labelling(key), _NAMES.get(key, key)
        captions = {
            labelling.final_key: name if key == REGIONS else f"{name}, corrected",
            labelling.edit_key: f"{name}: corrections",
            labelling.confidence_key: f"{name}: confidence",
        }
        if column in captions:
            return captions[column]
    return _NAMES.get(column, column)


def embedding_caption(key: str) -> str:
    """A sampled embedding's key lists how it was made."""
    return " ".join(key.split("_")[1:]) if is_own(key) else key
