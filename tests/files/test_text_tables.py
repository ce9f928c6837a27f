import os
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from timesep import read_events
from timesep.io import event_table, write_table

TIMES, LEVELS = [0.5, 1.75, 1003.0], [120.5, -3.25, 7.0]
PLAIN = "time,amp,note\n0.5,120.5,café\n1.75,-3.25,b\n1003,7,c\n"
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")
SAVED = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.strip(),
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16 tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "cp1252": PLAIN.encode("cp1252"),
    "semicolons": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "bars": PLAIN.replace(",", "|"),
    "aligned": "  time    amp  note\n   0.5  120.5  café\n  1.75  -3.25  b\n  1003      7  c\n",
    "spaces after commas": PLAIN.replace(",", ", "),
    "title": "Survey 12, leg 3\nDate,2021-06-10\n\n" + PLAIN,
    "padded title": "Survey 12,,\n,,\n" + PLAIN,
    "comments": "# Time: 12:00\n" + PLAIN.replace("1.75", "# a pause\n1.75"),
    "numpy header": "# " + PLAIN,
    "empty rows": PLAIN.replace("1.75", "\n,,\n  \n1.75") + ",,\n\n",
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "units row": PLAIN.replace("note\n", "note\n(s),dB,\n"),
    "two header rows": "Clicks,,Notes\n" + PLAIN,
    "repeated header": PLAIN.replace("1.75", "time,amp,note\n1.75"),
    "case and spaces": PLAIN.replace("time,amp", " TIME (S) ,Amp "),
    "quoted decimal commas": 'time,amp,note\n"0,5","120,5",café\n"1,75","-3,25",b\n"1.003,0",7,c\n',
    "thousands": PLAIN.replace("1003", '"1,003"'),
    "thin spaces": SEMICOLONS.replace("1003", "1\u202f003"),
    "typeset minus": PLAIN.replace("-", "−"),
    "accountant's minus": PLAIN.replace("-3.25", "(3.25)"),
    "units in cells": "time,amp,note\n500 ms,120.5 dB,café\n1750 ms,-3.25 dB,b\n1003000 ms,7 dB,c\n",
    "R row names": '"time","amp","note"\n"1",0.5,120.5,"café"\n"2",1.75,-3.25,"b"\n"3",1003,7,"c"\n',
    "stray quotes": PLAIN.replace(",", "\t").replace("\tb", '\t"').replace("\tc\n", '\t"\n'),
    "line break in a note": PLAIN.replace(",b", ',"b\n9,9,9"'),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(write, content):
    with warnings.catch_warnings(action="error"):
        events = read_events(write(content))
    assert events.times.tolist() == TIMES
    assert [values.tolist() for values in events.features.values()] == [LEVELS]
    assert event_table(events)["note"][0] == "café"


@pytest.mark.parametrize("content", ["time\n0.5\n1.75\n1003\n", "time\n0,5\n1,75\n1003\n", "0.5\n1.75\n1003"])
def test_one_column_needs_no_separator_or_header(write, content):
    assert read_events(write(content)).times.tolist() == TIMES


@pytest.mark.parametrize("note", ["Faë Fölü-Loçgävî", "👩\u200d🔧 ✅", "肯粱爵减", "−"])
def test_valid_utf8_is_never_taken_for_another_encoding(write, note):
    table = "time,note\n" + "".join(f"{row}.5,{note}\n" for row in range(20))
    assert set(event_table(read_events(write(table)))["note"]) == {note}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_signs_in_a_header_read_alike_in_any_usual_encoding(write, encoding):
    events = read_events(write("TOA (µs),Azimuth (°),site\n500,3,São Tomé\n1750,4,Vík\n".encode(encoding)))
    assert (events.times.tolist(), list(events.features)) == ([0.0005, 0.00175], ["Azimuth (°)_deg"])
    assert event_table(events)["site"].tolist() == ["São Tomé", "Vík"]


@pytest.mark.parametrize(("encoding", "note"), [("cp1251", "кашалот"), ("shift_jis", "マッコウ"), ("utf-16-le", "é")])
def test_other_encodings_are_given_by_name(write, encoding, note):
    events = read_events(write(f"time,note\n0.5,{note}\n".encode(encoding)), encoding=encoding)
    assert event_table(events)["note"].tolist() == [note]


