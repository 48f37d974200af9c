"""Figures, and the outlines, areas and numbers that they share with the window."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import to_rgb
from matplotlib.path import Path
from PIL import Image
from scipy.spatial import KDTree
from scipy.stats import ortho_group

import napari_strata as strata
from napari_strata.core.labelling import colours_of
from napari_strata.report.catalogue import Catalogue
from napari_strata.report.numbers import as_text
from napari_strata.spatial.contours import contours, spot_areas, tracing_raster
from napari_strata.spatial.shapes import inside_lasso, under_brush

pytestmark = pytest.mark.usefixtures("brief_models")


def share_of(picture, colour):
    return (np.abs(picture[..., :3] - 255 * np.array(to_rgb(colour))).max(axis=2) < 3).mean()


def test_each_name_gets_a_panel_in_order_and_outlines_are_not_filled(section, tmp_path):
    options = {"width": 254, "height": 100, "dpi": 200, "background": "transparent"}
    strata.write_figure(section, ["domain", "Gene1"], tmp_path / "two.png", outlines="domain", **options)
    picture = np.asarray(Image.open(tmp_path / "two.png")).astype(int)
    assert picture.shape == (787, 2000, 4)
    assert picture[0, 0, 3] == 0
    (left, right), colour = np.split(picture, 2, axis=1), colours_of(section, "domain")["Layer 1"]
    assert share_of(left, colour) > 8 * share_of(right, colour) > 0
    assert share_of(right, "#440154") > 0.02 > 10 * share_of(left, "#440154")  # the dark end of the colour map


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ([], {}, "1 to 9 panels"),
        ([f"Gene{n}" for n in range(1, 11)], {}, "not 10"),
        (["Gene1", "Nothing"], {}, "no gene 'Nothing'"),
        ("Gene1", {"genes_as": "blend"}, "2 or 3 genes"),
        (["Gene1", "Gene2"], {"titles": ["One"]}, "1 titles for 2 panels"),
        ("Gene1", {"width": 1000, "dpi": 1000}, "pixels across"),
        ("Gene1", {"dpi": 0}, "out of range"),
        ("Gene1", {"background": "none such"}, "not a colour"),
        ("Gene1", {"outlines": "nothing"}, "no column"),
    ],
)
def test_a_figure_that_cannot_be_made_is_refused(section, tmp_path, names, options, message):
    with pytest.raises(strata.StrataError, match=message):
        strata.write_figure(section, names, tmp_path / "figure.png", **options)
    assert not list(tmp_path.iterdir())


def test_a_disc_of_scattered_cells_has_its_outline_and_its_area():
    xy = np.random.default_rng(0).random((20_000, 2)) * 1000
    inside, raster = np.hypot(*(xy - [400, 600]).T) < 200, tracing_raster(xy, are_cells=True)
    segments, owners = contours(raster, inside.astype(int), 0.5, smooth=True)
    assert np.abs(np.hypot(*(segments[owners == 1, 0] - [400, 600]).T) - 200).max() < 12
    assert len(shapely.get_parts(shapely.line_merge(shapely.multilinestrings(segments[owners == 1])))) == 1
    areas = spot_areas(raster, len(xy))
    assert areas[inside].sum() == pytest.approx(np.pi * 200**2, rel=0.02)
    assert areas.sum() == pytest.approx(1e6, rel=0.02)


def test_many_outlines_are_straightened_before_any_is_dropped():
    xy = np.random.default_rng(0).random((60_000, 2))
    codes = KDTree(xy[:400]).query(xy)[1]
    assert set(contours(tracing_raster(xy, are_cells=True), codes, 0.5, smooth=True)[1]) == set(range(400))


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=8))
def test_a_lasso_has_all_that_it_winds_around_and_a_brush_all_that_it_passes(corners):
    path, xy = np.array(corners, float), np.random.default_rng(0).random((300, 2)) * 9
    found = inside_lasso(path, xy)
    assert found[Path([*path, path[0]]).contains_points(xy)].all()
    assert shapely.intersects_xy(shapely.multipoints(path).convex_hull, *xy[found].T).all()
    along = np.concatenate([np.linspace(a, b, 200) for a, b in zip([path[0], *path], path, strict=False)])
    distances, painted = KDTree(along).query(xy)[0], under_brush(path, 1, xy)
    assert painted[distances < 0.98].all()
    assert not painted[distances > 1.05].any()


def test_ranked_embeddings_that_differ_by_a_turn_get_like_colours(section):
    values = section.obsm["noise_0.15"][:, :3]
    section.obsm = {"spatial": section.obsm["spatial"], "a": values, "b": values @ ortho_group.rvs(3, random_state=1)}
    apart = np.abs(Catalogue(section).by_name("a").colours - Catalogue(section).by_name("b").colours).mean()
    strata.rank_embeddings(section, method="mp-mim")
    catalogue = Catalogue(section)
    assert np.abs(catalogue.by_name("a").colours - catalogue.by_name("b").colours).mean() < apart / 3


@pytest.mark.parametrize(
    ("value", "column", "text"),
    [
        (12345, "", "12,345"),
        (73.0, "counts", "73"),
        (0.254, "share", "25%"),
        (3e-12, "p_adjusted", "3e-12"),
        (0.0, "p_adjusted", "< 1e-300"),
        (1.0, "area", "1.00 mm²"),
        (np.True_, "", "yes"),
        (np.nan, "counts", ""),
        ("12", "counts", "12"),
    ],
)
def test_numbers_are_written_by_their_kind(value, column, text):
    assert as_text(value, column) == text
