import csv
import errno
import json
import os
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import timesep

ADDED = ["source", "train", "confidence", "echo_of"]
FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", "{=1+1}"]


@pytest.fixture
def clicks(write, two_trains):
    return write("time\n" + "\n".join(map(str, two_trains[0])))


def rows_of(path, **dialect):
    with Path(path).open(newline="", encoding=dialect.pop("encoding", "utf-8")) as file:
        return list(csv.reader(file, **dialect))


def test_the_users_rows_come_back_as_they_were_with_labels(write, timesep_command, two_trains):
    order = np.random.default_rng(0).permutation(70)
    own = [["id", "Time (s)", "note"], *([f"{n:03}", f"{two_trains[0][n]:.5f}", "NA"] for n in order)]
    result = timesep_command("separate", write("\n".join(map(",".join, own))), "-o", "out.csv")
    assert result.stdout.startswith("2 sources in 70 events")
    assert "column 'Time (s)', in s. Features: none" in result.stdout
    header, *rows = rows_of("out.csv")
    assert [header[:3], *(row[:3] for row in rows)] == own
    assert header[3:] == ADDED
    assert [row[3] for row in rows] == two_trains[1][order].astype(str).tolist()
    about = json.loads(Path("out.csv.timesep.json").read_text())
    assert (about["format"], about["timesep"], about["settings"]["model"]) == (1, timesep.__version__, "auto")


def test_the_output_is_spelled_like_the_input(write, timesep_command):
    timesep_command("separate", write("time;note\n0,50;café crème\n".encode("cp1252")), "-o", "out.csv")
    row = rows_of("out.csv", delimiter=";", encoding="cp1252")[1]
    assert row[:4] == ["0,50", "café crème", "", ""]
    assert "." not in row[4]


def test_a_source_column_is_kept_and_is_no_feature(write, timesep_command):
    path = write("time,source,input_source,bearing\n0.5,a,b,100\n")
    result = timesep_command("separate", path, "-o", "out.csv")
    assert "'source' as 'input_input_source'" in result.stderr
    assert "Features: bearing (in deg)." in result.stdout
    header, row = rows_of("out.csv")
    assert (header, row[:4]) == (
        ["time", "input_input_source", "input_source", "bearing", *ADDED],
        ["0.5", *"ab", "100"],
    )


@pytest.mark.parametrize(("options", "used"), [(["--features", "x,Amp"], "x, amp"), (["--no-features"], "none")])
def test_features_can_be_chosen(write, timesep_command, options, used):
    assert f"Features: {used}." in timesep_command("separate", write("time,amp,x\n0.5,1,2\n"), *options).stdout


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_users_text_never_becomes_a_formula(write, timesep_command, suffix):
    path = write("time,=name,level\n" + "".join(f'{n}.5,"{text}",-1e-3\n' for n, text in enumerate(FORMULAS)))
    timesep_command("separate", path, "-o", f"out.{suffix}")
    if suffix == "csv":
        rows = rows_of("out.csv")
        assert [row[1] for row in rows] == ["'=name", *(f"'{text}" for text in FORMULAS[:-1]), FORMULAS[-1]]
        assert rows[1][2] == "-1e-3"
    else:
        sheet = openpyxl.load_workbook("out.xlsx").active
        assert [(cell.value, cell.data_type) for cell in sheet["B"]] == [(text, "s") for text in ["=name", *FORMULAS]]
        assert sheet["C2"].value == -1e-3


@given(st.lists(st.text(' ,;"\n\tab', max_size=3), min_size=1, max_size=3), st.sampled_from(["a.csv", "a.tsv"]))
def test_any_text_survives_being_written(notes, name):
    notes = [f"x{note}" for note in notes]
    numbers = pd.array([None, 2**62 + 1, 7][: len(notes)], "Int64")
    timesep.io.write_table(pd.DataFrame({"note": notes, "n": numbers, "f": np.float32(0.1)}), name)
    expected = [[note, number, "0.1"] for note, number in zip(notes, ["", str(2**62 + 1), "7"], strict=False)]
    assert rows_of(name, delimiter="\t" if "tsv" in name else ",")[1:] == expected