@pytest.mark.parametrize("name", ["timestamp", "time", "click_time", "Onset", "EVENTTIME", "start"])
@pytest.mark.filterwarnings("ignore:.*since 1970")
def test_a_plural_header_reads_as_the_singular(write, name):
    events = read_events(write(f"{name}s,bearings\n1623596645250,200\n1623596646000,201\n"))
    assert (events.times.tolist(), list(events.features)) == ([0.25, 1], ["bearings_deg"])
    assert read_events(write(f"{name}s\n300\n900\n"), rate=600).times.tolist() == [0.5, 1.5]


def test_a_comma_that_may_mark_thousands_is_not_read_silently(write):
    with pytest.warns(UserWarning, match="--decimal"):
        assert read_events(write("time\n1,250\n2,500\n")).times.tolist() == [1.25, 2.5]


def test_a_row_of_totals_is_kept_but_is_no_event(write):
    with pytest.warns(UserWarning, match="row 5 .'Total'"):
        events = read_events(write(PLAIN + "1005.25,124.25,Total\n"))
    assert events.times.tolist() == TIMES
    assert events.rows.tolist() == [0, 1, 2, -1]


@pytest.mark.filterwarnings("ignore:row .* summary")
@pytest.mark.parametrize(
    ("second", "last", "name"),
    [(3.1, "9.1,Total", "bearing_rad"), (-999, "1,", "bearing_rad"), (-999, "7,", "bearing_deg")],
)
def test_neither_a_total_nor_a_placeholder_turns_radians_into_degrees(write, second, last, name):
    events = read_events(write(f"time,bearing,note\n0.5,3,\n1.5,{second},\n2.5,{last}\n"))
    assert list(events.features) == [name]


