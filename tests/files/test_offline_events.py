import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from timesep import Events, read_events
from timesep.report import write_pamguard

START = 1_521_559_508_000
LABELS = [0, 14, -1, 0, 14]
SURVEY = """
CREATE TABLE Pamguard_Settings (Id INTEGER PRIMARY KEY);
CREATE TABLE Lookup (Id INTEGER PRIMARY KEY, Topic, DisplayOrder, Code, ItemText, isSelectable, FillColour,
    BorderColour, Symbol);
CREATE TABLE Click_Detector_OfflineEvents (Id INTEGER PRIMARY KEY, UID, UTC, UTCMilliseconds, ChannelBitmap, EventEnd,
    eventType, nClicks, bestNumber, colour, comment, channels);
CREATE TABLE Click_Detector_OfflineClicks (Id INTEGER PRIMARY KEY, UID, UTC, UTCMilliseconds, ChannelBitmap, parentID,
    parentUID, LongDataName, BinaryFile, EventId, ClickNo, Amplitude, Channels);
INSERT INTO Lookup (Id, Topic, DisplayOrder, Code) VALUES (1, 'OfflineRCEvents', 10, 'SW');
INSERT INTO Click_Detector_OfflineEvents (Id, UID, eventType, bestNumber) VALUES (4, 70, 'SW  ', 2);
INSERT INTO Click_Detector_OfflineClicks (Id, UID, parentID, parentUID, LongDataName) VALUES
    (8, 1, 4, 70, 'Click Detector, Click Detector_Clicks   '), (9, 2, 5, 71, 'Whistles, Contours');
"""


def run(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def select(query, path="copy.sqlite3"):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        return set(database.iterdump())


@pytest.fixture
def export(write, pgdf):
    """Two click files, with one and two noise records before their clicks, and a survey with an analyst's event."""

    def clicks(*seconds):
        return [{"millis": START + int(1000 * time), "sample": round(48_000 * time)} for time in seconds]

    write(pgdf(clicks(0.2504, 1.5), START, START + 5000), "binary/a.pgdf")
    later = pgdf(clicks(6, 7.125, 8), START + 5010, START + 9000)
    write(later.replace(struct.pack(">ii", 38, -6), struct.pack(">iiii", 8, -6, 38, -6)), "binary/day2/b.pgdf")
    run("survey.sqlite3", SURVEY)

    def export(path="copy.sqlite3", labels=LABELS, database="survey.sqlite3", **options):
        write_pamguard(path, read_events("binary"), labels, database=database, binaries="binary", **options)

    return export


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_each_source_is_an_event_in_a_copy_that_keeps_all_the_analysts_rows(export, journal):
    run("survey.sqlite3", f"PRAGMA journal_mode = {journal}")
    before = Path("survey.sqlite3").read_bytes()
    export(labels=[0] * 5)
    export(comments={14: "'); DROP TABLE Lookup; --"})
    assert Path("survey.sqlite3").read_bytes() == before
    assert dump("survey.sqlite3") < dump("copy.sqlite3")

    day, note = "2018-03-20 15:25:", "source 14: '); DROP TABLE Lookup; --"
    assert select("SELECT * FROM Click_Detector_OfflineEvents WHERE Id > 4") == [
        (6, 72, f"{day}08.250", 250, 3, f"{day}15.125", "timesep", 2, None, 1, "source 0", 3),
        (7, 73, f"{day}09.500", 500, 3, f"{day}16.000", "timesep", 2, None, 3, note, 3),
    ]
    name = "Click Detector, Click Detector_Clicks"
    assert select("SELECT * FROM Click_Detector_OfflineClicks WHERE Id > 9") == [
        (10, 1, f"{day}08.250", 250, 3, 6, 72, name, "a.pgdf", 6, 1, None, 3),
        (11, 2, f"{day}09.500", 500, 3, 7, 73, name, "a.pgdf", 7, 2, None, 3),
        (12, 12, f"{day}15.125", 125, 3, 6, 72, name, "b.pgdf", 6, 3, None, 3),
        (13, 13, f"{day}16.000", 0, 3, 7, 73, name, "b.pgdf", 7, 4, None, 3),
    ]
    assert select("SELECT Topic, Code, isSelectable FROM Lookup")[1:] == [("OfflineRCEvents", "timesep", 1)]


def test_neither_the_original_nor_a_copy_that_was_worked_on_is_replaced(export, write):
    export()
    run("copy.sqlite3", "UPDATE Click_Detector_OfflineEvents SET bestNumber = 3")
    Path("link.sqlite3").hardlink_to("survey.sqlite3")
    write("notes", "notes.sqlite3")
    before = {path: path.read_bytes() for path in Path().glob("*.sqlite3")}
    for path in before:
        with pytest.raises(ValueError, match=r"another name"):
            export(path)
    assert {path: path.read_bytes() for path in Path().glob("*.sqlite3")} == before

    with pytest.warns(UserWarning, match="earlier run"):
        export("second.sqlite3", database="copy.sqlite3")
    assert select("SELECT count(*) FROM Lookup", "second.sqlite3") == [(2,)]


def test_missing_tables_are_made_and_no_sources_make_no_events(export):
    export(labels=[-1] * 5)
    assert select("SELECT count(*) FROM Click_Detector_OfflineEvents") == [(1,)]
    run("bare.sqlite3", "CREATE TABLE Pamguard_Settings (Id)")
    with pytest.warns(UserWarning, match="had no table"):
        export(database="bare.sqlite3")
    assert select("SELECT DISTINCT LongDataName FROM Click_Detector_OfflineClicks") == [("Click Detector, Clicks",)]


@pytest.mark.parametrize(("first", "name"), [("Porpoise  ", "Click Detector_Clicks"), ("Click Detector ", "Clicks")])
def test_the_clicks_of_a_second_detector_have_the_longer_name(export, first, name):
    modules = f"(1, 'Click Detector  ', '{first}'), (2, 'Click Detector  ', 'Click Detector  ')"
    run("survey.sqlite3", "DELETE FROM Click_Detector_OfflineClicks")
    run("survey.sqlite3", "CREATE TABLE PamguardModules (Id, Module_Type, Module_Name)")
    run("survey.sqlite3", f"INSERT INTO PamguardModules VALUES {modules}")
    export()
    assert select("SELECT DISTINCT LongDataName FROM Click_Detector_OfflineClicks") == [(f"Click Detector, {name}",)]


def test_what_pamguard_could_not_read_back_is_refused_and_leaves_no_file(export, write, pgdf):
    run("old.sqlite3", "CREATE TABLE Click_Detector_OfflineEvents (Id, UTC)")
    run("other.sqlite3", "CREATE TABLE whales (Id)")
    write("time\n1\n" * 50, "text.sqlite3")
    for database, reason in (("old", "no UID"), ("other", "no PAMGuard database"), ("text", "cannot be read")):
        with pytest.raises(ValueError, match=reason):
            export(database=f"{database}.sqlite3")
    with pytest.raises(ValueError, match=r"only clicks from PAMGuard's \.pgdf"):
        write_pamguard("copy.sqlite3", Events(np.zeros(1)), [0], database="survey.sqlite3", binaries="binary")
    write(pgdf([{"millis": START + 20_000}], START + 20_000, START + 21_000, 2, 2), "binary/old.pgdf")
    with pytest.raises(ValueError, match="clicks have no UID"):
        export(labels=[0] * 6)
    assert len(list(Path().iterdir())) == 5
