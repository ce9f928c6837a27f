import os
import struct

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner

import timesep
from timesep import plot, simulate
from timesep.cli import main
from timesep.io import audio as audio_files
from timesep.io.audio import audio_writer, open_audio

FS = 48000
FORMATS = ["WAV", "WAVEX", "RF64", "W64", "AIFF", "FLAC"]


@pytest.fixture(scope="module")
def scene():
    return simulate.click_audio(1, 8, channels=2, seed=0)


def written(path, scene, kind="WAV", subtype="PCM_16"):
    soundfile.write(path, scene.audio, FS, subtype, format=kind)
    return path


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [*((kind, "PCM_24") for kind in FORMATS), ("WAV", "FLOAT"), ("WAV", "PCM_U8"), ("W64", "DOUBLE")],
)
@pytest.mark.filterwarnings("error")
def test_a_file_gives_what_its_samples_give(tmp_path, scene, kind, subtype):
    path = written(tmp_path / "døme.wav", scene, kind, subtype)
    from_file, from_array = timesep.detect(path), timesep.detect(*soundfile.read(path))
    assert len(from_file) == len(scene.times)
    assert np.array_equal(from_file.times, from_array.times)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_file_cut_short_is_named_and_read_as_far_as_it_goes(tmp_path, scene, kind):
    path = written(tmp_path / "cut.wav", scene, kind)
    whole = soundfile.read(path, dtype="float32")[0]
    os.truncate(path, path.stat().st_size // 2)
    with pytest.warns(UserWarning, match="cut short: it states 384,000 frames"):
        file = open_audio(path)
    assert file.frames == pytest.approx(len(whole) / 2, rel=0.05)
    assert np.array_equal(file.read(), whole[: file.frames])


@pytest.mark.parametrize("stated", [0, 4000])
@pytest.mark.parametrize(("kind", "chunk", "size"), [("WAV", b"data", "<I"), ("AIFF", b"SSND", ">I")])
def test_a_length_stated_too_short_hides_no_sound(tmp_path, scene, kind, chunk, size, stated):
    path = written(tmp_path / "wrong.wav", scene, kind)
    whole, content = soundfile.read(path, dtype="float32")[0], bytearray(path.read_bytes())
    struct.pack_into(size, content, content.index(chunk) + 4, stated)
    path.write_bytes(content)
    with pytest.warns(UserWarning, match="wrong length"):
        assert np.array_equal(open_audio(path).read(1000), whole[1000:])
    with pytest.warns(UserWarning, match="wrong length"):
        assert timesep.separate_clicks(path).n_sources == 1


def test_a_flac_that_states_no_length_is_read_whole(tmp_path, scene):
    path = written(tmp_path / "open.flac", scene, "FLAC")
    whole, content = soundfile.read(path, dtype="float32")[0], bytearray(path.read_bytes())
    content[22:26] = bytes(4)
    path.write_bytes(content)
    assert np.array_equal(open_audio(path).read(100_000), whole[100_000:])


@pytest.mark.parametrize("tail", [b"LIST\x04\0\0\0INFO", b"TAG" + bytes(125)])
@pytest.mark.filterwarnings("error")
def test_tags_after_the_samples_are_not_sound(tmp_path, scene, tail):
    path = written(tmp_path / "tagged.wav", scene)
    path.write_bytes(path.read_bytes() + tail)
    assert open_audio(path).frames == len(scene.audio)


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "the file is empty"), (b"time\n1\n", "cannot be read as sound")]
)
def test_what_is_no_sound_is_refused(tmp_path, content, message):
    (path := tmp_path / "bad.wav").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        timesep.detect(path)


def test_a_rate_that_contradicts_the_file_is_refused(tmp_path, scene):
    with pytest.raises(ValueError, match="leave fs out"):
        timesep.detect(written(tmp_path / "a.wav", scene), 44100)


def test_long_output_becomes_rf64_and_failed_output_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(audio_files, "WAV_LIMIT", 1000)
    for frames, kind in (250, "WAV"), (251, "RF64"):
        with audio_writer(tmp_path / "out.wav", FS, 1, frames) as file:
            file.write(np.zeros(frames))
        assert soundfile.info(tmp_path / "out.wav").format == kind
    with pytest.raises(ValueError, match="9 channels"), audio_writer(tmp_path / "out.flac", FS, 9, 1):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["out.wav"]


def test_where_files_meet_changes_nothing_and_a_gap_adds_no_animal(tmp_path):
    scene = simulate.click_audio([np.arange(0.4, 16, 0.6)], 16, seed=0)
    for second, part in (0, scene.audio[: 3 * FS]), (3, scene.audio[3 * FS : 8 * FS]), (50, scene.audio[8 * FS :]):
        soundfile.write(tmp_path / f"sea_20240101T0000{second:02}Z.wav", part, FS, "FLOAT")
    times = timesep.detect(tmp_path).times
    assert np.array_equal(times[times < 8], timesep.detect(scene.audio[: 8 * FS], FS).times)
    assert times[times > 8] - 42 == pytest.approx(scene.times[scene.times > 8], abs=0.002)
    result = timesep.separate_clicks(tmp_path)
    assert (result.n_sources, len(result.trains), result.labels.min()) == (1, 2, 0)


def test_the_command_writes_a_table_labels_and_a_picture(tmp_path, scene):
    outputs = {"-o": "clicks.csv", "--raven": "raven.txt", "--audacity": "labels.txt", "--plot": "clicks.png"}
    arguments = [part for option, name in outputs.items() for part in (option, str(tmp_path / name))]
    run = CliRunner().invoke(main, ["detect", str(written(tmp_path / "a.wav", scene)), *arguments])
    assert (run.exit_code, run.output) == (0, f"{len(scene.times)} clicks in 8.0 s\n")
    table = pd.read_csv(tmp_path / "clicks.csv")
    assert table["delay_2_ms"].to_numpy() == pytest.approx(1e3 * scene.delays[:, 1], abs=0.005)
    assert all((tmp_path / name).stat().st_size > 100 for name in outputs.values())


def test_the_command_prints_headers_for_an_empty_file_and_one_line_for_a_mistake(tmp_path):
    soundfile.write(path := tmp_path / "empty.wav", np.zeros(0), FS)
    run = CliRunner().invoke(main, ["detect", str(path)])
    assert (run.exit_code, run.stdout) == (
        0,
        "time,level_db,duration_ms,peak_khz,centre_khz,pulse_gap_ms,snr_db,mid_khz,log_length\n",
    )
    run = CliRunner().invoke(main, ["detect", str(path), "--band", "2", "15"])
    assert (run.exit_code, run.stderr.count("\n"), "in Hz" in run.stderr) == (1, 1, True)


@pytest.mark.parametrize("kind", ["waveform", "spectrogram"])
def test_the_picture_marks_each_click_in_view(scene, kind):
    result = timesep.separate_clicks(scene.audio, FS)
    ax = plot.clicks(scene.audio, FS, result, kind=kind, span=(2, 6))
    (marks,) = (line for line in ax.lines if line.get_label() == "Source 0")
    assert marks.get_xdata() == pytest.approx(scene.times[(scene.times > 2) & (scene.times < 6)], abs=0.002)
    if kind == "waveform":
        assert ax.lines[0].get_ydata().max() == scene.audio[2 * FS : 6 * FS, 0].max()
    plot.clicks(np.zeros(0), FS, timesep.detect(np.zeros(0), FS), kind=kind).figure.canvas.draw()
    plt.close("all")