@pytest.mark.parametrize(
    ("written", "note"),
    [('"a\tb"', "a\tb"), ('"a\nb"', "a\nb"), ('"a ""b"""', 'a "b"'), ('5" x', '5" x'), ('"open', '"open')],
)
def test_quotes_between_tabs_count_only_if_they_close(write, written, note):
    events = read_events(write(f"time\tnote\n0.5\t{written}\n1.5\tc\n"))
    assert event_table(events)["note"].tolist() == [note, "c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "choose one of 'a', 'b' with --time"),
        ("File\tMinute\tnote\na\t21/12/2023 13:50\t\n", "choose one of 'File', 'Minute'"),
        ("ici\n0.5\n0.6\n", "choose one of 'ici' with --time"),
        ("0,5\n1,75\n", "decimal commas"),
        ("time,timestamp\n1,5\n2,9\n3,11\n", "give different times; choose one with --time"),
        ("time,time\n1,5\n", "2 columns are named 'time'"),
        ("time\n950\n1,234\n", "give --decimal"),
        ("time;x\n950;a\n1.234;b\n", "give --decimal"),
        ("time\n01/02/2024 10:00:00\n", "--day-first or --month-first"),
        ("time\n21-06-13 23:59:59\n21-06-14 00:00:01\n", "may have its year first"),
        ("time\n2024-01-02 10:00:00Z\n2024-01-02 10:00:01\n", "--zone"),
        ("time\n2024-01-02 10:00:00\n2024-13-02 10:00:01\n", "row 3 has '2024-13-02 10:00:01'"),
        ("time\n2024-01-02 10:00:00\n9024-01-02 10:00:01\n", "row 3 has '9024"),
        ("time\n2024-01-02 10:00:00\n2024\n", "row 3 has '2024'"),
        ("time\n1\nNaN\n", "row 3 has 'NaN' in column 'time'"),
        ("time\n1\n\ninf\n", "row 4 has 'inf'"),
        ("time\n#DIV/0!\n1\n", "row 2 has '#DIV/0!'"),
        ("title\n\ntime,amp\n1,2\n,3\n", "row 5 has nothing"),
        ("time,amp\n0,5,120\n1,75,121\n", "row 2 has 3 cells, and the header 2"),
        ("time,amp\n" + "1,2\n" * 300 + "1,2,3\n", "line 302"),
        ('time,note\n1,"open\n2,b\n', "quotes"),
        ("time\n1 s\n2 ms\n", "mixes the units"),
        ("time\n1\n2\0\0\0", "damaged|no text table"),
        ("", "it is empty"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(write, content, message):
    with pytest.raises(ValueError, match=f"events.csv: .*({message})"):
        read_events(write(content))


@pytest.mark.parametrize(
    ("content", "options", "times"),
    [
        ("a,B b\n1,2\n3,4\n", {"time": "b_b"}, [2, 4]),
        ("7,2.5\n9,4\n", {"time": "2"}, [2.5, 4]),
        ("time\n950\n1,234\n", {"decimal": "."}, [950, 1234]),
        ("time\n950\n1,234\n", {"decimal": ","}, [950, 1.234]),
        ("time\n1.000\n2.500\n", {}, [1, 2.5]),
        ("time_ms\n500\n1750\n", {}, [0.5, 1.75]),
        ("TOA (µs),PW\n500,1\n1750,1\n", {}, [0.0005, 0.00175]),
        ("toa\n500\n1750\n", {"unit": "ns"}, [5e-7, 1.75e-6]),
        ("startSample\n24000\n3000000000\n", {"rate": 48000}, [0.5, 62500]),
        ("start,time\n0,1.5\n0,2.5\n", {}, [1.5, 2.5]),
        ("time,channel\n1,1\n1.1,2\n2,1\n", {"channel": 1}, [1, 2]),
        ("time\n12:30.5\n75:00.0\n", {}, [750.5, 4500]),
        ("time\n11:59:59.5 AM\n12:00:01 PM\n", {}, [43199.5, 43201]),
        ("time\n", {}, []),
    ],
)
def test_times_come_out_in_seconds(write, content, options, times):
    events = read_events(write(content), **options)
    assert (events.times.tolist(), events.unit) == (times, "s")


@pytest.mark.parametrize(("name", "unit"), [("sample", "samples"), ("ToA", "units"), ("time", "units")])
def test_a_unit_is_not_guessed_silently(write, name, unit):
    with pytest.warns(UserWarning, match="--rate"):
        events = read_events(write(f"{name}\n24000\n72000\n120000\n"))
    assert (events.times[0], events.unit) == (24000, unit)


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("2021-06-13T15:04:05.25Z", "2021-06-13T15:04:06Z", {}),
        ("2021-06-13 15:04:05.250", "2021-06-13 15:04:06", {}),
        ("2021-06-13 17:04:05.25+02:00", "2021-06-13 17:04:06+02:00", {}),
        ("2021-06-13T20:34:05.25+05:30", "2021-06-13T11:04:06-0400", {}),
        ("2021-06-13 17:04:05.25", "2021-06-13 17:04:06", {"zone": "Europe/Oslo"}),
        ("2021-06-13 12:04:05.25", "2021-06-13 12:04:06", {"zone": "-03:00"}),
        ("2021/06/13 15:04:05.25 UTC", "2021/06/13 15:04:06 UTC", {}),
        ("13/06/2021 15:04:05.25", "13/06/2021 15:04:06", {}),
        ("6/13/21 3:04:05.25 PM", "6/13/21 3:04:06 PM", {}),
        ("13.06.2021 15:04:05,25", "13.06.2021 15:04:06", {}),
        ("13-Jun-2021 15:04:05.25", "June 13, 2021 15:04:06", {}),
        ("20210613_150405.25", "20210613T150406", {}),
        ("2021-Jun-13 15:04:05.25", " 13 June 2021  15:04:06 ", {}),
        ("2021-06-13 17:04:05.25+02", "2021-06-13 10:04:06 UTC-5", {}),
        ("1623596645.25", "1623596646", {}),
        ("1623596645250", "1623596646000", {}),
        ("1623596645250000000", "1623596646000000000", {}),
    ],
)
def test_dates_in_any_spelling_give_the_same_instants(write, first, second, options):
    events = read_events(write(f"timestamp;note\n{first};a\n{second};b\n"), **options)
    assert events.dates().tolist() == [1623596645_250000000, 1623596646_000000000]


def test_day_order_is_one_for_the_whole_column(write):
    path = write("date,time\n01/02/2024,23:59:59.5\n02/02/2024,00:00:01\n")
    assert read_events(path, day_first=True).times.tolist() == [0.5, 2.0]
    assert read_events(path, day_first=False).origin == np.datetime64("2024-01-02T23:59:59")


@pytest.mark.parametrize("offset", ["+5.5", "+5:30", "+530", "+5.30"])
def test_a_zone_in_a_header_keeps_its_half_hour(write, offset):
    assert read_events(write(f"Time (UTC{offset})\n2021-06-13 17:30:00.5\n")).origin == np.datetime64("2021-06-13T12")


@pytest.mark.parametrize("offset", ["+02:00", "-03:00", "Z"])
def test_a_day_that_is_written_as_its_midnight_stays_that_day(write, offset):
    path = write(f"date,time\n2021-06-13T00:00:00{offset},12:00:01.5\n2021-06-14T00:00:00{offset},12:00:02.5\n")
    assert read_events(path).dates().astype("M8[D]").astype(str).tolist() == ["2021-06-13", "2021-06-14"]


