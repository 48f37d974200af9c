"""The slider of domains, and the guiding brush."""

import numpy as np
from scipy.spatial import KDTree

import napari_strata as strata


def test_the_slider_cuts_at_once_and_one_undo_takes_the_slide_back(window, dock):
    page, data = window.turn_to(dock, "Domains"), dock.section.data
    before = data.obs["strata_domain"].copy()
    for count in (7, 8, 9):
        page.count.slider.setValue(count)
        window.settle()
        assert len(np.unique(window.shown.face_color, axis=0)) == len(page.list.names) == count
    window.click(dock, "undo")
    assert data.obs["strata_domain"].equals(before)
    assert page.count.slider.value() == page.count.box.value() == 6


def test_one_dab_brings_back_a_merged_tumour_and_leaves_the_rest(window, dock):
    page, data, xy = window.turn_to(dock, "Domains"), dock.section.data, dock.section.scene.xy
    found, is_tumour = data.obs["strata_domain"].astype(str), (data.obs["domain"] == "Tumour").to_numpy()
    tumour = found[is_tumour].mode()[0]
    other = next(name for name in page.list.names if name != tumour)
    dock.correct(lambda data, key: strata.merge_domains(data, [tumour], other, key=key))
    window.settle()
    window.click(dock, "guide")
    assert dock.section.pointer is not None
    page.guide.label.setEditText("Tumour")
    middle = xy[KDTree(xy).query(xy[is_tumour].mean(axis=0))[1]]
    window.drag([middle, middle + np.array([100, 0])])
    final = data.obs["strata_final"].astype(str)
    assert ((final == "Tumour") == is_tumour).mean() > 0.98
    assert final[~found.isin([tumour, other])].equals(found[~found.isin([tumour, other])])
    assert dock.section.selection is None
    assert np.hypot(*(dock.section.pointer.segments[:, 0].mean(axis=0) - middle)) > 200
    window.click(dock, "undo")
    assert "Tumour" not in page.list.names
    window.click(dock, "guide")
    assert dock.section.pointer is None
