import sqlite3
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import numpy as np
import pandas as pd
import pytest

from timesep import read_events
from timesep.io import event_table, write_raven, write_table
from timesep.io._stores import read_only_uri

START = 1_521_559_508_000


def clicks_at(seconds, rate=192_000, start=START, **more):
    return [{"millis": start + int(time * 1000), "sample": round(time * rate), **more} for time in seconds]


@pytest.mark.parametrize(("layout", "version"), [(1, 1), (2, 2), (2, 3), (3, 3), (6, 4)])
def test_every_version_of_a_click_file(write, pgdf, layout, version):
    clicks = clicks_at([0.25, 1.5], bearing=60) + clicks_at([2.75], peak=0.01, extras=True)
    events = read_events(write(pgdf(clicks, START, START + 5000, layout, version), "clicks.pgdf"))
    np.testing.assert_allclose(events.times, [0.25, 1.5, 2.75], atol=1e-9)
    np.testing.assert_array_equal(events.features["bearing_deg"], [60, 60, np.nan])
    assert events.features["amplitude_db"].tolist() == [-20, -20, -40]
    assert events.origin == np.datetime64(START, "ms")
    assert events.effort.tolist() == [[0, 5]]
    assert event_table(events)["delay_s"].tolist() == [1e-3] * 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("layout", "version", "angles"), [(2, 3, [90, 45]), (6, 4, [90, 45]), (2, 3, [135, 0])])
def test_old_pairs_of_angles_are_a_cone_and_a_roll(write, pgdf, layout, version, angles):
    data = pgdf(clicks_at([1, 2], bearing=angles), START, START + 5000, layout, version)
    features = read_events(write(data, "clicks.pgdf")).features
    np.testing.assert_allclose([features["bearing_deg"][0], features["elevation_deg"][0]], angles, atol=1e-3)
    data = pgdf(clicks_at([1, 2], bearing=[45, 90]), START, START + 5000, layout, version)
    features = read_events(write(data, "clicks.pgdf")).features
    expected = [0, 45] if layout <= 4 else [45, 90]
    np.testing.assert_allclose([features["bearing_deg"][0], features["elevation_deg"][0]], expected, atol=1e-3)


@pytest.mark.filterwarnings("error")
def test_an_early_footer_that_states_too_little_is_no_damage(write, pgdf):
    data = pgdf(clicks_at([1, 2]), START, START + 5000, 1, 3)
    early = data[:-64] + (36).to_bytes(4) + data[-60:-16]
    assert read_events(write(early, "clicks.pgdf")).effort.tolist() == [[0, 5]]


@pytest.mark.parametrize("hours", [-11, 2, 5.5])
def test_headers_in_another_zone_add_no_effort(write, pgdf, hours):
    header = START + round(hours * 3_600_000)
    write(pgdf(clicks_at([20, 30]), header, header + 60_000), "in/a.pgdf")
    write(pgdf([], header + 600_000, header + 660_000), "in/quiet.pgdf")
    with pytest.warns(UserWarning, match=f"{-hours:g} h"):
        events = read_events("in")
    assert (events.times.tolist(), events.effort.tolist()) == ([20, 30], [[0, 60], [600, 660]])
    assert events.origin == np.datetime64(START, "ms")


def test_labels_close_the_gaps_between_click_files(write, pgdf):
    for start in (START, START + 900_000):
        write(pgdf(clicks_at([3, 4.5], start=start), start, start + 120_000), f"in/{start}.pgdf")
    write_raven("raven.txt", read_events("in"))
    np.testing.assert_allclose(pd.read_table("raven.txt")["Begin Time (s)"], [3, 4.5, 123, 124.5], atol=1e-6)


