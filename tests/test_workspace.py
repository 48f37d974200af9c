"""Work in open sections is never lost. None of this needs a window."""

import numpy as np
import pandas as pd
import pytest

import napari_strata as strata
from napari_strata.gui.workspace import open_section
from napari_strata.gui.workspace.open_section import OpenSection, opening_of
from napari_strata.gui.workspace.workspace import Workspace
from napari_strata.io.scene import scene_of

KEYS = ["noise_0.15", "noise_0.3"]
pytestmark = pytest.mark.usefixtures("brief_models")


@pytest.fixture
def path(section, tmp_path):
    strata.find_domains(section, 6, keys=KEYS)
    strata.write(section, tmp_path / "in.h5ad")
    return tmp_path / "in.h5ad"


def visit(path):
    data = strata.read(path)
    opened = OpenSection(path.stem, scene_of(data), lambda: data, opening_of(path))
    assert opened.data is data
    return opened


def assign(opened, rows, name):
    opened.change(lambda data: strata.assign(data, data.obs_names[rows], name))


def restore(opened):
    draft = opened.draft()
    assert opened.recovery.restore(draft.data)
    opened.commit(draft)


def shown(opened):
    return opened.data.obs["strata_final"]


def test_one_section_is_active_and_closing_it_turns_to_the_other(path):
    workspace, first, second = Workspace(), visit(path), visit(path)
    workspace.activate(first)
    assign(first, slice(5), "Fold")
    workspace.activate(second)
    assert (workspace.active, workspace.unsaved) == (second, [first])
    workspace.close(second)
    assert workspace.active is first


@pytest.mark.parametrize(
    "job",
    [
        lambda data: strata.rank_embeddings(data, KEYS),
        lambda data: strata.find_domains(data, 3, keys=KEYS),
        lambda data: strata.split_domain(data, "2"),
    ],
)
def test_a_rename_during_a_job_stays_and_so_does_the_jobs_result(path, job):
    opened = visit(path)
    renamed = (opened.data.obs["strata_domain"] == "1").to_numpy()
    draft = opened.draft()
    job(draft.data)
    opened.change(lambda data: strata.merge_domains(data, ["1"], "Cortex"))
    opened.commit(draft)
    assert (shown(opened)[renamed] == "Cortex").all()
    assert opened.data.obs["strata_domain"].equals(draft.data.obs["strata_domain"])
    assert opened.data.uns["strata"]["ranking"] is draft.data.uns["strata"]["ranking"]
    exec(strata.script(opened.data), repeated := {})
    assert list(repeated["section"].obs["strata_final"]) == list(shown(opened))


def test_a_job_that_started_earlier_does_not_bring_old_domains_back(path):
    opened = visit(path)
    slow, quick = opened.draft(), opened.draft()
    strata.find_domains(quick.data, 3, keys=KEYS)
    opened.commit(quick)
    strata.spatially_variable_genes(slow.data)
    opened.commit(slow)
    assert opened.data.obs["strata_domain"].nunique() == opened.data.uns["strata"]["domains"]["n_domains"] == 3
    assert "genes" in opened.data.uns["strata"]


def test_an_edit_during_save_stays_unsaved_and_can_be_restored_on_the_saved_file(path, tmp_path, monkeypatch):
    def slow_write(data, to):
        assign(opened, slice(5, 9), "During")
        strata.write(data, to)

    opened = visit(path)
    assign(opened, slice(5), "Before")
    monkeypatch.setattr(open_section, "write", slow_write)
    opened.save(tmp_path / "out.h5ad")
    assert opened.is_unsaved
    again = visit(tmp_path / "out.h5ad")
    assert "During" not in set(shown(again))
    restore(again)
    assert list(shown(again)) == list(shown(opened))


def test_after_save_as_recovery_belongs_with_the_saved_file(path, tmp_path):
    opened = visit(path)
    assign(opened, slice(5), "Saved")
    opened.save(tmp_path / "out.h5ad")
    assert not opened.is_unsaved
    assert not visit(tmp_path / "out.h5ad").recovery.earlier
    assign(opened, slice(5, 9), "Later")
    assert not visit(path).recovery.earlier
    restore(again := visit(tmp_path / "out.h5ad"))
    assert list(shown(again)[:9]) == ["Saved"] * 5 + ["Later"] * 4


def test_a_new_edit_hides_no_earlier_unsaved_ones_and_stays_on_top_of_them(path):
    assign(visit(path), slice(5), "First")
    assign(visit(path), slice(4, 7), "Second")
    assign(third := visit(path), slice(6, 8), "Third")
    restore(third)
    assert list(shown(third)[:8]) == ["First"] * 4 + ["Second"] * 2 + ["Third"] * 2
    third.recovery.discard_earlier()
    restore(fourth := visit(path))
    assert list(shown(fourth)) == list(shown(third))


def test_restoring_finds_the_domains_that_the_edits_were_made_on(path):
    opened = visit(path)
    opened.change(lambda data: strata.find_domains(data, 4, keys=KEYS, seed=2))
    opened.change(lambda data: strata.merge_domains(data, ["1", "2"], "Grey matter"))
    restore(again := visit(path))
    pd.testing.assert_frame_equal(again.data.obs, opened.data.obs)


def test_a_recovery_copy_from_before_the_log_is_restored(path):
    assign(opened := visit(path), slice(1), "Makes the file")
    (file,) = visit(path).recovery.earlier
    kept = opened.data.obs[["strata_domain"]].assign(strata_excluded=np.arange(opened.data.n_obs) == 3)
    kept["strata_edit"] = pd.Categorical.from_codes(np.where(np.arange(len(kept)) < 3, 0, -1), ["Old"])
    kept.to_parquet(file.with_name(f"{file.name.split('.')[0]}.parquet"))
    file.unlink()
    restore(again := visit(path))
    assert list(shown(again)[:3]) == ["Old"] * 3
    assert list(np.flatnonzero(shown(again).isna())) == [3]


def test_undo_takes_back_any_step_with_its_log_and_the_unsaved_mark(path):
    opened = visit(path)
    states = [(opened.data.obs.copy(), strata.script(opened.data))]
    for step in (
        lambda data: strata.merge_domains(data, ["1"], "Cortex"),
        lambda data: strata.find_domains(data, 3, keys=KEYS),
        lambda data: strata.exclude(data, data.obs_names[:9]),
    ):
        opened.change(step)
        states.append((opened.data.obs.copy(), strata.script(opened.data)))
    for is_back, expected in [(True, states[-2::-1]), (False, states[1:])]:
        for obs, script in expected:
            assert opened.step(back=is_back)
            pd.testing.assert_frame_equal(opened.data.obs, obs, check_like=True)
            assert strata.script(opened.data) == script
        assert not opened.step(back=is_back)
        assert opened.is_unsaved == bool(visit(path).recovery.earlier) == (not is_back)


def test_a_change_that_fails_leaves_nothing(path):
    def half_done(data):
        strata.assign(data, data.obs_names[:5], "Fold")
        strata.merge_domains(data, ["No such domain"], "Cortex")

    with pytest.raises(strata.StrataError):
        (opened := visit(path)).change(half_done)
    assert "strata_edit" not in opened.data.obs
    assert not opened.is_unsaved
