from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import timesep
from timesep import Events, report, simulate


@pytest.fixture(scope="module")
def result():
    mixture = simulate.with_features(simulate.with_echoes(simulate.whales(2, 120, seed=3), seed=3), seed=3)
    order = np.random.default_rng(0).permutation(len(mixture.times))
    return timesep.separate(mixture.times[order], features={name: v[order] for name, v in mixture.features.items()})


def test_trains_agree_with_a_plain_grouping(result):
    events = result.to_frame().sort_values("time")
    events["interval"] = events.groupby("train")["time"].diff()
    groups, table = events.groupby("train"), report.trains(result)
    expected = {"start": groups["time"].min(), "end": groups["time"].max(), "events": groups.size()}
    expected |= {f"{name}_interval": groups["interval"].agg(name) for name in ("median", "mean", "std")}
    expected["mean_amplitude_db"] = groups["amplitude_db"].mean()
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values.to_numpy(float), rtol=1e-5, err_msg=name)
    assert table["echoes"].sum() == (result.train_labels[result.echo_of[result.echo_of >= 0]] >= 0).sum() > 0


def test_echoes_point_to_rows_even_where_rows_are_not_events(result, write):
    rows = "".join(f"{n}\t{view}\t{time!r}\n" for n, time in enumerate(result.times.tolist()) for view in "WS")
    table = report.labelled(result, timesep.read_events(write("Selection\tView\tBegin Time (s)\n" + rows)))
    assert table["source"].fillna(-1).tolist() == result.labels.repeat(2).tolist()
    assert table["echo_of"].fillna(-2).tolist() == (2 * result.echo_of).repeat(2).tolist()


def test_not_recording_is_not_zero():
    times = np.arange(1, 50, 0.5)
    events = Events(times, origin=np.datetime64("2021-06-10T00:30:10"), effort=np.array([[0, 50], [140, 180.5]]))
    table = report.counts(timesep.separate(times), events, 60)
    assert table["start_utc"].tolist() == [f"2021-06-10T00:3{minute}:00Z" for minute in range(4)]
    assert table["effort"].tolist() == [50, 0, 30, 10.5]
    assert table["best"].tolist() == [1, pd.NA, 0, 0]
    assert table["events"].tolist() == [len(times), pd.NA, 0, 0]


def test_counts_of_dates_cover_every_event_and_claim_no_effort():
    dates = np.datetime64("2021-06-10T00:30:30") + np.arange(0, 30_001, 500).astype("m8[ms]")
    table = report.counts(timesep.separate(dates))
    assert (table["events"].tolist(), table["best"].tolist()) == ([60, 1], [1, 1])
    assert table["effort"].isna().all()


def test_doubtful_stretches_cover_the_low_confidence_with_the_worst_first(result):
    first, second = (result.times > 20) & (result.times < 25), (result.times > 70) & (result.times < 90)
    table = report.doubtful(replace(result, confidence=np.where(first | second, 0.4, 1).astype(np.float32)))
    np.testing.assert_allclose(table[["start", "end"]], [[70, 90], [20, 25]], atol=4)


def test_events_of_another_result_are_refused(result):
    with pytest.raises(ValueError, match="3 events"):
        report.trains(result, Events(np.arange(3.0)))


@pytest.mark.parametrize("dated", [False, True])
def test_the_picture_shows_each_sources_intervals(two_trains, dated):
    times = np.datetime64("2021-06-10") + (two_trains[0] * 1e6).astype("m8[us]") if dated else two_trains[0]
    ax = timesep.plot.separation(timesep.separate(times, features={"$x^$": two_trains[1]}))
    assert [np.nanmedian(line.get_ydata()).round(1) for line in ax.lines] == [0.7, 1.1]
    assert len({line.get_color() for line in ax.lines}) == 2
    timesep.plot.separation(timesep.separate(times, features={"$x^$": two_trains[1]}), ax, feature="$x^$")
    ax.figure.canvas.draw()
    plt.close(ax.figure)
