import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import timesep
from timesep import detect, simulate
from timesep.clicks import THESIS

FS = 48000


def noise(seconds, channels=1, seed=0, fs=FS):
    return np.random.default_rng(seed).normal(0, 1e-3, (round(seconds * fs), channels))


def add_click(audio, time, channel=0, *, level=0.1, pitch=9e3, width=1e-4, fs=FS):
    """A Gaussian pulse, whose level, length and pitch are known exactly."""
    near = np.arange(max(int((time - 8 * width) * fs), 0), min(int((time + 8 * width) * fs), len(audio)))
    since = near / fs - time
    audio[near, channel] += level * np.exp(-0.5 * (since / width) ** 2) * np.cos(2 * np.pi * pitch * since)
    return audio


def same_events(a, b):
    return np.array_equal(a.times, b.times) and all(
        np.array_equal(values, b.features[name], equal_nan=True) for name, values in a.features.items()
    )


@pytest.mark.parametrize(("fs", "pitch"), [(8000, 2e3), (48000, 4e3), (48000, 14e3), (192000, 40e3), (500000, 130e3)])
def test_features_are_those_of_the_pulse(fs, pitch):
    width = 1.0 / pitch
    found = detect(add_click(noise(0.5, fs=fs), 0.2, pitch=pitch, width=width, fs=fs), fs)
    assert found.times == pytest.approx([0.2], abs=0.5 / fs)
    assert found.features["level_db"] == pytest.approx([-20], abs=0.5)
    assert found.features["peak_khz"] == pytest.approx([pitch / 1e3], rel=0.04)
    assert found.features["centre_khz"] == pytest.approx([pitch / 1e3], rel=0.03)
    assert found.features["duration_ms"] == pytest.approx([1e3 * 2 * 1.2816 * width / np.sqrt(2)], rel=0.12)
    assert np.isnan(found.features["pulse_gap_ms"]).all()


@given(st.floats(2e-3, 8e-3))
def test_later_pulses_give_the_gap_and_no_further_clicks(gap):
    audio = noise(0.4)
    for pulse in range(3):
        add_click(audio, 0.2 + pulse * gap, level=0.1 * 0.4**pulse)
    assert detect(audio, FS).features["pulse_gap_ms"] == pytest.approx([1e3 * gap], abs=0.02)


@pytest.mark.parametrize("gap", [0.004, 0.007])
def test_a_click_is_measured_whole_whichever_pulse_is_louder(gap):
    audio = noise(0.6)
    for time, first, second in (0.2, 0.1, 0.095), (0.4, 0.095, 0.1):
        add_click(add_click(audio, time, level=first), time + gap, level=second)
    found = detect(audio, FS)
    assert found.times == pytest.approx(np.array([0.2, 0.4]) + gap / 2, abs=2e-4)
    energy = (0.1**2 + 0.095**2) / 2 * np.sqrt(np.pi) * 1e-4 * FS
    assert found.features["snr_db"] == pytest.approx([10 * np.log10(energy / 1e-6)] * 2, abs=1)
    assert found.features["mid_khz"] == pytest.approx([9, 9], abs=0.5)
    single = detect(add_click(noise(0.4), 0.2), FS).features["log_length"]
    assert found.features["log_length"] == pytest.approx(np.repeat(single + np.log(2), 2), abs=0.1)


@pytest.mark.parametrize("loud", [0, 1])
def test_crosstalk_is_no_second_click_and_never_the_measured_one(loud):
    audio, times = noise(1.0, 2), 0.05 + 0.024 * np.arange(35)
    for time in times:
        add_click(audio, time, loud, level=4, pitch=2500, width=1.5e-4)
    audio[:, 1 - loud] += 0.01 * np.roll(np.gradient(audio[:, loud]), 3)
    found = detect(audio, FS)
    near = np.abs(found.times[:, None] - times).min(axis=1) < 0.002
    assert found.times[near] == pytest.approx(times, abs=3e-4)
    assert set(found.features["channel"][near]) == {loud + 1}


@given(st.floats(-0.045, 0.045), st.floats(-1e-4, 1e-4))
def test_delays_are_right_to_a_tenth_of_a_sample(far, near):
    audio = noise(0.4, 3)
    for channel, delay in enumerate([0, far, near]):
        add_click(audio, 0.2 + delay, channel)
    found = detect(audio, FS)
    assert found.times == pytest.approx([0.2], abs=1 / FS)
    assert found.features["delay_2_ms"] == pytest.approx([1e3 * far], abs=100 / FS)
    assert found.features["delay_3_ms"] == pytest.approx([1e3 * near], abs=100 / FS)