def test_a_time_that_no_date_can_hold_gets_no_false_date(write):
    dates = read_events(write("time\n1.5\n9999999999.5\n"), start="2021-06-10 03:00").dates()
    assert np.isnat(dates).tolist() == [False, True]


def test_a_warning_points_at_the_users_own_call(write):
    with pytest.warns(UserWarning, match="--decimal") as caught:
        read_events(write("time\n1,250\n2,500\n"))
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize(("days", "epoch"), [("44360.5", 25569), ("738320.5", 719529)])
def test_days_as_excel_and_matlab_count_them(write, days, epoch):
    with pytest.warns(UserWarning, match="--unit"):
        events = read_events(write(f"datetime\n{days}\n"))
    assert events.dates()[0] == np.datetime64(int((float(days) - epoch) * 86400), "s")
    local = read_events(write(f"datetime\n{days}\n"), unit="days", zone="America/Halifax")
    assert local.dates()[0] == events.dates()[0] + np.timedelta64(3, "h")


def test_days_and_seconds_of_the_day_are_not_told_apart_by_a_guess(write):
    with pytest.warns(UserWarning, match="--unit"):
        assert read_events(write("time\n44360.50001\n44360.50002\n")).unit == "units"
    assert read_events(write("time\n44360.5\n")).times.tolist() == [44360.5]
    assert read_events(write("time\n44360.5\n"), unit="days").origin == np.datetime64("2021-06-13T12")


def test_a_column_of_milliseconds_completes_whole_seconds(write):
    assert read_events(write("date,time,ms\n2021-06-13,12:00:01,250\n2021-06-13,12:00:02,0\n")).times.tolist() == [
        0.25,
        1,
    ]


def test_times_of_day_pass_midnight(write):
    with pytest.warns(UserWarning, match="midnight"):
        assert np.diff(read_events(write("time\n23:59:58\n23:59:59.5\n00:00:01\n")).times).tolist() == [1.5, 1.5]


def test_the_finest_of_columns_that_agree_is_used(write):
    events = read_events(write("utc,time\n2021-01-01 00:00:00,0.2\n2021-01-01 00:00:00,0.9\n2021-01-01 00:00:01,1.6\n"))
    assert events.times.tolist() == [0.2, 0.9, 1.6]
    events = read_events(write("time,utc\n7.5,2021-01-01T00:00:07.5Z\n9,2021-01-01T00:00:09Z\n"))
    assert (events.times.tolist(), events.origin) == ([7.5, 9], np.datetime64("2021-01-01"))


@given(st.lists(st.integers(0, 10**15), min_size=1, max_size=5), st.sampled_from(["Z", "", "+00:00", "ns", "s"]))
def test_dates_keep_their_nanoseconds(tmp_path_factory, offsets, spelling):
    stamps = [1623596645 * 10**9 + offset for offset in offsets]
    if spelling == "s" and np.finfo(np.longdouble).nmant < 63:
        return
    spell = {"ns": str, "s": lambda ns: f"{ns // 10**9}.{ns % 10**9:09}"}
    cells = map(spell.get(spelling, lambda ns: f"{np.datetime64(ns, 'ns')}{spelling}"), stamps)
    path = tmp_path_factory.getbasetemp() / "nanoseconds.csv"
    path.write_text("\n".join(["timestamp", *cells]))
    assert read_events(path).dates().tolist() == stamps


def test_measurements_are_features_and_identifiers_and_labels_are_not(write):
    used = ["Bearing", "angle2", "Azimuth (°)", "level_db", "Peak Freq (Hz)", "centre_khz", "PW (us)", "pulse_gap_ms"]
    others = ["id", "UID", "source", "label", "true_source", "bearing_id", "freq_class", "level_code", "ici", "train"]
    rows = [["time", *used, *others], [0.5, 200, 1.5, *[3] * 16], [1.5, 10, -1.5, *[4] * 16]]
    events = read_events(write("\n".join(",".join(map(str, row)) for row in rows)))
    assert list(events.features) == ["Bearing_deg", "angle2_rad", "Azimuth (°)_deg", *used[3:]]
    assert list(events.columns.values()) == ["time", *used]


def test_features_can_be_chosen(write):
    path = write("time,bearing_deg,my score,note\n0.5,10,1,a\n1.5,NA,2,b\n")
    assert list(read_events(path, features=["My_Score"]).features) == ["my score"]
    assert read_events(path, features=[]).features == {}
    assert np.isnan(read_events(path).features["bearing_deg"][1])
    with pytest.raises(ValueError, match="'note' holds no numbers"):
        read_events(path, features=["note"])
    with pytest.raises(ValueError, match="no column 'depth'; the columns are 'time'"):
        read_events(path, features=["depth"])


