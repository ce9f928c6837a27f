import json
import pickle

import numpy as np
import pytest
from scipy import signal

import timesep
from timesep import Source, _core, clicks, metrics, report, separate_clicks, simulate, testing

FS = 48000


def judged(scene, result, tolerance=0.002):
    """The shares of true clicks that were found, of those given out that are true, and of those found mislabelled."""
    times, labels = result.times[result.labels >= 0], result.labels[result.labels >= 0]
    gaps = np.abs(scene.times[:, None] - times)
    found = gaps.min(axis=1) < tolerance
    wrong = metrics.error(scene.labels[found], labels[gaps.argmin(axis=1)[found]])
    return found.mean(), (gaps.min(axis=0) < tolerance).mean(), wrong


def relabelled(result):
    return timesep.separate(result.times, features=result.features, parameters=result.parameters)


@pytest.mark.parametrize(
    ("sources", "duration", "settings"),
    [
        (2, 30, {"snaps": 5, "echo": 0.5, "whistles": 0.3}),
        (4, 25, {"channels": 3, "aperture": 0.04, "snaps": 3, "echo": 0.5}),
        (2, 12, {"species": "beaked", "fs": 120e3, "snaps": 5}),
        (2, 3, {"species": "dolphin", "echo": 0.5, "snaps": 5}),
        (1, 2, {"species": "porpoise"}),
        (2, 30, {"turning": 1, "snaps": 3, "echo": 0.5, "bottom": 0.2}),
        (2, 15, {"snr_db": 80, "echo": 0.5}),
    ],
)
def test_animals_are_counted_and_told_apart(sources, duration, settings):
    scene = simulate.click_audio(sources, duration, seed=1, **settings)
    result = separate_clicks(scene.audio, scene.fs)
    recall, precision, wrong = judged(scene, result, 0.008 if "turning" in settings else 0.002)
    assert result.n_sources == sources
    assert min(recall, precision) > 0.9
    assert wrong < 0.04
    assert np.array_equal(relabelled(result).labels, result.labels)


def test_timing_and_shape_find_clicks_that_detection_misses():
    scenes = [simulate.click_audio(1, 60, snr_db=17, seed=seed) for seed in (2, 3, 4)]
    plain = [np.mean(np.abs(s.times[:, None] - timesep.detect(s.audio, FS).times).min(axis=1) < 0.002) for s in scenes]
    recall, precision, _ = np.mean([judged(scene, separate_clicks(scene.audio, FS)) for scene in scenes], axis=0)
    assert recall > np.mean(plain) + 0.2
    assert precision > 0.93


@pytest.mark.parametrize(("lag", "gain"), [(0.04, 0.5), (0.4, 0.5), (0.65, 0.5), (0.15, 0.9)])
def test_echoes_are_tied_to_their_clicks(lag, gain):
    times = 0.3 + np.cumsum(0.8 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.012, 24))))
    quiet, loud = (simulate.click_audio([train], 22, snr_db=40, seed=5).audio for train in (times + lag, times))
    result = separate_clicks(loud - gain * quiet, FS)
    echoes = np.flatnonzero(result.echo_of >= 0)
    assert result.times[result.labels == 0] == pytest.approx(times, abs=0.002)
    assert (result.n_sources, len(echoes) >= 22) == (1, True)
    assert result.times[echoes] - result.times[result.echo_of[echoes]] == pytest.approx(lag, abs=0.002)


def test_six_clicks_are_an_animal_and_two_are_not():
    for count, animals in (6, 1), (2, 0):
        scene = simulate.click_audio([np.array([0.5, 1.34, 2.2, 3.04, 3.86, 4.67])[:count]], 5, seed=0)
        result = separate_clicks(scene.audio, FS)
        assert (result.n_sources, len(result.times), np.sum(result.labels == 0)) == (animals, count, count * animals)


def test_a_second_echo_is_no_animal():
    scene = simulate.click_audio(1, 25, snr_db=42, echo=0.5, bottom=0.3, seed=0)
    result = separate_clicks(scene.audio, FS)
    assert result.n_sources == 1
    assert np.count_nonzero(result.labels[result.echo_of[result.echo_of >= 0]] == 0) > 1.7 * len(scene.times)
    assert (result.parameters.segments[0].parameters.echoes.arrivals, relabelled(result).n_sources) == (2, 1)