def test_intervals_come_from_samples_even_as_the_clocks_drift_and_the_count_restarts(write, pgdf):
    seconds = np.cumsum(np.tile([0.0004, 0.0004, 0.3], 40))
    clicks = clicks_at(seconds, rate=192_040) + clicks_at(seconds, start=START + 60_000)
    events = read_events(write(pgdf(clicks, START, START + 80_000), "clicks.pgdf"))
    np.testing.assert_allclose(events.times, np.r_[seconds, 60 + seconds], atol=1e-3)
    np.testing.assert_allclose(np.diff(events.times.reshape(2, -1)), [np.diff(seconds)] * 2, atol=2e-5)
    write_table(event_table(events), "dump.csv")
    assert np.abs(read_events("dump.csv").dates() - events.dates()).max() < np.timedelta64(10, "ns")


def test_a_folder_is_one_time_line_with_its_gaps_and_without_other_modules(write, pgdf):
    write(pgdf(clicks_at([1], start=START + 60_000), START + 60_000, START + 70_000), "binary/day2/a.pgdf")
    write(pgdf([], START + 10_000, START + 20_000), "binary/day1/quiet.pgdf")
    write(pgdf(clicks_at([2]), START, START + 10_000), "binary/day1/z.pgdf")
    write(b"index", "binary/day1/z.pgdx")
    whistles = write(pgdf(clicks_at([3]), START, START, kind="WhistlesMoans", stream="Contours"), "binary/w.pgdf")
    write(b"", "binary/empty.pgdf")
    with pytest.warns(UserWarning, match="empty.pgdf was left out"):
        events = read_events("binary")
    assert events.times.tolist() == [2, 61]
    assert events.effort.tolist() == [[0, 20], [60, 70]]
    assert event_table(events)["BinaryFile"].tolist() == ["z.pgdf", "a.pgdf"]
    with pytest.raises(ValueError, match=r"no clicks.*WhistlesMoans"):
        read_events(whistles)


def test_two_detectors_are_not_mixed(write, pgdf):
    for name, time in (("Sperm", 1), ("Porpoise", 2)):
        write(pgdf(clicks_at([time]), START, START, name=name), f"binary/{name}.pgdf")
    with pytest.raises(ValueError, match=r"Porpoise.*Sperm.*--sheet"):
        read_events("binary")
    assert read_events("binary", sheet="Porpoise").times.tolist() == [2]


def test_a_second_group_of_channels_does_not_double_the_animals(write, pgdf):
    clicks = clicks_at([1, 2, 3], channels=3) + clicks_at([1.01, 2.01, 9000], channels=24)[:2]
    path = write(pgdf(clicks + clicks_at([9000], channels=24), START, START), "clicks.pgdf")
    with pytest.warns(UserWarning, match="--channel"):
        assert read_events(path).rows.tolist() == [0, 1, 2, -1, -1, 3]
    np.testing.assert_allclose(read_events(path, channel=4).times, [1.01, 2.01, 9000], atol=1e-3)


def test_a_file_that_was_cut_short_gives_the_clicks_before_the_cut(write, pgdf):
    with pytest.warns(UserWarning, match="cut short"):
        events = read_events(write(pgdf(clicks_at([1, 2, 3]), START, START + 9000)[:-90], "clicks.pgdf"))
    np.testing.assert_allclose(events.times, [1, 2])


def database(path, **tables):
    with closing(sqlite3.connect(path)) as connection:
        for name, columns in tables.items():
            pd.DataFrame(columns).to_sql(name, connection, index=False)
    return path


MARKED = {
    "UID": [8, 9, 8, 10],
    "UTC": ["2018-03-20 15:25:10.592", "2018-03-20 15:25:11.411", "2018-03-20 15:25:10.592", "2018-03-20 15:25:09.000"],
    "UTCMilliseconds": [592, 411, 592, 0],
    "PCTime": ["2020-09-04 22:01:12.844"] * 4,
    "LongDataName": ["Click Detector, Clicks  ", "Whistles, Contours  ", *["Click Detector, Clicks  "] * 2],
    "EventId": [1, 1, 2, 2],
    "Amplitude": [182.0, None, 182.0, 170.0],
}


