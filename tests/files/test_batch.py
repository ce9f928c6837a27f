import errno
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from timesep import batch
from timesep.batch import _pools, _task

forks = pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="workers must inherit a patch")


@pytest.fixture
def archive(write, two_trains):
    for n in range(6):
        write("time,source\n" + "".join(f"{time + n:.4f},x\n" for time in two_trains[0][n:]), f"in/day{n % 2}/{n}.csv")
    return Path("in")


def tables(out):
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in Path(out).rglob("*.csv")}


def run(folder, out, **options):
    with pytest.warns(UserWarning, match="input_source"):
        return batch.run(folder, out, **{"jobs": 2} | options)


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def test_each_file_gets_its_result_and_all_one_summary(archive, write, timesep_command):
    write("Notes on the survey", "in/README.txt")
    write("", "in/._0.csv")
    write("utc,bearing\n" + "".join(f"2021-06-10 03:00:{n:02}.5,{90 + n / 9}\n" for n in range(40)), "in/=a.csv")
    shares = []
    outcome = run(archive, "in/out", progress=shares.append)
    assert (outcome.done, outcome.failed, shares[-1]) == (7, 0, 1)
    summary = pd.read_csv("in/out/summary.csv")
    assert summary["file"].tolist() == ["'=a.csv", *(f"day{n % 2}/{n}.csv" for n in (0, 2, 4, 1, 3, 5))]
    assert summary["sources"].tolist() == [1] + [2] * 6
    assert "input_source" in summary["notes"][1]
    trains = pd.read_csv("in/out/trains.csv")
    assert (len(trains), trains["mean_bearing_deg"].count()) == (summary["trains"].sum(), 1)
    assert pd.read_csv("in/out/counts.csv")["events"].sum() == outcome.events
    timesep_command("separate", "in/day1/3.csv", "-o", "alone.csv")
    assert Path("in/out/labelled/day1/3.csv.csv").read_bytes() == Path("alone.csv").read_bytes()
    assert batch.run(archive, "in/out").skipped == 7


def test_a_rerun_redoes_only_what_changed(archive, write):
    run(archive, "out")
    edited = archive / "day0/0.csv"
    status = edited.stat()
    edited.write_text(edited.read_text().replace(",x", ",y"))
    os.utime(edited, ns=(status.st_atime_ns, status.st_mtime_ns))
    Path("out/labelled/day0/2.csv.csv").unlink()
    write("{", "out/records/day0/4.csv.json")
    (archive / "day1/5.csv").unlink()
    outcome = run(archive, "out")
    assert (outcome.done, outcome.skipped, len(pd.read_csv("out/summary.csv"))) == (3, 2, 5)
    assert "gone" in outcome.left_out_reasons["day1/5.csv"]
    assert run(archive, "out", n_sources=1).done == 5
    assert set(pd.read_csv("out/summary.csv")["sources"]) == {1}
    assert json.loads(Path("out/timesep-batch.json").read_text())["options"] == {"n_sources": 1}


def test_bad_files_are_named_and_the_rest_go_on(wav, write, timesep_command):
    for name in "ad":
        wav(f"in/{name}.wav", 5.5, [0.3 + 0.5 * n for n in range(10)])
    write(b"", "in/b.wav")
    assert wav("in/c.wav", 0).stat().st_size == 44
    result = timesep_command("batch", "in", "-o", "out", status=3)
    summary = pd.read_csv("out/summary.csv")
    assert summary["status"].tolist() == ["done", "failed", "failed", "done"]
    assert (summary["events"].sum(), summary["effort"].sum(), pd.read_csv("out/counts.csv")["effort"].sum()) == (
        20,
        11,
        11,
    )
    assert [line.split(": ")[1] for line in result.stderr.splitlines() if "Failed" in line] == ["b.wav", "c.wav"]
    assert "empty" in summary["notes"][1]
    assert "no sound" in summary["notes"][2]
    assert "0 done, 2 skipped" in timesep_command("batch", "in", "-o", "out", status=3).stdout


def test_a_mistyped_option_changes_no_result(archive, timesep_command):
    run(archive, "out")
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    assert "no column 'tme'" in timesep_command("batch", archive, "-o", "out", "--time", "tme", status=3).stderr
    assert {path: path.read_bytes() for path in Path("out").rglob("*.*")} == before
    assert batch.run(archive, "out").skipped == 6


def test_a_file_that_goes_bad_keeps_its_result_marked_as_earlier(archive, write):
    run(archive, "out")
    before = tables("out")
    write("time\nsoon\n", "in/day0/0.csv")
    assert batch.run(archive, "out").reasons == {
        "day0/0.csv": "row 2 has 'soon' in column 'time', which is no time; mend or delete that row"
    }
    assert [name for name, table in tables("out").items() if table != before[name]] == ["summary.csv"]
    assert pd.read_csv("out/summary.csv")["status"].tolist() == ["kept"] + ["done"] * 5


