"""What the name of a column says: a time, a feature or neither, and in which unit."""

import re

from timesep._kinds import QUANTITIES, UNIT, UNITS, words

SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "days": 86400.0}
"""The length of each unit of time. "samples" is a unit too, whose length is one over the rate."""

_PARTS = {  # Words for the parts of a date that are no units in other names: "time tag" is not in days.
    "year": "y|yr|yyyy|year|jahr|ann[ée]e|a[ñn]n?o|jaar|år",
    "month": "mon?|month|monat|mois|m[eê]se?|maand|mån[ae]d",
    "days": "d|dd|doy|jd|julianday|dayofyear|tag|jour|d[ií]a|giorno|dag",
    "h": "hh|stunden?|heures?|h?oras?|ore|uur|timme",
    "min": "m|mm|mi|minut[ia]?|minuut|minutt",
    "s": "ss|sekunda?",
}
NOT_THE_EVENTS = re.compile("end|stop|^pc|modif|creat|analy|export|process|review|annot")
"""In the name of a column whose dates are not those of the events."""
_EVENT = "(?:click|event|pulse|beat|spike|call|detection|arrival)"
_CLOCK = "(?:utc|gmt|unix|posix|epoch)"
_TIMES = (  # From the surest name to the least sure.
    f"{_CLOCK}?(?:{_EVENT}|begin|start|onset)?(?:date|clock)?time(?:stamp)?(?:{_CLOCK}[0-9]*|iso)?s??|{_CLOCK}|toa|timeofarrival"
    "|(?:time)?hhmmss|rtime|timeofday|zeit|zeitpunkt|uhrzeit|temps|heure|tiempo|hora|tempo|tijd|tid",
    f"t|ts|{_EVENT}?(?:begin|start|onset)s??(?:utc)?|tstart|tmin|localtime|elapsed(?:time)?"
    f"|(?:{_EVENT}|begin|start)?(?P<count>sample)s?(?:index|idx|number|num|no)?|(?=.*se[ckg])"
    "|(?:file|time|start)offset|(?:time|offset)infile|beginn|d[ée]but|inicio",
    f"(?:{_EVENT}|begin|start)?date(?:utc)?|datum|fecha|peaktime|rpeaks??|offset|(?=millis)"
    "|(?:file|recording)start(?:date)?(?:time)?",
)
_TIME_PATTERNS = [re.compile(f"(?:{stem})(?:{UNIT})??") for stem in _TIMES]


def squash(name: str) -> str:
    """`name` without its case, spaces and punctuation: "Begin Time (s)" is "begintimes"."""
    return "".join(words(name))


def unit_of(text: str) -> str | None:
    """The unit that is all of `text`, such as "(ms)"."""
    return _unit(re.fullmatch(UNIT, squash(text)))


def stated_unit(name: str) -> str | None:
    """The unit that is the last word of any `name`, as in "foo_ms" or "Foo (deg)"."""
    return unit_of(words(name)[-1]) if words(name) else None


def as_part(name: str) -> str | None:
    """The part of a date or a time that `name` stands for: "year", "month", or a unit of time."""
    word = re.sub("^(?:utc|gmt|local|time|start|begin|tv|ts)+(?=.)|(?:utc|gmt)$", "", squash(name))
    part = next((part for part, spellings in _PARTS.items() if re.fullmatch(spellings, word)), unit_of(word))
    return part if part in (*_PARTS, *SECONDS) and (word != "s" or stated_unit(name)) else None


def as_time(name: str) -> tuple[int, str | None] | None:
    """If `name` may be that of event times, its doubt, which is 0 for the surest such as "time"; and its unit."""
    for doubt, pattern in enumerate(_TIME_PATTERNS):
        if found := pattern.fullmatch(squash(name)):
            unit = _unit(found, name) or ("samples" if found.groupdict().get("count") else stated_unit(name))
            if unit is None or unit == "samples" or unit in SECONDS:
                return doubt, unit
    return None


def as_feature(name: str) -> tuple[str, str | None] | None:
    """The quantity that all of `name` stands for, and its unit. Identifiers and labels stand for none."""
    squashed = squash(name)
    for quantity, pattern in QUANTITIES.items():
        if found := re.fullmatch(pattern, squashed):
            return quantity, _unit(found, name)
    return None


def _unit(found: re.Match[str] | None, name: str | None = None) -> str | None:
    """The unit that was `found` in `name`. An s that is no word of its own makes a plural, as in "timestamps"."""
    if not found or (name and found["s"] == "s" and stated_unit(name) != "s"):
        return None
    return next((unit for unit in UNITS if found[unit]), None)
