"""The parsers that we wrote give events or a ValueError for any bytes: never another error, nor a time that is none."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from timesep import read_events
from timesep.io import event_table, read_timeline, write_audacity, write_raven, write_table

START = 1_521_559_508_000
TEXTS = {
    "audacity.txt": b"1.5\t1.6\ta\n\\\t100\t200\n2\t2\t\n3.25\t4\tb\n",
    "raven.txt": b"Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\n"
    b"1\tW\t1\t1.5\t2\t1.210610003000.wav\t1.5\n1\tS\t1\t1.5\t2\t1.210610003000.wav\t1.5\n"
    b"2\tS\t1\t11\t12\t1.210610003100.wav\t1\n",
    "dump.csv": b"UID,UTC,ChannelBitmap,startSample,bearing0\n1,2018-03-20 15:25:10.592,3,48,1.5\n"
    b"2,2018-03-20 15:25:11.592,3,96,2\n",
    "typed.csv": b"Survey\n\ndate;time;amp\n;s;dB\n13/06/2021;12:00:01,5;1,5\n13/06/2021;12:00:02;2\n",
    "numbers.csv": b"time,bearing\n0.5,10\n1.5,20\n2.5,30\n",
}
PIECES = [
    b"\t",
    b"\n",
    b"\r",
    b",",
    b";",
    b" ",
    b'"',
    b"\\",
    b"#",
    b"-",
    b"e999",
    b"9" * 20,
    b"\xff" * 4,
    bytes(4),
    b"",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 4, 30, 999]), st.sampled_from(PIECES) | st.binary(max_size=4)),
    min_size=1,
    max_size=3,
)


def edited(data, edits, keep_length=False):
    for share, length, piece in edits:
        place = int(share * len(data))
        data = data[:place] + piece + data[place + (len(piece) if keep_length and length < 999 else length) :]
    return data


def check_events(path):
    with warnings.catch_warnings(action="error"):
        warnings.simplefilter("ignore", UserWarning)
        try:
            events = read_events(path)
        except ValueError as error:
            assert str(error).startswith(str(path))  # noqa: PT017
            return
        assert np.isfinite(events.times).all()
        assert all(len(values) == len(events) for values in events.features.values())
        write_table(event_table(events), path.with_name("out.csv"), events.table.dialect)
        if events.unit == "s":
            write_raven(path.with_name("raven-out.txt"), events)
            write_audacity(path.with_name("labels-out.txt"), events)


@pytest.mark.parametrize("name", TEXTS)
@given(edits=EDITS)
def test_damaged_text(write, name, edits):
    check_events(write(edited(TEXTS[name], edits), name))


@pytest.mark.parametrize("content", [b"\t\t\t\t30\n", b"\t.5,30\n", b"2021-06-13 17:04:05;02:0\x17\xca\xdf"])
def test_rows_that_once_broke_the_reader(write, content):
    check_events(write(content))


@given(edits=EDITS, version=st.sampled_from([(2, 2), (6, 4)]))
@settings(max_examples=80)
def test_damaged_click_file(write, pgdf, edits, version):
    clicks = [{"millis": START + 500 * n, "sample": 24000 * n, "bearing": 60} for n in range(4)]
    check_events(write(edited(pgdf(clicks, START, START + 2000, *version), edits, True), "clicks.pgdf"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(edits=EDITS)
@settings(max_examples=150)
def test_damaged_xwav(write, xwav, edits):
    data = xwav([((21, 6, 10, 0, minute, 0, 0), np.zeros(8)) for minute in range(3)])
    try:
        timeline = read_timeline(write(edited(data, edits, True), "a.x.wav"))
    except ValueError:
        return
    assert sum(len(run.read(0, run.frames)) for run in timeline.runs) == timeline.files[0].frames
