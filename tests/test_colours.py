"""Labels can be told apart, and have plain names."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_rgba_array
from skimage.color import deltaE_ciede2000, rgb2lab

import napari_strata as strata
from napari_strata.core.labelling import colours_of
from napari_strata.core.palette import palette
from napari_strata.report.captions import caption_of

pytestmark = pytest.mark.usefixtures("brief_models")


def distances(first, second):
    ours, theirs = (rgb2lab(to_rgba_array(colours)[:, :3]) for colours in (first, second))
    return deltaE_ciede2000(*np.broadcast_arrays(ours[:, None], theirs[None]))


def assert_distinct(colours):
    assert distances(colours, colours)[np.triu_indices(len(colours), 1)].min(initial=100) >= 10
    assert distances(colours, ["white", "black"]).min() >= 15


def test_the_palette_is_distinct_and_shows_on_white_and_black():
    assert_distinct(palette(48))


@settings(max_examples=5)
@given(st.lists(st.tuples(st.integers(2, 12), st.integers(1, 2)), min_size=2, max_size=3))
def test_domains_keep_distinct_colours_through_renames_and_reruns(section, rounds):
    section = section[::4].copy()
    for turn, (n_domains, renamed) in enumerate(rounds):
        strata.find_domains(section, n_domains, keys=["noise_0.5"], clusterer="kmeans")
        if turn:
            assert_distinct(list(colours_of(section, "strata_final").values()))
        names = list(strata.domain_table(section).index)
        strata.merge_domains(section, [names[renamed % len(names)]], f"Name {turn}")
        assert_distinct(list(colours_of(section, "strata_final").values()))


@pytest.mark.parametrize(
    ("column", "caption"),
    [
        ("strata_domain", "Domains"),
        ("strata_final", "Domains, corrected"),
        ("strata_confidence", "Domains: confidence"),
        ("strata_label_confidence", "Cell types: confidence"),
        ("strata_final_strata_segment", "Learnt labels, corrected"),
        ("strata_final_my_clusters", "my_clusters, corrected"),
        ("my_confidence", "my_confidence"),
    ],
)
def test_captions(column, caption):
    assert caption_of(column) == caption
