import time

import numpy as np
import pandas as pd
import pytest
import soundfile

import timesep
from timesep.io import event_table, read_timeline, write_raven

pytestmark = pytest.mark.filterwarnings("ignore:.*assumed to be UTC")
LOG = '<ST><PROC_EVENT><WavFileHandler SamplingStartTimeUTC="2021-06-10T10:30:00"/></PROC_EVENT>'


def seconds_since_1970(timeline):
    return (timesep.detect(timeline).dates() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


@pytest.fixture
def far_zone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "NZST-12")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("far_zone")
def test_the_clock_comes_from_the_name_unless_there_is_a_log(wav, write):
    paths = [wav(f"1234.210610{clock}.wav", 2, [1]) for clock in ("003000", "123000")]
    with pytest.warns(UserWarning, match="assumed to be UTC"):
        timeline = read_timeline(paths)
    np.testing.assert_allclose(seconds_since_1970(timeline), [1623285001, 1623328201], rtol=0, atol=1e-3)
    write(LOG, "1234.210610123000.log.xml")
    with pytest.warns(UserWarning, match="10:30:00 UTC by its log.*12:30:00 by its name"):
        timeline = read_timeline(paths)
    np.testing.assert_allclose(seconds_since_1970(timeline), [1623285001, 1623321001], rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "zone", "start"),
    [
        ("671396364.210610133005", None, "13:30:05"),
        ("201012101010.210610133005", None, "13:30:05"),
        ("site_210610-133005", None, "13:30:05"),
        ("200101_210610_133005", None, "13:30:05"),
        ("20190101_20210610_133005", None, "13:30:05"),
        ("DUB_20210610_133005_885", None, "13:30:05.885"),
        ("rec 2021-06-10 13-30-05", "Europe/Oslo", "11:30:05"),
        ("Sound_HI03_02_20210610T133005Z", "Europe/Oslo", "13:30:05"),
        ("take_20211310_133005", None, None),
        ("67674121", None, None),
    ],
)
def test_dates_in_names(wav, name, zone, start):
    origin = read_timeline(wav(f"{name}.wav", 0.01), zone=zone).origin
    assert origin == (start and np.datetime64(f"2021-06-10T{start}"))


@pytest.mark.parametrize("version", [1, 2])
def test_gaps_inside_an_xwav_are_kept(write, xwav, click_sound, version):
    sound = click_sound(2, [0.5])
    segments = [((21, 6, 10, 0, 30, 0, 0), sound), ((21, 6, 10, 0, 31, 0, 0), sound + 0.3)]
    events = timesep.detect(read_timeline(write(xwav(segments, version), "a.x.wav")))
    np.testing.assert_allclose(events.times, [0.5, 60.5], atol=1e-3)
    assert events.effort.tolist() == [[0, 2], [60, 62]]
    write_raven("raven.txt", events)
    np.testing.assert_allclose(pd.read_table("raven.txt")["Begin Time (s)"], [0.5, 2.5], atol=1e-3)


def test_raven_counts_along_the_files_and_the_table_along_the_clock(wav):
    paths = [wav("1234.210610003100.wav", 10, [1]), wav("1234.210610003000.wav", 9.98)]
    events = timesep.detect(read_timeline(paths))
    write_raven("raven.txt", events)
    (row,) = pd.read_table("raven.txt").to_dict("records")
    assert (row["Begin File"], row["Begin Path"]) == (paths[0].name, str(paths[0]))
    found = [row["Begin Time (s)"], row["File Offset (s)"], *event_table(events)["time"]]
    np.testing.assert_allclose(found, [10.98, 1, 61], atol=1e-3)


def test_consecutive_files_read_as_one_although_names_drop_fractions(tmp_path):
    sound = np.random.default_rng(0).uniform(-1, 1, (4500, 2)).astype(np.float32)
    for second, part in zip((0, 1, 3), np.split(sound, 3), strict=True):
        soundfile.write(f"20210610_00300{second}.wav", part, 1000, "FLOAT")
    (run,) = read_timeline(tmp_path).runs
    for start, stop in ((0, 4500), (1499, 1501), (1500, 3000), (4400, 9000), (7, 7)):
        np.testing.assert_array_equal(run.read(start, stop), sound[start:stop])


def test_a_train_crosses_the_join(wav, timesep_command):
    times = np.arange(0.3, 12, 0.55)
    wav("sound/20210610_003000.wav", 6, times[times < 6])
    wav("sound/20210610_003006.wav", 6, times[times > 6] - 6)
    timesep_command("separate", "sound", "-o", "out.csv", "--plot", "out.png")
    table = pd.read_csv("out.csv")
    np.testing.assert_allclose(table["time"], times, atol=1e-3)
    assert table["train"].tolist() == [0] * len(times)
    assert table["file"].nunique() == 2


def test_undated_files_follow_one_another(wav, tmp_path):
    wav("take10.wav", 1), wav("take2.wav", 2)
    with pytest.warns(UserWarning, match="without gaps"):
        timeline = read_timeline(tmp_path)
    assert [file.path.name for file in timeline.files] == ["take2.wav", "take10.wav"]
    assert timeline.effort.tolist() == [[0, 3]]


@pytest.mark.parametrize(
    ("other", "message"), [("2.210610003000.wav", "one recorder's files"), ("notes.wav", "notes.wav has no date")]
)
def test_files_that_make_no_time_line_are_refused(wav, other, message):
    with pytest.raises(ValueError, match=message):
        read_timeline([wav("1.210610003000.wav", 2), wav(other, 2)])