def test_clicks_that_cross_between_channels_keep_their_own_delays():
    audio = noise(0.4, 2)
    for time, delay, pitch in (0.2, 0.03, 5e3), (0.24, -0.035, 13e3):
        add_click(add_click(audio, time, pitch=pitch), time + delay, 1, pitch=pitch)
    assert detect(audio, FS).features["delay_2_ms"] == pytest.approx([30, -35], abs=0.01)


def test_a_click_that_the_first_channel_missed_names_its_channel():
    found = detect(add_click(add_click(noise(0.4, 3), 0.2, 1), 0.21, 2), FS)
    assert (found.features["channel"].tolist(), found.features["delay_3_ms"].round(2).tolist()) == ([2], [10])


@given(st.floats(-3, 3))
def test_a_click_where_segments_meet_is_found_once(samples):
    time = (2**17 + samples) / FS
    assert detect(add_click(noise(3.5), time), FS).times == pytest.approx([time], abs=1 / FS)


def test_clicks_at_the_very_ends_are_found():
    audio = noise(1.0)
    audio[[0, -1]] = 0.2
    assert detect(audio, FS).times == pytest.approx([0, 1], abs=2e-4)


@pytest.mark.parametrize("pitch", [50, 1000, 7777])
def test_a_loud_tone_makes_no_click_where_the_sound_ends(pitch):
    assert len(detect(noise(0.5)[:, 0] + np.sin(2 * np.pi * pitch * np.arange(FS // 2) / FS + 1), FS)) == 0


def test_a_tone_is_no_part_of_a_click():
    found = detect(add_click(noise(1.0) + 0.1 * np.sin(np.arange(FS)[:, None]), 0.5), FS)
    assert found.features["level_db"] == pytest.approx([-20], abs=1.5)
    assert found.features["centre_khz"] == pytest.approx([9], abs=0.3)


@pytest.mark.parametrize("background", [0, 1e-6, 1e-2])
def test_clicks_on_any_background_are_counted_right(background):
    audio = noise(1.0) * 1e3 * background
    for n in range(10):
        add_click(audio, 0.05 + 0.1 * n, level=0.5, width=3e-4)
    assert len(detect(audio, FS)) == 10


def test_a_buzz_is_resolved():
    audio, times = noise(2, fs=384e3), 0.1 + 0.002 * np.arange(100)
    for time in times:
        add_click(audio, time, pitch=90e3, width=1e-5, fs=384e3)
    found = detect(audio, 384e3)
    assert found.times[found.features["level_db"] > -30] == pytest.approx(times, abs=1e-5)


def test_a_reverberant_click_is_one_click():
    audio, rng = noise(1.0), np.random.default_rng(1)
    since = np.arange(4000) / FS
    ringing = np.exp(-since / 0.004) + 0.6 * np.exp(-np.abs(since - 0.012) / 0.003) + 0.4 * np.exp(-since / 0.02)
    audio[24000:28000, 0] += 0.01 * ringing * rng.normal(size=4000)
    assert detect(audio, FS).times == pytest.approx([0.502], abs=0.003)


@pytest.mark.parametrize("rate", [0.3, 5])
def test_noise_gives_about_the_false_alarms_asked_for(rate):
    assert 0.5 < len(detect(noise(60), FS, false_alarms=rate)) / (60 * rate) < 2


def test_a_whistle_hides_no_click_and_makes_none():
    clock = np.arange(2 * FS) / FS
    whistle = 0.03 * np.sin(2 * np.pi * 9e3 * clock + 1500 * np.sin(6 * clock)) * (np.sin(9 * clock) > 0)
    audio = add_click(noise(2.0) + whistle[:, None], 0.85, level=0.015, width=3e-5)
    assert detect(audio, FS).times == pytest.approx([0.85], abs=1e-3)


@pytest.mark.parametrize(("gain", "offset"), [(1e-12, 0), (1e12, 0), (1, 0.9)])
def test_scale_and_offset_change_only_the_level(gain, offset):
    found = detect(add_click(noise(0.5), 0.2) * gain + offset, FS)
    assert found.times == pytest.approx([0.2], abs=1 / FS)
    assert found.features["level_db"] == pytest.approx([20 * np.log10(0.1 * gain)], abs=0.5)


def test_the_thesis_setting_is_the_envelope_detector_of_scipy():
    audio = simulate.click_audio(2, 12, snaps=3, echo=0.5, seed=3).audio[:, 0]
    band = signal.sosfiltfilt(signal.butter(4, THESIS["band"], "band", fs=FS, output="sos"), audio)
    envelope = np.abs(signal.hilbert(band))
    expected = signal.find_peaks(envelope, height=5 * envelope.mean(), distance=0.024 * FS)[0] / FS
    assert len(expected) > 40
    assert detect(audio, FS, **THESIS).times == pytest.approx(expected, abs=1e-4)


def test_band_and_dead_time_are_obeyed():
    audio = add_click(add_click(noise(0.6), 0.2, pitch=4e3, width=4e-4), 0.3, pitch=16e3, level=0.05, width=2e-4)
    assert detect(audio, FS, band=(12e3, 20e3)).times == pytest.approx([0.3], abs=1e-4)
    assert detect(audio, FS, dead_time=0.15).times == pytest.approx([0.2], abs=1e-4)


def test_threads_change_nothing_and_results_pickle():
    audio = simulate.click_audio(2, 9, channels=2, snaps=20, seed=0).audio
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda threads: detect(audio, FS, threads=threads), [1, 2, 5])
    assert len(first) > 100
    assert all(same_events(first, pickle.loads(pickle.dumps(other))) for other in others)


def test_integers_are_on_the_scale_of_a_file():
    samples = np.rint(add_click(noise(0.5), 0.2) * 2**15).astype(np.int16)
    assert same_events(detect(samples, FS), detect(samples / 2**15, FS))


def test_dead_and_copied_channels_are_named_and_left_out():
    live = add_click(add_click(noise(0.5, 2), 0.2), 0.21, 1)
    audio = np.column_stack([np.zeros(len(live)), live[:, 0], -0.5 * live[:, 0], live[:, 1]])
    with pytest.warns(UserWarning, match="channel 1 is dead; channel 3 copies channel 2"):
        found = detect(audio, FS)
    assert [name for name in found.features if name.startswith("delay")] == ["delay_4_ms"]
    assert found.features["delay_4_ms"] == pytest.approx([10], abs=0.01)


@pytest.mark.parametrize("audio", [np.zeros(0), np.zeros((0, 2)), np.zeros(FS), np.ones((FS, 3)), [0.5]])
def test_silence_gives_an_empty_result(audio):
    assert len(detect(audio, FS)) == 0
    result = timesep.separate_clicks(audio, FS)
    assert (result.n_sources, len(result.to_frame()), result.sources) == (0, 0, ())


@given(st.integers(2, 3000), st.sampled_from([1e3, 44100, 2e6]), st.integers(1, 2))
def test_any_short_sound_gives_times_within_it(frames, fs, channels):
    audio = np.random.default_rng(frames).standard_cauchy((frames, channels))
    if frames > 8 or channels == 1:
        times = detect(audio, fs, false_alarms=50).times
        assert np.all((times >= 0) & (times < frames / fs))


@pytest.mark.parametrize(
    ("audio", "fs", "settings", "message"),
    [
        (np.r_[np.zeros(200000), np.nan], FS, {}, "sample 200000 of channel 1 is nan"),
        (np.c_[np.arange(20.0), np.r_[np.zeros(19), np.inf]], FS, {}, "sample 19 of channel 2 is inf"),
        (np.zeros((2, FS)), FS, {}, "swapped"),
        (np.zeros((4, 4, 4)), FS, {}, "shape"),
        (np.zeros(9, complex), FS, {}, "real samples"),
        (np.zeros(9), None, {}, "fs is missing"),
        (np.zeros(9), 48, {}, "in Hz"),
        (np.zeros(9), np.nan, {}, "in Hz"),
        (np.zeros(9), FS, {"band": (2e3, 30e3)}, "half the sample rate"),
        (np.zeros(9), FS, {"band": (2, 15)}, "in Hz"),
        (np.zeros(9), FS, {"band": 2e3}, "low and high edge"),
        (np.zeros(9), FS, {"dead_time": 24}, "give seconds"),
        (np.zeros(9), FS, {"max_delay": -1}, "give seconds"),
        (np.zeros(9), FS, {"false_alarms": 0}, "above 0"),
        (np.zeros(9), FS, {"threshold": 5, "false_alarms": 1}, "one of them"),
        (np.zeros(9), FS, {"threads": 0}, "threads is 0"),
    ],
)
def test_mistakes_are_named(audio, fs, settings, message):
    with pytest.raises(ValueError, match=message):
        detect(audio, fs, **settings)
