import numpy as np

from timesep import simulate


def test_a_passing_group_sweeps_astern_on_a_lattice_with_long_silences():
    whales = simulate.whales(4, 1200, clutter=0.05, seed=1)
    group = simulate.passing(whales, seed=1)
    bearings, levels = group.features["bearing_deg"], group.features["amplitude_db"]
    delays = 96 * np.cos(np.radians(bearings))
    np.testing.assert_allclose(delays, np.rint(delays), atol=1e-9)
    assert np.isin(group.times, whales.times).all()
    assert (group.truth < 0).sum() == (whales.truth < 0).sum()
    for own in (group.truth == source for source in range(4)):
        assert bearings[own][0] < 90 < bearings[own][-1]
        assert np.diff(group.times[own]).max() > 60
        assert np.corrcoef(np.abs(bearings[own] - 90), levels[own])[0, 1] < 0
    assert simulate.passing(whales, seed=1).to_frame().equals(group.to_frame())


def test_no_events_pass_as_none():
    group = simulate.passing(simulate.Mixture(np.empty(0), np.empty(0, np.int64)))
    assert group.to_frame().shape == (0, 4)
