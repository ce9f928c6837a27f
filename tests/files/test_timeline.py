import struct
import time

import numpy as np
import pandas as pd
import pytest
import soundfile

import timesep
from timesep._audio import ArraySound, usable_channels
from timesep._dropouts import Faded
from timesep.io import event_table, read_timeline, write_raven

pytestmark = pytest.mark.filterwarnings("ignore:.*assumed to be UTC")
LOG = '<ST><PROC_EVENT><WavFileHandler SamplingStartTimeUTC="2021-06-10T10:30:00"/></PROC_EVENT>'


def seconds_since_1970(timeline):
    return (timesep.detect(timeline).dates() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


@pytest.fixture
def far_zone():
    if not hasattr(time, "tzset"):
        yield
        return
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
        ("a_20210610T133005.25Z_20210610T133505.25Z", None, "13:30:05.25"),
        ("210610_133005_210610_134005", None, "13:30:05"),
        ("x-2021-06-10T13-30-05.123456Z", None, "13:30:05.123456"),
        ("20210610_133005_096kHz", None, "13:30:05"),
        ("20210610_133005_016", None, "13:30:05"),
        ("20210610_133005.16000", None, "13:30:05"),
        ("SM3_0+1_20210610$133005", None, "13:30:05"),
        ("21.06.10_13.30.05", None, "13:30:05"),
        ("site_20210610_1330", None, "13:30:00"),
        ("20210610T133005-0330_a", "Europe/Oslo", "17:00:05"),
        ("20210610_133005+0545", None, "07:45:05"),
        ("20210610_133005_UTC+2", None, "11:30:05"),
        ("20210610_133005_UTC+530", None, "08:00:05"),
        ("20210610_133005_GMT-3.30_a", None, "17:00:05"),
        ("20210610_133005_UTC+5.75", None, "07:45:05"),
        ("20210610_133005_UTC+2_030", None, "11:30:05"),
        ("20210610-133005-0100", None, "13:30:05"),
        ("10.06.2021_13-30-05", None, "13:30:05"),
        ("D20210610-T133005", None, "13:30:05"),
        ("2021-06-10--13-30-05", None, "13:30:05"),
        ("Recording 2021-06-10 at 1.30.05 PM", None, "13:30:05"),
        ("2021-06-10_12-30-05_am", None, "00:30:05"),
        ("10-06-2021_13-30-05", None, None),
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


def animal(seconds):
    """Clicks whose phase wanders, unlike that of a clock."""
    times = np.cumsum(np.random.default_rng(0).normal(0.55, 0.01, 2 * seconds)) - 0.25
    return times[times < seconds - 0.1]


def test_a_clock_is_reported_and_is_no_source(wav, timesep_command):
    printed = timesep_command("separate", wav("ticks.wav", 20, np.arange(0.3, 20, 0.55)), "-o", "out.csv").stdout
    assert printed.startswith("0 sources")
    assert "as steady as a clock, and no animal: 36 events, interval 0.55 s" in printed


def test_a_train_crosses_the_join(wav, timesep_command):
    times = animal(12)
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


def with_chunk(path, name, body):
    data = path.read_bytes() + name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)
    path.write_bytes(data[:4] + struct.pack("<I", len(data) - 8) + data[8:])
    return path


def commented(name, sound, comment):
    with soundfile.SoundFile(name, "w", 16000, 1, "PCM_16") as file:
        file.comment = comment
        file.write(sound)
    return name


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["20220302_071500.WAV", "621ECC3C.WAV", "20220302_071500.flac"])
def test_an_audiomoths_comment_gives_its_zone(name):
    path = commented(name, np.zeros(99), "Recorded at 07:15:00 02/03/2022 (UTC+5:30) by AudioMoth 0123456789ABCDEF.")
    assert read_timeline(path, zone="Europe/Oslo").origin == np.datetime64("2022-03-02T01:45")


@pytest.mark.parametrize(("stamp", "start"), [("07:15:00.5-03:00", "10:15:00.5"), ("07:15:00", "06:15")])
def test_guano_gives_the_start(wav, stamp, start):
    path = with_chunk(wav("bat.wav", 0.01), b"guan", f"GUANO|Version: 1.0\nTimestamp: 2022-03-02T{stamp}\n".encode())
    assert read_timeline(path, zone="Europe/Oslo").origin == np.datetime64(f"2022-03-02T{start}")


