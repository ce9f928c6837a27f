from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from timesep import read_events
from timesep.io import event_table, write_table


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.create_chartsheet("chart").add_chart(openpyxl.chart.BarChart())
    book.save("events.xlsx")
    return "events.xlsx"


def test_a_workbook_is_read_past_notes_titles_and_empty_rows():
    rows = [[], [None, "Survey 12"], [None, "Time (ms)", "Bearing"], [None, 500, 10], [], [None, " 1750,5", "−20"]]
    events = read_events(workbook(notes=[["Exported", datetime(2021, 6, 10)]], clicks=rows))
    assert events.times.tolist() == [0.5, 1.7505]
    assert events.features["Bearing_deg"].tolist() == [10, -20]
    assert list(event_table(events)) == ["Time (ms)", "Bearing"]


def test_a_workbooks_cells_go_back_out_as_they_looked():
    write_table(
        event_table(read_events(workbook(a=[["time", "id", "code"], [0.5, 7, "007"], [1, None, "x"]]))), "a.csv"
    )
    assert Path("a.csv").read_text() == "time,id,code\n0.5,7,007\n1.0,,x\n"


def test_a_workbook_with_two_tables_asks_which():
    path = workbook(monday=[["time"], [1.5]], tuesday=[["time"], [2.5]])
    with pytest.raises(ValueError, match=r"monday.*tuesday.*--sheet"):
        read_events(path)
    assert read_events(path, sheet="Tuesday").times.tolist() == [2.5]
    with pytest.raises(ValueError, match="no sheet 'friday'"):
        read_events(path, sheet="friday")


def test_dates_in_a_workbook_are_not_rounded_to_milliseconds():
    dates = [datetime(2021, 6, 10, 3, 4, 5, 123456), datetime(2021, 6, 10, 23, 59, 59, 999700), datetime(2021, 6, 11)]
    read = read_events(workbook(clicks=[["time"], *([date] for date in dates)])).dates()
    assert np.abs(read - np.array(dates, "M8[ns]")).max() <= np.timedelta64(2, "us")


def test_a_date_and_a_time_of_day_in_a_workbook_are_joined():
    path = workbook(clicks=[["Date", "Time"], [datetime(2021, 6, 10), time(3, 4, 5, 250000)]])
    assert read_events(path).dates()[0] == np.datetime64("2021-06-10T03:04:05.25")


def test_parquet_keeps_zones_nanoseconds_and_its_index():
    dates = pd.to_datetime([1623285001_000000001, 1623285002_500000002], utc=True).tz_convert("Asia/Kolkata")
    pd.DataFrame({"amp": pd.array([1, None], "Int64")}, dates.rename("time")).to_parquet("events.parquet")
    events = read_events("events.parquet")
    assert events.dates().tolist() == [1623285001_000000001, 1623285002_500000002]
    np.testing.assert_array_equal(events.features["amp"], [1, np.nan])


@pytest.mark.parametrize("shape", [(3,), (3, 1)])
@pytest.mark.parametrize("names", [None, ["UTCTime", "RF", "PulseWidth", "AOA", "PA"]])
def test_pulses_of_the_turing_challenge(shape, names):
    with pytest.importorskip("h5py").File("pulses.h5", "w") as file:
        file["data"] = np.array([[100, 9400, 1, 30, -80], [350, 9400, 1, 31, -81], [600, 3000, 2, -5, -60]], "f4")
        file["labels"] = np.array([0, 0, 1], "i1").reshape(shape)
        if names:
            file["metadata/feature_names"] = np.array(names, "S")
    events = read_events("pulses.h5")
    assert events.times.tolist() == [100e-6, 350e-6, 600e-6]
    assert list(events.features) == ["frequency_mhz", "pulse_width_us", "aoa_deg", "amplitude_db"]
    assert event_table(events)["labels"].tolist() == [0, 0, 1]


def test_npy_times_and_spikes(write):
    np.save("times.npy", np.array([0.5, 1.75], ">f8"))
    assert read_events("times.npy").times.tolist() == [0.5, 1.75]
    np.save("spike_times.npy", np.array([[45000], [15000]], np.uint64))
    write("raise SystemExit\nsample_rate = 30000.\n", "params.py")
    assert read_events("spike_times.npy").times.tolist() == [1.5, 0.5]


def test_a_pickle_is_never_loaded():
    np.save("times.npy", np.array([0.5, None]))
    with pytest.raises(ValueError, match="cannot be read as a NumPy array"):
        read_events("times.npy")


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "h5", "npy", "sqlite3", "pgdf", "pgdx", "wav", "FP3"])
def test_a_file_that_is_not_what_its_name_says_is_refused_by_name(write, suffix):
    if suffix == "h5":
        pytest.importorskip("h5py")
    with pytest.raises(ValueError, match=f"events.{suffix}: it "):
        read_events(write("time\n1.5\n" * 30, f"events.{suffix}"))


@pytest.mark.parametrize("rate", ["2.500003e+04", "2.500003E4", "25000.03  # Hz"])
def test_a_sorters_rate_may_have_an_exponent(write, rate):
    np.save("spike_times.npy", np.array([2_500_003]))
    write(f"sample_rate = {rate}\r\nhp_filtered = False", "params.py")
    assert read_events("spike_times.npy").times == pytest.approx([100], abs=1e-9)


def pod_file(header, records):
    start = (datetime(2023, 3, 4, 5, 6) - datetime(1899, 12, 30)) // timedelta(minutes=1)
    return (bytes(256) + start.to_bytes(4)).ljust(header, b"\0") + b"".join(map(bytes, records))


@pytest.mark.parametrize(
    ("suffix", "header", "size"), [("CP1", 360, 10), ("CP3", 720, 40), ("FP1", 1024, 16), ("fp3", 1024, 16)]
)
def test_a_pods_clicks_are_timed_within_their_minutes(write, suffix, header, size):
    def click(seconds, level):
        record = bytearray(round(seconds / 5e-6).to_bytes(3).ljust(size, b"\0"))
        record[10 if size == 16 else 7] = level
        return [[249, *bytes(14), 7], record, [250, *bytes(15)]] if size == 16 else [record]

    minute = [254, *bytes(15)] if size == 16 else [*bytes(size - 1), 254]
    records = [minute, *click(0.25, 30), minute, minute, *click(59.999995, 90), minute, [255] * size, [1, 2, 3]]
    events = read_events(write(pod_file(header, records), f"a.{suffix}"), zone="+01:00")
    np.testing.assert_allclose(events.times, [0.25, 179.999995], rtol=0, atol=1e-9)
    assert (events.origin, events.effort.tolist()) == (np.datetime64("2023-03-04T04:06"), [[0, 240]])
    assert events.features["amplitude"].tolist() == [30, 90]
