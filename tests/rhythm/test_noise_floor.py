import numpy as np
import pytest

from timesep import rhythm


@pytest.mark.parametrize("expected_pairs", [0.7, 3.0, 20.0, 150.0])
@pytest.mark.parametrize("false_alarm", [0.05, 0.01])
def test_floor_is_the_quantile_of_a_sum_of_random_phasors(expected_pairs, false_alarm):
    rng, trials = np.random.default_rng(0), 20_000
    owner = np.repeat(np.arange(trials), rng.poisson(expected_pairs, trials))
    angles = rng.uniform(0, 2 * np.pi, len(owner))
    sums = np.hypot(np.bincount(owner, np.cos(angles), trials), np.bincount(owner, np.sin(angles), trials))
    assert np.mean(sums > rhythm.noise_floor(expected_pairs, false_alarm)) == pytest.approx(false_alarm, rel=0.25)


def poisson_map(width, phase, periods=12):
    times = np.cumsum(np.random.default_rng(1).exponential(1, 10_000 * periods))
    return rhythm.pri_map(
        times, shortest=2, longest=10, relative_width=width, overlap=1, periods=periods, step=periods, phase=phase
    )


@pytest.mark.parametrize("phase", ["fixed", "restarted"])
@pytest.mark.parametrize(("width", "periods"), [(0.02, 12), (0.08, 12), (0.16, 12), (0.04, 24)])
def test_poisson_events_cross_the_floor_about_as_often_as_asked(phase, width, periods):
    found = poisson_map(width, phase, periods)
    for false_alarm in (0.05, 0.01, 0.001):
        assert 0.4 < np.mean(found.strength > found.floor(false_alarm)) / false_alarm < 1.6


@pytest.mark.parametrize(("width", "least", "most"), [(0.004, 0.02, 0.06), (0.16, 0.2, 1.0)])
def test_published_floor_holds_only_for_narrow_bins(width, least, most):
    found = poisson_map(width, "fixed")
    floor = rhythm.noise_floor(found.widths * found.windows, 0.05)
    assert least < np.mean(found.strength > floor[:, None] + 1e-4) < most


def test_long_windows_raise_no_ridge_out_of_poisson_events():
    times = np.cumsum(np.random.default_rng(2).exponential(1, 300_000))
    found = rhythm.pri_map(times, shortest=0.3, longest=20, step=5000)
    assert np.mean(found.strength > found.floor(0.01), axis=1).max() < 0.1


@pytest.mark.parametrize(("pairs", "false_alarm"), [(-1, 0.05), (np.nan, 0.05), (1, 0), (1, 1), (1, 1e-9)])
def test_impossible_arguments_are_refused(pairs, false_alarm):
    with pytest.raises(ValueError, match="give"):
        rhythm.noise_floor(pairs, false_alarm)