def test_a_bad_cell_in_a_feature_is_named_and_skipped(write):
    with pytest.warns(UserWarning, match="row 3 has 'loud' in column 'amp'"):
        events = read_events(write("time,amp\n0.5,1\n1.5,loud\n2.5,3\n"))
    np.testing.assert_array_equal(events.features["amp"], [1, np.nan, 3])


@pytest.mark.parametrize(
    "option", [{"unit": "weeks"}, {"rate": 0}, {"zone": "Mars"}, {"features": "amp"}, {"encoding": "x"}]
)
def test_an_impossible_option_is_named(write, option):
    with pytest.raises(ValueError, match=f"^{next(iter(option))} is"):
        read_events(write(PLAIN), **option)


def test_a_long_table_may_hold_surprises_far_down(write):
    dates = np.datetime64("2021-10-31", "ms") + np.random.default_rng(0).integers(1, 2000, 18_000).cumsum().astype(
        "m8[ms]"
    )
    texts = [text.rstrip("0").rstrip(".") if n % 3 else text for n, text in enumerate(dates.astype(str))]
    rows = [f"{text}Z,{n},a" for n, text in enumerate(texts)]
    rows[-2:] = ["  ", f"{dates[-2] + np.timedelta64(2, 'h')}+02:00,−5,café", f"{texts[-1]}Z,NA,b"]
    path = write("\n".join(["time,amp,note", *rows]).encode())
    events = read_events(path)
    assert (events.dates() == dates).all()
    np.testing.assert_array_equal(events.features["amp"][-3:], [17_997, -5, np.nan])
    assert event_table(events)["note"].tolist()[-2:] == ["café", "b"]
    os.utime(path, (0, 0))
    with pytest.raises(ValueError, match="has changed"):
        event_table(events)


def test_events_pickle_with_their_rows(write):
    events = pickle.loads(pickle.dumps(read_events(write("time,id\n1.50,007\n"))))
    assert event_table(events).to_numpy().tolist() == [["1.50", "007"]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("row", [0, 39_999])
def test_one_letter_anywhere_in_a_long_table_shows_its_encoding(write, encoding, row):
    rows = "".join(f"{n}.5,{'Vík' if n == row else 'sea'}\n" for n in range(40_000))
    assert event_table(read_events(write(f"time,site\n{rows}".encode(encoding))))["site"][row] == "Vík"


def test_a_long_table_is_written_as_one(monkeypatch, tmp_path):
    monkeypatch.setattr("timesep.io._write._ROWS", 2)
    dates = np.array(["2021-06-13T00:00:01", "NaT", "2021-06-13T00:00:02.5"], "M8[ms]")
    frame = pd.DataFrame({"utc": dates, "x": np.float32([0.1, np.nan, 0.1]), "n": pd.array([7, 8, None])})
    write_table(frame.assign(note=["a,b", None, "=1"]), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "utc,x,n,note",
        '2021-06-13T00:00:01.000,0.1,7,"a,b"',
        ",,8,",
        "2021-06-13T00:00:02.500,0.1,,'=1",
    ]


def long_iso_table(write, zone, odd=None):
    dates = np.datetime64("2021-06-10T03:00:00.123456789") + np.arange(12_000) * np.timedelta64(700_000_001, "ns")
    cells = [f"{date}{zone}" for date in dates]
    cells[9000] = odd or cells[9000]
    return write("id,time\n" + "".join(f"7,{cell}\n" for cell in cells)), dates, cells


@pytest.mark.parametrize(
    ("zone", "odd", "hours"),
    [("", None, 1), ("Z", None, 0), ("-03:30", None, -3.5), ("+02:00", "2021-06-10T05:45:00.123465789+03:00", 2)],
)
def test_a_long_column_of_iso_dates_keeps_its_zones_and_its_text(write, zone, odd, hours):
    path, dates, cells = long_iso_table(write, zone, odd)
    events = read_events(path, zone="+01:00")
    assert np.array_equal(events.dates(), dates - np.timedelta64(int(60 * hours), "m"))
    assert event_table(events)["time"].tolist() == cells


@pytest.mark.parametrize("odd", ["2021-06", "now", "2021-13-10T04:45:00.123465789", "9999-06-10T04:45:00.123465789"])
def test_a_bad_cell_in_a_long_column_of_iso_dates_is_named(write, odd):
    with pytest.raises(ValueError, match="row 9002 has"):
        read_events(long_iso_table(write, "", odd)[0])
