"""Writers of small files in other programs' formats, and the command as a function."""

import struct
import warnings

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from timesep.cli import main


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(content, name="events.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def timesep_command():
    def run(*arguments, status=0):
        with warnings.catch_warnings(action="default"):
            result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def two_trains():
    """Times and sources of two steady trains, 70 events in all."""
    rng = np.random.default_rng(1)
    times = np.r_[np.cumsum(rng.normal(0.7, 0.004, 42)), np.cumsum(rng.normal(1.07, 0.004, 28))].round(4)
    order = np.argsort(times)
    return times[order], (order >= 42).astype(int)


@pytest.fixture(scope="session")
def pgdf():
    """The bytes of a PAMGuard file. Each click is a dict that may have millis, sample, channels, bearing and peak."""

    def text(value):
        return struct.pack(">H", len(value)) + value.encode()

    def chunk(kind, body):
        return struct.pack(">ii", len(body) + 8, kind) + body

    def floats(*values):
        return struct.pack(f">h{len(values)}f", len(values), *values)

    def record(uid, layout, version, millis, sample=0, channels=3, bearing=None, peak=0.1, extras=False):
        common, own = struct.pack(">q", millis), b""
        if layout == 2:
            common += struct.pack(">qi", millis * 10**6, channels)
        elif layout >= 3 and version <= 3:
            common += struct.pack(">hq", 0x9, uid)
        elif layout >= 3:
            common += struct.pack(">hq", 0x3D7F, 0) if extras else struct.pack(">h", 0x17D)
            common += struct.pack(">iqqi2f", channels, uid, sample, 5, 2e3, 2e4) + floats(1e-3) + bytes(16 * extras)
        if version <= 3:
            own += struct.pack(">qi", sample, channels)
        own += struct.pack(">ih", channels, 0) + bytes(4 * (version >= 2)) + floats(192) * (version <= 3)
        own += floats() if bearing is None else floats(*np.radians(np.atleast_1d(bearing)))
        own += floats(0.01) * (version >= 3) + struct.pack(">H", 5) * (version <= 3)
        own += struct.pack(">f", peak) + bytes(5 * channels.bit_count())
        return chunk(1000, common + struct.pack(">i", len(own)) + own)

    def pgdf(clicks, start, end, layout=6, version=4, kind="Click Detector", name="Click Detector", stream="Clicks"):
        header = struct.pack(">i", layout) + b"PAMGUARDDATA" + text("2.02") + text("CORE")
        header += struct.pack(">3q", start, 0, 7 * 10**13) + text(kind) + text(name) + text(stream) + bytes(4)
        records = (record(uid, layout, version, **click) for uid, click in enumerate(clicks, start % 1000 + 1))
        head = struct.pack(">ii", len(header) + 4, -1) + header + chunk(-3, struct.pack(">ii", version, 0))
        foot = chunk(-4, bytes(4)) + chunk(-2, struct.pack(">iq", len(clicks), end) + bytes(44))
        return head + chunk(-6, bytes(30)) + b"".join(records) + foot

    return pgdf


@pytest.fixture(scope="session")
def click_sound():
    """Faint noise at 16 kHz, with a loud click at each of some times."""

    def click_sound(seconds, times):
        sound = np.random.default_rng(0).normal(0, 0.002, round(seconds * 16000))
        pulse = 0.5 * np.exp(-np.arange(40) / 6) * np.cos(np.arange(40) * 1.6)
        for time in times:
            sound[round(time * 16000) :][:40] += pulse
        return sound

    return click_sound


@pytest.fixture
def wav(tmp_path, click_sound):
    def wav(name, seconds, times=()):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, click_sound(seconds, times), 16000)
        return tmp_path / name

    return wav


@pytest.fixture(scope="session")
def xwav():
    """The bytes of an x.wav at 16 kHz. Each segment is the fields of its date, and its samples."""

    def xwav(segments, version=1):
        extra, sounds = bytes(4 * (version == 2)), [(32767 * sound).astype("<i2").tobytes() for _, sound in segments]
        harp = struct.pack("<B35xH18x", version, len(segments)) + extra
        for (date, _), sound in zip(segments, sounds, strict=True):
            harp += struct.pack("<6BH4I8x", *date, 0, len(sound), 0, 16000) + extra
        chunks = {b"fmt ": struct.pack("<2H2I2H", 1, 1, 16000, 32000, 2, 16), b"harp": harp, b"data": b"".join(sounds)}
        body = b"WAVE" + b"".join(name + struct.pack("<I", len(data)) + data for name, data in chunks.items())
        return b"RIFF" + struct.pack("<I", len(body)) + body

    return xwav