@pytest.mark.parametrize("name", ["labelled/day0/0.csv", "summary"])
def test_an_edited_table_is_kept_beside_its_successor(archive, name):
    run(archive, "out")
    table = Path(f"out/{name}.csv")
    table.write_bytes(edited := table.read_bytes().replace(b"0", b"9", 1))
    with warnings.catch_warnings(record=True, action="always") as caught:
        batch.run(archive, "out", n_sources=1)
    assert sum("had been edited" in str(warning.message) for warning in caught) == 1
    assert [path.read_bytes() for path in Path("out").rglob("*.edited-*")] == [edited]
    assert table.read_bytes() != edited


def test_an_edit_is_no_reason_to_redo_a_file(archive, write):
    run(archive, "out")
    table = write("my corrections", "out/labelled/day0/0.csv.csv")
    assert (batch.run(archive, "out").skipped, table.read_text()) == (6, "my corrections")


def test_a_narrower_pattern_keeps_the_other_results_in_the_summary(archive):
    run(archive, "out")
    before = tables("out")
    batch.run(archive, "out", pattern="day1/*")
    assert tables("out") == before
    assert run(archive, "out", pattern="day1/*", n_sources=1).done == 3
    summary = pd.read_csv("out/summary.csv")
    assert summary[["status", "sources"]].to_numpy().tolist() == [["kept", 2]] * 3 + [["done", 1]] * 3


def test_another_survey_is_refused_and_a_moved_one_is_not(archive, write):
    run(archive, "out")
    before = tables("out")
    archive.rename("moved")
    write("time\n1.5\n", "other/day0/0.csv"), write("time\n1.5\n", "in/on the next card.csv")
    for folder in ("other", "in"):
        with pytest.raises(ValueError, match="another survey"):
            batch.run(folder, "out")
    assert (batch.run("moved", "out").skipped, tables("out")) == (6, before)


SIDE_FILES = {
    "logger.csv": "Zeitpunkt;Temperatur;Spannung\n" + "".join(f"13.06.2021 10:{n:02}:00;11,5;3,7\n" for n in range(9)),
    "imu.csv": "t,ax,ay,az\n" + "".join(f"{n * 0.04:.2f},1,2,3\n" for n in range(50)),
    "unknown sensor.csv": "epoch,SPL\n" + "".join(f"{1623285000 + 30 * n},4\n" for n in range(9)),
    "unit7_Summary.txt": "DATE,TIME,POWER(V),TEMP(C)\n02/03/2021,00:00:00,5.9,12\n02/03/2021,00:17:00,5.8,12\n",
    "settings.txt": "[audio]\nrate = 48000\nstart time = 10:00\ngain = 2\n",
    "LICENSE.txt": "Copyright 2021, the survey.\nUse it as you like, at any time.\n",
    "photo.jpg": "x",
    "Thumbs.db": "x",
    ".hidden.csv": "time\n1\n",
}


def test_every_file_is_done_or_listed_with_its_reason(write, two_trains, pgdf, timesep_command):
    clicks = "time,depth,lat\n" + "".join(f"{time},800,43.1\n" for time in two_trains[0])
    for name, content in {**SIDE_FILES, "licence_block_7.csv": clicks, "readme_clicks.txt": clicks}.items():
        write(content, f"in/{name}")
    write(pgdf([], 0, 0, kind="WhistlesMoans", stream="Contours"), "in/whistles.pgdf")
    said = timesep_command("batch", "in", "-o", "out", "-j", 1).stderr
    summary, left = pd.read_csv("out/summary.csv"), pd.read_csv("out/left-out.csv").set_index("file")["reason"]
    assert summary[["file", "sources"]].to_numpy().tolist() == [["licence_block_7.csv", 2], ["readme_clicks.txt", 2]]
    assert set(left.index) == {*SIDE_FILES, "whistles.pgdf"}
    assert all(f"Left out: {name}: {why}" in said for name, why in left.items())
    assert left["logger.csv"] == "it is a log of Temperatur, Spannung"


def test_a_table_whose_times_have_another_name_fails_aloud(write):
    write("wann,depth\n0.51,800\n1.23,801\n", "in/a.csv"), write("wann\tdepth\n0.51\t800\n", "in/b.txt")
    assert list(batch.run("in", "out", jobs=1).reasons) == ["a.csv", "b.txt"]


def test_windows_gets_no_more_workers_than_it_can_wait_for(monkeypatch):
    monkeypatch.setattr(_pools, "sys", SimpleNamespace(platform="win32"))
    assert (_pools.local_workers(128), _pools.local_workers(8)) == (61, 8)


@pytest.mark.parametrize(
    ("out", "message"), [("in", "holds the input"), ("in/day0", "part of the input"), ("mine", "not from")]
)
def test_results_never_replace_a_users_files(archive, write, out, message):
    write("mine", "mine/summary.csv")
    with pytest.raises(ValueError, match=message):
        batch.run(archive, out)


def sabotage(monkeypatch, name, act):
    read_unless_side_file = _task.read_unless_side_file

    def patched(path, *more):
        if path.name == name:
            act()
        return read_unless_side_file(path, *more)

    monkeypatch.setattr(_task, "read_unless_side_file", patched)