@pytest.mark.parametrize("seed", range(4))
def test_a_loud_regular_animal_that_loses_a_third_of_its_clicks_is_no_machine(seed):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.normal(0.2, 0.004, 70))[rng.random(70) > 0.33]
    result = separate_clicks(simulate.click_audio([times], 15, snr_db=40, seed=seed).audio, FS)
    assert (result.n_sources, result.clock_steady, result.propellers) == (1, (), ())
    assert result.sources[0].count > 0.9 * len(times)


@pytest.mark.parametrize(("interval", "animals"), [(0.0655, 0), (0.0655, 1), (1.0, 0), (1.0, 1)])
def test_a_recorders_ticks_are_clock_steady_and_no_animal(interval, animals):
    scene = simulate.click_audio(animals, 15, ticks=interval, seed=0)
    result = separate_clicks(scene.audio, FS)
    assert result.n_sources == animals
    assert result.clock_steady[0].mean == pytest.approx(interval, rel=1e-3)
    assert ({one.kind for one in result.clock_steady}, result.propellers) == ({"clock"}, ())
    assert np.count_nonzero(result.labels >= 0) == pytest.approx(len(scene.times), abs=2)


@pytest.mark.parametrize("count", [4, 5, 9])
@pytest.mark.parametrize("own_rhythm", [False, True])
def test_a_train_that_is_long_enough_for_an_animal_is_known_as_a_copy_by_its_lag(count, own_rhythm):
    wander = np.random.default_rng(0).normal(0, 0.02, 20)
    direct = 0.8 * np.arange(20) + wander
    late = (direct - 2 * own_rhythm * wander)[5 : 5 + count] + 0.19
    times = np.sort(np.r_[direct, late])
    origins = _core.copied_events(times, np.isin(times, late).astype(np.int64))
    assert times[origins[origins >= 0]].tolist() == ([] if own_rhythm else direct[5 : 5 + count].tolist())


def test_every_other_tick_is_no_echo():
    result = separate_clicks(simulate.click_audio(0, 12, ticks=1.0, seed=5).audio, FS)
    assert (result.n_sources, [one.count for one in result.clock_steady]) == (0, [12])


def test_a_train_with_no_beat_takes_no_clicks_as_its_ticks():
    ragged = [44.832, 45.732, 49.326, 51.569, 51.875, 57.87, 58.171, 64.073, 68.041, 72.508, 76.966, 77.273, 81.476]
    times = np.sort(np.r_[ragged, np.arange(44, 82, 0.73)])
    _, labels = _core.find_machines(times, np.isin(times, ragged) - 1, np.zeros(len(times)), times * np.nan, [0])
    assert labels.max() == -1


def test_only_the_pace_that_is_sought_makes_animals():
    rng = np.random.default_rng(0)
    trains = [np.cumsum(rng.normal(mean, 0.02 * mean, int(14 / mean))) for mean in (0.3, 0.9)]
    audio = simulate.click_audio(trains, 15, seed=0).audio
    assert separate_clicks(audio, FS).n_sources == 2
    for told, mean in ({"intervals": (0.2, 0.4)}, 0.3), ({"species": "sperm whale"}, 0.9):
        result = separate_clicks(audio, FS, **told)
        assert [one.mean for one in result.sources] == pytest.approx([mean], rel=0.05)
        assert told.keys() <= json.loads(json.dumps(result.settings)).keys()
    with pytest.raises(ValueError, match="give the shortest and then the longest"):
        separate_clicks(audio, FS, intervals=(2, 1))


def test_clicks_that_the_first_channel_misses_are_no_second_animal():
    scene = simulate.click_audio(1, 40, channels=4, fs=27000, aperture=0.004, seed=0)
    audio, deaf = scene.audio.copy(), scene.times[np.random.default_rng(0).random(len(scene.times)) < 0.3]
    for start in (deaf * scene.fs).astype(int):
        audio[start - 50 : start + 700, 0] = scene.audio[start + 2000 : start + 2750, 0]
    result = separate_clicks(audio, scene.fs)
    assert np.count_nonzero(result.features["channel"] == 2) >= len(deaf) > 8
    assert (result.n_sources, judged(scene, result)[0] > 0.95) == (1, True)


@pytest.mark.parametrize("seed", range(3))
def test_four_clicks_with_a_direction_of_their_own_are_an_animal(seed):
    lasting, brief = np.cumsum(np.random.default_rng(seed).normal(0.8, 0.02, 24)), np.array([9.2, 10.1, 11.02, 11.9])
    scene = simulate.click_audio([lasting, brief], 20, channels=3, aperture=0.03, echo=0.5, seed=seed)
    result = separate_clicks(scene.audio, FS)
    assert ([one.count for one in result.sources], result.fixed) == ([24, 4], None)
    assert np.array_equal(relabelled(result).labels, result.labels)
    testing.check_separation(result)
    assert separate_clicks(scene.audio, FS, intervals=(0.7, 0.85)).n_sources == 1


