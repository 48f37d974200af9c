import numpy as np
import pandas as pd
from helpers import write_spaceranger
from sklearn.metrics import adjusted_rand_score


def test_one_click_from_counts_to_domains(opened, section, tmp_path):
    rank, dock = opened.dock("Rank"), opened.dock("Domains")
    opened.click(dock, "run")
    drawn = np.unique(opened.shown.face_color, axis=0, return_inverse=True)[1]
    assert adjusted_rand_score(drawn, section.obs["domain"]) > 0.9
    assert "6 domains (suggested)" in dock.verdict.text()
    assert dock.curve.isVisible()
    opened.wait(lambda: "fidelity" in rank.table.frame)
    opened.click(dock, "export", choosing=tmp_path / "domains.csv")
    opened.wait((tmp_path / "domains.csv").exists)
    assert adjusted_rand_score(drawn, pd.read_csv(tmp_path / "domains.csv")["strata_domain"]) == 1


def test_selecting_a_spatial_gene_shows_it(opened, section):
    dock = opened.dock("Domains")
    dock.tabs.setCurrentWidget(dock.genes)
    opened.click(dock, "find_genes")
    dock.genes.table.selectRow(2)
    gene = dock.genes.table.frame.index[2]
    opened.wait(lambda: opened.shown.name == gene)
    assert np.corrcoef(opened.shown.face_color[:, 1], np.log1p(section.to_df()[gene]))[0, 1] > 0.8


def test_the_rank_dock_samples_when_there_is_nothing_to_rank(window, section, tmp_path):
    window.drop(write_spaceranger(section, tmp_path))
    dock = window.dock("Rank")
    window.click(dock, "run")
    assert len(dock.table.frame) == 20
    assert window.shown.name == dock.table.frame.index[0]