def test_a_triggered_file_is_refused_until_it_is_expanded(tmp_path):
    comment = "Recorded at 07:15:00 02/03/2022 (UTC) by AudioMoth 01. Amplitude threshold was 512."
    sound = np.random.default_rng(0).integers(-99, 99, 4096).astype(np.int16)
    path = tmp_path / commented("renamed.wav", sound, comment)
    assert read_timeline(path).effort.tolist() == [[0, 0.256]]
    data = path.read_bytes()
    path.write_bytes(data[:1024] + struct.pack("<32h", 1, *[-1] * 31).ljust(512, b"\0") + data[1536:])
    with pytest.raises(ValueError, match=r"triggered.*expand"):
        read_timeline(path)


@pytest.mark.parametrize(("micros", "said"), [(-3000, []), (2_500_000, ["2.5 s of sound were lost"])])
def test_sound_that_a_log_says_was_lost_is_reported(wav, write, recwarn, micros, said):
    streams = {7: ("dwv", 99_000_000), 3: ("wav", micros)}
    log = "".join(f'<CFG ID="{n}" FTYPE="wav"><SUFFIX> {kind} </SUFFIX></CFG>' for n, (kind, _) in streams.items())
    for n, (_, gap) in streams.items():
        for fact in (f'CumulativeSamplingGap="{gap} us"', 'SamplingStartTimeUTC="2021-06-10T00:30:00"'):
            log += f'<PROC_EVENT ID="{n}">\n<WavFileHandler {fact}/></PROC_EVENT>'
    write(log, "5.210610003000.log.xml")
    read_timeline(wav("5.210610003000.wav", 1))
    assert [str(warning.message).split(", ")[1][:24] for warning in recwarn] == said


def test_the_rate_of_an_xwav_is_that_of_its_segments(write, xwav, click_sound):
    data = bytearray(xwav([((21, 6, 10, 0, 30, 0, 0), click_sound(2, [1.5]))]))
    struct.pack_into("<2I", data, 24, 8000, 16000)
    assert timesep.detect(write(bytes(data), "a.x.wav")).times == pytest.approx([1.5], abs=1e-3)


SOUND = np.random.default_rng(0).uniform(-1, 1, (60_000, 2)).astype(np.float32)


@pytest.mark.filterwarnings("ignore:.*behind their sound")
@pytest.mark.parametrize(
    "files",
    [
        {"a_20210610_003000": (0, 20), "a_20210610_003013": (20, 40), "a_20210610_003026": (40, 60)},
        {"a_20210610_003000": (0, 25), "a_20210610_003019": (19.4, 45), "a_20210610_003044": (44.75, 60)},
        {"a_20210610_003000": (0, 60), "copy/a_20210610_003000": (0, 60), "a_20210610_003010": (10, 12)},
        {"a_20210610_003000_001": (0, 20), "a_20210610_003000_002": (20, 40), "a_20210610_003000_003": (40, 60)},
        {"a_20210610_003000_part9": (0, 30), "a_20210610_003000_part10": (30, 60)},
        {"a_20210610_003000-1": (0, 35), "a_20210610_003000-2": (35, 60)},
        {"a_20210610_003000_001": (0, 30.5), "a_20210610_003030_002": (30.5, 60)},
    ],
    ids=["slow names", "repeated sound", "copies", "numbers", "parts", "unequal parts", "numbers and dates"],
)
def test_each_sample_of_one_recorder_is_on_the_time_line_once(tmp_path, files):
    (tmp_path / "copy").mkdir()
    for name, (start, end) in files.items():
        soundfile.write(f"{name}.wav", SOUND[round(1000 * start) : round(1000 * end)], 1000, "FLOAT")
    timeline = read_timeline(tmp_path)
    (run,) = timeline.runs
    np.testing.assert_array_equal(run.read(0, run.frames), SOUND)
    assert timeline.origin == np.datetime64("2021-06-10T00:30:00")
    frames = np.arange(0, 60_000, 997)
    for frame, index, offset in zip(frames, *timeline.locate(frames / 1000), strict=True):
        assert (timeline.files[index].read(round(1000 * offset))[0] == SOUND[frame]).all()


@pytest.mark.parametrize(
    "names",
    [("north_{}", "south_{}"), ("a_{}_ch1", "a_{}_ch2"), ("a_{}_1", "a_{}_2"), ("dive_hydA", "dive_hydB")],
)
def test_a_file_for_each_hydrophone_is_not_joined_in_time(tmp_path, names):
    for name, channel in zip(names, SOUND.T, strict=True):
        soundfile.write(name.format("20210610_003000") + ".wav", channel, 1000)
    with pytest.raises(ValueError, match="merge them"):
        read_timeline(tmp_path)