def test_whales_are_found_among_snaps_as_loud_and_no_snap_is_certain():
    scene = simulate.click_audio(2, 40, snaps=100, snr_db=36, seed=4)
    result = separate_clicks(scene.audio, FS)
    assert (result.n_sources, min(judged(scene, result, 0.008)[:2]) > 0.8) == (2, True)
    assert np.mean(result.confidence[result.labels < 0] < 1) > 0.7


def test_chance_runs_in_minutes_of_snaps_are_no_animal():
    assert separate_clicks(simulate.click_audio(0, 120, snaps=5, seed=5).audio, FS).n_sources == 0


def test_a_buzz_stays_with_its_animal_as_its_level_falls():
    depth = np.interp(np.arange(260), [10, 70, 190, 250], [0, 1, 1, 0])
    times = np.cumsum(0.4 / 30**depth * np.random.default_rng(0).normal(1, 0.01, 260))
    audio = np.random.default_rng(1).normal(size=int((times[-1] + 0.2) * FS))
    audio[(times * FS).astype(int)] += 150 * 10 ** (-0.7 * depth)
    result = separate_clicks(audio, FS)
    assert (result.n_sources, result.sources[0].count > 250) == (1, True)


@pytest.mark.parametrize("gap", [0, 3.2e-3, 7e-3])
def test_an_animal_has_the_pulse_interval_that_its_clicks_share(gap):
    """The second pulse is too faint to be measured in single clicks, and another moves as the animal turns."""
    rng, times = np.random.default_rng(0), np.cumsum(np.random.default_rng(1).normal(0.6, 0.02, 30))
    audio = rng.normal(size=20 * FS)
    for time in times:
        pulse = 12 * rng.normal(size=12)
        for lag, gain in (0, 1), (gap, 0.08), (rng.uniform(2e-3, 8e-3), 0.2):
            audio[int(time * FS) + round(lag * FS) :][:12] += gain * pulse
    (source,) = separate_clicks(audio, FS).sources
    assert source.features["pulse_gap_ms"] == pytest.approx(1e3 * gap or np.nan, abs=0.05, nan_ok=True)
    assert (source.features["pulse_gap_support"] > 10) == bool(gap)


def lifeless(kind, seconds=12, seed=0):
    rng, clock = np.random.default_rng(seed), np.arange(seconds * FS) / FS
    hiss = rng.normal(size=len(clock))
    rumble = signal.lfilter([1], [1, -0.98], rng.normal(size=len(clock)))

    def impacts(places, shape):
        impulses = np.zeros(len(clock))
        impulses[(places * FS).astype(int)] = rng.lognormal(2, 0.8, len(places))
        return signal.oaconvolve(impulses, shape)[: len(clock)]

    snap, drop = np.array([1, -1.5, 0.8, -0.2]), 0.3 * np.exp(-np.arange(300) / 60) * np.sin(1.8 * np.arange(300))
    beats = np.arange(0, seconds - 0.1, 0.04)
    sounds = {
        "shrimp": lambda: impacts(rng.uniform(0, seconds, 100 * seconds), snap),
        "few shrimp": lambda: impacts(rng.uniform(0, seconds, 3 * seconds), 3 * snap),
        "rain": lambda: impacts(rng.uniform(0, seconds, 60 * seconds), drop) * (1 + np.sin(clock)),
        "wind": lambda: 5 * rumble * np.exp(np.sin(2 * clock)),
        "whistles": lambda: 20 * np.sin(2 * np.pi * 9e3 * clock + 3e3 * np.sin(3 * clock)) * (np.sin(9 * clock) > 0),
        "ship": lambda: (2 * rumble + 3 * rng.normal(size=len(clock))) * (1 + 0.8 * np.sin(2 * np.pi * 7 * clock)),
        "propeller": lambda: impacts(beats[rng.random(len(beats)) < 0.65], 3 * snap),
        "clipped hum": lambda: np.clip(3000 * np.sin(2 * np.pi * 50 * clock) + hiss, -2000, 2000) - hiss,
        "offset": lambda: 3000.0,
        "pure tone": lambda: np.sin(2 * np.pi * 1000 * clock) - hiss,
    }
    return hiss + sounds[kind]()


