"""What the name of a column says: a time, a feature or neither, and in which unit."""

import re
import unicodedata
from typing import NamedTuple

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "days": 86400.0}
"""The length of each unit of time. "samples" is a unit too, whose length is one over the rate."""

_UNITS = {
    "ns": "ns|nsecs?|nanos|nanoseconds?",
    "us": "us|μs|usecs?|μsecs?|micros|microseconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "days": "days?",
    "samples": "samples?|samps?|frames?",
    "deg": "deg|degs|degrees?|°",
    "rad": "rads?|radians?",
    "other": "[kmg]?hz|db(?:m|fs|pp|rms)?(?:re1?[uμ]pa)?|pp|[uμ]?pa|[mu]?v|u",
}
_UNIT = "(?:in)?(?:" + "|".join(f"(?P<{unit}>{spellings})" for unit, spellings in _UNITS.items()) + ")"
_EVENT = "(?:click|event|pulse|beat|spike|call|detection|arrival)"
_CLOCK = "(?:utc|gmt|unix|posix|epoch)"
_TIMES = (  # From the surest name to the least sure.
    f"{_CLOCK}?(?:{_EVENT}|begin|start|onset)?(?:date)?time(?:stamp)?(?:{_CLOCK}|iso)?s??|{_CLOCK}|toa|timeofarrival"
    "|timeofday|zeit|zeitpunkt|uhrzeit|temps|heure|tiempo|hora|tempo|tijd|tid",
    f"t|ts|{_EVENT}?(?:begin|start|onset)s??(?:utc)?|tstart|tmin|localtime|elapsed(?:time)?"
    f"|(?:{_EVENT}|begin|start)?(?P<count>sample)s?(?:index|idx|number|num|no)?|(?=.*sec)",
    f"(?:{_EVENT}|begin|start)?date(?:utc)?|datum|fecha|peaktime|rpeaks??",
)
_FEATURES = {
    "angle": "(?:true|relative|horizontal|vertical)?(?:bearing|azimuth|az|elevation|angle|aoa|doa|direction)"
    "|(?:angle|direction)ofarrival",
    "level": "(?:peak|max|rms|received|pulse|signal|click|avg|pp)?(?:amplitude|ampl?|level|spl|rl|power)"
    "|pa|snr|rssi|(?=db)",
    "frequency": "(?:peak|cent(?:re|er|roid)|carrier|radio)?freq(?:uency)?|rf|cf|(?:peak|cent(?:re|er|roid))(?=k?hz)",
    "width": "(?:click|pulse)?duration|pulsewidth|pw|bandwidth",
    "delay": "(?:time)?delay|tdoa|ipi|interpulseinterval|pulsegap",
}
_TIME_PATTERNS = [re.compile(f"(?:{stem})(?:{_UNIT})??") for stem in _TIMES]
_FEATURE_PATTERNS = {
    kind: re.compile(rf"(?:{stem})(?:ch)?\d*(?:{_UNIT})?(?:ch)?\d*") for kind, stem in _FEATURES.items()
}


class TimeName(NamedTuple):
    """A name that a column of event times may have."""

    doubt: int
    """0 for the surest names, such as "time"."""
    unit: str | None


def squash(name: str) -> str:
    """`name` without its case, spaces and punctuation: "Begin Time (s)" is "begintimes"."""
    return re.sub(r"[^\w°]|_", "", unicodedata.normalize("NFKC", name).casefold())


def unit_of(text: str) -> str | None:
    """The unit that is all of `text`, such as "(ms)"."""
    return _unit(re.fullmatch(_UNIT, squash(text)))


def stated_unit(name: str) -> str | None:
    """The unit that is the last word of any `name`, as in "foo_ms" or "Foo (deg)"."""
    words = re.findall(r"[^\W_]+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return unit_of(words[-1]) if words else None


def as_time(name: str) -> TimeName | None:
    """How surely `name` is that of event times, if at all."""
    for doubt, pattern in enumerate(_TIME_PATTERNS):
        if found := pattern.fullmatch(squash(name)):
            unit = _unit(found) or ("samples" if found.groupdict().get("count") else stated_unit(name))
            if unit is None or unit == "samples" or unit in SECONDS:
                return TimeName(doubt, unit)
    return None


def as_feature(name: str) -> tuple[str, str | None] | None:
    """The kind of measurement that `name` stands for, and its unit. Identifiers and labels are of no kind."""
    for kind, pattern in _FEATURE_PATTERNS.items():
        if found := pattern.fullmatch(squash(name)):
            return kind, _unit(found)
    return None


def _unit(found: re.Match[str] | None) -> str | None:
    return next((unit for unit in _UNITS if found[unit]), None) if found else None