def test_typed_formats_get_numbers_where_that_loses_nothing(write, timesep_command):
    timesep_command("separate", write("time,id,n\n1.50,007,3\n2.25,010,\n"), "-o", "out.parquet")
    table = pd.read_parquet("out.parquet")
    assert (table["time"].tolist(), table["id"].tolist(), table["n"][0]) == ([1.5, 2.25], ["007", "010"], 3)


@pytest.mark.parametrize("count", [0, 1, 2])
def test_next_to_nothing_detected_still_gives_every_output(write, timesep_command, count):
    outputs = {"output": "o.csv", "trains": "t.csv", "counts": "c.csv", "raven": "r.txt", "audacity": "a.txt"}
    outputs |= {"plot": "p.png", "report": "r.html"}
    path = write("time,bearing_deg\n" + "".join(f"{n}.5,30\n" for n in range(count)))
    result = timesep_command("separate", path, *(f"--{name}={file}" for name, file in outputs.items()))
    assert (result.stdout[:9], result.stderr) == ("0 sources", "")
    header, *rows = rows_of("o.csv")
    assert (header, [row[2] for row in rows]) == (["time", "bearing_deg", *ADDED], [""] * count)
    assert {"train", "median_interval"} < set(rows_of("t.csv")[0])
    assert pd.read_csv("c.csv")["best"].tolist() == [0] * bool(count)
    assert len(rows_of("r.txt")) - 1 == len(rows_of("a.txt")) == count
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "events.csv"], "is an input"),
        (["--trains", "link.csv"], "is an input"),
        (["-o", "a.csv", "--counts", "./a.csv"], "two outputs"),
        (["-o", "nowhere/a.csv"], "no folder nowhere"),
        (["-o", "a.html"], ".parquet"),
        (["--plot", "a.csv"], ".png"),
        (["-o", "a.csv", "--time", "when"], "the columns are 'time'"),
        (["-o", "a.csv", "--counts", "c.csv", "--bin", "1e-9"], "--bin"),
        (["-o", "a.csv", "--threads", "0"], "--threads"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing_behind(clicks, timesep_command, tmp_path, options, message):
    (os.link if os.name == "nt" else os.symlink)(clicks, "link.csv")
    before = clicks.read_bytes()
    (line,) = timesep_command(
        "separate", clicks, *options, status=2 if "--threads" in options else 1
    ).stderr.splitlines()
    assert message in line
    assert ({path.name for path in tmp_path.iterdir()}, clicks.read_bytes()) == ({"events.csv", "link.csv"}, before)


def test_a_full_disk_keeps_the_earlier_output(clicks, write, timesep_command, monkeypatch, tmp_path):
    def fail(path, *_):
        Path(path).write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("timesep.io._viewers.write_raven", fail)
    earlier = write("time,true_source", "out.csv")
    assert "No space" in timesep_command("separate", clicks, "-o", earlier, "--raven", "r.txt", status=1).stderr
    assert (earlier.read_text(), len(list(tmp_path.iterdir()))) == ("time,true_source", 2)


def test_long_work_shows_progress(clicks, timesep_command, monkeypatch):
    monkeypatch.setattr("timesep.cli._frame.QUIET_SECONDS", 0)
    clicks.with_name("more.csv").write_text("time")
    assert "100%" in timesep_command("batch", clicks.parent, "-o", "out").stderr


@pytest.mark.parametrize("kind", ["whales", "steady"])
def test_what_is_simulated_is_separated(timesep_command, kind):
    options = ["--kind", kind, "-n", 2, "--duration", 100, "--features", "--clutter", 0.05]
    timesep_command("simulate", "-o", "in.csv", *options)
    assert timesep_command("simulate", *options).stdout == Path("in.csv").read_text()
    timesep_command("separate", "in.csv", "-o", "out.csv")
    table = pd.read_csv("out.csv").fillna(-1).astype({"source": int, "true_source": int})
    assert pd.crosstab(table["source"], table["true_source"]).max().sum() > 0.95 * len(table)
    assert table["source"].max() == 1


def test_simulated_sound_comes_with_its_truth(timesep_command):
    timesep_command("simulate", "-o", "in.flac", "-n", 1, "--duration", 4)
    truth, found = pd.read_csv("in.truth.csv")["time"].to_numpy(), timesep.detect("in.flac").times
    assert np.abs(truth[:, None] - found).min(axis=1).max() < 0.01
