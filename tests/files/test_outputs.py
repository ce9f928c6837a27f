"""An output replaces only an earlier one of its own kind, and a missing extra is named before any work."""

import sys
from pathlib import Path

import pandas as pd
import pytest

import timesep

CLICKS = "time\n0.5\n1.5\n"
USERS = {
    "table.csv": CLICKS,
    "marks.txt": "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tAnnotation\n",
    "labels.txt": "1.5\t1.6\tcoda\n",
    "page.html": "<!doctype html>\n<title>Cruise</title>",
}


@pytest.mark.parametrize("command", ["separate", "detect"])
@pytest.mark.parametrize("option", ["-o", "--raven", "--audacity", "--report", "--plot"])
def test_a_users_file_is_never_replaced(wav, write, timesep_command, command, option):
    own = [wav("a.wav", 1), wav("b.WAV", 1).rename("b.dat"), *(write(text, name) for name, text in USERS.items())]
    before = [path.read_bytes() for path in own]
    status = 2 if (command, option) == ("detect", "--report") else 1
    for path in own:
        assert len(timesep_command(command, option, path, wav("c.wav", 1), status=status).stderr.splitlines()) == 1
    assert [path.read_bytes() for path in own] == before


def test_a_recording_is_not_replaced_by_a_simulated_one(wav, timesep_command):
    assert "exists" in timesep_command("simulate", "-o", wav("dive.wav", 1), status=1).stderr


@pytest.mark.parametrize(
    "command",
    [
        "separate a.wav -o o.csv --trains t.tsv --counts c.parquet --raven r.txt --audacity a.txt --report r.html",
        "detect a.wav -o o.tsv --raven r.txt --audacity a.txt --plot p.png",
        "separate r.txt --raven again.txt --audacity again",
        "simulate -o workbook.xlsx --duration 2",
        "simulate -o s.wav --duration 2",
    ],
)
def test_a_rerun_replaces_its_own_outputs_unless_they_are_read_only(wav, write, timesep_command, tmp_path, command):
    wav("a.wav", 2, [0.5, 1.5])
    if command.startswith("separate r.txt"):
        write(USERS["marks.txt"] + "4\tW\t1\t1.5\t2\t10\t90\tcoda\n", "r.txt")
    inputs = set(tmp_path.iterdir())
    for _ in range(2):
        timesep_command(*command.split())
    for path in set(tmp_path.iterdir()) - inputs:
        path.chmod(0o444)
        assert f"{path.name} is read-only" in timesep_command(*command.split(), status=1).stderr
        path.chmod(0o644)


@pytest.mark.parametrize(
    ("command", "library", "extra"),
    [
        ("separate a.csv --plot p.png", "matplotlib", "plot"),
        ("map a.csv -o p.png", "matplotlib", "plot"),
        ("separate a.csv --report r.html", "plotly", "report"),
        ("separate a.csv -o o.xlsx", "xlsxwriter", "excel"),
        ("separate a.xlsx", "python_calamine", "excel"),
        ("separate a.parquet", "pyarrow", "parquet"),
        ("separate a.h5", "h5py", "hdf5"),
    ],
)
def test_a_missing_extra_gives_its_install_command_first(write, monkeypatch, timesep_command, command, library, extra):
    write("unreadable, so any work would fail", command.split()[1])
    monkeypatch.setitem(sys.modules, library, None)
    (line,) = timesep_command(*command.split(), status=1).stderr.splitlines()
    assert line.endswith(f'pip install "timesep[{extra}]"')


@pytest.mark.parametrize("name", ["separation", "pri_map", "mdl"])
def test_a_picture_in_python_names_its_extra_too(monkeypatch, name):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"timesep\[plot\]"):
        getattr(timesep.plot, name)(timesep.separate(range(20)))


def test_song_is_unmixed_without_matplotlib(monkeypatch, timesep_command):
    import soundfile

    soundfile.write("song.wav", timesep.simulate.song(1, 6, fs=2e3, seed=0).audio, 2000)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "timesep[plot]" in timesep_command("unmix", "song.wav", "-o", "out").stderr
    assert {"singers.csv", "residual.wav"} <= {path.name for path in Path("out").iterdir()}


def python_writers(write):
    """For each kind of file, a function that writes one to a path."""
    events = timesep.read_events(write(CLICKS))
    return {
        "table": lambda path: timesep.io.write_table(timesep.io.event_table(events), path),
        "raven": lambda path: timesep.io.write_raven(path, events),
        "labels": lambda path: timesep.io.write_audacity(path, events),
        "report": lambda path: timesep.report.write_html(path, timesep.separate(events.times)),
    }


@pytest.mark.parametrize("kind", ["table", "raven", "labels", "report"])
def test_a_writer_in_python_replaces_only_its_own_kind(wav, write, tmp_path, kind):
    writers = python_writers(write)
    for name, writer in writers.items():
        writer(f"{name}.txt")
    others = [wav("a.wav", 1).rename("sound.txt"), *(Path(f"{name}.txt") for name in writers if name != kind)]
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in others:
        with pytest.raises(ValueError, match=f"{path} exists, and is no"):
            writers[kind](path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    own = write(before[tmp_path / f"{kind}.txt"] + b"more", f"{kind}.txt")
    writers[kind](own)
    own.chmod(0o444)
    with pytest.raises(ValueError, match="read-only"):
        writers[kind](own)
    assert own.read_bytes() == before[own]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_a_table_that_fails_halfway_leaves_the_earlier_one(name):
    class Unwritable:
        def __str__(self):
            raise ValueError("no text")

    for times in ([9.5], [0.5]):
        timesep.io.write_table(pd.DataFrame({"time": times}), name)
    with pytest.raises(ValueError, match="no text"):
        timesep.io.write_table(pd.DataFrame({"time": ["1.5", Unwritable()]}), name)
    assert timesep.read_events(name).times.tolist() == [0.5]
