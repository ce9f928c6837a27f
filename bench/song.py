"""Song unmixing: both methods beside ssspy and pyroomacoustics, the paper's findings, quality, speed and memory.

python bench/song.py [--songs FOLDER] [--trials N] [TABLE ...]

The peers are needed only here: pip install ssspy pyroomacoustics. One that is missing is left out.
"""

import argparse
import os
import tempfile
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from time import process_time
from timeit import repeat

import numpy as np
import soundfile
from _measure import peak_megabytes, table, timed
from scipy import signal

import timesep
from timesep.song import ZhangWhite, ideal_images, sdr

FS = 8000
SCENES = {
    "3 near": (3, {}),
    "3 far": (3, {"distance": 4000}),
    "2 near": (2, {}),
    "3 in noise, 0 dB": (3, {"snr_db": 0}),
    "3 on a triangle, 15 dB": (3, {"channels": 3, "water_depth": 30, "distance": 900, "snr_db": 15}),
    "3 drifting 3 cm/s": (3, {"drift": 0.03, "snr_db": 25}),
}
SHELF = {"water_depth": 60, "distance": 750, "snr_db": 20}
FRAME = [(0.35, 0.35, 55.35), (0.35, -0.35, 54.65), (-0.35, 0.35, 54.65), (-0.35, -0.35, 55.35)]
ROUGH = {"wave_height": 0.5, "reverberation": 1.5, "drift": 0.15, "chorus_db": -15, "channels": 3}
SCENES |= {
    "3 in waves of 0.9 m": (3, SHELF | {"wave_height": 0.9}),
    "3 on a 1 m tetrahedron": (3, SHELF | {"hydrophones": FRAME}),
    "3 on a vector sensor": (3, SHELF | {"vector": True}),
}
LIMITS = {
    "3 swimming 0.5 m/s": (3, SHELF | {"drift": 0.5}),
    "3, moorings sway 5 cm/s": (3, SHELF | {"sway": 0.05}),
    "3 in a chorus, -10 dB": (3, SHELF | {"chorus_db": -10}),
    "3, clocks 3 s and 50 ppm apart": (3, SHELF | {"clock_offset": 3, "clock_ppm": 50}),
    "3 in a rough sea, triangle": (3, SHELF | ROUGH),
    "3 in a rough sea, vector sensor": (3, SHELF | ROUGH | {"vector": True}),
    "1 swimming, moorings sway": (1, SHELF | {"drift": 0.5, "sway": 0.05}),
    "1 singer": (1, {}),
    "4 singers": (4, {}),
    "6 singers, 4 hydrophones": (6, {"channels": 4}),
    "3 in noise, -10 dB": (3, {"snr_db": -10}),
    "3 swimming 1.5 m/s": (3, SHELF | {"drift": 1.5}),
    "3, hydrophones 2 m apart": (3, {"spacing": 2}),
    "3, hydrophones 30 m apart": (3, {"spacing": 30}),
    "3, hydrophones 2 km apart": (3, SHELF | {"spacing": 2000, "distance": 2500}),
    "2 mirrored about the pair": (2, SHELF | {"places": [(300, 400, 20), (330, -450, 30)]}),
    "3 in a rough sea, 1 m tetrahedron": (3, SHELF | ROUGH | {"hydrophones": FRAME}),
    "3 for 10 s": (3, {"duration": 10}),
}


@cache
def recorded(folder):
    sounds = (soundfile.read(path, always_2d=True) for path in sorted(folder.iterdir()))
    return [signal.resample_poly(sound[:, 0], FS, fs) for sound, fs in sounds]


def scene(args, trial, singers, options):
    rng = np.random.default_rng([7, trial])
    if args.songs:
        songs = recorded(args.songs)
        chosen = np.resize(rng.permutation(len(songs)), singers)
        singers = [np.roll(songs[k], -rng.integers(len(songs[k]))) for k in chosen]
    return timesep.simulate.song(singers, seed=rng, **options)


def through_stft(separate, audio, count):
    """`separate` takes (channels, bins, frames) and gives (sources, channels, bins, frames)."""
    framing = {"nperseg": 8192, "noverlap": 6144}
    images = separate(signal.stft(audio.T.astype(np.float64), **framing)[2], count)
    return signal.istft(images, **framing)[1][..., : len(audio)].swapaxes(1, 2)


def cacgmm(spectra, count):
    from ssspy.bss.cacgmm import CACGMM

    model = CACGMM(count, record_loss=False, rng=np.random.default_rng(0))
    model(spectra, n_iter=30)
    return model.posterior[:, None] * spectra


def fastmnmf2(spectra, count):
    from pyroomacoustics.bss import fastmnmf2

    np.random.seed(0)  # noqa: NPY002 - It draws from NumPy's global generator.
    return (
        fastmnmf2(spectra.T / np.abs(spectra).std(), count, mic_index="all").transpose(3, 0, 2, 1)
        * np.abs(spectra).std()
    )


def ours(method, audio, count, threads=None):
    return timesep.unmix(audio, FS, count, method=method, threads=threads).images


def methods():
    found = {"timesep": partial(ours, "auto"), "the paper's method": partial(ours, ZhangWhite(frame=1.024))}
    if find_spec("ssspy"):
        found["ssspy cACGMM"] = partial(through_stft, cacgmm)
    if find_spec("pyroomacoustics"):
        found["pyroomacoustics FastMNMF2"] = partial(through_stft, fastmnmf2)
    return found


