"""Every tool works on any column of labels, and leaves that column as it is."""

import json

import numpy as np
import pandas as pd
import pytest

import napari_strata as strata

KEYS = ["noise_0.15", "noise_0.3"]
pytestmark = pytest.mark.usefixtures("brief_models")


@pytest.fixture
def imported(section, tmp_path):
    """A section from a file, with another tool's clusters from a second one."""
    section.obs[["domain"]].rename(columns={"domain": "theirs"}).to_csv(tmp_path / "theirs.csv")
    del section.obs["domain"]
    strata.write(section, tmp_path / "in.h5ad")
    strata.add_annotations(section := strata.read(tmp_path / "in.h5ad"), tmp_path / "theirs.csv")
    return section


def test_another_tools_labels_are_corrected_described_and_exported(imported, tmp_path):
    given = imported.obs["theirs"].copy()
    strata.merge_domains(imported, ["Tumour"], "Carcinoma", key="theirs")
    strata.assign(imported, imported.obs_names[:10], "Fold", key="theirs")
    strata.exclude(imported, imported.obs_names[5:20])
    expected = given.astype(object).replace("Tumour", "Carcinoma")
    expected.iloc[:10] = "Fold"
    expected = expected.drop(imported.obs_names[5:20])

    assert imported.obs["theirs"].equals(given)
    assert strata.domain_table(imported, "theirs")["spots"].to_dict() == expected.value_counts().to_dict()
    assert set(strata.neighbourhood_enrichment(imported, "theirs")) == set(expected)
    assert strata.check_section(imported, "theirs").border_auc > 0.6
    strata.write_loupe(imported, tmp_path / "loupe.csv", "theirs")
    assert pd.read_csv(tmp_path / "loupe.csv", index_col=0).iloc[:, 0].to_dict() == expected.to_dict()
    strata.write_geojson(imported, tmp_path / "regions.geojson", "theirs")
    features = json.loads((tmp_path / "regions.geojson").read_text())["features"]
    assert {feature["properties"]["classification"]["name"] for feature in features} == set(expected)
    strata.write_report(imported, tmp_path / "report.html", key="theirs")
    assert "Carcinoma" in (tmp_path / "report.html").read_text("utf-8")


def test_the_script_brings_the_labels_from_their_file_even_after_saving(imported, tmp_path):
    strata.split_domain(imported, "Tumour", key="theirs")
    strata.write(imported, tmp_path / "out.h5ad")
    script = strata.script(strata.read(tmp_path / "out.h5ad"))
    (tmp_path / "out.h5ad").unlink()
    exec(script, repeated := {})
    pd.testing.assert_frame_equal(repeated["section"].obs, imported.obs)


def test_each_labelling_has_corrections_of_its_own(imported):
    strata.find_domains(imported, 6, keys=KEYS)
    strata.assign(imported, imported.obs_names[:5], "Ours")
    strata.assign(imported, imported.obs_names[:5], "Theirs", key="theirs")
    assert {"Ours", "Theirs"} & set(strata.domain_table(imported).index) == {"Ours"}
    assert {"Ours", "Theirs"} & set(strata.domain_table(imported, "theirs").index) == {"Theirs"}


@pytest.mark.parametrize("n_domains", [2, 6, 9])
def test_a_name_stays_with_its_spots_when_domains_are_found_again(section, n_domains):
    named = (strata.find_domains(section, 6, keys=KEYS) == "2").to_numpy()
    strata.merge_domains(section, ["2"], "Cortex")
    strata.find_domains(section, n_domains, keys=KEYS, seed=1)
    np.testing.assert_array_equal(section.obs["strata_final"] == "Cortex", named)


def test_no_step_overwrites_the_users_column_or_anothers_record(section):
    table = strata.rank_embeddings(section)
    strata.find_domains(section, 6, keys=KEYS)
    strata.find_domains(section, 3, keys=KEYS, key_added="coarse")
    records = section.uns["strata"]
    pd.testing.assert_frame_equal(records["ranking"]["table"], table)
    assert (records["domains"]["n_domains"], records["domains_coarse"]["n_domains"]) == (6, 3)
    with pytest.raises(strata.StrataError, match="is taken"):
        strata.find_domains(section, 3, keys=KEYS, key_added="domain")


def test_a_log_from_a_file_puts_no_code_into_the_script(section):
    entries = [{"call": "write(section, 'x'); print", "arguments": {}}, {"call": "assign", "arguments": {"a=1)#": 1}}]
    section.uns["strata"] = {"log": [*map(json.dumps, entries), "not JSON"]}
    assert strata.script(section).splitlines()[-1] == "section = ...  # your AnnData"
