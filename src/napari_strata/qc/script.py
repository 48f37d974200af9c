"""A script that repeats an analysis. Every value goes through ``repr``, so users' text stays text."""

from __future__ import annotations

from collections.abc import Mapping
from pprint import pformat
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_strata import slots

if TYPE_CHECKING:
    from anndata import AnnData

RANKING = (
    "method",
    "k",
    "layers",
    "weighting",
    "statistic",
    "filtering",
    "radius",
    "n_neighbors",
    "coordinates",
    "seed",
)
MAPPING = ("backbone", "n_variable_genes", "n_shared_genes", "housekeeping", "seed")


def as_script(section: AnnData, opening: str) -> str:
    """``opening`` is the expression that gave the section, such as ``strata.read("slide")``."""
    obs, lines = section.obs, ["import napari_strata as strata", "", f"section = {opening}"]
    if files := list(slots.recorded(section, "embeddings").get("files", ())):
        lines.append(call("add_embeddings", list(files)))
    for library, entry in slots.libraries(section).items():
        if "added" in entry:
            lines.append(
                call("add_image", entry["added"]["path"], image_scale=entry["added"]["scale"], library=library)
            )
        if "placement" in entry:
            lines.append(call("place_image", entry["placement"], library=library))

    ranking, domains = slots.recorded(section, "ranking"), slots.recorded(section, "domains")
    if domains.get("key_added") in obs:
        keys = None if domains["sampled"] else list(domains["candidates"])
        lines += _making(section, keys or [])
        if len(domains["excluded"]) or slots.EXCLUDED in obs:
            lines += _excluding(domains["excluded"])
        options = {
            name: domains[name] for name in ("clusterer", "top", "refine", "seed", "key_added") if name in domains
        }
        key = domains["key_added"]
        surest = obs.sort_values(slots.confidence_key(key))[key].dropna().drop_duplicates(keep="last").to_dict()
        lines.append("# One spot of each domain, so that the domains keep their numbers.")
        lines.append(f"section.obs[{key!r}] = section.obs_names.map({_literal(surest)}.get)")
        lines.append(call("find_domains", None if domains["suggested"] else domains["n_domains"], keys=keys, **options))
    elif ranking:
        lines += _making(section, list(ranking["table"].index))
        lines.append(
            "ranking = "
            + call(
                "rank_embeddings",
                list(ranking["table"].index),
                **{name: ranking[name] for name in RANKING if name in ranking},
            )
        )

    if slots.EDIT in obs:
        lines += [
            call("assign", list(spots.index), str(name))
            for name, spots in obs[slots.EDIT].groupby(obs[slots.EDIT], observed=True)
        ]
    if slots.EXCLUDED in obs:
        lines += _excluding(obs.index[slots.excluded(section)].to_numpy())
    return "\n".join([*lines, *_segmenting(section), *_mapping(section)]) + "\n"


def call(function: str, *arguments: Any, on: str | None = "section", **options: Any) -> str:
    given = [
        *([on] if on else []),
        *map(_literal, arguments),
        *(f"{name}={_literal(value)}" for name, value in options.items() if value is not None),
    ]
    return f"strata.{function}({', '.join(given)})"


def _segmenting(section: AnnData) -> list[str]:
    if not (record := slots.recorded(section, "segmentation")):
        return []
    options = {name: record.get(name) for name in ("keys", "samplers", "top", "seed", "key_added")}
    line = call("segment", record["annotation"], **options)
    if record["other_sections"]:
        return [f"# With the annotated sections as others:\n# {line[:-1]}, learn_from=others)"]
    return [*_making(section, list(record.get("keys", ()))), line]


def _mapping(section: AnnData) -> list[str]:
    if not (record := slots.recorded(section, "mapping")):
        return []
    files = slots.recorded(section, "reference")
    answers = {name: files.get(name) for name in ("sample", "genes_in")}
    reading = call("read_reference", files["path"], on=None, **answers) if "path" in files else "...  # your reference"
    lines = [f"cells = {reading}"]
    if "annotations" in files:
        lines.append(call("add_annotations", files["annotations"], on="cells"))
    options = {name: record.get(name) for name in MAPPING} | {"batch_key": record["batch_key"] or None}
    return [
        *lines,
        f"mapping = {call('map_cells', on='cells, section', **options)}",
        f"mapping.write_into(cells, section, labels={_literal(record.get('labels'))})",
    ]


def _excluding(spots: np.ndarray) -> list[str]:
    return ["strata.exclude(section, section.obs_names, excluded=False)", call("exclude", spots)]


def _making(section: AnnData, keys: list[str]) -> list[str]:
    """The calls that make those of the keys that neither the section nor a file brings."""
    sampling, lines = slots.recorded(section, "sampling"), []
    for run in [*sampling.get("earlier", {}).values(), sampling]:
        if {key.removesuffix(slots.PASSED_SUFFIX) for key in keys} & set(run.get("keys", ())):
            lines.append(call("sample_embeddings", samplers=run["samplers"], seed=run["seed"]))
    for key, kept in slots.recorded(section, "passed").items():
        if key in keys:
            settings = ", ".join(f"{name}={_literal(kept[name])}" for name in ("k", "layers", "weighting"))
            lines.append(f"section.obsm[{key!r}] = strata.message_passing(section.obsm[{kept['of']!r}], {settings})")
    return lines


def _literal(value: Any) -> str:
    def plain(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {str(key): plain(each) for key, each in part.items()}
        if isinstance(part, list | tuple | np.ndarray):
            return [plain(each) for each in part]
        part = part.item() if isinstance(part, np.generic) else part
        return part if isinstance(part, int | float | None) else str(part)

    return pformat(plain(value), width=110, compact=True)
