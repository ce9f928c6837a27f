from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from timesep import read_events
from timesep.io import event_table, write_audacity, write_raven

CORE = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"]


def raven(*rows, more=()):
    return "".join("\t".join(map(str, row)) + "\n" for row in [[*CORE, *more], *rows])


def test_the_views_of_a_selection_are_one_event(write):
    table = raven(
        [2, "Waveform 1", 1, 9.5, 9.6, 10, 90, ""],
        [2, "Spectrogram 1", 1, 9.5, 9.6, 10, 90, 38.1],
        [1, "Waveform 1", 1, 1.25, 1.3, 20, 80],
        more=["Peak Freq (Hz)", "Species"],
    )
    events = read_events(write(table, "a.Table.1.selections.txt"))
    assert (events.times.tolist(), events.rows.tolist()) == ([9.5, 1.25], [0, 0, 1])
    assert list(events.features) == ["Peak Freq (Hz)"]
    np.testing.assert_array_equal(events.features["Peak Freq (Hz)"], [38.1, np.nan])


@pytest.mark.parametrize(("own", "written"), [([40, 2, 9], [40, 2, 9]), ([1, 2, 1], [1, 2, 3]), ([0, 1, 2], [1, 2, 3])])
def test_selections_keep_their_numbers_where_raven_would_take_them(write, own, written):
    rows = [[number, "Waveform 1", 1, n + 0.5, n + 0.6, 10, 90] for n, number in enumerate(own)]
    write_raven("b.txt", read_events(write(raven(*rows), "a.txt")))
    table = pd.read_table("b.txt")
    assert (table["Selection"].tolist(), table.get("input_Selection", table["Selection"]).tolist()) == (written, own)


def test_a_selection_table_may_have_no_rows(write):
    assert len(read_events(write(raven(more=["Species", ""]), "a.txt"))) == 0


def test_gaps_between_sound_files_are_put_back_and_taken_out_again(write):
    table = raven(
        [1, "Spectrogram 1", 1, 2.123456789, 2.2, 0, 90, r"E:\a\1234.210610003000.wav", 2.123],
        [2, "Spectrogram 1", 2, 10.98, 11, 0, 90, r"E:\a\1234.210610003100.wav", 1.0],
        more=["Begin Path", "File Offset"],
    )
    events = read_events(write(table, "a.txt"))
    np.testing.assert_allclose(events.times, [2.123456789, 61], atol=1e-9)
    assert events.origin == np.datetime64("2021-06-10T00:30:00")
    write_raven("b.txt", events, {"source": [0, 1]})
    pd.testing.assert_frame_equal(
        pd.read_table("b.txt").drop(columns="source"), pd.read_table("a.txt"), check_dtype=False
    )


def test_labels_that_are_not_one_plain_row_for_each_event(write):
    events = read_events(write("1,5\t1,6\tclick\n\\\t100,5\t2000\n2,0\t2,0\t\n3,25\t3,3\tclick\n", "labels.txt"))
    assert events.times.tolist() == [1.5, 2.0, 3.25]
    assert event_table(events)[["low_hz", "high_hz"]].to_numpy().tolist() == [["100,5", "2000"], ["", ""], ["", ""]]
    write_audacity("again.txt", events)
    assert Path("again.txt").read_text().splitlines()[:3] == [
        "1.500000\t1.600000\t",
        "\\\t100.500000\t2000.000000",
        "2.000000\t2.000000\t",
    ]


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("1.5\tfirst\n0.5\t0.6\t7\n", ["first", "7"]),
        ("1.5\t1.6\tstart\n0.5\t0.6\t2\n", ["start", "2"]),
        ('1.5\t1.6\t"a\n0.5\t0.6\tb"\n', ['"a', 'b"']),
        ("1.5\t1.6\t24 ℃, 1 µm, № 59\r\n0.5\t0.6\tb, c\r\n", ["24 ℃, 1 µm, № 59", "b, c"]),
        ("1.5\t1.6\ta\n\\\t-1\t4349,8\n\\\tmore\n0.5\t0.6\tNA\n", ["a", "NA"]),
        ("1.5,1.6,a\n0.5,0.6,b\n", ["a", "b"]),
    ],
)
def test_any_text_may_be_a_label_and_tracks_may_go_back_in_time(write, content, labels):
    events = read_events(write(content, "labels.txt"))
    assert (events.times.tolist(), event_table(events)["label"].tolist()) == ([1.5, 0.5], labels)


def test_numbered_rows_without_a_header_are_not_taken_for_labels(write):
    with pytest.raises(ValueError, match="--time"):
        read_events(write("1\t10.5\ta\n2\t11.5\tb\n3\t12.5\tc\n", "a.txt"))


def test_exports_after_filtering_are_as_the_viewers_want_them(write, timesep_command):
    path = write("time,channel\n1,2\n2,1\n3.5,1\n")
    timesep_command("separate", path, "--channel", 1, "--raven", "raven.txt", "--audacity", "audacity.txt")
    header, *rows = (line.split("\t") for line in Path("raven.txt").read_text().splitlines())
    assert header[:7] == CORE
    assert [(row[0], row[2], float(row[3])) for row in rows] == [("1", "1", 2), ("2", "1", 3.5)]
    assert all(len(row) == len(header) and float(row[4]) > float(row[3]) for row in rows)
    assert Path("audacity.txt").read_text() == "2.000000\t2.000000\tunassigned\n3.500000\t3.500000\tunassigned\n"


def test_text_cannot_break_a_line_or_become_a_formula(write):
    events = read_events(write("time\n1.5\n"))
    write_audacity("a.txt", events, ["=1+1\tb\nc"])
    write_raven("r.txt", events, {"@note": ['"=1+1"']})
    assert Path("a.txt").read_text() == "1.500000\t1.500000\t'=1+1 b c\n"
    assert pd.read_table("r.txt")["'@note"].tolist() == ['\'"=1+1"']


@pytest.mark.filterwarnings("ignore:.*--rate")
def test_viewers_are_not_given_samples_for_seconds(write):
    with pytest.raises(ValueError, match="--rate"):
        write_raven("r.txt", read_events(write("sample\n48000\n")))
