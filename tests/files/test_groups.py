"""Sources that are told apart by where they are: stated kinds, stray events, and the outputs that show them."""

import json
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import timesep
from timesep import batch, report


@pytest.fixture(scope="module")
def group():
    """At 40 degrees a steady source, and at 120 one with no rhythm."""
    rng = np.random.default_rng(0)
    times = np.r_[np.cumsum(rng.normal(0.7, 0.004, 400)), rng.uniform(1, 280, 60)].round(4)
    bearings = rng.normal(np.repeat([40, 120], [400, 60]), 0.5).round(2)
    return pd.DataFrame({"time": times, "Bearing": bearings}).sort_values("time", ignore_index=True)


@pytest.fixture
def table(group, write):
    return write(group.to_csv(index=False), "survey/group.csv")


def test_a_kind_is_stated_by_its_column(group, write, timesep_command):
    path = write(group.rename(columns={"Bearing": "x=y"}).assign(Angle=90).to_csv(index=False))
    kinds = ["--kind", "x=y=position", "--kind", "angle=other"]
    result = timesep_command("separate", path, "--features", "x=y,Angle", *kinds, "-o", "out.csv")
    assert result.stdout.startswith("2 sources")
    about = json.loads(Path("out.csv.timesep.json").read_text())
    assert about["options"]["kinds"] == {"angle": "other", "x=y": "position"}
    assert about["settings"]["kinds"] == {"Angle_deg": "other", "x=y": "position"}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--kind Bearing", 2, "COLUMN=KIND"),
        ("--kind Bearing=loud", 2, "position, signature, level, other"),
        ("--kind Bearing=level --kind Bearing=other", 2, "two kinds"),
        ("--kind x=level", 1, "no column 'x'"),
        ("--kind Bearing=level --no-features", 1, "name it in --features"),
    ],
)
def test_a_wrong_kind_is_refused(table, timesep_command, options, status, message):
    assert message in timesep_command("separate", table, *options.split(), status=status).stderr


def test_a_batch_is_redone_for_a_kind_and_records_none_unasked(table, write, timesep_command):
    write("time,Bearing\n", "survey/empty.csv")
    record = Path("out/records/group.csv.json")
    timesep_command("batch", "survey", "-o", "out", "-j", 1)
    assert "kinds" not in record.read_text()
    assert batch.run("survey", "out", kinds={}, jobs=1).skipped == 2
    assert "2 done" in timesep_command("batch", "survey", "-o", "out", "-j", 1, "--kind", "Bearing=other").stdout
    assert json.loads(record.read_text())["settings"]["kinds"] == {"Bearing_deg": "other"}
    assert batch.run("survey", "out", kinds={"Bearing": "other"}, jobs=1).skipped == 2
    with pytest.raises(ValueError, match="choose from"):
        batch.run("survey", "out", kinds={"Bearing": "loud"})


def test_a_source_without_a_train_is_in_every_output(group, table, timesep_command):
    outputs = "-o out.csv --trains trains.csv --counts counts.csv --raven raven.txt --audacity labels.txt"
    lines = timesep_command("separate", table, *outputs.split(), "--report", "report.html").stdout.splitlines()
    assert "1 train, 60 stray events, 0 unassigned" in lines[0]
    assert lines[3].startswith("  source 1: 60 events, no train, Bearing_deg 1")
    stray = group["Bearing"] > 90
    for rows in (pd.read_csv("out.csv"), pd.read_csv("raven.txt", sep="\t")):
        assert rows["source"].tolist() == stray.astype(int).tolist()
        assert rows["train"].isna().tolist() == stray.tolist()
    assert pd.read_csv("labels.txt", sep="\t", header=None)[2].tolist() == [f"source {int(own)}" for own in stray]
    assert pd.read_csv("trains.csv")[["source", "events"]].to_numpy().tolist() == [[0, 400]]
    assert set(pd.read_csv("counts.csv")["best"]) == {2}
    assert json.loads(Path("out.csv.timesep.json").read_text())["model"] == "mixed"
    assert "60 events, no train" in Path("report.html").read_text("utf-8")


def test_a_batch_sums_up_mixed_sources_and_files_without_trains(group, table, write):
    write(group[group["Bearing"] > 90].to_csv(index=False), "survey/strays.csv")
    assert batch.run("survey", "out", jobs=1).done == 2
    summary = pd.read_csv("out/summary.csv", index_col="file")
    assert summary.loc["group.csv", ["sources", "trains", "model"]].tolist() == [2, 1, "mixed"]
    assert summary.loc["strays.csv", "trains"] == 0
    assert pd.read_csv("out/trains.csv")["file"].tolist() == ["group.csv"]


def test_strays_have_no_interval_but_show_in_their_sources_colour(group):
    result = timesep.separate(group["time"], features=group[["Bearing"]])
    ax = timesep.plot.separation(result)
    plt.close(ax.figure)
    _, intervals, ticks = ax.lines
    assert np.isnan(intervals.get_ydata()).all()
    assert (len(ticks.get_xdata()), ticks.get_color()) == (60, intervals.get_color())
    assert report.trains(result)["source"].tolist() == [0]


def test_twenty_sources_have_twenty_colours_and_clutter_is_grey(group):
    result = timesep.separate(group["time"], features=group[["Bearing"]])
    result = replace(result, labels=np.arange(len(group)) % 21 - 1, n_sources=20)
    ax = timesep.plot.separation(result, feature="Bearing")
    plt.close(ax.figure)
    colours = {line.get_label(): line.get_color() for line in ax.lines}
    assert len(set(colours.values())) == len(ax.get_legend().get_texts()) == 21
    assert colours["unassigned"] == "#b0b0b0"


@pytest.mark.parametrize(
    ("options", "panels"),
    [
        ("", ["Bearing_deg", "interval (s)", "elevation_deg"]),
        ("--features x --kind x=position", ["x", "interval (s)"]),
        ("--features x", ["interval (s)", "x"]),
    ],
)
def test_a_direction_is_the_main_panel(group, write, timesep_command, monkeypatch, options, panels):
    saved, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda figure, path: saved.append(figure) or save(figure, path))
    path = write(group.assign(elevation_deg=10, x=group["Bearing"]).iloc[:, [0, 2, 1, 3]].to_csv(index=False))
    timesep_command("separate", path, *options.split(), "--plot", "out.png")
    assert [ax.get_ylabel() for ax in saved[0].axes] == panels
    assert [bool(ax.get_title("left")) for ax in saved[0].axes] == [True] + [False] * (len(panels) - 1)