@pytest.mark.parametrize("name", ["SMU{}_20210610_00{}000.wav", "20210610T00{1}000Z_unit{0}.wav"])
@pytest.mark.parametrize("serials", [["0417", "0932"] * 2, ["0417", "0418"], ["0417", "0932", "0005"]])
def test_recorders_that_take_turns_are_both_named(wav, name, serials):
    paths = [wav(name.format(serial, turn), 1) for turn, serial in enumerate(serials)]
    with pytest.warns(UserWarning, match=f"{serials[0]}.*{serials[1]}"):
        read_timeline(paths)


@pytest.mark.filterwarnings("error")
def test_a_counter_in_the_names_is_no_other_recorder(wav):
    assert len(read_timeline([wav(f"take{n + 8}_20210610T00{n}000Z.wav", 1) for n in range(3)]).runs) == 3


def test_names_that_fall_behind_little_by_little_are_reported(wav):
    with pytest.warns(UserWarning, match=r"1\.5 s behind"):
        read_timeline([wav(f"20210610T00300{2 * n}Z.wav", 2.5) for n in range(4)])


def swell(seconds):
    return 0.2 + 0.2 * np.sin(np.arange(16000 * seconds) / 53)


@pytest.mark.parametrize("as_file", [False, True])
def test_zeros_are_no_effort_and_their_edges_no_clicks(click_sound, as_file):
    clicks = [1.3, 3.02, 7.7]
    sound = np.r_[click_sound(9, clicks) + swell(9), np.zeros(16000)]
    for start, end in ((0, 0.5), (2, 2.005), (2.9, 3), (4.09, 6)):
        sound[round(16000 * start) : round(16000 * end)] = 0
    soundfile.write("a.wav", sound, 16000)
    events = timesep.detect("a.wav") if as_file else timesep.detect(sound, 16000)
    assert events.times == pytest.approx(clicks, abs=1e-3)
    expected = [[0, 0], [0.5, 2], [2.005, 2.9], [3, 4.09], [6, 9], [10, 10]]
    np.testing.assert_allclose(events.effort, expected, atol=2e-4)
    np.testing.assert_allclose(read_timeline("a.wav").effort, expected, atol=2e-4)


def test_clicks_in_digital_silence_are_left_as_they_are():
    sound = np.zeros((16000, 1))
    sound[4000:6000, 0] = np.exp(-np.arange(2000) / 30) * np.cos(np.arange(2000))
    np.testing.assert_allclose(Faded(ArraySound(sound, 16000)).read(0, 16000), sound, atol=1e-12)


@pytest.mark.parametrize("suffix", ["mp3", "ogg"])
def test_lossy_sound_is_read_wherever_wav_is(wav, timesep_command, suffix):
    times = animal(20)
    path = wav(f"in/a.{suffix}", 20, times)
    whole, (run,) = soundfile.read(path, dtype="float32", always_2d=True)[0], read_timeline("in").runs
    for start in (0, 700, 100_000, 250_001, 319_000):
        np.testing.assert_allclose(run.read(start, start + 900), whole[start : start + 900], atol=1e-5)
    timesep_command("batch", "in", "-o", "out", "-j", 1)
    table = pd.read_csv(f"out/labelled/a.{suffix}.csv")
    np.testing.assert_allclose(table["time"][table["source"] == 0], times, atol=2e-3)


def test_sound_that_cannot_be_decoded_is_not_called_damaged(write, timesep_command):
    assert "convert it to WAV" in timesep_command("separate", write("x", "a.m4a"), status=1).stderr


def test_a_copy_with_its_own_dither_is_a_copy_but_a_quiet_hydrophone_is_not():
    rng = np.random.default_rng(0)
    sound = np.r_[np.zeros(500), rng.normal(0, 0.01, 4000)][:, None] * [1, 0.5, 1] + rng.normal(0, 2**-15, (4500, 3))
    sound[:, 2] = rng.normal(0, 2**-15, 4500)
    with pytest.warns(UserWarning, match="channel 2 copies channel 1"):
        assert usable_channels([sound], 3) == [0, 2]


def test_a_channel_that_dies_partway_is_named():
    sound = np.random.default_rng(0).normal(0, 0.01, (4000, 3))
    sound[3000:, 2] *= 1e-3
    with pytest.warns(UserWarning, match="channel 3 is dead for 25% of the sound, first at 75%"):
        usable_channels(np.split(sound, 8), 3)
