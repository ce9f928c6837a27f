import numpy as np
import pandas as pd
import pytest
import soundfile
from click.testing import CliRunner
from matplotlib.figure import Figure

from timesep import plot, simulate, unmix
from timesep.cli import main
from timesep.song import find_singers, sdr

FS = 2000


def run(*arguments):
    return CliRunner().invoke(main, ["unmix", *map(str, arguments)])


def noisy(images):
    return images.sum(axis=0) + np.random.default_rng(0).normal(0, 0.01 * images.std(), images.shape[1:])


def assert_each_output_keeps_its_singer(outputs, images, least_db):
    """Paired once for the whole recording, every 10 s in which a singer sings is well separated."""
    for image in images:
        output = min(outputs, key=lambda output: np.sum((output - image) ** 2))
        for start in range(0, len(image), 10 * FS):
            part = slice(start, start + 10 * FS)
            if image[part].any():
                assert sdr([output[part]], [image[part]]) > least_db


@pytest.mark.parametrize("n_sources", [None, 3])
def test_singers_that_drift_pause_and_join_keep_their_outputs(n_sources):
    images = simulate.song(3, 140.0, fs=FS, drift=0.04, seed=2).images
    images[0, 30 * FS : 110 * FS] = 0
    images[2, : 70 * FS] = 0
    found = unmix(noisy(images), FS, n_sources)
    assert found.n_sources == 3
    assert_each_output_keeps_its_singer(found.images, images, 4)


def test_blocks_join_without_a_seam():
    sound = simulate.song(1, 40.0, fs=FS, seed=3)
    error = unmix(sound.audio, FS).images[0] - sound.images[0]
    assert error[18 * FS : 22 * FS].std() < 0.03 * sound.images.std()


def test_a_recorder_that_drops_out_for_a_whole_block_keeps_its_singers():
    sound = simulate.song(2, 100.0, fs=FS, seed=4)
    audio, images = sound.audio.copy(), sound.images.copy()
    audio[30 * FS : 70 * FS] = images[:, 30 * FS : 70 * FS] = 0
    found = unmix(audio, FS)
    assert found.n_sources == 2
    assert_each_output_keeps_its_singer(found.images, images, 5)


def test_rendering_in_pieces_gives_what_unmix_gives():
    sound, pieces = simulate.song(2, 40.0, fs=FS, seed=3), []
    quality = find_singers(sound.audio, FS).render(lambda images, _: pieces.append(images))
    whole = unmix(sound.audio, FS)
    assert np.array_equal(np.concatenate(pieces, axis=1), whole.images)
    assert np.array_equal(quality, whole.quality_db)


def test_consecutive_files_give_one_unclipped_file_a_singer(tmp_path):
    images = simulate.song(2, 90.0, fs=FS, seed=4).images
    images[0, 30 * FS : 60 * FS] *= 0.5
    images[1, 30 * FS : 60 * FS] *= 1.5
    audio = noisy(images)
    gain = 0.999 / np.abs(audio).max()
    paths = [tmp_path / f"sea_20240101_{time}.wav" for time in ("120000", "120030", "120100")]
    for path, part in zip(paths, np.split(audio * gain, 3), strict=True):
        soundfile.write(path, part, FS, "PCM_24")

    done = run(*paths[::-1], "-o", tmp_path / "out")
    assert done.exit_code == 0, done.output
    assert "2 singers in 90.0 s" in done.output
    table = pd.read_csv(tmp_path / "out/singers.csv")
    outputs = np.array([soundfile.read(tmp_path / "out" / name)[0] for name in table["file"]])
    assert_each_output_keeps_its_singer(outputs, images * gain, 5)
    assert table["delay_2_s"].is_monotonic_increasing
    assert (table["quality_db"] > 6).all()
    assert soundfile.info(tmp_path / "out/singer-0.wav").subtype == "FLOAT"
    residual = soundfile.read(tmp_path / "out/residual.wav")[0]
    np.testing.assert_allclose(outputs.sum(axis=0) + residual, audio * gain, atol=1e-6)
    assert (tmp_path / "out/spectrograms.png").read_bytes().startswith(b"\x89PNG")