@pytest.mark.parametrize(
    "kind",
    ["shrimp", "few shrimp", "rain", "wind", "whistles", "ship", "propeller", "clipped hum", "offset", "pure tone"],
)
def test_the_sea_alone_has_no_animals(kind):
    assert separate_clicks(lifeless(kind), FS).n_sources == 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("animal", [False, True])
def test_a_propeller_keeps_its_phase_and_an_animal_with_as_fitful_a_level_does_not(animal, seed):
    rng = np.random.default_rng(seed)
    errors, drift = rng.normal(0, 5e-4, 150), 4e-4 * np.sin(np.arange(150) / 10)
    times = 0.1 + 0.04 * np.arange(150) + (np.cumsum(errors + drift) if animal else errors)
    audio = rng.normal(size=7 * FS)
    audio[(times * FS).astype(int)] += 60 * rng.lognormal(0, 0.6, 150)
    result = separate_clicks(audio, FS)
    assert (result.n_sources, len(result.propellers)) == (animal, not animal)
    assert ("like a propeller, and no animal" in report.summary(result)[-1]) != animal


def test_clicks_and_echoes_that_take_turns_in_one_train_are_no_propeller():
    times = np.cumsum(np.tile([0.24, 0.26], 60))
    _, labels = _core.find_machines(times, np.zeros(120, int), np.tile([30.0, 24.0], 60), times * np.nan, [])
    assert labels.max() == -1


def test_the_waveform_of_a_few_clicks_with_no_rhythm_finds_the_rest():
    scene = simulate.click_audio(1, 60, snr_db=16, seed=0)
    recall, precision, _ = judged(scene, separate_clicks(scene.audio, FS), 0.008)
    assert (recall > 0.6, precision > 0.85) == (True, True)


def test_a_long_school_is_fitted_on_a_stretch_and_labelled_throughout():
    scene = simulate.click_audio(3, 16, species="dolphin", fs=250e3, echo=0.5, seed=0)
    result = separate_clicks(scene.audio, scene.fs)
    recall, precision, wrong = judged(scene, result)
    assert (len(result.times) > 512, result.n_sources) == (True, 3)
    assert min(recall, precision, 1 - wrong) > 0.9


def test_clipped_clicks_still_count():
    scene = simulate.click_audio(1, 15, snr_db=50, seed=0)
    result = separate_clicks(scene.audio.clip(-0.1, 0.1), FS)
    assert (result.n_sources, judged(scene, result, 0.008)) == (1, (1, 1, 0))


def test_an_animal_stays_one_across_windows_and_silences():
    steady, halting = (
        np.cumsum(np.random.default_rng(k).normal(m, 0.01, int(258 / m))) for k, m in enumerate((0.7, 0.93))
    )
    halting = halting[(halting < 30) | (halting > 225)]
    scene = simulate.click_audio([steady, halting], 260, fs=27000, seed=4)
    result = separate_clicks(scene.audio, scene.fs)
    recall, precision, wrong = judged(scene, result)
    assert (result.n_sources, precision) == (2, 1)
    assert recall > 0.97
    assert wrong < 0.01
    assert max(train.count for train in result.trains) > 0.95 * len(steady)
    assert sorted(source.mean for source in result.sources) == pytest.approx([0.7, 0.93], abs=0.01)


@pytest.fixture(scope="module")
def pair():
    scene = simulate.click_audio(2, 15, snaps=2, snr_db=24, seed=0)
    return scene, separate_clicks(scene.audio, FS, threads=1)


def test_the_result_is_whole(pair):
    scene, result = pair
    again = pickle.loads(pickle.dumps(separate_clicks(scene.audio, FS, threads=3)))
    assert again.to_frame().equals(result.to_frame())
    assert np.all(np.diff(result.times) >= 0)
    assert [source.count for source in result.sources] == np.bincount(result.labels + 1)[1:].tolist()
    assert result.counts(20.0).best.tolist() == [2]
    testing.check_separation(result)
    assert json.loads(json.dumps(result.settings))["n_sources"] is None


def test_its_parameters_label_other_clicks(pair):
    result = pair[1]
    again = relabelled(result)
    assert np.array_equal(again.labels, result.labels)
    assert np.array_equal(again.confidence, result.confidence)
    assert np.any(result.confidence[result.labels < 0] < 0.99)
    other = timesep.detect(simulate.click_audio(2, 25, snaps=2, snr_db=24, seed=0).audio, FS)
    assert timesep.separate(other.times, features=other.features, parameters=result.parameters).n_sources == 2


