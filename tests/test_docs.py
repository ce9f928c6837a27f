"""The manual's examples run, and its reference is complete."""

import doctest
import pkgutil
import re
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

import timesep

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
SCRIPTS = {name: "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.M | re.S)) for name, text in PAGES.items()}
MODULES = [module.name for module in pkgutil.walk_packages(timesep.__path__, "timesep.") if "__" not in module.name]
PARTS = ["timesep", *(f"timesep.{name}" for name in timesep.__all__ if f"timesep.{name}" in MODULES)]


@pytest.mark.parametrize("page", [name for name, script in SCRIPTS.items() if script])
def test_a_pages_python_runs_from_top_to_bottom(page, tmp_path):
    (tmp_path / "page.py").write_text(SCRIPTS[page], "utf-8")
    run = subprocess.run([sys.executable, "page.py"], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr


def test_docstring_examples_give_what_they_show(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcomes = {name: doctest.testmod(import_module(name)) for name in MODULES}
    assert [name for name, outcome in outcomes.items() if outcome.failed] == []
    assert sum(outcome.attempted for outcome in outcomes.values()) > 10


@pytest.mark.parametrize("part", PARTS)
def test_the_reference_lists_each_public_name_and_no_other(part):
    section = PAGES["docs/api.md"].split(f"\n## `{part}`\n")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", section, re.M))
    listed = set(re.findall(r"`(\w+)[^`]*`", first_cells))
    assert listed == {name for name in import_module(part).__all__ if f"{part}.{name}" not in PARTS}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", PAGES[page], flags=re.M | re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (ROOT / page).parent.joinpath(target).exists()] == []


def test_every_file_gives_the_same_version():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"] == timesep.__version__
    for name, line in (
        ("CMakeLists.txt", "VERSION {} "),
        ("CITATION.cff", "\nversion: {}\n"),
        ("CHANGELOG.md", "## {}"),
    ):
        assert line.format(timesep.__version__) in (ROOT / name).read_text("utf-8")
