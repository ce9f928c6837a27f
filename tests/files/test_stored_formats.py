"""What a release wrote opens in every later one. Release 0.1.0 wrote stored/format-1, from simulated events."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from timesep import batch, read_events
from timesep.io import event_table

STORED = Path(__file__).parent / "stored/format-1"


@pytest.fixture(autouse=True)
def _stored(tmp_path):
    """With the dates of change that the files had, which a checkout loses."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    for path in (tmp_path / "results").rglob("*.*"):
        os.utime(path, (2e9, 2e9))
    for path in (tmp_path / "results/records").iterdir():
        record = json.loads(path.read_text())
        os.utime(tmp_path / "survey" / record["file"], ns=(record["key"]["inputs"][0]["modified_ns"],) * 2)


def cells(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.mark.filterwarnings("ignore:.*start again in each file")
@pytest.mark.parametrize(
    "name", ["labelled.csv", "trains.csv", "counts.csv", "results/labelled/day0.csv.csv", "results/trains.csv"]
)
def test_stored_tables_are_read_whole(name):
    events = read_events(name)
    assert len(events) == len(cells(name))
    assert event_table(events).to_numpy().tolist() == cells(name).to_numpy().tolist()


def test_stored_records_give_the_same_summary_without_being_redone():
    Path("survey/new.csv").write_text("time\n")
    outcome = batch.run("survey", "results", pattern="new.csv", jobs=1)
    assert (outcome.done, outcome.skipped) == (1, 2)
    for name in ("summary.csv", "trains.csv", "counts.csv"):
        stored = cells(STORED / "results" / name).drop(columns=["status", "notes"], errors="ignore")
        pd.testing.assert_frame_equal(cells(f"results/{name}")[stored.columns][: len(stored)], stored)


def test_stored_results_are_redone_and_only_an_edited_one_is_set_aside():
    table = Path("results/labelled/day1.csv.csv")
    table.write_bytes(edited := table.read_bytes().replace(b",0,", b",1,", 1))
    os.utime(table, (2.1e9, 2.1e9))
    with pytest.warns(UserWarning, match="edited"):
        assert batch.run("survey", "results", n_sources=1, jobs=1).done == 2
    assert [path.read_bytes() for path in Path("results").rglob("*.edited-*")] == [edited]


def test_stored_results_refuse_another_survey(write):
    write("time\n1.5\n", "other/day0.csv")
    with pytest.raises(ValueError, match="another survey"):
        batch.run("other", "results")


def test_stored_outputs_are_known_as_timeseps_own(timesep_command):
    outputs = ["-o", "labelled.csv", "--trains", "trains.csv", "--counts", "counts.csv"]
    timesep_command("separate", "survey/day1.csv", *outputs, "--raven", "raven.txt", "--audacity", "audacity.txt")
    stored, new = (json.loads((folder / "labelled.csv.timesep.json").read_text()) for folder in (STORED, Path()))
    assert stored.keys() <= new.keys()
    for name in outputs[1::2]:
        assert set(cells(STORED / name)) <= set(cells(name))