@forks
@pytest.mark.parametrize("always", [False, True])
def test_a_lost_worker_costs_at_most_the_file_that_kills_it(archive, monkeypatch, always):
    def die():
        if always or not Path("died").exists():
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    run(archive, "alone")
    with monkeypatch.context() as patch:
        sabotage(patch, "4.csv", die)
        assert list(run(archive, "out").reasons) == ["day0/4.csv"] * always
    if always:
        assert run(archive, "out").done == 1
    assert tables("out") == tables("alone")


@forks
def test_a_full_disk_stops_the_run_and_loses_nothing(archive, monkeypatch):
    def fill():
        raise OSError(errno.ENOSPC, "No space left on device")

    run(archive, "alone")
    with monkeypatch.context() as patch:
        sabotage(patch, "1.csv", fill)
        with pytest.raises(OSError, match="No space"):
            run(archive, "out", jobs=1)
    assert not Path("out/summary.csv").exists()
    assert run(archive, "out").skipped >= 3
    assert tables("out") == tables("alone")


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, and sends signals")
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_killed_run_takes_its_workers_along_and_resumes(archive, write, stop):
    script = (
        "import multiprocessing, os, pathlib, time; from timesep.batch import _task; from timesep.cli import main\n"
        "multiprocessing.set_start_method('fork'); write = _task.write_table\n"
        "def stall(frame, path, dialect):\n"
        "    write(frame, path, dialect)\n"
        "    if path.parent.name == 'day1': pathlib.Path('stalled').touch(); time.sleep(600)\n"
        "_task.write_table = stall; main(['batch', 'in', '-o', 'out', '-j', '1'])"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            wait_until(Path("stalled").exists)
        finally:
            process.send_signal(getattr(signal, stop))
        process.communicate(timeout=60)  # The pipe stays open for as long as a worker lives.
    assert process.returncode != 0
    run(archive, "alone")
    outcome = run(archive, "out")
    assert (outcome.skipped, outcome.done) == (3, 3)
    assert tables("out") == tables("alone")


def test_a_finished_task_that_is_run_again_changes_nothing(archive, monkeypatch):
    run(archive, "out")
    monkeypatch.setattr(_task, "read_unless_side_file", None)
    task = _task.Task(archive.resolve(), "day0/0.csv", Path("out"), {}, 60.0, 1)
    assert _task.run_task(task) == json.loads(task.record.read_text())


@pytest.fixture
def dask(tmp_path):
    """Starts a scheduler, and then workers, as processes on this machine. `prelude` runs first in each."""
    processes, address = [], tmp_path / "scheduler.json"

    def start(prelude="", *, workers=0):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        local += ["--scheduler-file", address]
        own = ["--nthreads", "2", "--no-nanny", "--local-directory", tmp_path] if workers else ["--port", "0"]
        script = f"{prelude}\nfrom distributed.cli.dask_{'worker' if workers else 'scheduler'} import main; main()"
        logs = [tmp_path / f"{len(processes) + n}.log" for n in range(workers or 1)]
        for log in logs:
            with log.open("w") as file:
                processes.append(subprocess.Popen([sys.executable, "-c", script, *local, *own], stderr=file))
        wait_until(lambda: all("Registered to" in log.read_text() for log in logs[:workers]))
        wait_until(lambda: address.exists() and address.read_text().endswith("}"))
        return json.loads(address.read_text())["address"], processes

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_dask_workers_write_the_same_tables_even_if_one_is_lost(archive, write, dask):
    write("", "in/bad.csv")
    run(archive, "alone")
    dask()
    address, processes = dask(workers=2)
    outcome = run(archive, "out", scheduler=address, progress=lambda _: processes[1].kill())
    assert (outcome.done, outcome.failed) == (6, 1)
    assert tables("out") == tables("alone")


def test_a_dask_scheduler_without_timesep_is_named(archive, dask):
    address, _ = dask("import sys; sys.modules['timesep'] = None")
    with pytest.raises(OSError, match=r"scheduler.* lacks timesep; install"):
        batch.run(archive, "out", scheduler=address)


def test_a_dask_worker_of_another_version_is_named_before_any_work(archive, dask):
    dask()
    address, _ = dask("import timesep; timesep.__version__ = '0.0.1'", workers=1)
    with pytest.raises(OSError, match=r"worker at .* has timesep 0\.0\.1"):
        batch.run(archive, "out", scheduler=address)
    assert not Path("out/labelled").exists()


def test_a_lost_dask_scheduler_ends_the_run_in_one_line(archive, dask):
    dask()
    stall = "import pathlib, time, timesep.batch._task as t\n"
    stall += "t._separate = lambda _: (pathlib.Path('busy').touch(), time.sleep(600))"
    address, processes = dask(stall, workers=1)
    command = [sys.executable, "-m", "timesep", "batch", "in", "-o", "out", "--scheduler", address]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(Path("busy").exists)
        processes[0].kill()
        said = process.communicate(timeout=120)[1]
    assert (process.returncode, said) == (
        1,
        f"Error: the Dask scheduler at {address} was lost; run again to do the rest\n",
    )
