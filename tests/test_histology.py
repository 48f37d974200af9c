"""The picture as evidence: its place, artefacts, galleries and borders."""

import json

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from faults import error_in_diameters, misplaced, stained_cells, with_artefacts
from helpers import lattice
from hypothesis import given
from hypothesis import strategies as st
from instruments import cosmx
from PIL import Image
from typer.testing import CliRunner

import napari_strata as strata
from napari_strata.cli.commands import app
from napari_strata.histology.alignment import fitted_to
from napari_strata.histology.tiles import tile_at
from napari_strata.io.scene import scene_of

pytestmark = pytest.mark.usefixtures("brief_models")


def pictured(xy, pixels, **obs):
    library = {"images": {"hires": pixels}, "scalefactors": {"tissue_hires_scalef": 1}}
    obs = pd.DataFrame(obs, index=np.arange(len(xy))).rename(index=str)
    return ad.AnnData(obs=obs, obsm={"spatial": xy}, uns={"spatial": {"slide": library}})


@pytest.mark.parametrize("orientation", [1, 4, 6])
def test_a_misplaced_picture_is_noticed_and_moved_only_when_asked(section, orientation):
    moved, right = misplaced(section, orientation, np.random.default_rng(orientation))
    check = strata.check_placement(moved)
    assert check.verdict == "wrong"
    assert ("mirrored" in check.summary) == (orientation > 3)
    assert np.array_equal(scene_of(moved).histologies[0].placement, np.eye(3))
    assert error_in_diameters(section, check.placement, right).max() < 0.5


def test_a_picture_that_lies_right_stays_and_one_that_was_moved_goes_back(section):
    assert strata.check_placement(section).verdict == "right"
    strata.place_image(section, [[1, 0, 300], [0, 1, -200], [0, 0, 1]])
    assert "off" in strata.check_placement(section).summary
    assert np.array_equal(strata.align_image(section), np.eye(3))


def test_a_picture_of_something_else_is_unclear_and_stays(section, tmp_path):
    blots = np.random.default_rng(0).integers(90, 230, (60, 60, 3), np.uint8)
    Image.fromarray(blots).resize((600, 600)).save(tmp_path / "other.png")
    strata.add_image(section, tmp_path / "other.png", image_scale=550 / section.obsm["spatial"].max())
    with pytest.warns(strata.StrataWarning, match="landmarks"):
        assert np.array_equal(strata.align_image(section), np.eye(3))


def test_a_stain_without_alignment_is_placed_under_cells_by_their_density():
    rng = np.random.default_rng(0)
    centres = rng.uniform(150, 750, (150, 2))
    xy = np.vstack([np.repeat(centres, 50, axis=0) + rng.normal(0, 9, (7500, 2)), rng.uniform(130, 770, (4000, 2))])
    cells = pictured(xy * 3 + 5000, np.ascontiguousarray(stained_cells(xy, 900, rng).transpose(1, 0, 2)))
    found = strata.align_image(cells)
    landed = np.column_stack([xy[:, ::-1], np.ones(len(xy))]) @ found[:2].T
    assert np.hypot(*(landed - cells.obsm["spatial"]).T).max() < 9


@given(st.floats(-3, 3), st.floats(0.1, 10), st.booleans())
def test_landmarks_give_the_similarity_that_made_them(angle, zoom, is_mirrored):
    here = np.array([[0, 0], [100, 10], [30, 80]])
    there = (here * [1, -1 if is_mirrored else 1]) @ [1, 1j] * zoom * np.exp(1j * angle) + 500 - 70j
    there = np.column_stack([there.real, there.imag])
    matrix = fitted_to(np.stack([here, there], axis=1))
    np.testing.assert_allclose(here @ matrix[:2, :2].T + matrix[:2, 2], there, atol=1e-6)


@pytest.mark.parametrize(("points", "cause"), [([[0, 0], [1, 5]], "three"), ([[0, 0], [1, 1], [2, 2]], "one line")])
def test_landmarks_that_tell_too_little_are_refused(section, points, cause):
    with pytest.raises(strata.StrataError, match=cause):
        strata.align_image(section, landmarks=np.stack([points, points], axis=1))


