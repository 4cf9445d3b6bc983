"""The manual's links lead somewhere, and its commands and examples work."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer
import yaml
from support.pipeline import run_masterymap

from masterymap.cli.main import app
from masterymap.config.project import Assessment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for kind, text in fenced if re.fullmatch(language, kind)]


def commands(page):
    lines = "".join(blocks(page, "|sh|console")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("masterymap ")]


@each_page
def test_links_and_named_scripts_exist(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
    assert all((ROOT / script).exists() for script in re.findall(r"benchmarks/\w+\.py", page.read_text()))


def test_the_readme_lists_every_page():
    assert all(f"docs/{page.name}" in PAGES[0].read_text() for page in PAGES[1:])


@each_page
def test_commands_take_the_options_shown(page):
    for name, *arguments in commands(page):
        command = typer.main.get_command(app).commands[name]
        assert command.make_context(name, arguments).params


@each_page
def test_config_examples_are_valid(page):
    for example in map(yaml.safe_load, blocks(page, "yaml")):
        for settings in example.get("assessments", {"part": example}).values():
            assert Assessment.model_validate({"responses": "file", **example.get("defaults", {}), **settings})


def test_the_first_run_goes_from_the_states_file_to_a_page_for_every_child(tmp_path):
    init, run = commands(ROOT / "docs/first-run.md")[:2]
    run_masterymap(
        "simulate", tmp_path / "source", "--format", "zip", "--students", 300, "--items", 16, "--skills", 2
    )
    shutil.copy(next((tmp_path / "source").rglob("*.zip")), tmp_path / init[1])
    run_masterymap(*init, cwd=tmp_path)
    assert "index.html" in run_masterymap(*run, cwd=tmp_path).stdout
    manifest = pd.read_parquet(next(tmp_path.glob("results/*/reports/manifest.parquet")))
    assert manifest["student_id"].nunique() == 300


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(blocks(ROOT / "docs/python.md", "python")[0], names)
    names["fit"].calibration.save("results/math/converge/calibration.json")
    names = {"points_earned": lambda item: 1}
    exec(blocks(ROOT / "docs/adaptive.md", "python")[0], names)
    assert names["result"].theta > 0.5