@pytest.mark.parametrize("seed", range(3))
def test_its_parameters_keep_its_animals_among_many_snaps(seed):
    scene = simulate.click_audio(2, 30, fs=32000, snaps=30, snr_db=36, seed=seed)
    result = separate_clicks(scene.audio, scene.fs)
    again = relabelled(result)
    assert result.n_sources == again.n_sources == 2
    assert np.mean(again.labels[result.labels >= 0] >= 0) > 0.9


def test_sound_that_is_whitened_anew_for_each_look_gives_the_same(pair, monkeypatch):
    monkeypatch.setattr("timesep.clicks._separate._MOST_CACHED", 0)
    assert separate_clicks(pair[0].audio, FS).to_frame().equals(pair[1].to_frame())


def test_a_large_array_keeps_all_its_delays():
    scene = simulate.click_audio(1, 9, channels=12, fs=27000, seed=0)
    result = separate_clicks(scene.audio, scene.fs)
    assert (result.n_sources, "delay_12_ms" in result.features, "channel" in result.telling) == (1, True, False)


def test_n_sources_is_a_limit(pair):
    assert separate_clicks(pair[0].audio, FS, n_sources=1).n_sources == 1
    with pytest.warns(UserWarning, match="only 2 could be heard"):
        assert separate_clicks(pair[0].audio, FS, n_sources=3).n_sources == 2


def test_progress_rises_to_one_and_can_stop_the_call(pair):
    shares = []
    separate_clicks(pair[0].audio, FS, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        separate_clicks(pair[0].audio, FS, progress=lambda share: 1 / 0)


RHYTHMS = [Source(0.5, 0.13), Source(0.7, 0.13)]


def steady_scene(snr_db, rhythms=RHYTHMS):
    rng = np.random.default_rng(0)
    trains = [np.cumsum(rng.normal(source.mean, source.std, 40).clip(0.1)) for source in rhythms]
    return simulate.click_audio([train[train < 14.9] for train in trains], 15, snr_db=snr_db, likeness=1, seed=0)


@pytest.mark.parametrize("method", ["batch", "online", "shape"])
@pytest.mark.parametrize("known", [{"n_sources": 2}, {"sources": RHYTHMS}])
def test_shape_labels_what_timing_cannot(method, known):
    scene = steady_scene(25)
    order = np.random.default_rng(0).permutation(len(scene.times))
    found = clicks.separate_shapes(scene.audio, FS, scene.times[order], method=method, length=0.004, **known)
    assert metrics.error(scene.labels, timesep.separate(scene.times, n_sources=2).labels) > 0.05
    assert metrics.error(scene.labels[order], found.labels) == 0
    means = [0.5, 0.7] if "sources" in known else [np.diff(scene.times[scene.labels == k]).mean() for k in range(2)]
    assert sorted(source.mean for source in found.sources) == pytest.approx(means)
    assert found.noise == pytest.approx(1, abs=0.15)


def test_the_batch_score_is_the_objective_of_the_thesis():
    """With one source, and less the timing's share, equation 6.3.5 is the energy that the mean click explains."""
    scene = steady_scene(30, RHYTHMS[:1])
    found = clicks.separate_shapes(scene.audio, FS, scene.times, n_sources=1, method="shape", slack=0)
    assert found.score == pytest.approx(len(scene.times) * np.sum(found.templates**2) / (2 * found.noise), rel=1e-3)


@pytest.mark.parametrize(
    ("rhythms", "settings"), [(RHYTHMS[:1], {"template": "last"}), (RHYTHMS, {"width": 1}), (RHYTHMS, {})]
)
def test_known_rhythms_are_followed_through_noise(rhythms, settings):
    scene = steady_scene(28, rhythms)
    found = clicks.follow_clicks(scene.audio, FS, rhythms, length=0.003, **settings)
    gaps = np.abs(scene.times[:, None] - found.times) < 0.008
    assert min(gaps.any(axis=0).mean(), gaps.any(axis=1).mean()) > 0.9


@pytest.mark.parametrize(
    ("times", "settings", "message"),
    [
        ([0.5], {}, "either n_sources or sources"),
        ([2.0], {"n_sources": 1}, "the sound from 0 to 1 s"),
        ([0.5], {"n_sources": 1, "length": 1}, "length is 1"),
        ([0.5], {"n_sources": 1, "method": "best"}, "choose from"),
        ([0.5], {"sources": []}, "no sources"),
    ],
)
def test_mistakes_with_shapes_are_named(times, settings, message):
    with pytest.raises(ValueError, match=message):
        clicks.separate_shapes(np.random.default_rng(0).normal(size=FS), FS, times, **settings)
