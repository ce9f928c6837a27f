"""What the name of a column says: a time, a feature or neither, and in which unit."""

import re
import unicodedata
from typing import NamedTuple

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "days": 86400.0}
"""The length of each unit of time. "samples" is a unit too, whose length is one over the rate."""

_UNITS = {
    "ns": "ns|nsecs?|nanos|nanoseconds?",
    "us": "us|μs|(?:u|μ|mu|micro)secs?|micros|mi[ck]ro(?:second|sekunde|seconde|segundo)[sn]?|mticks",
    "ms": "ms|msecs?|millis(?:ecs?)?|mill?i(?:second|sekunde|seconde|segundo)[sn]?",
    "s": "s|se[ck]s?|second[seio]?|secondes|sekunde[nr]?|segundos?",
    "min": "mins?|mn|minut[eo][sn]?",
    "h": "h|hrs?|hours?",
    "days": "days?",
    "samples": "samples?|samps?|frames?",
    "deg": "deg|degs|degrees?|°",
    "rad": "rads?|radians?",
    "other": "[kmg]?hz|db(?:m|fs|pp|rms)?(?:re1?[uμ]pa)?|pp|[uμ]?pa|[mu]?v|u",
}
_UNIT = "(?:in)?(?:" + "|".join(f"(?P<{unit}>{spellings})" for unit, spellings in _UNITS.items()) + ")"
_PARTS = {  # Words for the parts of a date that are no units in other names: "time tag" is not in days.
    "year": "y|yr|yyyy|year|jahr|ann[ée]e|a[ñn]n?o|jaar|år",
    "month": "mon?|month|monat|mois|m[eê]se?|maand|måned",
    "days": "d|dd|doy|dayofyear|tag|jour|d[ií]a|giorno|dag",
    "h": "hh|stunde|heure|h?ora|uur",
    "min": "m|mm|mi",
    "s": "ss",
}
_EVENT = "(?:click|event|pulse|beat|spike|call|detection|arrival)"
_CLOCK = "(?:utc|gmt|unix|posix|epoch)"
_TIMES = (  # From the surest name to the least sure.
    f"{_CLOCK}?(?:{_EVENT}|begin|start|onset)?(?:date|clock)?time(?:stamp)?(?:{_CLOCK}|iso)?s??|{_CLOCK}|toa|timeofarrival"
    "|rtime|timeofday|zeit|zeitpunkt|uhrzeit|temps|heure|tiempo|hora|tempo|tijd|tid",
    f"t|ts|{_EVENT}?(?:begin|start|onset)s??(?:utc)?|tstart|tmin|localtime|elapsed(?:time)?"
    f"|(?:{_EVENT}|begin|start)?(?P<count>sample)s?(?:index|idx|number|num|no)?|(?=.*se[ckg])"
    "|(?:file|time|start)offset|(?:time|offset)infile|beginn|d[ée]but|inicio",
    f"(?:{_EVENT}|begin|start)?date(?:utc)?|datum|fecha|peaktime|rpeaks??|offset|(?=millis)"
    "|(?:file|recording)start(?:date)?(?:time)?",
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
    return unit_of(words(name)[-1]) if words(name) else None


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|°", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def as_part(name: str) -> str | None:
    """The part of a date or a time that `name` stands for: "year", "month", or a unit of time."""
    word = re.sub("^(?:utc|gmt|local|time|start|begin|tv|ts)+(?=.)|(?:utc|gmt)$", "", squash(name))
    part = next((part for part, spellings in _PARTS.items() if re.fullmatch(spellings, word)), unit_of(word))
    return part if part in (*_PARTS, *SECONDS) and (word != "s" or stated_unit(name)) else None


def as_time(name: str) -> TimeName | None:
    """How surely `name` is that of event times, if at all."""
    for doubt, pattern in enumerate(_TIME_PATTERNS):
        if found := pattern.fullmatch(squash(name)):
            unit = _unit(found, name) or ("samples" if found.groupdict().get("count") else stated_unit(name))
            if unit is None or unit == "samples" or unit in SECONDS:
                return TimeName(doubt, unit)
    return None


def as_feature(name: str) -> tuple[str, str | None] | None:
    """The kind of measurement that `name` stands for, and its unit. Identifiers and labels are of no kind."""
    for kind, pattern in _FEATURE_PATTERNS.items():
        if found := pattern.fullmatch(squash(name)):
            return kind, _unit(found, name)
    return None


def _unit(found: re.Match[str] | None, name: str | None = None) -> str | None:
    """The unit that was `found` in `name`. An s that is no word of its own makes a plural, as in "timestamps"."""
    if not found or (name and found["s"] == "s" and stated_unit(name) != "s"):
        return None
    return next((unit for unit in _UNITS if found[unit]), None)
