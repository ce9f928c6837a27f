"""Times that are split over columns, or that start again in each sound file."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timesep import read_events

START = pd.Timestamp("2023-12-31 23:50:00")
WITHIN = np.tile((0.3 + 0.7313 * np.arange(40)).round(4), 3)
FILE = np.repeat([0, 1, 2], 40)
TRUE = 300 * FILE + WITHIN
DATES, STARTS = (START + pd.to_timedelta(np.round(seconds * 1e6), "us") for seconds in (TRUE, 300 * FILE))
MICROS = DATES.second * 10**6 + DATES.microsecond
UNIX = (DATES - pd.Timestamp(0)) // pd.Timedelta(seconds=1)
YMD = {"year": DATES.year, "month": DATES.month, "day": DATES.day}
HMS = {"hour": DATES.hour, "minute": DATES.minute, "second": MICROS / 1e6}


def read(columns, order=slice(None), path="events.csv", **options):
    pd.DataFrame(columns).iloc[order].to_csv(path, index=False)
    return read_events(path, **options)


def error(events, order=slice(None)):
    return np.abs((events.dates() - DATES.to_numpy()[order]) / np.timedelta64(1, "s")).max()


DATED = {
    "names": {"Datei": STARTS.strftime("hydro_%Y%m%d_%H%M%S.flac"), "Zeit (s)": WITHIN},
    "paths": {"where": STARTS.strftime(r"D:\2019\77.%y%m%d%H%M%S.wav"), "onset": WITHIN},
    "names without endings": {"clip": STARTS.strftime("A_%Y%m%dT%H%M%SZ"), "start_ms": 1000 * WITHIN},
    "running times and offsets": {
        "time": 30 * FILE + WITHIN,
        "File": STARTS.strftime("%Y%m%d_%H%M%S.WAV"),
        "File Offset (s)": WITHIN.round(3),
    },
    "starts of files": {"Aufnahme": STARTS.strftime("%d.%m.%Y %H:%M:%S"), "Sekunden": WITHIN},
    "starts named as times": {"datetime": STARTS, "offset_s": WITHIN},
    "own dates": {"time": WITHIN, "file": FILE, "timestamp": DATES},
    "calendar": YMD | HMS,
    "German": dict(zip(["Jahr", "Monat", "Tag", "Stunde", "Minute", "Sekunde"], (YMD | HMS).values(), strict=True)),
    "French": {"date": DATES.strftime("%d/%m/%Y")}
    | dict(zip(["heure", "minute", "seconde"], HMS.values(), strict=True)),
    "letters": dict(zip(["yyyy", "MM", "dd", "hh", "mm", "ss"], (YMD | HMS).values(), strict=True)),
    "day of year": {"yr": DATES.year % 100, "doy": DATES.day_of_year} | HMS,
    "down to microseconds": YMD | HMS | {"second": DATES.second, "ms": MICROS // 1000 % 1000, "us": MICROS % 1000},
    "clock and seconds": {"date": DATES.date, "time": DATES.strftime("%H:%M"), "sec": MICROS / 1e6},
    "days as Excel counts them": {"date": UNIX // 86400 + 25569} | HMS,
    "days as digits": {"date": DATES.strftime("%Y%m%d"), "time": DATES.strftime("%H:%M:%S.%f")},
    "starts as Excel counts them": {"recording start": (UNIX - UNIX % 300) / 86400 + 25569, "seconds": WITHIN},
    "pod dates": {"Minute": DATES.strftime("%d/%m/%Y %H:%M"), "microsec": MICROS},
    "pod numbers": {"Time.Mn": "1/1/2000 00:00", "Mn": UNIX // 60 + 25569 * 1440, "MuSec": MICROS},
    "days under any name": {"Päivä": DATES.strftime("%d.%m.%Y"), "time": DATES.strftime("%H:%M:%S.%f")},
    "counted days under any name": {"Survey day": UNIX // 86400 + 25569} | HMS,
    "Swedish": dict(zip(["År", "Månad", "Dag", "Timme", "Minut", "Sekund"], (YMD | HMS).values(), strict=True)),
    "Italian": {"Data": DATES.date} | dict(zip(["Ore", "Minuti", "Secondi"], HMS.values(), strict=True)),
    "Julian days": {"Year": DATES.year, "Julian Day": DATES.day_of_year} | HMS,
    "digits alone": {"timestamp": DATES.strftime("%Y%m%d%H%M%S"), "usec": DATES.microsecond},
    "clock as digits": {"date": DATES.strftime("%Y%m%d"), "hhmmss": DATES.strftime("%H%M%S.%f")},
    "a zone in the header": {"Time (UTC +5:30)": DATES + pd.Timedelta(minutes=330), "x": 1},
    "one column with spaces": {"Local time": DATES},
    "timeval": {"tv_sec": UNIX, "tv_usec": DATES.microsecond},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("columns", DATED.values(), ids=DATED)
def test_the_columns_together_give_each_event_its_date(columns):
    assert error(read(columns)) < 2e-6


@pytest.mark.parametrize("name", ["names", "starts of files", "own dates", "calendar"])
@given(seed=st.integers(0, 999))
def test_the_order_of_the_rows_changes_no_date(name, seed):
    order = np.random.default_rng(seed).permutation(len(TRUE))
    assert error(read(DATED[name], order), order) < 2e-6


@pytest.mark.parametrize("name", ["names", "starts of files", "calendar", "pod dates", "pod numbers"])
def test_the_zone_applies_to_the_whole_time(name):
    assert error(read(DATED[name], zone="+01:00")) == pytest.approx(3600, abs=2e-6)


def test_rounded_dates_place_the_files_and_the_times_keep_their_intervals():
    events = read({"start": WITHIN, "when": DATES.floor("s")})
    assert error(events) < 0.05
    np.testing.assert_allclose(np.diff(events.times.reshape(3, -1)), 0.7313, atol=1e-9)


def test_sample_counts_that_start_again_refine_their_dates():
    events = read({"sample": np.round(WITHIN * 96000).astype(int), "date": DATES.floor("ms")})
    assert error(events) < 1e-3
    np.testing.assert_allclose(np.diff(events.times.reshape(3, -1)), 0.7313, atol=2e-5)
    with pytest.raises(ValueError, match=r"starts again.*--rate"):
        read({"sample": np.round(WITHIN * 96000).astype(int), "file": DATED["names"]["Datei"]})


@pytest.mark.filterwarnings("ignore:.*midnight")
@pytest.mark.parametrize("columns", [HMS, {"start": WITHIN, "clock time": DATES.strftime("%H:%M:%S.%f")}])
def test_times_of_day_give_one_clock_without_a_date(columns):
    np.testing.assert_allclose(read(columns).times, 85800 + TRUE, rtol=0, atol=1e-6)


@pytest.mark.parametrize("files", [{"recording": FILE}, {"Файл": FILE}, {"x": [f"take {n}.aif" for n in FILE]}])
def test_undated_files_are_each_taken_on_their_own(files):
    with pytest.warns(UserWarning, match="start again in each file"):
        np.testing.assert_allclose(read({"time": WITHIN} | files).times, 100 * FILE + WITHIN)


def test_times_that_fall_back_with_no_file_named_are_reported():
    with pytest.warns(UserWarning, match="fall back at row 42"):
        read({"time": WITHIN})


def test_files_of_two_recorders_are_not_laid_on_top_of_each_other():
    with pytest.raises(ValueError, match="overlap"):
        read({"time": WITHIN, "file": [f"{n}.231231235000.wav" for n in FILE]})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "others",
    [
        {"file": DATED["names"]["Datei"]},
        {"file": [f"click{n}.wav" for n in range(120)]},
        {"date": "01/02/2024", "analysed": DATES[::-1]},
        {"time_min": TRUE / 60},
        {"ms": 3, "minute": TRUE // 60},
    ],
)
def test_times_that_run_on_are_left_alone(others):
    np.testing.assert_allclose(read({"time_s": TRUE} | others).times, TRUE)


def test_a_bad_part_is_named_and_a_total_is_passed_over(write):
    rows = "hour,minute,second,note\n1,2,30.5,a\n1,2,31.5,b\n"
    with pytest.raises(ValueError, match="row 4 has nothing in column 'second'"):
        read_events(write(rows + "1,3,,c\n"))
    with pytest.warns(UserWarning, match="summary"):
        assert read_events(write(rows + "2,4,62,Total\n")).times.tolist() == [3750.5, 3751.5]
    with pytest.raises(ValueError, match="--decimal"):
        read_events(write("sec;usec\n5;300.250\n6;31.300\n"))


def test_a_soundtraps_list_gives_its_clicks_and_not_its_reports(write):
    rows = ["1700000000,5,E,1", "1700000000,250000,D,1", "1700000001,9,D,0", "1700000001,2500000,D,1"]
    events = read_events(write("\n".join(["rtime,mticks,report,state", *rows]), "a.bcl"))
    assert (events.times.tolist(), events.origin) == ([0.25, 3.5], np.datetime64(1700000000, "s"))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (
            {"date": DATES.date, "tunti": DATES.hour, "min": DATES.minute, "s": MICROS / 1e6},
            "'tunti' may hold the hour",
        ),
        ({"h": DATES.hour, "perc": DATES.minute, "s": MICROS / 1e6}, "'perc' may hold the minute"),
        ({"year": DATES.year, "yday0": DATES.day_of_year} | HMS, "'yday0' may hold the day"),
        ({"date": DATES.date, "time": DATES.strftime("%H%M%S.%f")}, "name it 'hhmmss'"),
    ],
)
def test_a_time_that_may_lack_a_part_is_refused(columns, message):
    with pytest.raises(ValueError, match=message):
        read(columns)


def test_a_date_in_digits_keeps_its_fraction():
    precision = 2e-6 if np.finfo(np.longdouble).nmant >= 63 else 4e-3
    assert error(read({"time": DATES.strftime("%Y%m%d%H%M%S.%f")})) < precision


def test_the_day_of_a_deployment_is_not_that_of_its_events():
    with pytest.warns(UserWarning, match="midnight"):
        events = read({"deployed": "2023-12-31", "time": DATES.strftime("%H:%M:%S.%f")})
    np.testing.assert_allclose(events.times, 85800 + TRUE, rtol=0, atol=1e-6)


def test_numbered_days_are_added_to_their_times(write):
    assert read_events(write("day,time\n7,10:00:00.5\n9,10:00:01\n")).times.tolist() == [36000.5, 2 * 86400 + 36001]
