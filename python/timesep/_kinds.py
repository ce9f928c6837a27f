"""The one vocabulary of features: what a name says is measured, and what that says of a source."""

import math
import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

QUANTITIES = {
    "angle": "(?:true|relative|horizontal|vertical)?(?:bearing|azimuth|az|elevation|angle|aoa|doa|direction)"
    "|(?:angle|direction)ofarrival",
    "level": "(?:peak|max|rms|received|pulse|signal|click|avg|pp)?(?:amplitude|ampl?|level|spl|rl|power)"
    "|pa|snr|rssi|(?=db)",
    "carrier": "(?:carrier|radio)freq(?:uency)?|carrier|rf|(?:cf|freq(?:uency)?)(?=(?:in)?[mg]hz)",
    "frequency": "(?:peak|cent(?:re|er|roid))?freq(?:uency)?|cf|(?:peak|cent(?:re|er|roid))(?=k?hz)",
    "pulse width": "pulsewidth|pw",
    "width": "(?:click|pulse)?duration|bandwidth",
    "delay": "(?:time)?delay|tdoa",
    "pulse gap": "ipi|interpulseinterval|pulsegap",
}
"""For each quantity, a pattern of the names that it goes by, without their case, spaces and punctuation."""
KINDS = ("position", "signature", "level", "other")

_KIND_OF = {"angle": "position", "delay": "position", "carrier": "signature", "pulse width": "signature"}
_TURNS = {"deg": 360.0, "degree": 360.0, "degrees": 360.0, "rad": 2 * math.pi, "radians": 2 * math.pi}
_ABOUT_ANOTHER = frozenset(("error", "err", "std", "sd", "spread", "width", "phase", "heading", "pitch", "roll"))


def turn_of(name: str) -> float:
    """A full turn if the feature's name ends in a unit of angle, as in `bearing_deg` or `Angle (rad)`; else 0."""
    words = _words(name)
    return _TURNS.get(words[-1], 0.0) if len(words) > 1 else 0.0


@lru_cache(256)
def quantity_of(name: str) -> str | None:
    """The quantity that any whole words of `name` stand for. The error of a bearing is no bearing."""
    words = _words(name)
    for first in range(len(words)):
        rest = "".join(words[first:])
        ends = {len("".join(words[first:last])) for last in range(first, len(words) + 1)}
        for quantity, pattern in QUANTITIES.items():
            whole = re.match(f"(?:{pattern})(?:{'|'.join(f'(?<=^.{{{end}}})' for end in ends)})", rest)
            if whole and (quantity not in ("angle", "delay") or _ABOUT_ANOTHER.isdisjoint(words)):
                return quantity
    return "angle" if turn_of(name) and _ABOUT_ANOTHER.isdisjoint(words) else None


def kinds_of(names: list[str], stated: Mapping[str, str] | None) -> list[str]:
    """The kind of each feature: as `stated`, or else by its name."""
    stated = stated or {}
    for name, kind in stated.items():
        if name not in names:
            raise ValueError(f"kinds names {name!r}, which is not among the features {names}")
        if kind not in KINDS:
            raise ValueError(f"the kind of {name!r} is {kind!r}; choose from {', '.join(KINDS)}")
    named = (quantity_of(name) or "" for name in names)
    usual = ("level" if quantity == "level" else _KIND_OF.get(quantity, "other") for quantity in named)
    return [stated.get(name, kind) for name, kind in zip(names, usual, strict=True)]


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return re.findall(r"[^\W\d_]+", spaced.casefold())