def test_files_with_a_gap_share_their_singers(tmp_path):
    sound = simulate.song(2, 44.0, fs=FS, seed=4)
    for time, part in zip(("120000", "121000", "122000"), np.split(sound.audio, [21 * FS, 42 * FS]), strict=True):
        soundfile.write(tmp_path / f"sea_20240101_{time}.flac", part, FS)
    done = run(tmp_path, "-o", tmp_path / "out")
    assert "2 singers in 44.0 s" in done.output
    assert "shorter than 5 s" in done.output
    outputs = np.array([soundfile.read(tmp_path / f"out/singer-{k}.wav")[0] for k in range(2)])
    assert_each_output_keeps_its_singer(outputs[:, : 40 * FS], sound.images[:, : 40 * FS], 5)


def test_one_file_for_each_hydrophone_is_placed_by_its_date_and_then_by_its_sound(tmp_path):
    sound = simulate.song(2, 30.0, fs=FS, clock_offset=1.5, seed=4)
    paths = [tmp_path / "east_20240101_120000.wav", tmp_path / "west_20240101_120002.wav"]
    sound.audio[: 2 * FS, 1] = sound.images[:, : 2 * FS, 1] = 0
    soundfile.write(paths[0], sound.audio[:, 0], FS, "FLOAT")
    soundfile.write(paths[1], sound.audio[2 * FS :, 1], FS, "FLOAT")
    done = run(*paths, "-o", tmp_path / "out", "--zone", "UTC")
    assert "channel 2  clock +1." in done.output
    assert pd.read_csv(tmp_path / "out/clocks.csv")["offset_s"].tolist() == pytest.approx([0, 1.5], abs=0.2)
    outputs = np.array([soundfile.read(tmp_path / f"out/singer-{k}.wav")[0] for k in range(2)])
    assert sdr(outputs, sound.images).min() > 8


@pytest.mark.parametrize(("time", "fs", "message"), [("120010", FS, "at the same time"), ("120000", 4000, "rates are")])
def test_recorders_that_cannot_stand_side_by_side_are_refused(tmp_path, time, fs, message):
    for name, rate in (("a_20240101_120000.wav", FS), (f"b_20240101_{time}.wav", fs)):
        soundfile.write(tmp_path / name, np.random.default_rng(0).uniform(-1, 1, 10 * rate), rate)
    done = run(*sorted(tmp_path.iterdir()), "-o", tmp_path / "out", "--zone", "UTC")
    assert done.exit_code == 1
    assert message in done.output


def test_silence_succeeds_and_names_what_an_earlier_run_left(tmp_path):
    soundfile.write(tmp_path / "calm.wav", np.zeros((6 * FS, 2)), FS)
    (tmp_path / "singer-0.wav").touch()
    done = run(tmp_path / "calm.wav", "-o", tmp_path)
    assert done.exit_code == 0, done.output
    assert "No singers" in done.output
    assert "singer-0.wav, from an earlier run" in done.output
    assert pd.read_csv(tmp_path / "singers.csv").empty


@pytest.mark.parametrize(
    ("name", "channels", "message"), [("mono.wav", 1, "two or more"), ("residual.wav", 2, "input")]
)
def test_a_refusal_is_one_line_and_writes_nothing(tmp_path, name, channels, message):
    soundfile.write(tmp_path / name, np.random.default_rng(0).uniform(-1, 1, (6 * FS, channels)), FS)
    done = run(tmp_path / name, "-o", tmp_path)
    assert done.exit_code == 1
    assert message in done.output
    assert done.output.count("\n") == 1
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_picture_has_a_panel_for_the_mixture_each_singer_and_the_residual():
    found = unmix(simulate.song(2, 15.0, fs=FS, seed=1).audio, FS)
    titles = [ax.get_title("left") for ax in plot.song(found, figure=Figure()).axes]
    assert [title.split(":")[0] for title in titles] == ["Mixture, channel 1", "Singer 0", "Singer 1", "Residual"]
