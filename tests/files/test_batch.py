import errno
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from timesep import batch
from timesep.batch import _task

forks = pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="workers must inherit a patch")


@pytest.fixture
def archive(write, two_trains):
    for n in range(6):
        write("time,source\n" + "".join(f"{time + n:.4f},x\n" for time in two_trains[0][n:]), f"in/day{n % 2}/{n}.csv")
    return Path("in")


def tables(out):
    return {str(path.relative_to(out)): path.read_bytes() for path in Path(out).rglob("*.csv")}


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


def test_a_file_that_goes_bad_leaves_no_stale_result(archive, write):
    run(archive, "out")
    write("time\nsoon\n", "in/day0/0.csv")
    assert batch.run(archive, "out").reasons == {
        "day0/0.csv": "row 2 has 'soon' in column 'time', which is no time; mend or delete that row"
    }
    assert not Path("out/labelled/day0/0.csv.csv").exists()


@pytest.mark.parametrize(
    ("out", "message"), [("in", "holds the input"), ("in/day0", "part of the input"), ("mine", "not from")]
)
def test_results_never_replace_a_users_files(archive, write, out, message):
    write("mine", "mine/summary.csv")
    with pytest.raises(ValueError, match=message):
        batch.run(archive, out)


def sabotage(monkeypatch, name, act):
    separate_files = _task.separate_files

    def patched(path, **options):
        if path.name == name:
            act()
        return separate_files(path, **options)

    monkeypatch.setattr(_task, "separate_files", patched)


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


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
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
            process.send_signal(stop)
        process.communicate(timeout=60)  # The pipe stays open for as long as a worker lives.
    assert process.returncode != 0
    run(archive, "alone")
    outcome = run(archive, "out")
    assert (outcome.skipped, outcome.done) == (3, 3)
    assert tables("out") == tables("alone")


def test_dask_workers_write_the_same_tables_even_if_one_is_lost(archive, write, tmp_path):
    from distributed import LocalCluster

    write("", "in/bad.csv")
    run(archive, "alone")
    quiet = {"host": "127.0.0.1", "dashboard_address": None}
    cluster = LocalCluster(
        n_workers=0,
        protocol="tcp://",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        **quiet,
    )
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--host", "127.0.0.1"]
    command += ["--nthreads", "2", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    workers = [subprocess.Popen([*command, "--local-directory", tmp_path], stderr=subprocess.DEVNULL) for _ in range(2)]
    try:
        wait_until(lambda: len(cluster.scheduler.workers) == 2)
        outcome = run(archive, "out", scheduler=cluster.scheduler_address, progress=lambda _: workers[0].kill())
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
        cluster.close()
    assert (outcome.done, outcome.failed) == (6, 1)
    assert tables("out") == tables("alone")