def test_a_slide_is_checked_from_its_small_levels_and_tiled_from_its_finest(section, tmp_path, monkeypatch):
    (histology,) = scene_of(section).histologies
    side = min(histology.pixels.shape[:2])
    pixels = np.asarray(
        Image.fromarray(histology.pixels[:side, :side]).resize((8192, 8192), Image.Resampling.NEAREST)
    ).copy()
    scale = histology.scale * 8192 / side
    x, y = (section.obsm["spatial"][400] * scale).astype(int)
    pixels[y - 40 : y + 40, x - 40 : x + 40] = np.arange(80)[:, None, None] // 4 % 2 * 255  # lost in the small levels
    with tifffile.TiffWriter(tmp_path / "slide.tif") as file:
        file.write(pixels, subifds=2, tile=(256, 256), compression="zstd")
        for step in (8, 16):
            file.write(pixels[::step, ::step], subfiletype=1, tile=(256, 256), compression="zstd")
    strata.add_image(section, tmp_path / "slide.tif", image_scale=scale)
    decoded, decode = [], tifffile.TIFF.DECOMPRESSORS[50000]
    monkeypatch.setitem(
        tifffile.TIFF.DECOMPRESSORS._codecs, 50000, lambda *given, **named: decoded.append(1) or decode(*given, **named)
    )
    assert strata.check_placement(section).verdict == "right"
    tile = tile_at(scene := scene_of(section), scene.xy[400], 80 / scale, 80)
    assert np.abs(np.diff(tile[10:70, 40, 0].astype(int))).sum() > 10 * 200
    assert 0 < len(decoded) < 0.1 * 32**2


def test_planted_artefacts_are_found_and_sound_tissue_is_left_alone():
    section = strata.simulate_section(n_spots=2500, n_genes=200, depth=2000)
    assert (strata.find_artefacts(section) != "none").mean() < 0.002
    faulty, truth = with_artefacts(section, np.random.default_rng(0))
    hits = (strata.find_artefacts(faulty) != "none").groupby(truth).mean()
    assert hits["none"] < 0.005
    assert hits.drop(["none", "fold"]).min() > 0.9, hits
    assert hits["fold"] > 0.3


def test_a_shallow_domain_is_biology_and_a_domain_of_artefacts_is_named():
    section = strata.simulate_section(n_spots=2500, n_genes=200, depth=2000)
    counts, is_thin = section.X.toarray(), (section.obs["domain"] == "Tumour").to_numpy()
    counts[is_thin] = np.random.default_rng(0).binomial(counts[is_thin].astype(int), 0.15)
    section.X = counts
    assert (strata.find_artefacts(section)[is_thin] != "none").mean() < 0.02
    faulty, truth = with_artefacts(section, np.random.default_rng(1))
    faulty.obs["region"] = pd.Categorical(np.where(truth == "glass", "rim", "rest"))
    strata.find_artefacts(faulty)
    table = strata.domain_table(faulty, "region").astype(str).sum(axis=1)
    assert "artefact" in table["rim"]
    assert "artefact" not in table["rest"]


def test_a_gallery_has_the_surest_and_the_least_sure_spots(section):
    strata.find_domains(section, 6)
    gallery = strata.domain_gallery(section, n=3).join(section.obs[["strata_domain", "strata_confidence"]])
    assert (gallery["domain"] == gallery["strata_domain"].astype(str)).all()
    confidence = gallery.pivot_table("strata_confidence", "domain", "kind")
    assert (confidence["typical"] > confidence["doubtful"]).all()