@pytest.mark.filterwarnings("ignore:.*only the clicks that were marked")
@pytest.mark.parametrize("kind", ["database", "dump", "dump without fractions"])
def test_marked_clicks_are_taken_once_and_without_whistles(tmp_path, kind):
    if kind == "database":
        path = database(tmp_path / "a b%20#.sqlite3", Mine_OfflineClicks=MARKED, Mine_Clicks={"UTC": []})
    else:
        utc = [date[: 19 if "without" in kind else None] for date in MARKED["UTC"]]
        pd.DataFrame(MARKED | {"UTC": utc}).rename(columns=str.lower).to_csv(path := tmp_path / "dump.csv")
    before = path.read_bytes()
    with pytest.warns(UserWarning, match="1 rows are not clicks"):
        events = read_events(path)
    assert events.dates().astype("M8[ms]").astype(str).tolist() == [
        "2018-03-20T15:25:10.592",
        "2018-03-20T15:25:09.000",
    ]
    assert events.rows.tolist() == [0, -1, 0, 1]
    assert [values.tolist() for values in events.features.values()] == [[182, 170]]
    assert (path.read_bytes(), len(list(tmp_path.iterdir()))) == (before, 1)


def test_the_table_of_all_clicks_comes_first_and_its_seconds_refine_its_dates():
    clicks = {"UID": [1, 2, 3], "UTC": ["2018-03-20 15:25:10.592"] * 2 + ["2018-03-20 15:25:11.592"]}
    clicks |= {"startSeconds": [7.0001, 7.0005, 8.0003], "startSample": [-5, 9, 1], "bearing0": [1, 2, 3]}
    events = read_events(database("a.sqlite3", D_OfflineClicks=MARKED, D_Clicks=clicks | {"duration": [90, 91, 92]}))
    np.testing.assert_allclose(np.diff(events.times), [0.0004, 0.9998], atol=1e-9)
    assert list(events.features) == ["bearing0_rad"]


def test_a_database_without_clicks_lists_its_tables():
    path = database("a.sqlite3", gpsData={"UTC": []}, **{'odd"; name': {"time": [1.5]}})
    with pytest.raises(ValueError, match=r"--sheet.*gpsData"):
        read_events(path)
    assert read_events(path, sheet='odd"; name').times.tolist() == [1.5]


def test_empty_tables_of_clicks_point_to_the_binary_files():
    with pytest.warns(UserWarning, match=r"no clicks.*\.pgdf"):
        assert len(read_events(database("a.sqlite3", D_Clicks={"UID": [], "UTC": []}))) == 0
    with pytest.raises(ValueError, match=r"\.pgdf"):
        read_events(database("b.sqlite3", Pamguard_Settings={"UTC": []}, gpsData={"UTC": []}))


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PureWindowsPath(r"\\nas\survey\a b.sqlite3"), "file:////nas/survey/a%20b.sqlite3"),
        (PureWindowsPath(r"C:\data\a.db"), "file:///C%3A/data/a.db"),
        (PurePosixPath("/data/a?#.db"), "file:///data/a%3F%23.db"),
    ],
)
def test_a_database_on_a_network_share_is_named_without_a_host(path, uri):
    assert read_only_uri(path) == f"{uri}?mode=ro"


def test_pampal_has_a_row_for_each_channel(write):
    rows = [
        f'"{row}","{row // 2}",2018-03-20 15:25:1{row // 2},"{row % 2 + 1}","a.sqlite3",1.5,0.002,{row},NA,120'
        for row in range(12)
    ]
    header = '"","UID","UTC","Channel","db","angle","peakTime","peak","angleError","dBPP"'
    with pytest.warns(UserWarning, match="whole second"):
        events = read_events(write("\n".join([header, *rows])))
    assert events.times.tolist() == list(range(6))
    assert list(events.features) == ["angle_rad", "dBPP", "peak"]
    assert events.features["peak"].tolist() == list(range(0, 12, 2))