def accuracy(args):
    """Mean SDR in dB, with the count given."""

    def row(name):
        scores = []
        for sound in (scene(args, trial, *SCENES[name]) for trial in range(args.trials)):
            results = [method(sound.audio, len(sound.images)) for method in methods().values()]
            results.append(ideal_images(sound.audio, sound.images, FS))
            scores.append([sdr(images, sound.images).mean() for images in results])
        return name, *np.mean(scores, axis=0)

    table(["Singers", *methods(), "ideal mask"], map(row, (name for name in SCENES if args.only in name)))


def blind(args):
    """With nothing given: the count, the mean SDR in dB, and how the quality figure follows the SDR."""
    pairs = []

    def row(name, setting):
        right, scores, told = 0, [], []
        for sound in (scene(args, trial, *setting) for trial in range(args.trials)):
            result = timesep.unmix(sound.audio, FS)
            right += result.n_sources == len(sound.images)
            scores.extend(sdr(result.images, sound.images))
            told.extend(result.quality_db)
            best = [max(sdr([image], [true])[0] for true in sound.images) for image in result.images]
            pairs.extend(zip(result.quality_db, best, strict=True))
        return name, f"{right} of {args.trials}", float(np.mean(scores)), float(np.mean(told)) if told else "none"

    table(["Singers", "Count right", "SDR", "Quality"], (row(*item) for item in (SCENES | LIMITS).items()))
    quality, true = np.transpose(pairs)
    print(f"Quality against SDR, {len(pairs)} outputs: correlation {np.corrcoef(quality, true)[0, 1]:.2f}.\n")
    bands = [
        (low, high, true[(quality >= low) & (quality < high)]) for low, high in ((-9, 6), (6, 10), (10, 15), (15, 99))
    ]
    table(
        ["Quality, dB", "Outputs", "SDR: 10th percentile", "median", "90th"],
        [(f"{low} to {high}", len(x), *np.percentile(x, [10, 50, 90])) for low, high, x in bands if len(x)],
    )


def noise_mask(args):
    """The paper's method with and without its noise mask: mean SDR in dB of three near singers."""

    def row(snr_db):
        sounds = [scene(args, trial, 3, {"snr_db": snr_db}) for trial in range(args.trials)]
        variants = (ZhangWhite(frame=1.024, noise_median=beta) for beta in (0, 1.5))
        return snr_db, *(float(np.mean([sdr(ours(v, s.audio, 3), s.images) for s in sounds])) for v in variants)

    table(["SNR, dB", "without the mask", "with it"], map(row, (-5, 0, 10, 20, 40, 60)))


def speed(args):
    """Three singers in 30 s of two channels at 8 kHz, against SciPy's STFT of the same input."""
    audio = scene(args, 0, 3, {}).audio.astype(np.float64)
    stft = timed(partial(signal.stft, audio, nperseg=4096, noverlap=3072, axis=0))[0]
    calls = {name: partial(method, audio, 3) for name, method in methods().items()}
    calls |= {
        "timesep, one thread": partial(ours, "auto", audio, 3, 1),
        "timesep, counting": partial(ours, "auto", audio, None),
    }
    times = {name: timed(call, 1.5)[0] for name, call in calls.items()}
    table(["Method", "Seconds", "STFTs"], ((name, f"{t:.2f}", round(t / stft)) for name, t in times.items()))


def cost(args):
    """With nothing given, on one thread: CPU time, and that in STFTs of the same input."""

    def least(call):
        return min(repeat(call, timer=process_time, number=1, repeat=3))

    def row(name, setting):
        audio = scene(args, 0, *setting).audio.astype(np.float64)
        seconds = least(partial(ours, "auto", audio, None, 1))
        return (
            name,
            f"{seconds:.2f}",
            round(seconds / least(partial(signal.stft, audio, nperseg=4096, noverlap=3072, axis=0))),
        )

    table(["Singers", "CPU seconds", "STFTs"], (row(*item) for item in (SCENES | LIMITS).items()))


def length(args):
    """`timesep unmix` on three singers and three channels at 48 kHz; a simulated minute is repeated."""
    minute = timesep.simulate.song(3, 60.0, fs=48000, channels=3, snr_db=20, seed=0).audio

    def row(minutes):
        with tempfile.TemporaryDirectory() as folder:
            with soundfile.SoundFile(path := f"{folder}/song.wav", "w", 48000, 3, "PCM_16") as file:
                for _ in range(minutes):
                    file.write(minute)
            arguments = ["unmix", path, "-o", f"{folder}/out"]
            script = f"from timesep.cli import main; main({arguments!r}, standalone_mode=False)"
            before = sum(os.times()[2:4])
            took, peak = timed(partial(peak_megabytes, script), 0)
            singers = len(list(Path(folder).glob("out/singer-*.wav")))
        return minutes, singers, took, sum(os.times()[2:4]) - before, peak

    table(["Minutes", "Singers", "Seconds", "CPU seconds", "Peak MiB"], map(row, args.minutes))


def main():
    tables = {call.__name__: call for call in (accuracy, blind, noise_mask, speed, cost, length)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(tables)}; all by default")
    parser.add_argument("--songs", type=Path, help="a folder of recordings of single singers, in place of made-up song")
    parser.add_argument("--only", default="", help="for the table `accuracy`, words that a row must have")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--minutes", type=int, nargs="+", default=[1, 4], help="lengths for the table `length`")
    args = parser.parse_args()
    if unknown := set(args.tables) - set(tables):
        parser.error(f"no table is called {', '.join(unknown)}")
    for name in args.tables or tables:
        print(f"{tables[name].__doc__}\n")
        tables[name](args)


if __name__ == "__main__":
    main()
