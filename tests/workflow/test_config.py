import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from masterymap.config.load import load_project
from masterymap.config.reference import regenerate_reference
from masterymap.errors import InputError

REFERENCE = Path(__file__).parents[2] / "docs" / "config.md"
LEAST = "assessments:\n  math:\n    responses: a.csv\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return load_project(tmp_path / "config.yaml")

    return load


def test_paths_start_from_the_config_and_globs_are_expanded(load, tmp_path):
    for name in ("b.xlsx", "a.xlsx", "~$a.xlsx", "odd [1].csv"):
        (tmp_path / name).touch()
    project = load(
        "assessments:\n  m:\n    responses: ['*.xlsx', a.xlsx, 'odd [1].csv']\n    qmatrix: category"
    )
    assessment = project.assessments["m"]
    assert assessment.responses == [tmp_path / "a.xlsx", tmp_path / "b.xlsx", tmp_path / "odd [1].csv"]
    assert (project.output, assessment.qmatrix, assessment.title) == (tmp_path / "results", "category", "m")


def test_a_glob_never_takes_in_our_own_results(load, tmp_path):
    for name in ("exports/a.csv", "results/m/qmatrix/qmatrix.csv"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    project = load("assessments:\n  m:\n    responses: '**/*.csv'")
    assert project.assessments["m"].responses == [tmp_path / "exports/a.csv"]


def test_defaults_are_merged_key_by_key(load):
    project = load(
        "defaults: {roster: r.csv, cat: no, fit: {chains: 6, min_ess: 500}, compare: [dina, 2pl]}\n"
        "assessments:\n"
        "  a: {responses: a.csv}\n"
        "  b: {responses: b.csv, roster: null, cat: yes, fit: {chains: 2}, compare: 3PL}\n"
    )
    a, b = project.assessments.values()
    assert (a.fit.chains, a.cat, a.roster.name, a.compared) == (6, None, "r.csv", ["dina", "2pl"])
    assert (b.fit.chains, b.fit.min_ess, b.cat.mode, b.roster, b.compared) == (
        2,
        500,
        "replay",
        None,
        ["3pl"],
    )


def test_values_are_read_as_written(load):
    project = load(
        LEAST + "    title: 2026-05-01\n    select: {administration: 0526}\n    ignore: [1.10, 010, no]\n"
    )
    math = project.assessments["math"]
    assert (math.title, math.select.administration, math.ignore) == (
        "2026-05-01",
        "0526",
        ["1.10", "010", "no"],
    )


def test_anchors_and_merge_keys_work(load):
    project = load("assessments:\n  a: &base {responses: a.csv, model: dina}\n  b: {<<: *base, model: rrum}")
    assert project.assessments["b"].model == "rrum"
    assert project.assessments["b"].responses == project.assessments["a"].responses


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_by_notepad_reads_the_same(load, encoding):
    text = LEAST + "    title: Matemáticas\n"
    assert load(text.replace("\n", "\r\n"), encoding) == load(text)


@pytest.mark.parametrize(
    "given", ["math", "results/math/converge/calibration.json", "results/math/fit/fusion/calibration.json"]
)
def test_a_calibration_made_by_the_same_config_is_waited_for(load, given):
    project = load(
        f"assessments:\n  late: {{responses: b.csv, calibration: {given}}}\n  math: {{responses: a.csv}}"
    )
    assert project.in_order() == ["math", "late"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAST + "    qmatirx: q.csv", "line 4: `qmatirx` is not a known key here. Did you mean `qmatrix`?"),
        (
            LEAST + "    fit:\n      chain: 3",
            "line 5: `chain` is not a known key here. Did you mean `chains`?",
        ),
        (LEAST + "    chains: 3", "line 4: `chains` is not a known key here. It belongs under `fit`."),
        (LEAST + "model: dina", "line 4: `model` is not a known key here. It belongs in an assessment"),
        (LEAST + "    model: 3pl", "line 4: `model`: should be 'auto'"),
        (LEAST + "    fit: {max_rhat: nan}", "line 4: `fit.max_rhat`"),
        (LEAST + "    fit: 4", "line 4: `fit`: should hold `key: value` lines"),
        (LEAST + "    responses: b.csv", "line 4: `responses` is given twice"),
        (LEAST + "\ttitle: x", "line 4: this is not valid YAML"),
        (LEAST + "    title: “Math”", "line 4: this value is in curly quotes"),
        (LEAST + "\xa0\xa0title: x", "line 4: this line has a no-break space"),
        ("seed:\xa01\n" + LEAST, "line 1: this line has a no-break space"),
        (LEAST + "    calibration: math", "line 2: `math` needs its own calibration"),
        (LEAST + "  MATH: {responses: a.csv}", "line 4: the directory `MATH` is taken"),
        ("assessments:\n  logs: {responses: a.csv}", "line 2: the directory `logs` is taken"),
        ("assessments:\n  ../up: {responses: a.csv}", "line 2: `../up` names a directory"),
        ("assessments:\n  math:\n    title: x", "line 2: `responses` is required"),
        ("assessments:\n  math:\n    responses: []", "line 3: `responses`"),
        ("a: &a [*a]", "runaway alias"),
        ("", "this is not a config"),
        ("student_id,q1\n1,0\n", "this is not a config"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


def test_all_mistakes_are_listed_and_one_in_the_defaults_only_once(load):
    with pytest.raises(InputError) as error:
        load("defaults:\n  modle: dina\nseed: -1\n" + LEAST + "  reading: {responses: b.csv}")
    assert re.findall(r"line \d+", str(error.value)) == ["line 3", "line 2"]


WORDS = st.sampled_from([
    "fit:", "cat:", "link:", "title:", "items:", "calibration:", "<<:", "\n    ", "\n  ", "\n", "defaults:",
    "[", "]", "{", "}", "&a", "*a", "- ", "x", "1", "~", "'", '"\\0"', "!!x", "? ", "output:", "/",
])  # fmt: skip


@given(st.lists(WORDS, max_size=8))
def test_any_text_loads_or_gets_a_message(tmp_path_factory, words):
    path = tmp_path_factory.mktemp("config") / "config.yaml"
    path.write_text(LEAST + "    " + " ".join(words))
    try:
        assert "math" in load_project(path).assessments
    except InputError as error:
        assert str(path) in str(error)


def test_the_reference_is_current_and_its_example_loads(load):
    page = REFERENCE.read_text(encoding="utf-8")
    assert page == regenerate_reference(page), "run: python -m masterymap.config.reference docs/config.md"
    project = load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert project.assessments["math-g3-2026-makeup"].report.agency == "Example ISD"