@pytest.fixture
def bands():
    """Three labels side by side. The stain changes at x = 196, which is between the first two but not halfway."""
    xy = lattice(30) * 20.0 + 10
    pixels = np.where(np.arange(600)[:, None] < 196, [150, 60, 160], [230, 170, 200])
    pixels = (pixels + np.random.default_rng(0).normal(0, 8, (600, 600, 3))).clip(0, 255).astype(np.uint8)
    return pictured(xy, pixels, band=pd.Categorical.from_codes((xy[:, 0] // 200).astype(int), list("abc")))


def test_only_the_border_where_the_stain_changes_is_supported(bands):
    found = strata.border_support(bands, "band")
    assert found.borders["verdict"].to_dict() == {"a | b": "seen in the histology", "b | c": "not seen"}
    by_column = found.spots.dropna().groupby(bands.obsm["spatial"][found.spots.notna(), 0]).agg(set)
    seen, unseen = {"seen in the histology"}, {"not seen"}
    assert by_column.to_dict() == {190: seen, 210: seen, 390: unseen, 410: unseen}


def test_outlines_follow_the_picture_and_keep_every_spot(bands, tmp_path):
    def regions(**options):
        strata.write_geojson(bands, path := tmp_path / "regions.geojson", "band", **options)
        features = json.loads(path.read_text())["features"]
        return {
            each["properties"]["classification"]["name"]: shapely.geometry.shape(each["geometry"]) for each in features
        }

    plain, followed, strip = regions(), regions(follow_histology=True), shapely.box(100, 100, 300, 500)
    assert plain["a"].intersection(strip).area / 400 == pytest.approx(100, abs=1.5)
    assert followed["a"].intersection(strip).area / 400 == pytest.approx(96, abs=1.5)
    for name, region in followed.items():
        assert shapely.contains_xy(region, *bands.obsm["spatial"][bands.obs["band"] == name].T).all()


def test_the_commands_align_and_exclude(section, tmp_path):
    section, truth = with_artefacts(section, np.random.default_rng(0))
    strata.place_image(section, [[1, 0, 300], [0, 1, 0], [0, 0, 1]])
    strata.write(section, tmp_path / "a.h5ad")
    for command in (["align", "a.h5ad", "--out", "b.h5ad"], ["artefacts", "b.h5ad", "--exclude", "--out", "c.h5ad"]):
        result = CliRunner().invoke(app, [str(tmp_path / word) if "h5ad" in word else word for word in command])
        assert result.exit_code == 0, result.output
    excluded = strata.read(tmp_path / "c.h5ad").obs["strata_excluded"]
    assert excluded[truth == "glass"].mean() > 0.8
    assert excluded[truth == "none"].mean() < 0.01


@pytest.mark.parametrize("from_top", [True, False])
def test_cosmx_fields_are_stitched_under_their_cells(tmp_path, from_top):
    rng, corners = np.random.default_rng(0), np.array([[0, 0], [1500, 0], [0, 1200]])
    local, field = rng.uniform(20, 1180, (30, 2)), np.repeat([0, 1, 2], 10)
    names = [f"{each + 1}_{number + 1}" for number, each in enumerate(field)]
    section = ad.AnnData(rng.poisson(3, (30, 4)), pd.DataFrame(index=names), obsm={"spatial": local + corners[field]})
    section.obsm["spatial"] += 7000
    y = local[:, 1] if from_top else 1200 - local[:, 1]
    cosmx(section, tmp_path, CenterX_local_px=pd.Series(local[:, 0], names), CenterY_local_px=pd.Series(y, names))
    (tmp_path / "CellComposite").mkdir()
    for number in range(3):
        pixels = np.zeros((1200, 1500, 3), np.uint8)
        for column, row in local[field == number].astype(int):
            pixels[row - 6 : row + 6, column - 6 : column + 6] = 250
        Image.fromarray(pixels).save(tmp_path / f"CellComposite/CellComposite_F00{number + 1}.jpg")
    strata.write(strata.read(tmp_path), tmp_path / "saved.h5ad")
    scene = scene_of(strata.read(tmp_path / "saved.h5ad"))
    assert scene.histologies[0].levels[0].shape == (2400, 3000, 3)
    assert min(tile_at(scene, centre, 6, 6).min() for centre in scene.xy) > 180
