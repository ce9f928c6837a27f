"""What a program that embeds timesep relies on: threads, forks, pickles and a light import."""

import multiprocessing
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import timesep
from timesep import testing

ROOT = Path(__file__).parents[2]


def test_calls_from_several_threads_agree_and_their_results_pickle(job):
    call = job(1)
    with ThreadPoolExecutor(3) as pool:
        first, *others = [future.result() for future in [pool.submit(call) for _ in range(3)]]
    for other in others:
        testing.check_same(first, pickle.loads(pickle.dumps(other)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads_after_its_parent_has(jobs):
    call = jobs["known"](100)
    in_parent = call(threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        testing.check_same(in_parent, pool.apply_async(call, kwds={"threads": 2}).get(timeout=120))


def loaded_by(script, folder):
    """The installed distributions that `script` imports, but for timesep."""
    probe = f"import sys; before = set(sys.modules)\n{script}\nprint('\\0', *(set(sys.modules) - before))"
    run = subprocess.run([sys.executable, "-c", probe], cwd=folder, capture_output=True, text=True, check=True)
    return (set(run.stdout.split("\0")[1].split()) & packages_distributions().keys()) - {"timesep"}


def test_separate_and_stream_load_numpy_alone(tmp_path):
    script = """
import timesep
whales = timesep.simulate.with_features(timesep.simulate.whales(2, 60, seed=0), seed=0)
assert timesep.separate(whales.times, features=whales.features).n_sources
stream = timesep.Stream()
stream.push(whales.times), stream.close()
"""
    assert loaded_by("import timesep", tmp_path) <= {"numpy"}
    assert loaded_by(script, tmp_path) == {"numpy"}


def test_the_command_loads_only_what_its_job_needs(tmp_path):
    timesep.io.write_table(timesep.simulate.whales(2, 60, seed=0).to_frame(), tmp_path / "in.csv")
    command = "from timesep.cli import main; main(['separate', 'in.csv', '-o', 'out.csv'], standalone_mode=False)"
    loaded = loaded_by(command, tmp_path)
    assert "pandas" in loaded
    assert not loaded & {"scipy", "matplotlib", "plotly", "tqdm", "soundfile", "xlsxwriter", "python_calamine"}


@pytest.mark.skipif(not shutil.which("c++"), reason="it needs a compiler")
def test_every_field_in_the_cython_declarations_is_in_the_headers():
    declarations = (Path(timesep.__file__).parent / "cpp.pxd").read_text()
    lines = [f'#include "{header}"' for header in re.findall(r'extern from "(.*?)"', declarations)]
    for name, body in re.findall(r"cppclass (\w+):\n((?:        .*\n)+)", declarations):
        for fields in re.findall(r"^ +[\w\[\]]+ ([\w, ]+)(?:\[\d+\])?$", body, re.M):
            lines += [f"static_assert(sizeof(timesep::{name}::{field}));" for field in fields.split(", ")]
    compiler = ["c++", "-std=c++20", "-fsyntax-only", "-I", ROOT / "cpp/include", "-xc++", "-"]
    run = subprocess.run(compiler, input="\n".join(lines), capture_output=True, text=True)
    assert len(lines) > 80
    assert run.returncode == 0, run.stderr
